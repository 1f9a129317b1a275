"""From the values that a plant keeps to the shop's signals, whatever brought them.

A source that reads a PLC's tags describes each with a `Tag`, and hands their `Sample`s to a
`Shaper`, which gives the readings.

A file or a database names the heat in each row, and needs only a `Conversion`. To sum materials
into a signal, give each weight whose code it `takes` as a reading of `Kind.BATCHES`: the engine
keeps each heat's total.
"""

from meltgate.shaping._channel import Channel
from meltgate.shaping._samples import Instant, Pace, Sample
from meltgate.shaping._settings import Address, Condition, Conversion, Tag
from meltgate.shaping._shaper import Shaper
from meltgate.shaping._values import Unusable, as_moment, as_name, at_single_precision

__all__ = [
    "Address",
    "Channel",
    "Condition",
    "Conversion",
    "Instant",
    "Pace",
    "Sample",
    "Shaper",
    "Tag",
    "Unusable",
    "as_moment",
    "as_name",
    "at_single_precision",
]
