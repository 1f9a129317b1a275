"""What every kind of model needs in training. `meltgate run` imports none of its modules."""

FEWEST_HEATS = 50
"""A station's model is trained on no fewer heats with a result."""
