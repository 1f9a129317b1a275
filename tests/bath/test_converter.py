"""A converter with no spectrometer: its charge, its blow, and what to do after the final probe."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.by_hand import BLOWN_NM3, fitted, width
from meltgate.api import Cause, Quality

AIM_C, SUBLANCE_NM3 = 1675, 9700


def charged(**values):
    shop = fitted()
    shop.charge(**values)
    return shop


def at_the_sublance(c=1630, carbon_pct=0.35, **values):
    shop = charged(**values)
    shop.blow(SUBLANCE_NM3)
    shop.send("BOF1", probe_temperature_c=c, probe_carbon_pct=carbon_pct)
    return shop


def turned_down(c=AIM_C, carbon_pct=0.07):
    shop = charged()
    shop.blow()
    shop.turn_down(c, carbon_pct)
    return shop


def test_a_converter_is_told_its_scrap_and_then_its_coolant():
    shop = charged(scrap_kg=38_000, aim_temperature_c=1660)
    scrap_kg, coolant_kg = shop.good("BOF1.ScrapToTarget"), shop.good("BOF1.CoolantToTarget")
    assert scrap_kg > 38_000 + coolant_kg > 38_000
    shop.send("BOF1", scrap_kg=scrap_kg)
    assert shop["BOF1.CoolantToTarget"].value < 0.05 * coolant_kg
    assert shop.good("BOF1.EndTemperatureNoAction") == pytest.approx(1660, abs=1)
    shop.send("BOF1", phase="blowing")
    assert shop["BOF1.ScrapToTarget"].verdict.cause is Cause.WRONG_PHASE


def test_before_the_scrap_is_weighed_only_the_advice_on_scrap_holds():
    unweighed, weighed = charged(scrap_kg=0), charged()
    scrap_kg = weighed.good("BOF1.ScrapToTarget")
    assert unweighed.good("BOF1.ScrapToTarget") == pytest.approx(scrap_kg, rel=0.01)
    for tag in ("BOF1.CoolantToTarget", "LF1.Incoming.Temperature"):
        assert unweighed[tag].verdict.reason == "the scrap has not been weighed yet"


@settings(max_examples=25)
@given(st.floats(25e3, 50e3), st.floats(0, 25e3), st.sampled_from([0, 5000, BLOWN_NM3]))
def test_more_scrap_never_ends_warmer(scrap_kg, more_kg, oxygen_nm3):
    light, heavy = charged(scrap_kg=scrap_kg), charged(scrap_kg=scrap_kg + more_kg)
    for shop in (light, heavy) if oxygen_nm3 else ():
        shop.blow(oxygen_nm3)
    for tag in ("BOF1.EndTemperature", "BOF1.EndTemperatureNoAction"):
        assert heavy[tag].value <= light[tag].value + 1e-6


def test_the_target_is_the_plants_aim_unless_the_settings_say_superheat():
    by_superheat, unaimed = fitted(tap_target="superheat"), fitted()
    by_superheat.charge(aim_temperature_c=1699)
    unaimed.charge(aim_temperature_c=None)
    assert charged(aim_temperature_c=1699).good("BOF1.TargetTemperature") == 1699
    worked_back_c = unaimed.good("BOF1.TargetTemperature")
    assert by_superheat.good("BOF1.TargetTemperature") == worked_back_c < 1699


def test_a_tap_target_keeps_to_its_limit():
    shop = fitted(limits={"tap_max_c": 1620})
    shop.charge(route="RH1,Caster1", aim_temperature_c=None)
    assert shop["BOF1.TargetTemperature"].value == 1620
    assert shop["BOF1.TargetTemperature"].verdict.cause is Cause.UNREACHABLE


@pytest.mark.parametrize("aim_c", [167.5, 1948])
def test_an_aim_that_is_no_steels_gives_no_advice(aim_c):
    shop = at_the_sublance(aim_temperature_c=aim_c)
    for tag in ("TargetTemperature", "CoolantToTarget", "OxygenToTemperature"):
        assert shop[f"BOF1.{tag}"].verdict[:2] == (Quality.BAD, Cause.IMPLAUSIBLE)


def test_oxygen_is_advised_before_the_blow_and_counts_down_with_no_flame():
    shop = charged()
    whole_nm3 = shop.good("BOF1.OxygenToCarbon")
    assert whole_nm3 == pytest.approx(BLOWN_NM3, rel=0.05)
    assert charged(hot_metal_c_pct=4.5).good("BOF1.OxygenToCarbon") > whole_nm3 + 50
    shop.blow(6000)
    assert shop.good("BOF1.OxygenToCarbon") == pytest.approx(whole_nm3 - 6000, abs=100)
    assert shop["BOF1.Flame.Temperature"].verdict.bad
    assert shop["BOF1.Flame.Fault"].value is False


def test_a_sublance_probe_narrows_the_bath_and_moves_the_advice():
    unprobed = at_the_sublance(None, None)
    usual, cold, rich = at_the_sublance(), at_the_sublance(c=1615), at_the_sublance(carbon_pct=0.5)
    for tag in ("BOF1.Temperature", "BOF1.OxygenToCarbon"):
        assert width(usual[tag]) < width(unprobed[tag])
    assert cold.good("BOF1.OxygenToTemperature") > usual.good("BOF1.OxygenToTemperature") + 50
    assert rich.good("BOF1.OxygenToCarbon") > usual.good("BOF1.OxygenToCarbon") + 30


@pytest.mark.parametrize(("word", "aim"), [("Temperature", AIM_C), ("Carbon", 0.07)])
def test_blowing_the_advised_oxygen_brings_the_bath_to_its_aim(word, aim):
    shop = at_the_sublance()
    shop.blow(SUBLANCE_NM3 + shop.good(f"BOF1.OxygenTo{word}"))
    assert shop.good(f"BOF1.{word}") == pytest.approx(aim, abs=2 if aim > 1 else 0.005)
    assert shop[f"BOF1.OxygenTo{word}"].value < 30


@pytest.mark.parametrize(("aim_c", "c"), [(1660, 1630), (1700, 1605)])
def test_oxygen_and_coolant_steer_to_one_target(aim_c, c):
    shop = at_the_sublance(c, aim_temperature_c=aim_c)
    cold = shop.good("BOF1.EndTemperatureNoAction") < shop.good("BOF1.TargetTemperature")
    assert cold == (aim_c == 1700)
    assert (shop.good("BOF1.OxygenToTemperature") > shop.good("BOF1.OxygenToCarbon")) == cold
    assert (shop.good("BOF1.CoolantToTarget") == 0) == cold


@pytest.mark.parametrize(
    ("c", "carbon_pct", "action"),
    [(1677, 0.07, "tap"), (1650, 0.07, "reblow"), (1677, 0.12, "reblow"), (1700, 0.06, "cool")],
)
def test_the_final_probe_says_whether_to_tap_reblow_or_cool_and_by_how_much(c, carbon_pct, action):
    shop = turned_down(c, carbon_pct)
    assert shop.good("BOF1.Action") == action
    oxygen_nm3 = max(shop.good(f"BOF1.OxygenTo{word}") for word in ("Temperature", "Carbon"))
    assert (oxygen_nm3 > 100) == (action == "reblow")
    assert (shop.good("BOF1.CoolantToTarget") > 500) == (action == "cool")
    for word in ("Temperature", "Carbon"):
        assert shop.good(f"BOF1.End{word}") == shop.good(f"BOF1.{word}")


def test_there_is_no_action_before_the_final_probe_nor_tap_on_a_false_one():
    assert turned_down(None, None)["BOF1.Action"].verdict.bad
    assert at_the_sublance()["BOF1.Action"].verdict.bad
    for c in (1480, 1790, 25):
        assert not turned_down(c)["BOF1.Action"].verdict.good


def test_the_advised_coolant_turns_cool_into_tap():
    shop = turned_down(1700)
    shop.send("BOF1", coolant_kg=shop.good("BOF1.CoolantToTarget"))
    assert shop.good("BOF1.EndTemperature") == pytest.approx(AIM_C, abs=1)
    assert shop.good("BOF1.Action") == "tap"


def test_a_reblow_moves_the_end_again_and_waits_for_a_new_probe():
    shop = turned_down(1650)
    before, arrival_c = shop["BOF1.EndTemperature"], shop.good("LF1.Incoming.Temperature")
    carbon_pct = shop.good("BOF1.EndCarbon")
    shop.blow(BLOWN_NM3 + shop.good("BOF1.OxygenToTemperature"))
    assert shop["BOF1.Action"].verdict.bad
    assert shop["BOF1.EndTemperature"].value > before.value + 10
    shop.send("BOF1", phase="finished")
    assert shop["BOF1.EndTemperature"].value == pytest.approx(AIM_C, abs=2)
    assert width(shop["BOF1.EndTemperature"]) > width(before)
    assert shop["BOF1.EndCarbon"].value < carbon_pct
    assert shop["LF1.Incoming.Temperature"].value > arrival_c + 10
    assert shop["BOF1.Action"].verdict.bad
    shop.send("BOF1", end_temperature_c=1678, end_carbon_pct=0.05)
    assert shop.good("BOF1.Action") == "tap"


def test_oxygen_that_flows_while_the_phase_still_says_finished_is_a_reblow():
    shop = turned_down(1650)
    before_c = shop.good("BOF1.EndTemperature")
    shop.wait(1)
    shop.send("BOF1", oxygen_nm3=BLOWN_NM3 + 400)
    assert shop["BOF1.EndTemperature"].value > before_c + 10


def test_a_finished_blow_that_stands_cools_and_ends_up_in_doubt():
    shop = turned_down()
    fresh = shop["BOF1.Temperature"]
    shop.wait(30)
    assert shop["BOF1.EndTemperature"].value == shop["BOF1.Temperature"].value < fresh.value - 10
    assert width(shop["BOF1.Temperature"]) > width(fresh)
    shop.wait(170)
    for tag in ("Temperature", "EndTemperature", "Action", "OxygenToTemperature"):
        assert not shop[f"BOF1.{tag}"].verdict.good, tag


def test_a_blow_that_is_interrupted_for_an_hour_is_colder_or_in_doubt():
    shop = at_the_sublance()
    before_c = shop.good("BOF1.Temperature")
    shop.wait(60)
    after = shop["BOF1.Temperature"]
    assert not after.verdict.good or after.value < before_c - 15


def test_after_a_stoppage_of_two_weeks_the_first_blow_is_doubted():
    shop = fitted()
    shop.tap("A")
    shop.wait(14 * 24 * 60)
    shop.charge("B")
    for tag in ("EndTemperature", "ScrapToTarget", "CoolantToTarget", "OxygenToTemperature"):
        assert shop[f"BOF1.{tag}"].verdict.cause is Cause.DRIFT, tag


def test_stale_oxygen_withholds_the_advice():
    shop = at_the_sublance()
    shop.lose("BOF1", "oxygen_nm3")
    for tag in ("OxygenToCarbon", "OxygenToTemperature", "Temperature", "EndTemperatureNoAction"):
        assert shop[f"BOF1.{tag}"].verdict.bad, tag


@pytest.mark.parametrize("moment", [charged, at_the_sublance, turned_down])
def test_a_restart_changes_nothing(moment):
    steady, restarted = moment(), moment()
    restarted.restart()
    for shop in (steady, restarted):
        shop.wait(0.5)
    assert dict(restarted.engine.estimates) == dict(steady.engine.estimates)
