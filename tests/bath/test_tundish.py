"""The steel being cast, and the targets that are worked back from it."""

import numpy as np
import pytest

from bath.by_hand import LIQUIDUS_C, UNTAGGED, Rig, fitted, shipped, width
from meltgate.api import Cause

TUNDISH = "Caster1.TundishTemperature"


def casting(minutes=10, shop=None, **values):
    shop = shop or fitted()
    shop.arrive("Caster1", route="", c=1566, **values)
    shop.wait(minutes)
    return shop


def test_the_tundish_is_colder_than_the_ladle_and_superheat_is_measured_there():
    shop = casting()
    assert 5 < shop.good("Caster1.Temperature") - shop.good(TUNDISH) < 35
    assert shop.good(TUNDISH) - shop.good("Caster1.Superheat") == pytest.approx(LIQUIDUS_C)
    shop.send("Caster1", liquidus_c=1510)
    assert shop.good(TUNDISH) - shop.good("Caster1.Superheat") == pytest.approx(1510)


def test_a_tundish_probe_anchors_the_rest_of_the_cast():
    plain, probed = casting(), casting()
    expected = plain[TUNDISH]
    probed.send("Caster1", tundish_temperature_c=expected.value - 8)
    assert expected.value - 8 <= probed.good(TUNDISH) < expected.value - 4
    assert width(probed[TUNDISH]) < width(expected)
    for shop in (plain, probed):
        shop.wait(10)
    assert 3 < plain.good(TUNDISH) - probed.good(TUNDISH) <= 8.1


@pytest.mark.parametrize("c", [1490, 1620])
def test_a_false_tundish_probe_is_doubted_until_the_next(c):
    shop = casting()
    before_c = shop.good(TUNDISH)
    shop.send("Caster1", tundish_temperature_c=c)
    assert not (shop[TUNDISH].verdict.good or shop["Caster1.Superheat"].verdict.good)
    shop.wait(2)
    shop.send("Caster1", tundish_temperature_c=before_c)
    assert shop.good(TUNDISH) == pytest.approx(before_c, abs=2)


def test_a_first_ladle_loses_more_to_its_tundish_and_so_has_a_higher_target():
    first, later = (casting(15, sequence_position=place) for place in (1, 3))
    assert first.good(TUNDISH) < later.good(TUNDISH) - 3
    first, later = fitted(), fitted()
    first.arrive("LF1", c=1595, sequence_position=1)
    later.arrive("LF1", c=1595, sequence_position=3)
    assert 3 < first.good("LF1.TargetTemperature") - later.good("LF1.TargetTemperature") < 25
    assert first.good("LF1.EnergyToTarget") > later.good("LF1.EnergyToTarget")


def test_a_ladle_of_unknown_place_in_its_sequence_has_no_good_target():
    shop = fitted()
    shop.arrive("LF1", c=1595, sequence_position=None)
    assert "sequence_position" in shop["LF1.TargetTemperature"].verdict.reason


@pytest.mark.parametrize("place", [1, 3])
def test_a_heat_that_leaves_on_target_is_cast_at_its_superheat(place):
    shop = fitted()
    shop.arrive("LF1", c=1595, sequence_position=place)
    shop.treat("LF1", 35, energy_kwh=shop.good("LF1.EnergyToTarget"), lime_kg=600, alloy_kg=400)
    shop.send("LF1", phase="finished")
    shop.send("LF1", end_temperature_c=shop.good("LF1.TargetTemperature"))
    off_target_k = shop.good("LF1.Temperature") - shop.good("LF1.TargetTemperature")
    shop.leave("LF1")
    shop.wait(20)
    shop.arrive("Caster1", route="", sequence_position=place)
    superheats_k = []
    for minutes in (7, 13, 13):
        shop.wait(minutes)
        superheats_k.append(shop.good("Caster1.Superheat"))
    assert np.mean(superheats_k) == pytest.approx(25 + off_target_k, abs=1.5)


def test_with_no_model_of_the_tundish_its_tags_are_not_good():
    shop = casting(shop=Rig({"lf": shipped()["lf"]}))
    assert shop[TUNDISH].verdict.cause is Cause.UNFITTED_MODEL
    assert shop["Caster1.Superheat"].verdict.cause is Cause.UNFITTED_MODEL


def test_an_unknown_grade_has_a_tundish_temperature_but_no_superheat():
    shop = casting(grade="unheard of", **UNTAGGED)
    assert shop[TUNDISH].verdict.good
    assert shop["Caster1.Superheat"].verdict.bad


def test_a_cast_that_has_gone_on_for_hours_unmeasured_is_not_good():
    assert not casting(150)[TUNDISH].verdict.good


def test_a_restart_during_a_cast_changes_nothing():
    steady, restarted = casting(), casting()
    for shop in (steady, restarted):
        shop.send("Caster1", tundish_temperature_c=1544)
    restarted.restart()
    for shop in (steady, restarted):
        shop.wait(5)
    assert restarted[TUNDISH] == steady[TUNDISH]
    assert steady[TUNDISH].verdict.good
