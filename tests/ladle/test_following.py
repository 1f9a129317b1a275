import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate.api import (
    GOOD,
    SIGNALS,
    Cause,
    Frame,
    Phase,
    Quality,
    Reading,
    UserError,
    bad,
    uncertain,
)


def width(estimate):
    return estimate.high - estimate.low


def test_first_day_serves_textbook_values_as_uncertain(textbook):
    shop = textbook()
    shop.tap(c=1655)
    arrival = shop["LF1.Incoming.Temperature"]
    assert arrival.verdict[:2] == (Quality.UNCERTAIN, Cause.UNFITTED_MODEL)
    assert 1655 - 70 < arrival.value < 1655 - 30


def test_simulated_balance_is_good_only_in_the_demo(fitted):
    for demo, cause in ((True, Cause.NONE), (False, Cause.SIMULATED_MODEL)):
        shop = fitted(demo=demo)
        shop.tap()
        assert shop["Ladle3.Temperature"].verdict.cause is cause


def test_ladle_cools_on_its_way_and_meets_its_forecast(fitted):
    shop = fitted()
    shop.tap()
    tapped, forecast = shop["Ladle3.Temperature"], shop["LF1.Incoming.Temperature"]
    shop.wait(10)
    assert 4 < tapped.value - shop["Ladle3.Temperature"].value < 20
    shop.arrive("LF1")
    assert shop["LF1.Temperature"].value == pytest.approx(forecast.value, abs=0.2)


def test_uncertainty_grows_down_the_route(fitted):
    shop = fitted()
    shop.tap(route="LF1,RH1,Caster1")
    tags = ("Ladle3", "LF1.Incoming", "RH1.Incoming", "Caster1.Incoming")
    widths = [width(shop[f"{tag}.Temperature"]) for tag in tags]
    assert np.diff(widths).min() > 0


@pytest.mark.parametrize(
    "worse",
    [{"ladle_empty_min": 400}, {"ladle_preheat_min": 0}, {"ladle_lid": 0}, {"ladle_age_heats": 90}],
)
def test_colder_opener_or_older_ladle_arrives_colder(textbook, worse):
    usual = {"ladle_empty_min": 90, "ladle_preheat_min": 60, "ladle_lid": 1, "ladle_age_heats": 10}
    one, other = textbook(), textbook()
    one.tap(**usual)
    other.tap(**usual | worse)
    assert other["LF1.Incoming.Temperature"].value < one["LF1.Incoming.Temperature"].value - 0.5


def test_skipped_station_expects_no_ladle(fitted):
    shop = fitted()
    shop.tap(route="RH1,Caster1")
    assert shop["LF1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert shop["RH1.Incoming.Temperature"].heat == "A"


def test_repeated_station_expects_the_heat_that_it_holds(fitted):
    shop = fitted()
    shop.arrive("LF1", route="RH1,LF1,Caster1", c=1610)
    assert shop["LF1.Incoming.Temperature"].value < shop["RH1.Incoming.Temperature"].value - 20


def test_heat_that_turns_up_off_its_route_goes_on_from_there(fitted):
    shop = fitted()
    shop.tap(route="LF1,RH1,Caster1")
    shop.wait(10)
    shop.send("LF2", heat="A", energy_kwh=0)
    assert shop["LF1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert shop["RH1.Incoming.Temperature"].heat == "A"


def test_route_with_no_caster_has_no_caster_temperature(fitted):
    shop = fitted()
    shop.tap(route="LF1")
    assert shop["Ladle3.Temperature"].verdict.good
    assert shop["Ladle3.CasterTemperature"].verdict.bad


def test_route_is_a_guess_unless_a_tag_or_a_setting_gives_it(fitted):
    guessed, configured = fitted(), fitted(routes={"BOF1": ["LF2", "Caster1"]})
    for shop in (guessed, configured):
        shop.tap(route="")
    assert guessed["LF1.Incoming.Temperature"].verdict.cause is Cause.MISSING_INPUT
    assert configured["LF2.Incoming.Temperature"].verdict.good


def test_planned_time_is_a_guess_unless_a_tag_or_a_setting_gives_it(fitted):
    guessed, configured = fitted(), fitted(times={"lf_travel_min": 10})
    for shop in (guessed, configured):
        shop.tap(planned_lf_travel_min=0)
    assert "planned_lf_travel_min" in guessed["LF1.Incoming.Temperature"].verdict.reason
    assert configured["LF1.Incoming.Temperature"].verdict.good


def test_unknown_station_in_a_route_is_refused(fitted):
    with pytest.raises(UserError, match="LF9"):
        fitted(routes={"BOF1": ["LF9"]})
    shop = fitted()
    shop.tap(route="LF9,Caster1")
    assert shop["Ladle3.CasterTemperature"].verdict.cause is Cause.BAD_INPUT


def test_delay_lets_a_later_ladle_come_first(fitted):
    shop = fitted()
    shop.arrive("LF1", "A", c=1570)
    shop.leave("LF1")
    shop.arrive("RH1", "B", c=1600, ladle=4)
    on_time = shop["Ladle3.CasterTemperature"].value
    assert shop["Caster1.Incoming.Temperature"].heat == "A"
    shop.send("LF1", named="A", delay_min=30)
    assert shop["Caster1.Incoming.Temperature"].heat == "B"
    assert 12 < on_time - shop["Ladle3.CasterTemperature"].value < 35


def test_overdue_ladle_turns_uncertain_and_is_given_up(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1570)
    shop.leave("LF1")
    shop.wait(15 + 21)
    assert "behind its plan" in shop["Caster1.Incoming.Temperature"].verdict.reason
    shop.wait(90)
    assert shop["Caster1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert shop["Ladle3.HeatId"].value == ""


def test_superheat_is_above_the_liquidus_of_the_tags_else_the_grade_table(fitted):
    for tags, liquidus_c in (({}, 1515.1), ({"grade_c_pct": 0.4, "grade_cr_pct": 1}, 1496.64)):
        shop = fitted()
        shop.arrive("LF1", c=1570, **tags)
        arrival, superheat = (shop[f"Caster1.Incoming.{t}"] for t in ("Temperature", "Superheat"))
        assert arrival.value - superheat.value == pytest.approx(liquidus_c)


def test_superheat_of_an_unknown_grade_is_bad(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1570, grade="unheard of")
    assert shop["Caster1.Incoming.Temperature"].verdict.good
    assert shop["Caster1.Incoming.Superheat"].verdict.cause is Cause.NO_AIM


def test_full_ladle_keeps_its_tags_from_the_heat_that_will_take_it_next(fitted):
    shop = fitted()
    shop.arrive("Caster1", "A", c=1545)
    shop.charge("B")
    assert shop["Ladle3.HeatId"].value == "A"
    shop.leave("Caster1")
    assert shop["Ladle3.HeatId"].value == "B"
    assert shop["Ladle3.Temperature"].verdict.cause is Cause.WRONG_PHASE


def test_shop_with_no_ladle_tags_lends_out_free_numbers(textbook):
    shop = textbook()
    shop.send("LF1", heat="A")
    shop.send("RH1", heat="B")
    assert [shop[f"Ladle{n}.HeatId"].value for n in (1, 2, 3)] == ["A", "B", ""]


@pytest.mark.parametrize("station", ["BOF1", "LF1", "Caster1"])
def test_stale_station_makes_a_ladle_between_stations_bad(fitted, station):
    shop = fitted()
    shop.tap()
    shop.lose("RH1")
    assert shop["Ladle3.Temperature"].verdict.good
    shop.lose(station)
    for tag in ("Ladle3.Temperature", "Ladle3.CasterTemperature", "LF1.Incoming.Temperature"):
        assert shop[tag].verdict.cause is Cause.STALE_INPUT


@pytest.mark.parametrize(("minutes", "cause"), [(1, Cause.NONE), (12, Cause.JOINED_MIDWAY)])
def test_ladle_may_have_been_treated_during_a_long_outage(fitted, minutes, cause):
    shop = fitted()
    shop.tap()
    shop.lose("LF1")
    shop.wait(minutes)
    shop.send("LF1", heat="")
    assert shop["Ladle3.Temperature"].verdict.cause is cause


@pytest.mark.parametrize(
    "signal", ["energy_kwh", "planned_route", "planned_lf_min", "delay_min", "grade"]
)
def test_stale_input_makes_the_superheat_and_the_advice_bad(fitted, signal):
    shop = fitted()
    shop.arrive("LF1", c=1560, delay_min=0)
    tags = ("Caster1.Incoming.Superheat", "LF1.TargetTemperature", "LF1.EnergyToTarget")
    assert all(shop[tag].verdict.good for tag in tags)
    shop.lose("LF1", signal)
    assert all(shop[tag].verdict.cause is Cause.STALE_INPUT for tag in tags)


def test_total_that_the_fit_relies_on_cannot_be_left_unwired(fitted):
    shop = fitted()
    shop.send("LF1", heat="A", steel_t=205, energy_kwh=0, alloy_kg=0, lime_kg=0, argon_min=0)
    shop.send("LF1", start_temperature_c=1580)
    assert shop["LF1.Temperature"].verdict.reason == "LF1 has given no argon_nm3"


def test_false_dip_is_doubted_until_the_next_probe(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1580)
    shop.send("LF1", probe_temperature_c=1530)
    assert shop["LF1.Temperature"].verdict.cause is Cause.IMPLAUSIBLE
    assert shop["LF1.Temperature"].value == pytest.approx(1580, abs=1)
    shop.send("LF1", probe_temperature_c=1531)
    assert shop["LF1.Temperature"].verdict.good
    assert shop["LF1.Temperature"].value == pytest.approx(1531, abs=1)


def test_late_probe_that_heating_has_overtaken_is_not_taken_for_the_present(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1560)
    sampled = shop.now + 10
    shop.wait(5)
    shop.send("LF1", energy_kwh=1500)
    heated = shop["LF1.Temperature"].value
    shop.engine.step([Reading("LF1", "probe_temperature_c", 1560.0, sampled, heat="A")])
    assert shop["LF1.Temperature"].value == heated


def test_reblow_makes_the_final_probe_uncertain(fitted):
    shop = fitted()
    shop.charge()
    shop.send("BOF1", phase="finished", oxygen_nm3=11_000, lime_kg=8300)
    shop.send("BOF1", end_temperature_c=1670)
    assert shop["BOF1.Temperature"].verdict.good
    shop.send("BOF1", oxygen_nm3=11_300)
    assert shop["BOF1.Temperature"].value > 1680
    assert not shop["LF1.Incoming.Temperature"].verdict.good


@pytest.mark.parametrize("verdict", [GOOD, uncertain(Cause.DRIFT, "so"), bad(Cause.EXPIRED, "so")])
def test_tracked_temperature_leaves_with_the_ladle_and_so_does_its_verdict(fitted, verdict):
    shop = fitted(upstream=["LF1.Temperature"])
    shop.earlier.says["LF1.Temperature"] = (1575.0, verdict)
    shop.arrive("LF1", c=1560)
    shop.leave("LF1")
    ladle = shop["Ladle3.Temperature"]
    assert ladle.verdict == verdict
    assert ladle.value == (None if verdict.bad else pytest.approx(1575, abs=0.2))


def test_converters_end_forecast_feeds_the_next_station(fitted):
    shop = fitted(upstream=["BOF1.EndTemperature"])
    shop.charge()
    arrivals = []
    for end_c in (1640.0, 1660.0):
        shop.earlier.says["BOF1.EndTemperature"] = (end_c, GOOD)
        shop.wait(1)
        arrivals.append(shop["LF1.Incoming.Temperature"].value)
    assert arrivals[1] - arrivals[0] == pytest.approx(20)


def test_heats_that_keep_arriving_cold_raise_the_drift_flag(fitted):
    shop, causes = fitted(), []
    for heat in "ABCDEFG":
        shop.arrive("LF1", heat, c=1570)
        shop.leave("LF1")
        causes.append(shop["Caster1.Incoming.Temperature"].verdict.cause)
        shop.wait(15)
        shop.arrive("Caster1", heat, c=1535)
        shop.leave("Caster1")
        shop.restart()
    assert (causes[0], causes[-1]) == (Cause.NONE, Cause.DRIFT)


def test_restart_between_stations_changes_nothing(fitted):
    steady, restarted = fitted(), fitted()
    for shop in (steady, restarted):
        shop.tap(ladle_empty_min=200)
        shop.wait(4)
    restarted.restart()
    for shop in (steady, restarted):
        shop.wait(1)
    assert dict(restarted.engine.estimates) == dict(steady.engine.estimates)


NUMBERS = [s for s, known in SIGNALS.items() if known.unit] + ["ladle", "ladle_lid", "arc_on"]
NONSENSE = st.one_of(
    st.tuples(st.just("heat"), st.sampled_from(["", "A", "B"])),
    st.tuples(st.just("phase"), st.sampled_from([phase.value for phase in Phase])),
    st.tuples(st.just("planned_route"), st.sampled_from(["", "LF1,LF1", "Caster1,RH1", "BOF1"])),
    st.tuples(st.sampled_from(NUMBERS), st.sampled_from([0, -5, 1600, 1e-300, 1e300, -1e300])),
)


@given(
    st.lists(st.tuples(st.sampled_from(["BOF1", "LF1", "RH1", "Caster1"]), NONSENSE), max_size=30)
)
def test_no_nonsense_in_the_tags_gives_good_steel_that_is_not_liquid(fitted, readings):
    shop = fitted()
    shop.arrive("LF1", c=1570)
    shop.charge("B")
    for station, (signal, value) in readings:
        shop.send(station, **{signal: value})
        for tag, estimate in shop.engine.estimates.items():
            if tag.endswith("Temperature") and estimate.verdict.good:
                assert 1450 < estimate.value < 1800, tag
    shop.restart()
    shop.wait(1)


def test_frames_alone_renew_nothing(textbook):
    shop = textbook()
    shop.charge()
    frame = Frame("BOF1", shop.now, np.zeros(2), np.zeros(2, np.float32))
    assert shop.engine.step([frame]) == []


def test_serving_imports_nothing_that_only_training_needs():
    heavy = "{'scipy', 'matplotlib', 'numba', 'meltgate.learning'}"
    code = f"import sys, meltgate_plugins.ladle.predictor; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_ladle_that_reached_the_caster_unseen_stays_uncertain(fitted):
    shop = fitted()
    shop.tap()
    shop.wait(10)
    shop.arrive("LF1", c=1607)
    shop.wait(20)
    shop.leave("LF1")
    shop.wait(10)
    shop.lose("Caster1")
    shop.arrive("Caster1")
    assert "may have been missed" in shop["Caster1.Temperature"].verdict.reason
    shop.wait(1)
    shop.send("Caster1", start_temperature_c=shop["Caster1.Temperature"].value)
    assert shop["Caster1.Temperature"].verdict.cause is Cause.JOINED_MIDWAY


@pytest.mark.parametrize("lost", [True, False])
def test_a_heat_that_was_charged_unseen_has_no_good_target(fitted, lost):
    shop = fitted(advice=True)
    shop.tap("A")
    if lost:
        shop.lose("BOF1")
    shop.charge("B")
    assert shop["BOF1.TargetTemperature"].verdict.good != lost


@pytest.mark.parametrize(("lost", "good"), [("briefly", True), ("until it left", False)])
def test_a_probe_at_the_caster_is_good_only_if_it_is_weighed_as_without_the_gap(fitted, lost, good):
    def at_caster(lost):
        shop = fitted()
        shop.tap()
        shop.wait(10)
        shop.arrive("LF1", c=1607)
        shop.wait(20)
        if lost == "briefly":
            shop.lose("LF1")
            shop.send("LF1", heat="A")
        elif lost:
            shop.lose("LF1", "energy_kwh")
        shop.leave("LF1")
        shop.wait(10)
        shop.arrive("Caster1", c=1573)
        return shop["Caster1.Temperature"]

    found, right = at_caster(lost), at_caster(None)
    assert (found.verdict.good, right.verdict.good) == (good, True)
    assert not good or abs(found.value - right.value) < 0.05 < abs(right.value - 1573)


def test_energy_in_mwh_is_not_taken_for_a_cold_ladle(fitted):
    shop = fitted()
    shop.tap()
    shop.wait(10)
    shop.arrive("LF1", c=1607)
    shop.wait(5)
    shop.send("LF1", heating_min=4, energy_kwh=1.3)
    assert "check its unit" in shop["LF1.Temperature"].verdict.reason


def test_the_next_ladle_is_in_doubt_while_another_has_an_unknown_route(fitted):
    shop = fitted()
    shop.tap("A")
    shop.arrive("LF1", "A", route="RH1,LF1,Caster1", c=1607)
    shop.tap("B", oxygen_nm3=0, lime_kg=0)
    shop.lose("LF1", "planned_route")
    shop.leave("LF1")
    assert shop["LF1.Incoming.Temperature"].heat == "B"
    assert "route of heat A is unknown" in shop["LF1.Incoming.Temperature"].verdict.reason
