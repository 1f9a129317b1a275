"""Targets, advice and alarms for a ladle."""

import re

import pytest

from bath.by_hand import ON_ARRIVAL, PLAN, STAGES, UNTAGGED, fitted, textbook, width
from meltgate.api import Cause, Kind, Quality, kind_of


def test_aluminium_heats_180_t_as_in_the_ladle_paper():
    shop = textbook()
    shop.arrive("RH1", c=1600, steel_t=180)
    assert shop.what_if(AluminiumKg=100)["Change"][-1] == pytest.approx(16.2, abs=0.05)


@pytest.mark.parametrize(
    ("station", "c", "tag", "signal"),
    [
        ("LF1", 1590, "EnergyToTarget", "energy_kwh"),
        ("RH1", 1625, "AluminiumToTarget", "aluminium_kg"),
        ("RH1", 1642, "CoolantToTarget", "coolant_kg"),
    ],
)
def test_doing_as_advised_leaves_nothing_to_do(station, c, tag, signal):
    shop = fitted()
    shop.arrive(station, c=c)
    advice = shop[f"{station}.{tag}"]
    assert 0 <= advice.low < advice.value < advice.high
    shop.send(station, **{signal: advice.value})
    assert shop[f"{station}.{tag}"].value < 0.01 * advice.value


def test_advice_is_uncertain_until_it_is_enabled():
    shop = fitted(advice=False)
    shop.arrive("LF1", c=1590)
    assert shop["Caster1.Incoming.Temperature"].verdict.good
    for tag in ("LF1.TargetTemperature", "LF1.EnergyToTarget"):
        assert shop[tag].verdict[:2] == (Quality.UNCERTAIN, Cause.NOT_ENABLED)


def test_target_out_of_reach_gives_the_limit_and_says_so():
    shop = fitted(limits={"energy_kwh_per_t": 10})
    shop.arrive("LF1", c=1570)
    shop.treat("LF1", 0.2, energy_kwh=50)
    advice = shop["LF1.EnergyToTarget"]
    assert advice.value == pytest.approx(10 * 205 - 50, abs=10)
    assert advice.verdict.cause is Cause.UNREACHABLE
    assert "K too cold" in advice.verdict.reason


def test_with_no_superheat_the_stations_own_aim_is_the_target():
    shop = fitted()
    shop.arrive("LF1", c=1590, grade="unheard of", aim_temperature_c=None, **UNTAGGED)
    assert shop["LF1.EnergyToTarget"].verdict[:2] == (Quality.BAD, Cause.NO_AIM)
    shop.send("LF1", aim_temperature_c=1600)
    assert shop["LF1.TargetTemperature"].value == 1600


@pytest.mark.parametrize(("c", "side", "other"), [(1590, "Cold", "Hot"), (1620, "Hot", "Cold")])
def test_alarm_rises_once_no_station_can_put_the_heat_right(c, side, other):
    shop = fitted()
    shop.arrive("LF1", c=c)
    assert shop[f"Caster1.Incoming.Too{side}"].value is False
    target_c = shop["LF1.TargetTemperature"].value
    shop.treat("LF1", 35, energy_kwh=1500 if side == "Cold" else 7000, lime_kg=600, alloy_kg=400)
    shop.send("LF1", end_temperature_c=round(shop["LF1.Temperature"].value))
    missed_k = abs(shop["LF1.Temperature"].value - target_c)
    shop.leave("LF1")
    alarm = shop[f"Caster1.Incoming.Too{side}"]
    assert alarm.value is True
    said = re.fullmatch(rf"heat A .*Caster1.* (\d+) K too {side.lower()}", alarm.verdict.reason)
    assert int(said[1]) == pytest.approx(missed_k, abs=1)
    assert shop[f"Caster1.Incoming.Too{other}"].value is False
    shop.arrive("Caster1")
    assert shop[f"Caster1.Incoming.Too{side}"].value is False


def test_alarm_is_not_quietly_false_while_a_ladle_is_out_of_sight():
    shop = fitted()
    shop.arrive("LF1", c=1590)
    shop.lose("LF1")
    assert shop["Caster1.Incoming.TooCold"].verdict.bad


def test_the_forecast_follows_the_operators_aim_and_the_target_does_not():
    low, high = fitted(), fitted()
    low.arrive("LF1", c=1595, aim_temperature_c=1595)
    high.arrive("LF1", c=1595, aim_temperature_c=1615)
    for tag in ("LF1.EndTemperature", "Caster1.Incoming.Superheat"):
        assert 10 < high.good(tag) - low.good(tag) < 22
    assert high.good("LF1.TargetTemperature") == low.good("LF1.TargetTemperature")


@pytest.mark.parametrize("c", [1580, 1595, 1610])
def test_energy_is_advised_in_step_with_the_gap_to_the_target(c):
    shop = fitted()
    shop.arrive("LF1", c=c)
    gap_k = shop.good("LF1.TargetTemperature") - shop.good("LF1.EndTemperatureNoAction")
    energy_kwh = shop.good("LF1.EnergyToTarget")
    assert shop.what_if(EnergyKwh=energy_kwh)["Change"][0] == pytest.approx(gap_k, abs=0.01)
    assert energy_kwh / shop.good("LF1.ArcMinutesToTarget") == pytest.approx(383, rel=0.1)
    assert shop.good("LF1.CoolantToTarget") == 0
    assert shop.good("LF1.IfEarly.EnergyToTarget") < energy_kwh
    assert shop.good("LF1.IfLate.EnergyToTarget") > energy_kwh


def test_a_stay_with_no_planned_time_takes_it_from_training_and_is_less_sure():
    planned, unplanned = fitted(times={"spread_min": 1}), fitted(times={"spread_min": 1})
    unplanned.arrive("LF1", c=1595, planned_lf_min=None)
    minutes = unplanned["LF1.MinutesToDeparture"]
    assert 25 < unplanned.good("LF1.MinutesToDeparture") < 50
    planned.arrive("LF1", c=1595, planned_lf_min=minutes.value)
    assert width(minutes) > 3 * width(planned["LF1.MinutesToDeparture"])
    for tag in ("LF1.EnergyToTarget", "LF1.EndTemperatureNoAction"):
        assert unplanned.good(tag) == pytest.approx(planned.good(tag), rel=0.02)
        assert width(unplanned[tag]) > 1.03 * width(planned[tag])


def test_a_stay_with_no_planned_time_never_runs_out_of_it():
    shop = fitted()
    shop.arrive("LF1", c=1595, planned_lf_min=None)
    for _ in range(8):
        shop.treat("LF1", 10, energy_kwh=1500)
        assert shop["LF1.MinutesToDeparture"].high > 2


def test_with_no_model_and_no_plan_the_time_is_a_guess():
    shop = textbook()
    shop.arrive("LF1", c=1595, planned_lf_min=None)
    assert "planned_lf_min" in shop["LF1.MinutesToDeparture"].verdict.reason


@pytest.mark.parametrize(("station", "c"), [("LF1", 1595), ("RH1", 1625), ("BOF1", None)])
def test_no_good_advice_moves_with_a_stale_input(station, c):
    """Twins differ only in an input's last value before it goes stale."""

    def after_losing(signal, factor):
        shop, changed = fitted(), {signal: factor * inputs[signal]}
        if c:
            shop.arrive(station, c=c, **changed)
        else:
            shop.charge(**changed)
        shop.lose(station, signal)
        return {t: e.value for t, e in shop.engine.estimates.items() if e.verdict.good}

    inputs, moved = PLAN | ON_ARRIVAL[STAGES[station]], {}
    for signal in (s for s, value in inputs.items() if value and not isinstance(value, str)):
        # A weighing or an analysis that came in sound stays sound when its tag fails later.
        if signal not in ("ladle", "sequence_position") and kind_of(signal) is not Kind.EVENT:
            one, other = (after_losing(signal, factor) for factor in (1.0, 1.02))
            if tags := [tag for tag in one.keys() & other.keys() if one[tag] != other[tag]]:
                moved[signal] = sorted(tags)
    assert not moved
