"""The one path from readings to estimates: live, in recovery, in replay and in training."""

from meltgate.engine._engine import Engine
from meltgate.engine._shop import REWIND_S, Shop
from meltgate.engine._summary import doubt, summarise

__all__ = ["REWIND_S", "Engine", "Shop", "doubt", "summarise"]
