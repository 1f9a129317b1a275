"""Each ladle, followed from the converter to the caster."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.by_hand import GRADES, UNTAGGED, fitted, textbook, width
from meltgate.api import SIGNALS, Cause, Phase, Quality, Reading, UserError


def test_first_day_serves_textbook_values_as_uncertain():
    shop = textbook()
    shop.tap(c=1675)
    arrival = shop["LF1.Incoming.Temperature"]
    assert arrival.verdict[:2] == (Quality.UNCERTAIN, Cause.UNFITTED_MODEL)
    assert 1675 - 90 < arrival.value < 1675 - 30


def test_simulated_balance_is_good_only_in_the_demo():
    for demo, cause in ((True, Cause.NONE), (False, Cause.SIMULATED_MODEL)):
        shop = fitted(demo=demo)
        shop.tap()
        assert shop["Ladle3.Temperature"].verdict.cause is cause


def test_ladle_cools_on_its_way_and_meets_its_forecast():
    shop = fitted()
    shop.tap()
    tapped, forecast = shop["Ladle3.Temperature"], shop["LF1.Incoming.Temperature"]
    shop.wait(10)
    assert 4 < tapped.value - shop["Ladle3.Temperature"].value < 20
    shop.arrive("LF1")
    assert shop["LF1.Temperature"].value == pytest.approx(forecast.value, abs=0.2)


def test_uncertainty_grows_down_the_route():
    shop = fitted()
    shop.tap(route="LF1,RH1,Caster1")
    tags = ("Ladle3", "LF1.Incoming", "RH1.Incoming", "Caster1.Incoming")
    widths = [width(shop[f"{tag}.Temperature"]) for tag in tags]
    assert np.diff(widths).min() > 0


@pytest.mark.parametrize(
    "worse",
    [{"ladle_empty_min": 400}, {"ladle_preheat_min": 0}, {"ladle_lid": 0}, {"ladle_age_heats": 90}],
)
def test_colder_opener_or_older_ladle_arrives_colder(worse):
    usual = {"ladle_empty_min": 90, "ladle_preheat_min": 60, "ladle_lid": 1, "ladle_age_heats": 10}
    one, other = textbook(), textbook()
    one.tap(**usual)
    other.tap(**usual | worse)
    assert other["LF1.Incoming.Temperature"].value < one["LF1.Incoming.Temperature"].value - 0.5


def test_skipped_station_expects_no_ladle():
    shop = fitted()
    shop.tap(route="RH1,Caster1")
    assert shop["LF1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert shop["RH1.Incoming.Temperature"].heat == "A"


def test_repeated_station_expects_the_heat_that_it_holds():
    shop = fitted()
    shop.arrive("LF1", route="RH1,LF1,Caster1", c=1610)
    assert shop["LF1.Incoming.Temperature"].value < shop["RH1.Incoming.Temperature"].value - 20


def test_heat_that_turns_up_off_its_route_goes_on_from_there():
    shop = fitted()
    shop.tap(route="LF1,RH1,Caster1")
    shop.wait(10)
    shop.send("LF2", heat="A", energy_kwh=0)
    assert shop["LF1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert shop["RH1.Incoming.Temperature"].heat == "A"


def test_route_with_no_caster_has_no_caster_temperature():
    shop = fitted()
    shop.tap(route="LF1")
    assert shop["Ladle3.Temperature"].verdict.good
    assert shop["Ladle3.CasterTemperature"].verdict.bad


def test_route_is_a_guess_unless_a_tag_or_a_setting_gives_it():
    guessed, configured = fitted(), fitted(routes={"BOF1": ["LF2", "Caster1"]})
    for shop in (guessed, configured):
        shop.tap(route="")
    assert guessed["LF1.Incoming.Temperature"].verdict.cause is Cause.MISSING_INPUT
    assert configured["LF2.Incoming.Temperature"].verdict.good


def test_planned_time_is_a_guess_unless_a_tag_or_a_setting_gives_it():
    guessed, configured = fitted(), fitted(times={"lf_travel_min": 10})
    for shop in (guessed, configured):
        shop.tap(planned_lf_travel_min=0)
    assert "planned_lf_travel_min" in guessed["LF1.Incoming.Temperature"].verdict.reason
    assert configured["LF1.Incoming.Temperature"].verdict.good


def test_unknown_station_in_a_route_is_refused():
    with pytest.raises(UserError, match="LF9"):
        fitted(routes={"BOF1": ["LF9"]})
    shop = fitted()
    shop.tap(route="LF9,Caster1")
    assert shop["Ladle3.CasterTemperature"].verdict.cause is Cause.BAD_INPUT


def test_delay_lets_a_later_ladle_come_first():
    shop = fitted()
    shop.arrive("LF1", "A", c=1570)
    shop.leave("LF1")
    shop.arrive("RH1", "B", c=1600, ladle=4)
    on_time = shop["Ladle3.CasterTemperature"].value
    assert shop["Caster1.Incoming.Temperature"].heat == "A"
    shop.send("LF1", named="A", delay_min=30)
    assert shop["Caster1.Incoming.Temperature"].heat == "B"
    assert 12 < on_time - shop["Ladle3.CasterTemperature"].value < 35


def test_overdue_ladle_turns_uncertain_and_is_given_up():
    shop = fitted()
    shop.arrive("LF1", c=1570)
    shop.leave("LF1")
    shop.wait(20 + 21)
    assert "behind its plan" in shop["Caster1.Incoming.Temperature"].verdict.reason
    shop.wait(90)
    assert shop["Caster1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert shop["Ladle3.HeatId"].value == ""


def test_full_ladle_keeps_its_tags_from_the_heat_that_will_take_it_next():
    shop = fitted()
    shop.arrive("Caster1", "A", c=1545)
    shop.charge("B")
    assert shop["Ladle3.HeatId"].value == "A"
    shop.leave("Caster1")
    assert shop["Ladle3.HeatId"].value == "B"
    assert shop["Ladle3.Temperature"].verdict.cause is Cause.WRONG_PHASE


def test_shop_with_no_ladle_tags_lends_out_free_numbers():
    shop = textbook()
    shop.send("LF1", heat="A")
    shop.send("RH1", heat="B")
    assert [shop[f"Ladle{n}.HeatId"].value for n in (1, 2, 3)] == ["A", "B", ""]


@pytest.mark.parametrize("station", ["BOF1", "LF1", "Caster1"])
def test_stale_station_makes_a_ladle_between_stations_bad(station):
    shop = fitted()
    shop.tap()
    shop.lose("RH1")
    assert shop["Ladle3.Temperature"].verdict.good
    shop.lose(station)
    for tag in ("Ladle3.Temperature", "Ladle3.CasterTemperature", "LF1.Incoming.Temperature"):
        assert shop[tag].verdict.cause is Cause.STALE_INPUT


@pytest.mark.parametrize(("minutes", "cause"), [(1, Cause.NONE), (12, Cause.JOINED_MIDWAY)])
def test_ladle_may_have_been_treated_during_a_long_outage(minutes, cause):
    shop = fitted()
    shop.tap()
    shop.lose("LF1")
    shop.wait(minutes)
    shop.send("LF1", heat="")
    assert shop["Ladle3.Temperature"].verdict.cause is cause


@pytest.mark.parametrize(
    "signal", ["energy_kwh", "planned_route", "planned_lf_min", "delay_min", "aim_superheat_k"]
)
def test_stale_input_makes_the_superheat_and_the_advice_bad(signal):
    shop = fitted()
    shop.arrive("LF1", c=1590)
    tags = ["Caster1.Incoming.Superheat", "LF1.EnergyToTarget"]
    tags += ["LF1.TargetTemperature"] * (signal not in ("energy_kwh", "planned_lf_min"))
    assert all(shop[tag].verdict.good for tag in tags)
    shop.lose("LF1", signal)
    assert all(shop[tag].verdict.cause is Cause.STALE_INPUT for tag in tags)


def test_total_that_the_fit_relies_on_cannot_be_left_unwired():
    shop = fitted()
    shop.arrive("LF1", c=1590, alloy_kg=None)
    for tag in ("LF1.Temperature", "LF1.EnergyToTarget", "Caster1.Incoming.Temperature"):
        assert "alloy_kg" in shop[tag].verdict.reason


def test_late_probe_that_heating_has_overtaken_is_not_taken_for_the_present():
    shop = fitted()
    shop.arrive("LF1", c=1560)
    sampled = shop.now + 10
    shop.treat("LF1", 5, energy_kwh=1900)
    heated = shop["LF1.Temperature"].value
    shop.engine.step([Reading("LF1", "probe_temperature_c", 1560.0, sampled, heat="A")])
    assert shop["LF1.Temperature"].value == pytest.approx(heated, abs=4)
    assert heated > 1572


def test_heats_that_keep_arriving_cold_raise_the_drift_flag():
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


def test_restart_between_stations_changes_nothing():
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


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(["BOF1", "LF1", "RH1", "Caster1"]), NONSENSE), max_size=30)
)
def test_no_nonsense_in_the_tags_gives_good_steel_that_is_not_liquid(readings):
    shop = fitted()
    shop.arrive("LF1", c=1570)
    shop.charge("B")
    for station, (signal, value) in readings:
        shop.send(station, **{signal: value})
        for tag, estimate in shop.engine.estimates.items():
            if tag.endswith("Temperature") and "OxygenTo" not in tag and estimate.verdict.good:
                assert 1450 < estimate.value < 1800, tag
    shop.restart()
    shop.wait(1)


def test_a_ladle_that_reached_the_caster_unseen_stays_uncertain():
    shop = fitted()
    shop.tap()
    shop.wait(10)
    shop.arrive("LF1", c=1607)
    shop.wait(20)
    shop.leave("LF1")
    shop.wait(10)
    shop.lose("Caster1")
    shop.arrive("Caster1")
    assert shop["Caster1.Temperature"].verdict.cause is Cause.JOINED_MIDWAY
    shop.wait(1)
    shop.send("Caster1", start_temperature_c=shop["Caster1.Temperature"].value)
    assert shop["Caster1.Temperature"].verdict.cause is Cause.JOINED_MIDWAY


@pytest.mark.parametrize("lost", [True, False])
def test_a_heat_that_was_charged_unseen_has_no_good_target(lost):
    shop = fitted(advice=True)
    shop.tap("A")
    if lost:
        shop.lose("BOF1")
    shop.charge("B")
    assert shop["BOF1.TargetTemperature"].verdict.good != lost


def test_energy_in_mwh_is_not_taken_for_a_cold_ladle():
    shop = fitted()
    shop.tap()
    shop.wait(10)
    shop.arrive("LF1", c=1607)
    shop.send("LF1", arc_on=1)
    shop.wait(4)
    shop.send("LF1", arc_on=0, heating_min=4, energy_kwh=1.5)
    assert "energy_kwh 1.5" in shop["LF1.Temperature"].verdict.reason
    assert "unit" in shop["LF1.Temperature"].verdict.reason


def test_the_next_ladle_is_in_doubt_while_another_has_an_unknown_route():
    shop = fitted()
    shop.tap("A")
    shop.arrive("LF1", "A", route="RH1,LF1,Caster1", c=1607)
    shop.tap("B", ladle=4)
    shop.lose("LF1", "planned_route")
    shop.leave("LF1")
    assert shop["LF1.Incoming.Temperature"].heat == "B"
    assert "route of heat A is unknown" in shop["LF1.Incoming.Temperature"].verdict.reason


@pytest.mark.parametrize(("c", "good"), [(1592, True), (1540, False)])
def test_a_stations_temperature_leaves_with_the_ladle_and_so_does_its_verdict(c, good):
    shop = fitted()
    shop.arrive("LF1", c=1595)
    shop.treat("LF1", 2)
    shop.send("LF1", probe_temperature_c=c)
    there = shop["LF1.Temperature"]
    shop.leave("LF1")
    ladle = shop["Ladle3.Temperature"]
    assert (ladle.verdict, ladle.verdict.good) == (there.verdict, good)
    assert ladle.value == pytest.approx(there.value, abs=0.2)


def test_the_converters_end_forecast_feeds_the_next_station():
    light, heavy = fitted(), fitted()
    light.charge(scrap_kg=38_000)
    heavy.charge(scrap_kg=42_000)
    ends, arrivals = (
        light.good(tag) - heavy.good(tag)
        for tag in ("BOF1.EndTemperature", "LF1.Incoming.Temperature")
    )
    assert ends > 3
    assert arrivals == pytest.approx(ends, abs=1)


def test_a_finished_heat_that_stands_cools_and_ends_up_in_doubt():
    shop = fitted()
    shop.arrive("LF1", c=1595)
    shop.treat("LF1", 30, energy_kwh=5000, lime_kg=600, alloy_kg=400)
    c = round(shop.good("LF1.Temperature"))
    shop.send("LF1", phase="finished")
    shop.send("LF1", end_temperature_c=c)
    seen = []
    for minutes in (0, 20, 20, 160):
        shop.wait(minutes)
        seen.append(shop["LF1.Temperature"])
        assert shop["LF1.EndTemperature"].value == seen[-1].value
    assert np.diff([each.value for each in seen]).max() < -5
    assert np.diff([width(each) for each in seen]).min() > 0
    assert seen[0].verdict.good
    for tag in ("Temperature", "EndTemperature", "EndTemperatureNoAction", "EnergyToTarget"):
        assert not shop[f"LF1.{tag}"].verdict.good, tag
    assert not shop["Caster1.Incoming.Temperature"].verdict.good


def test_the_end_moves_again_when_the_arc_is_struck_after_a_final_probe():
    shop = fitted()
    shop.arrive("LF1", c=1595)
    shop.treat("LF1", 25, energy_kwh=4000, lime_kg=600, alloy_kg=400)
    shop.send("LF1", end_temperature_c=round(shop.good("LF1.Temperature")))
    ended_c = shop.good("LF1.EndTemperature")
    assert ended_c == shop.good("LF1.Temperature")
    shop.treat("LF1", 5, energy_kwh=1900)
    assert shop["LF1.EndTemperature"].value > ended_c + 5


def test_after_a_stoppage_of_two_weeks_the_first_two_heats_are_doubted():
    shop, causes = fitted(), []
    for number in range(1, 7):
        shop.wait(14 * 24 * 60 if number == 3 else 10)
        shop.restart()
        shop.arrive("LF1", str(number), c=1590 + number)
        tags = ("Temperature", "EndTemperature", "EnergyToTarget")
        causes.append({shop[f"LF1.{tag}"].verdict.cause for tag in tags})
        shop.treat("LF1", 30, energy_kwh=5000, lime_kg=600, alloy_kg=400)
        shop.send("LF1", end_temperature_c=round(shop["LF1.Temperature"].value))
        shop.leave("LF1")
        shop.wait(20)
        shop.arrive("Caster1", str(number))
        shop.leave("Caster1")
    assert causes == [{Cause.NONE}] * 2 + [{Cause.DRIFT}] * 2 + [{Cause.NONE}] * 2


def test_a_heat_is_one_heat_whether_or_not_a_station_pads_its_id():
    plain, padded = fitted(), fitted()
    for shop, heat in ((plain, "5001"), (padded, "00005001")):
        shop.tap("5001")
        shop.wait(10)
        shop.arrive("LF1", heat)
    assert padded.good("LF1.Temperature") == plain.good("LF1.Temperature")
    assert padded["LF1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    assert padded.what_if("5001") == padded.what_if("00005001") == plain.what_if("5001")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_heat_whose_mistyped_id_is_corrected_joins_its_own_journey(restarts):
    right, mistyped = fitted(), fitted()
    for shop, heat in ((right, "5001"), (mistyped, "5010")):
        shop.tap("5001")
        shop.wait(10)
        shop.arrive("LF1", heat, c=1600)
        shop.treat("LF1", 2, energy_kwh=500)
        shop.send("LF1", heat="5001")
        shop.treat("LF1", 2, energy_kwh=500)
        if restarts:
            shop.restart()
        shop.treat("LF1", 2, energy_kwh=500)
    for tag in ("LF1.Temperature", "Ladle3.Temperature", "Caster1.Incoming.Temperature"):
        assert (mistyped[tag].heat, mistyped.good(tag)) == ("5001", right.good(tag))
    assert mistyped["LF1.Incoming.Temperature"].verdict.cause is Cause.NO_HEAT
    with pytest.raises(UserError, match="not under way"):
        mistyped.what_if("5010")


SERVING = """
import sys
from bath.simulated import engine_for, lit
from meltgate_plugins.simulator.plant import Plant

plant = Plant(1, heats=1)
engine = engine_for(plant)
for scan in lit(plant):
    engine.step(scan)
print(*sys.modules)
"""


def test_serving_imports_nothing_that_only_training_needs():
    tests = Path(__file__).parents[1]
    names = subprocess.check_output([sys.executable, "-c", SERVING], text=True, cwd=tests).split()
    parts = {part for name in names if name.startswith("meltgate") for part in name.split(".")}
    assert "sensor" in parts
    assert not parts & {"training", "offline", "learning", "beads"}
    assert not {"scipy", "matplotlib", "numba"} & set(names)


@pytest.mark.parametrize(
    ("table", "tags", "liquidus_c"),
    [
        ({}, {}, 1515.1),
        ({}, {"grade_c_pct": 0.4, "grade_cr_pct": 1}, 1496.64),
        ({"liquidus_c": 1509}, {}, 1509),
        ({"liquidus_c": 1509}, {"liquidus_c": 1511}, 1511),
    ],
)
def test_the_liquidus_comes_from_the_tags_else_the_grade_table(table, tags, liquidus_c):
    shop = fitted(grades={"S355": GRADES["S355"] | table})
    shop.arrive("LF1", c=1590, **UNTAGGED | tags)
    arrival, superheat = (shop[f"Caster1.Incoming.{t}"] for t in ("Temperature", "Superheat"))
    assert arrival.value - superheat.value == pytest.approx(liquidus_c)


def test_superheat_of_an_unknown_grade_is_bad():
    shop = fitted()
    shop.arrive("LF1", c=1590, grade="unheard of", **UNTAGGED)
    shop.leave("LF1")
    assert shop["Caster1.Incoming.Temperature"].verdict.good
    assert shop["Caster1.Incoming.Superheat"].verdict.cause is Cause.NO_AIM


@pytest.mark.parametrize("station", ["LF1", "RH1"])
def test_just_after_a_probe_the_temperature_is_near_it(station):
    shop = fitted()
    shop.arrive(station, c=1605)
    for _ in range(4):
        assert shop.good(f"{station}.Temperature") == pytest.approx(1604, abs=5)
        shop.treat(station, 0.25)


def test_a_false_dip_is_doubted_until_the_next_probe():
    shop = fitted()
    shop.arrive("LF1", c=1600)
    shop.treat("LF1", 4)
    before_c = shop.good("LF1.Temperature")
    shop.send("LF1", probe_temperature_c=1515)
    assert shop["LF1.Temperature"].verdict.cause is Cause.IMPLAUSIBLE
    assert shop["LF1.Temperature"].value == pytest.approx(before_c, abs=1)
    shop.treat("LF1", 1)
    shop.send("LF1", probe_temperature_c=1593)
    assert shop.good("LF1.Temperature") == pytest.approx(1593, abs=5)


def test_a_fall_that_a_second_probe_confirms_is_believed():
    shop = fitted()
    shop.arrive("LF1", c=1610)
    for c in (1560, 1559):
        shop.treat("LF1", 1)
        shop.send("LF1", probe_temperature_c=c)
    found = shop["LF1.Temperature"]
    assert found.low < 1559 < found.high
    assert found.value == pytest.approx(1559, abs=6)


@pytest.mark.parametrize("lost", ["heat", "energy_kwh"])
def test_a_probe_at_the_caster_is_weighed_alike_with_or_without_a_gap_upstream(lost):
    steady, broken = fitted(), fitted()
    for shop in (steady, broken):
        shop.tap()
        shop.wait(10)
        shop.arrive("LF1", c=1607)
        shop.treat("LF1", 20, energy_kwh=2500)
        if shop is broken:
            shop.lose("LF1", lost)
            shop.send("LF1", heat="A")
        shop.leave("LF1")
        shop.wait(20)
        shop.arrive("Caster1", c=1573)
    tag = "Caster1.Temperature"
    assert broken.good(tag) == pytest.approx(steady.good(tag), abs=0.05)
