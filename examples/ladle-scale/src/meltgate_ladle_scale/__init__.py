"""An example of an outside plugin: the caster's ladle scale, and the time left to cast."""

WEIGHT = "ladle_net_t"
"""The signal that the source gives and the predictor uses."""
