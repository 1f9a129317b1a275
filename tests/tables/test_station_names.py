"""A file may call a station anything, and the settings written for it must still be sound."""

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from meltgate.api import station_name
from meltgate.settings import Settings
from meltgate.tables import TableOptions
from meltgate_plugins.simulator.serving import of_file


@given(st.text())
def test_the_settings_take_any_name_once_it_is_made_fit(text):
    name = station_name(text)
    assert list(Settings(stations={name: {"stage": "lf"}}).stations) == [name]
    assert station_name(name) == name


@pytest.mark.parametrize(
    ("given", "served"), [("LF 1.a", "LF_1_a"), ("2", "_2"), ("Gateway", "_Gateway")]
)
def test_a_log_is_played_under_names_that_check_accepts(saved, command, tmp_path, given, served):
    path = saved(f"time,station,heat,signal,value\n2024-03-01 10:00,{given},7,energy_kwh,5\n")
    playback = of_file(path, TableOptions(), None, "lf")
    settings = tmp_path / "play.toml"
    settings.write_text(tomli_w.dumps(playback.settings(playback.server(4841))))
    assert list(playback.stations) == [served]
    assert "is sound" in command("check", "--config", settings)
