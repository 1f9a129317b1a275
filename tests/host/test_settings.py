"""Mistakes in the settings are named, with their cure."""

import pytest

from meltgate.api import UserError
from meltgate.service.gateway import Gateway
from meltgate.settings import load_settings

STATION = '[stations.LF1]\nstage = "lf"\n'
LEVEL2 = '[sources.level2]\nurl = "opc.tcp://127.0.0.1:1"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "stations: Field required"),
        ("[stations", "not valid TOML"),
        (STATION + "[opcua]\nprot = 1", "opcua.prot: no such setting"),
        (STATION + "[predictors.ladle]\nadvise = true", r"\[predictors.ladle\]: advise: no such"),
        (STATION + "[predictors.crystal_ball]", "no plugin among the predictors is called"),
        (STATION + '[max_width]\n"LF1.Nothing" = 3', "no tag is called LF1.Nothing"),
        (STATION + "[grades.S355]\nsuperheat = 25", "superheat is no aim"),
        (STATION + LEVEL2 + 'tags.LF2.heat = "i=1"', r"add \[stations.LF2\]"),
        (STATION + LEVEL2 + 'tags.LF1.Heat = "i=1"', "lower case"),
        ('[stations."LF.1"]\nstage = "lf"', "letters, digits"),
        ('[stations.Gateway]\nstage = "lf"', "Gateway"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        Gateway(load_settings(tmp_path / "a.toml"))


def test_variables_override_the_file_and_paths_start_beside_it(tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbf" + STATION.replace("\n", "\r\n").encode())
    monkeypatch.setenv("MELTGATE_OPCUA__PORT", "4900")
    monkeypatch.setenv("MELTGATE_STATIONS__LF1__SCAN_S", "2")
    settings = load_settings(tmp_path / "a.toml")
    assert (settings.opcua.port, settings.stations["LF1"].scan_s) == (4900, 2)
    assert (settings.opcua.host, settings.state) == ("127.0.0.1", tmp_path / "state")
