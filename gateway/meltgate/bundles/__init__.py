"""Bundles: a folder of quantised TFLite networks and the card that describes them."""

from meltgate.bundles._bundle import SHIPPED, Bundle, load_bundle, write_bundle
from meltgate.bundles._card import Card, Input, Target
from meltgate.bundles._runtime import Runner

__all__ = ["SHIPPED", "Bundle", "Card", "Input", "Runner", "Target", "load_bundle", "write_bundle"]
