"""A ladle at a station: its temperature now, and when it leaves.

Each file builds on the one before: `course`, `present`, `ending`, `review`.
"""

from meltgate_plugins.bath.treatment.ending import ladle_levers
from meltgate_plugins.bath.treatment.review import Treatment

__all__ = ["Treatment", "ladle_levers"]
