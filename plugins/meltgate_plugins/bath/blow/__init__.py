"""A heat in the converter: before the blow, during it, and after the final probe.

Each file builds on the one before: `charge`, `state`, `ending`, `review`.
"""

from meltgate_plugins.bath.blow.review import Blow
from meltgate_plugins.bath.blow.state import Flame

__all__ = ["Blow", "Flame"]
