"""Every page in Firefox, at a desk and on a phone. The other tests use Chromium."""


async def test_every_page_shows_its_figures_and_the_report_prints_on_one_sheet(staged, firefox):
    async with staged(predictor="dictated") as gateway:
        gateway.make_heat("4711", 1)
        gateway.cue(100, heat="4712", phase="treating", CoolantToTarget=0)
        await gateway.shows("LF1.HeatId", "4712")
        for path, selector, text in [
            ("", ".station", "LF1 4712 treating 1601 °C ±5"),
            ("stations/LF1", ".sentence", "Heat with 1500 kWh more."),
            ("heats/4711", "#balances", "Arc heating +22.0 K"),
            ("heats?grade=S355", "#found", "1603 °C on aim +3"),
            ("shift", "#totals", "Ends on aim 100% 2 of 2"),
        ]:
            firefox.open(gateway.page + path)
            await firefox.shows(selector, text)
            if path == "heats/4711":
                (sheet,) = firefox.sheets()
                assert "Lost to the walls" in sheet
            firefox.browser.in_tab("setViewport", viewport={"width": 320, "height": 640})
            firefox.fits()
        firefox.open("about:blank")
