import base64
import contextlib
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import websocket
from pypdf import PdfReader

from headless import start_chromium
from meltgate.service.assembly import BATH_TABLES
from support import GatewayProcess, until

_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


class Staged(GatewayProcess):
    """A gateway whose readings, and so whose estimates, the test writes line by line."""

    def __init__(self, folder, predictor="prompted", **extra):
        stages = {"BOF1": "bof"} if predictor == "dictated" else {}
        stages |= {"LF1": "lf", "Caster1": "caster"}
        settings = {
            "clock": "source",
            "stations": {name: {"stage": stage} for name, stage in stages.items()},
            "sources": {"cues": {"file": "cues"}},
            "predictors": {name: {"enabled": False} for name in BATH_TABLES} | {predictor: {}},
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

    def make_heat(self, heat, start, grade="S355", lf_end_c=1603, reblown=False):
        """Ninety minutes from charge to tundish."""

        def cue(minute, station, **values):
            self.cue(start + minute, station, **values)

        aims = {"aim_temperature_c": 1650, "aim_carbon_pct": 0.05}
        cue(0, "BOF1", heat=heat, grade=grade, phase="charging", ScrapToTarget=40_000, **aims)
        cue(1, "BOF1", scrap_kg=41_000, oxygen_nm3=0, Temperature=1350, EndCarbon=0.06)
        cue(2, "BOF1", phase="blowing", OxygenToCarbon=9000, OxygenToTemperature=9400)
        cue(16, "BOF1", oxygen_nm3=9500, Temperature=1644, EndTemperature=1644, phase="finished")
        cue(17, "BOF1", end_temperature_c=1646, end_carbon_pct=0.09)
        if reblown:
            cue(18, "BOF1", phase="blowing")
            cue(19, "BOF1", phase="finished", end_temperature_c=1660)
        cue(20, "BOF1", heat="", phase="idle")
        cue(30, "LF1", heat=heat, grade=grade, steel_t=200, energy_kwh=0, Temperature=1575)
        cue(31, "LF1", phase="treating", TargetTemperature=1600, EndTemperature=1599)
        cue(32, "LF1", start_temperature_c=1572, Temperature=1572, EnergyToTarget=4000)
        cue(44, "LF1", energy_kwh=4100, Temperature=1596)
        cue(45, "LF1", probe_temperature_c=1588, Temperature=1588, EnergyToTarget=1500)
        balance = {"Balance.Start": 1588, "Balance.Arc": 22, "Balance.Walls": -9}
        cue(52.9, "LF1", **balance | {"Balance.Arc": 19})
        cue(53, "LF1", energy_kwh=5000, Temperature=1601, EndTemperature=1601, **balance)
        cue(53.2, "LF1", end_temperature_c=lf_end_c)
        cue(53.5, "LF1", heat="", phase="idle")
        tundish = {"TundishTemperature": 1535, "Superheat": 25}
        cue(65, "Caster1", heat=heat, aim_superheat_k=25, Temperature=1560, **tundish)
        cue(75, "Caster1", tundish_temperature_c=lf_end_c - 70)
        cue(90, "Caster1", heat="")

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
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    with start_chromium() as browser:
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

    def sheets(self):
        """The text of each sheet that the page prints on."""
        pdf = PdfReader(io.BytesIO(base64.b64decode(self.browser.print_page())))
        return [sheet.extract_text() for sheet in pdf.pages]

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


class Firefox:
    """Driven over WebDriver BiDi, since Debian has no geckodriver."""

    def __init__(self, link):
        self._link, self._ids, self.log = link, itertools.count(), []
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = self._ask("browsingContext.getTree")["contexts"][0]["context"]

    def in_tab(self, command, **given):
        return self._ask(f"browsingContext.{command}", context=self._tab, **given)

    def print_page(self):
        return self.in_tab("print")["data"]

    def execute_script(self, script, *arguments):
        call = f"JSON.stringify((function () {{ {script} }})(...{json.dumps(arguments)}))"
        target = {"context": self._tab}
        done = self._ask("script.evaluate", expression=call, target=target, awaitPromise=False)
        return json.loads(done["result"]["value"])

    def _ask(self, method, **params):
        self._link.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._link.recv()))["type"] == "event":
            self.log.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]


class FirefoxPage(Page):
    def open(self, address, width=1600):
        self.browser.in_tab("setViewport", viewport={"width": width, "height": 1000})
        self.browser.in_tab("navigate", url=address, wait="complete")


@pytest.fixture
async def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs firefox-esr")
    (profile := tmp_path / "firefox").mkdir()
    lines = (f"user_pref({json.dumps(each)[1:-1]});\n" for each in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port=0"]
    with (profile / "log").open("w") as log:
        env = os.environ | {"HOME": str(profile)}
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
    try:
        url = await until(lambda: re.search(r"ws://\S+(?=\n)", (profile / "log").read_text()))
        direct = {"suppress_origin": True, "http_no_proxy": ["*"]}
        link = websocket.create_connection(f"{url[0]}/session", timeout=120, **direct)
        with contextlib.closing(link):
            yield FirefoxPage(browser := Firefox(link))
            assert browser.log == []
    finally:
        process.terminate()
        process.wait()
