import json
import os
import re
import shutil
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from selenium import webdriver

from meltgate.service.assembly import SHIPPED_PREDICTORS
from support import GatewayProcess

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1600,1600",
]


class Staged(GatewayProcess):
    """A gateway whose readings, and so whose estimates, the test writes line by line."""

    def __init__(self, folder, **extra):
        stages = {"LF1": "lf", "Caster1": "caster"}
        settings = {
            "clock": "source",
            "stations": {name: {"stage": stage} for name, stage in stages.items()},
            "sources": {"cues": {"file": "cues"}},
            "predictors": {name: {"enabled": False} for name in SHIPPED_PREDICTORS}
            | {"prompted": {}},
        }
        outside = Path(__file__).parent / "outside"
        super().__init__(folder, settings | extra, {"PYTHONPATH": str(outside)})
        self.began = float(round(time.time()))
        self.cue(0, heat="")
        self.cue(0, "Caster1", heat="")

    def cue(self, minute, station="LF1", **values):
        line = {"time": self.began + 60 * minute, "station": station, "values": values}
        with (self.folder / "cues").open("a") as file:
            file.write(json.dumps(line) + "\n")

    @property
    def page(self):
        return re.findall(r"http://[^\s,]+", self.log)[-1]

    def get(self, path, method="GET", **headers):
        """Status, headers and text."""
        request = urllib.request.Request(self.page + path, headers=headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            reply = direct.open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.headers, reply.read().decode()

    def data(self, path):
        status, _, text = self.get(f"data/{path}")
        return json.loads(text) if status == 200 else None


@pytest.fixture
def staged(tmp_path):
    return lambda **extra: Staged(tmp_path, **extra)


@pytest.fixture(scope="session")
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser
