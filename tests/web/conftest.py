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
from support import GatewayProcess, until

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1600,1600",
]


class Staged(GatewayProcess):
    """A gateway whose readings, and so whose estimates, the test writes line by line."""

    def __init__(self, folder, predictor="prompted", **extra):
        stages = {"BOF1": "bof"} if predictor == "dictated" else {}
        stages |= {"LF1": "lf", "Caster1": "caster"}
        settings = {
            "clock": "source",
            "stations": {name: {"stage": stage} for name, stage in stages.items()},
            "sources": {"cues": {"file": "cues"}},
            "predictors": {name: {"enabled": False} for name in SHIPPED_PREDICTORS}
            | {predictor: {}},
        }
        outside = Path(__file__).parent / "outside"
        super().__init__(folder, settings | extra, {"PYTHONPATH": str(outside)})
        self.began = float(round(time.time()))
        for station in stages:
            self.cue(0, station, heat="")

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


class Page:
    def __init__(self, browser):
        self.browser = browser

    def each(self, selector, expression="e.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.browser.execute_script(script, selector)

    async def shows(self, selector, text):
        """Some visible element holds this text, whatever the spaces and the case."""

        def found():
            seen = self.each(selector, "e.checkVisibility() ? e.innerText : ''")
            return any(_squeezed(text) in _squeezed(each) for each in seen)

        try:
            await until(found, wanted=f"{selector} shows {text!r}")
        except AssertionError as error:
            raise AssertionError(f"{error}; it shows {self.each(selector)}") from None

    def open(self, address, width=1600):
        size = {"width": width, "height": 1600, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.get(address)

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def fill(self, **fields):
        """Fill in the form and send it."""
        for name, text in fields.items():
            field = self.browser.find_element("name", name)
            self.browser.execute_script("arguments[0].value = arguments[1]", field, text)
        self.click("form button")

    def fits(self):
        """No sideways scrolling, a low header, and no figure broken over two lines."""
        assert self.each("html", "e.scrollWidth - e.clientWidth") == [0]
        assert self.each(".bar", "e.offsetHeight")[0] < 70
        lines = "new Set([...e.getClientRects()].map(r => r.top)).size"
        assert max(self.each(".whole .figure, .result b, #totals b", lines), default=1) == 1
        assert max(self.each(".card", "e.scrollWidth - e.clientWidth")) <= 0

    def struck_through(self, selector):
        (line,) = self.each(selector, "getComputedStyle(e).textDecorationLine")
        return line == "line-through"

    def warns(self):
        return self.each("#lost", "e.checkVisibility()") == [True]

    def errors(self):
        """A request may fail while the gateway is away; nothing else may."""
        return [entry for entry in self.browser.get_log("browser") if entry["source"] != "network"]


def _squeezed(text):
    return "".join(text.split()).lower()


@pytest.fixture
def page(chromium):
    page = Page(chromium)
    yield page
    errors = page.errors()
    chromium.get("about:blank")
    assert errors == []
