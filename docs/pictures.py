"""Take the manual's screenshots from `meltgate demo`. It takes about five minutes."""

import subprocess
import tempfile
from pathlib import Path

from selenium.webdriver.support.wait import WebDriverWait

from headless import start_chromium
from support import MELTGATE, free_port

WIDTH = 1400
SPEED = 100
HEATS_CAST = 8
_COUNT = "document.querySelectorAll('{}').length".format


def take(browser, site):
    def resize(height):
        size = {"width": WIDTH, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def wait(condition):
        holds = f"return {condition}"
        return WebDriverWait(browser, 900, 0.1).until(lambda _: browser.execute_script(holds))

    def picture(name, path, condition, height=None):
        resize(height or 2000)
        browser.get(site + path)
        wait(f"{condition} && !{_COUNT('.stale, #faults li')}")
        resize(height or wait("Math.ceil(document.body.getBoundingClientRect().height)"))
        browser.save_screenshot(Path(__file__).with_name(f"{name}-page.png"))

    browser.get(site)
    wait(
        "fetch('data/shift?hours=24').then(reply => reply.json())"
        f".then(shift => shift.stations.at(-1).stays >= {HEATS_CAST})"
    )
    longest = wait(
        "fetch('data/search').then(reply => reply.json())"
        ".then(({heats}) => heats.sort((a, b) => b.stays.length - a.stays.length)[0].heat)"
    )
    picture("heat", f"heats/{longest}", _COUNT("#curve .line"))
    picture("shift", "shift?hours=24", _COUNT("#totals"))
    picture(
        "station",
        "stations/LF1",
        "/Heat with \\d{4}/.test(document.querySelector('.sentence')?.innerText)",
        height=WIDTH * 9 // 16,
    )
    busy = f"{_COUNT('.advice h4')} > 1 && {_COUNT('.swatch')} && !{_COUNT('.plot:empty')}"
    picture("status", "", busy)


def main():
    port = free_port()
    with tempfile.TemporaryDirectory() as state:
        options = ["--port=0", f"--web-port={port}", f"--speed={SPEED}", f"--state={state}"]
        command = [*MELTGATE, "demo", *options]
        with (
            (Path(state) / "screen").open("w") as screen,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=screen) as demo,
        ):
            try:
                WebDriverWait(Path(screen.name), 120).until(lambda path: "LF1" in path.read_text())
                with start_chromium() as browser:
                    take(browser, f"http://127.0.0.1:{port}/")
            finally:
                demo.terminate()


if __name__ == "__main__":
    main()
