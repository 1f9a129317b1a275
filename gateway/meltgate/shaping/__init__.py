"""From the values that a plant keeps to the shop's signals, whatever brought them.

A file or a database names the heat in each row, and needs only a `Conversion`. To sum materials
into a signal, give each weight whose code it `takes` as a reading of `Kind.BATCHES`: the engine
keeps each heat's total.
"""

from meltgate.shaping._settings import Conversion
from meltgate.shaping._values import Unusable, as_moment, as_name, at_single_precision

__all__ = ["Conversion", "Unusable", "as_moment", "as_name", "at_single_precision"]
