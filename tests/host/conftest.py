import json
from pathlib import Path

import pytest

from meltgate.service.assembly import BATH_TABLES
from support import GatewayProcess


class Scripted(GatewayProcess):
    """A gateway whose sources follow files, with the outside plugins in place of ours."""

    def __init__(self, folder, **extra):
        self.settings = {
            "stations": {name: {"stage": "lf", "scan_s": 0} for name in ("LF1", "LF2")},
            "sources": {
                name: {"plugin": "script", "file": f"{name}.scans", "station": name}
                for name in ("LF1", "LF2")
            },
            "predictors": {name: {"enabled": False} for name in BATH_TABLES}
            | {
                "first": {"plugin": "echo", "name": "First"},
                "second": {"plugin": "echo", "name": "Second"},
                "follower": {"plugin": "echo", "name": "Follower", "uses": "LF1.First"},
                "other": {"plugin": "echo", "name": "Other", "station": "LF2"},
            },
        } | extra
        super().__init__(
            folder, self.settings, {"PYTHONPATH": str(Path(__file__).parent / "outside")}
        )
        self.send(heat="7", energy_kwh=100)
        self.send("LF2", heat="8", energy_kwh=200)

    def send(self, station="LF1", **scan):
        with (self.folder / f"{station}.scans").open("a") as file:
            file.write(json.dumps(scan) + "\n")


@pytest.fixture
def scripted(tmp_path):
    return lambda **extra: Scripted(tmp_path, **extra)
