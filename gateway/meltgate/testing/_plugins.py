"""What is asked of every kind of plugin."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import ValidationError

from meltgate.api import Site
from meltgate.testing._heats import SHOP


class PluginContract:
    plugin: ClassVar[Any]
    """The class under test."""
    settings: Mapping[str, Any] = {}
    """Its table of the settings file."""
    site: Site = SHOP

    def test_unknown_settings_are_refused(self) -> None:
        try:
            self.plugin.Settings.model_validate({**self.settings, "no_such_setting": 1})
        except ValidationError as error:
            if any(fault["type"] == "extra_forbidden" for fault in error.errors()):
                return
        raise AssertionError("a misspelt setting is ignored: derive Settings from Section")
