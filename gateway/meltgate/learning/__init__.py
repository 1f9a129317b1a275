"""What every kind of model needs in training. `meltgate run` imports none of it."""
