"""Contract tests for plugins. Subclass one in a test file, and pytest runs its checks."""

from meltgate.testing._heats import SHOP, made_up_scans
from meltgate.testing._predictors import PredictorContract
from meltgate.testing._sources import SourceContract

__all__ = ["SHOP", "PredictorContract", "SourceContract", "made_up_scans"]
