"""What an operator is told, and the page that tells it."""

import pytest

from meltgate.api import Cause, Stage
from meltgate.cli.terminal import _cell
from meltgate.web import rounding
from meltgate.web.cures import CURES
from meltgate.web.pulpit import instruction
from support import until

DRIFTS, LOST, LATE = ("uncertain", "drift"), ("bad", "stale_input"), ("bad", "wrong_phase")


def told(stage, phase="treating", heat="7", arc_unit="kWh", **shown):
    """Each tag is a value, or a value with its quality and cause."""

    def tag(value, quality="good", cause="none", about=heat):
        figure = rounding.figure(value, "kg") if isinstance(value, int) else None
        said = {"value": value, "figure": figure, "heat": about}
        return said | {"quality": quality, "cause": cause, "reason": f"because of {cause}"}

    shown |= {"HeatId": heat, "Phase": phase}
    tags = {
        name.replace("_", "."): tag(*each) if isinstance(each, tuple) else tag(each)
        for name, each in shown.items()
    }
    for name, each in tags.items():
        each["unit"] = {"Ene": arc_unit, "Oxy": "Nm³"}.get(name[:3], "kg")
    found = instruction(Stage(stage), tags)
    sentence = found.sentence and found.sentence.replace("\u00a0", " ")
    return sentence, found.doubt and found.doubt.cause.removeprefix("because of ")


@pytest.mark.parametrize(
    ("energy", "coolant", "sentence", "doubt"),
    [
        (900, 0, "Heat with 900 kWh more.", None),
        (0, 300, "Add 300 kg of coolant.", None),
        (0, 0, "Add nothing.", None),
        ((900, *DRIFTS), 0, None, "drift"),
        ((None, *LOST), 0, None, "stale_input"),
        (0, (300, *DRIFTS), None, "drift"),
        (900, (0, *DRIFTS), "Heat with 900 kWh more.", "drift"),
        (900, 300, None, "heating and cooling are both advised"),
        ((900, "good", "none", "6"), 0, None, "there is no value for this heat yet"),
        ((None, *LATE), (None, *LATE), "There is no advice in this phase.", None),
    ],
)
def test_a_ladles_sentence_rests_on_good_advice_alone(energy, coolant, sentence, doubt):
    assert told("lf", EnergyToTarget=energy, CoolantToTarget=coolant) == (sentence, doubt)


@pytest.mark.parametrize(
    ("changes", "sentence", "doubt"),
    [
        ({}, "Blow 1200 Nm³ more.", None),
        ({"CoolantToTarget": 400}, "Blow 1200 Nm³ more, and add 400 kg of coolant.", None),
        ({"OxygenToCarbon": (9, *DRIFTS), "CoolantToTarget": 400}, None, "drift"),
        ({"OxygenToCarbon": 0, "OxygenToTemperature": 0}, "Blow no more.", None),
        ({"phase": "charging"}, "Charge 40000 kg of scrap in all.", None),
        ({"Action": "tap"}, "Tap.", None),
        ({"Action": ("tap", *DRIFTS)}, None, "drift"),
        ({"Action": "reblow"}, "Reblow: blow 1200 Nm³ more.", None),
        ({"Action": "cool", "CoolantToTarget": (400, *DRIFTS)}, "Cool.", "drift"),
    ],
)
def test_a_converter_is_blown_until_both_aims_are_met(changes, sentence, doubt):
    usual = {"phase": "blowing", "Action": (None, *LATE), "ScrapToTarget": 40_000}
    usual |= {"OxygenToCarbon": 800, "OxygenToTemperature": 1200, "CoolantToTarget": 0}
    assert told("bof", **usual | changes) == (sentence, doubt)


def test_an_amount_is_told_in_its_tags_own_unit():
    assert told("lf", arc_unit="min", EnergyToTarget=6) == ("Heat with 6 min more.", None)
    assert told("lf", arc_unit="", EnergyToTarget=240) == ("Heat with 240 more.", None)


def test_a_station_with_no_heat_or_no_advice_says_so():
    assert told("lf", heat="", EnergyToTarget=900) == ("No heat is here.", None)
    assert told("rh") == (None, "none is served for this station")


def test_a_caster_is_told_what_is_coming():
    assert told("caster", Incoming_Superheat=31)[0].startswith("The next ladle will arrive 31 K")
    assert told("caster", Incoming_Superheat=(31, *DRIFTS)) == (None, "drift")
    assert told("caster", Incoming_Superheat=3, Incoming_TooCold=True)[0].endswith("too cold.")


def test_each_reason_code_has_a_cure():
    assert CURES.keys() == set(Cause) - {Cause.NONE}


@pytest.mark.parametrize(
    ("value", "low", "high", "unit", "written"),
    [
        (1602.0, 1595.2, 1609.0, "°C", "1602 ±7"),
        (0.07, 0.048, 0.1, "%", "0.070 (0.048 to 0.100)"),
        (758.0, 0.0, 1799.0, "kg", "758 (0 to 1799)"),
        (-0.2, -4.2, 3.8, "K", "0 ±4"),
        (12.0, None, None, "min", "12"),
    ],
)
def test_the_pages_and_the_terminal_write_one_interval(value, low, high, unit, written):
    on_page = f"{rounding.figure(value, unit)} {rounding.interval(value, low, high, unit)}"
    tag = {"value": value, "low": low, "high": high, "unit": unit, "quality": "good"}
    assert on_page.strip() == _cell(tag).plain == written


async def test_the_operator_can_steer_from_the_stations_page(staged, page):
    async with staged(predictor="dictated") as gateway:
        shown = {"Temperature": 1584, "EndTemperatureNoAction": 1571, "EndTemperature": 1600}
        shown |= {"TargetTemperature": 1601, "MinutesToDeparture": 14, "ArcMinutesToTarget": 7.5}
        shown |= {"Balance.Start": 1580, "Balance.Arc": 34, "Balance.Walls": -14}
        for when, energy in (("", 3100), ("IfEarly.", 2700), ("IfLate.", 3500)):
            shown |= {f"{when}EnergyToTarget": energy, f"{when}CoolantToTarget": 0}
        gateway.cue(1, heat="7", phase="treating", **shown)
        page.open(gateway.page)
        await page.shows(".station h3", "LF1 7")
        page.click('a[href$="stations/LF1"]')
        await page.shows(
            ".tiles",
            "Now 1584 °C ±5 If nothing is done 1571 °C ±5 Target 1601 °C ±5 Time left 14 min",
        )
        await page.shows(".sentence", "Heat with 3100 kWh more: 7.5 min of arc.")
        await page.shows(".otherwise", "5 min earlier Heat with 2700 kWh more.")
        await page.shows(".otherwise", "5 min later Heat with 3500 kWh more.")
        await page.shows("#why", "1580 °C Arc heating +34.0 K Lost to the walls −14.0 K")
        sizes = page.each(".tile .figure, .sentence", "parseFloat(getComputedStyle(e).fontSize)")
        assert min(sizes) > 70  # On a 24-inch screen, digits 15 mm high.

        gateway.cue(2, EnergyToTarget="DRIFT 3100 the last heats were off")
        await page.shows(".withheld", f"Arc energy: the last heats were off {CURES[Cause.DRIFT]}")
        assert "00" not in page.each("#instruction")[0]
        page.open(f"{gateway.page}stations/LF1", 320)
        await page.shows(".withheld", "the last heats were off")
        page.fits()

        gateway.cue(3, EnergyToTarget=3000)
        await page.shows(".sentence", "3000 kWh")
        await gateway.stop(kill=True)
        await until(lambda: page.struck_through(".sentence") and page.warns())
