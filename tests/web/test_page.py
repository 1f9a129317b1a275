"""The shop's page in a real browser."""

import signal
from pathlib import Path

from support import until

MARKUP = '<img src=x onerror="alert(1)">&#7?'
BATH = '[data-tag="LF1.Temperature"]'
FIGURE = f"{BATH} .figure"


async def test_each_quality_has_a_sign_and_the_plants_text_stays_text(staged, page):
    async with staged() as gateway:
        gateway.cue(1, heat=MARKUP, grade="<b>S355</b>", bath_c=1600, flame_on=1)
        page.open(gateway.page)
        await page.shows(BATH, "1600 °C ±5")
        assert page.each(f"{BATH} .mark") == []
        await page.shows("#origin", "Playback")
        await page.shows(".advice", "Energy to target 0 kWh")
        await page.shows(".ladle", "At the caster ✕ –")
        await page.shows(".stage", "Other tags Yard")
        await page.shows('[data-tag="LF1.HeatId"]', MARKUP)
        await page.shows(".incoming", "Next heat next-9 Temperature 1571 °C ±10")
        await page.shows("#heats h3", f"{MARKUP} <b>S355</b>")
        await until(lambda: page.each("#heats .plot .line"))

        gateway.cue(2, doubt_on="<i>made up</i>")
        await page.shows(BATH, "SIM ? 1600")
        await page.shows(".reasons", "<i>made up</i>")
        # An Uncertain target is still a target, and not drawn like an Uncertain temperature.
        await until(lambda: page.each("#heats .target.uncertain text", "e.textContent"))
        stroke = "getComputedStyle(e).stroke"
        assert page.each("#heats .target line", stroke) == page.each(
            ".key.target", "getComputedStyle(e).borderTopColor"
        )

        await until(lambda: page.each("#spectra .plot .baseline"), timeout_s=200)
        assert page.each(".swatch circle", "e.getAttribute('fill')")[0].startswith("#ff")
        assert "numba" not in Path(f"/proc/{gateway.process.pid}/maps").read_text()

        gateway.cue(3, cut_on=1)
        await page.shows(BATH, "✕ –")
        await page.shows("#faults", "the cable is cut")
        await page.shows("#health", "✕ cues lost ✕ not healthy")
        await page.shows("#spectra .old", "no frame for")
        assert page.each("main img, main h3 b:not(.mark), .reasons i") == []
        fetched = page.browser.execute_script(
            "return performance.getEntriesByType('resource').map(e => e.name)"
        )
        assert fetched and all(address.startswith(gateway.page) for address in fetched)


async def test_values_look_old_while_the_gateway_is_frozen_and_once_it_has_gone(staged, page):
    many = {f"LF{n}": {"stage": "lf"} for n in range(1, 31)}
    async with staged(stuck_s=600, stations=many) as gateway:
        gateway.cue(1, heat="7", bath_c=1600)
        page.open(gateway.page)
        await page.shows(BATH, "1600")
        assert len(page.each(".station.brief")) == len(many) + 1  # One is for the other tags.
        await until(lambda: not page.struck_through(FIGURE) and not page.warns())

        gateway.process.send_signal(signal.SIGSTOP)
        try:
            await until(lambda: page.struck_through(FIGURE) and page.warns())
            await page.shows("#lost", "Do not act on these values")
        finally:
            gateway.process.send_signal(signal.SIGCONT)
        await until(lambda: not page.struck_through(FIGURE) and not page.warns())

        gateway.cue(2, hang_on=gateway.process.pid)
        await page.shows(BATH, "✕ –")
        await gateway.stop(kill=True)
        await until(lambda: page.struck_through(FIGURE) and page.warns())

        # The open page finds the gateway again, since it comes back on the same port.
        (gateway.folder / "cues").write_text("")
        gateway.cue(3, heat="8", bath_c=1612)
        await gateway.start()
        await page.shows(BATH, "1612")
        await until(lambda: not page.struck_through(FIGURE) and not page.warns())


async def test_a_travelling_heat_is_under_way_though_no_tag_names_it(staged):
    def gone():
        return {each["heat"]: each["gone"] for each in gateway.data("heats")}

    async with staged() as gateway:
        gateway.cue(1, heat="6", bath_c=1600)
        gateway.cue(200, heat="")
        gateway.cue(330, heat="7")
        gateway.cue(340, heat="")
        gateway.cue(341, "Caster1", heat="7")
        gateway.cue(342, heat="8")
        gateway.cue(350, "Caster1", heat="")
        gateway.cue(360, heat="")
        gateway.cue(361, cut_on=1)
        await gateway.turns("Ladle1.HeatId", "bad")
        await until(lambda: gone() == {"8": False, "7": True, "6": True})


async def test_a_heats_curve_and_hits_are_what_the_tags_showed_at_the_time(staged, page):
    async with staged() as gateway:
        gateway.cue(1, heat="7", bath_c=1580)
        gateway.cue(5, bath_c=1590)
        # The estimate that comes with a probe has seen it, and must not be scored on it.
        gateway.cue(6, probe_temperature_c=1593, bath_c=1593)
        gateway.cue(9, probe_temperature_c=1610, bath_c=1610)
        gateway.cue(10, doubt_on="why")
        gateway.cue(11, bath_c=1605)
        gateway.cue(12, heat="", doubt_on="")
        gateway.cue(15, bath_c=1600)
        gateway.cue(20, "Caster1", heat="7")
        gateway.cue(21, heat="8", bath_c=1555)
        await gateway.shows("LF1.Temperature", 1555)
        await until(lambda: 1600 in values((gateway.data("heat?id=7") or {}).get("ways", [])))
        curve = gateway.data("heat?id=7")
        furnace, caster = curve["legs"]
        assert values([furnace["points"]]) == [1580, 1590, 1593, 1610, 1610, 1605]
        assert values(curve["ways"]) == [1605, 1600]
        assert (caster["station"], caster["ended"]) == ("Caster1", None)

        page.open(gateway.page)
        await page.shows("#models", "Temperature ● ✕ 1 of 2 10 K")
        await page.shows("#models th", "LF1 0 labelled")
        card = '#heats [data-key="7"]'
        await until(lambda: page.each(f"{card} .name", "e.textContent") == ["LF1", "Caster1"])
        assert page.each("#heats h3") == ["8", "7"]
        qualities = page.each(f"{card} .line", "e.classList[1]")
        assert qualities == ["good", "uncertain", "good"]
        cold, hot = page.each(f"{card} .probe", "e.cy.baseVal.value")
        (target,) = page.each(f"{card} .target line", "e.y1.baseVal.value")
        assert hot == target < cold
        page.click(f"{card} .probe")
        await page.shows("#note", "Probe 1593 °C")

        for width in (320, 390):
            page.open(gateway.page, width)
            await page.shows("#models", "1 of 2")
            page.fits()

        scores = {"LF1.Temperature": {"candidate": 4.0, "serving": 5.5, "probes": 21}}
        models = gateway.data("models")
        models["models"] = [{"station": "LF1", "shadow": "tracker-2", "shadow_scores": scores}]
        drawn = page.browser.execute_script(
            "return import('./static/models.js').then(module => {"
            "module.drawModels(...arguments); return document.querySelector('#models').innerText})",
            models,
            gateway.data("live"),
        )
        assert "tracker-2 runs in shadow" in drawn
        assert "mean error 4 K against the serving model's 5.5 K, on 21 probes" in drawn


def values(lines):
    return [point[1] for line in lines for point in line if point[1] is not None]
