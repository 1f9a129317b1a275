"""What a change would do, asked of a running gateway and on the command line."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.by_hand import fitted, textbook
from meltgate.api import Cause, UserError
from meltgate.bundles import SHIPPED

MODELS = [f"--model={SHIPPED}/{stage}-bath" for stage in ("bof", "lf", "rh", "caster")]
AMOUNTS = st.floats(-1e5, 1e5)
HEATS = st.fixed_dictionaries(
    {
        "route": st.sampled_from(["LF1,Caster1", "LF1,RH1,Caster1", "RH1,LF1,RH1,LF2,Caster1"]),
        "hot_metal_kg": st.floats(2e3, 5e5),
        "hot_metal_temperature_c": st.floats(0, 2000),
        "hot_metal_si_pct": st.floats(0, 3),
        "scrap_kg": st.floats(0, 2e5),
        "steel_t": st.floats(1, 500),
        "ladle_empty_min": st.floats(0, 5000),
        "ladle_lid": st.sampled_from([0, 1]),
        "planned_lf_min": st.floats(0, 300),
        "delay_min": st.floats(0, 300),
    }
)
SIGNS = {"EnergyKwh": 1, "HotMetalKg": 1, "ScrapKg": -1, "AlloyKg": -1, "DelayMin": -1}


@settings(max_examples=30)
@given(st.booleans(), HEATS, st.tuples(AMOUNTS, AMOUNTS))
def test_more_energy_never_cools_and_more_scrap_never_heats(fit, heat, amounts):
    shop = (fitted if fit else textbook)()
    shop.charge(**heat)
    for change, sign in SIGNS.items():
        least = 1000 - heat["hot_metal_kg"] + 1 if change == "HotMetalKg" else -1e5
        less, more = (shop.what_if(**{change: max(a, least)})["Change"] for a in sorted(amounts))
        assert all(sign * (b - a) >= -1e-6 for a, b in zip(less, more, strict=True)), change


@settings(max_examples=30)
@given(st.floats(1500, 1650), st.floats(100, 400), st.floats(0, 40), st.floats(0, 5e3))
def test_energy_given_never_lowers_the_temperature_or_raises_the_advice(
    c, steel_t, minutes, energy_kwh
):
    shops = fitted(), fitted()
    for shop, given_kwh in zip(shops, (0.0, energy_kwh), strict=True):
        shop.arrive("LF1", c=c, steel_t=steel_t)
        shop.wait(minutes)
        shop.send("LF1", energy_kwh=given_kwh)
    cold, heated = shops
    assert heated["LF1.Temperature"].value >= cold["LF1.Temperature"].value
    assert heated["LF1.EnergyToTarget"].value <= cold["LF1.EnergyToTarget"].value + 1e-6


def test_no_change_gives_the_served_forecast():
    shop = fitted()
    shop.arrive("LF1", route="RH1,Caster1", c=1610)
    answer, served = shop.what_if(), shop["Caster1.Incoming.Temperature"]
    assert answer["Stations"] == ["LF1", "RH1", "Caster1"]
    assert (answer["Low"][-1], answer["High"][-1]) == (served.low, served.high)
    assert (answer["Change"], answer["Valid"]) == ([0, 0, 0], True)


def test_change_acts_from_its_station_onward():
    shop = textbook()
    shop.charge(route="LF1,RH1,Caster1", steel_t=200)
    assert shop.what_if(EnergyKwh=1000)["Change"] == pytest.approx([0, 16, 16, 16])
    assert shop.what_if(ScrapKg=5000)["Change"] == pytest.approx([-40] * 4, abs=2)
    assert shop.what_if(AlloyKg=1000)["Change"] == pytest.approx([0, -10, -10, -10])


def test_change_far_beyond_the_records_is_not_valid():
    shop = fitted()
    shop.arrive("LF1", c=1590)
    assert shop.what_if(EnergyKwh=500)["Valid"]
    assert shop.what_if(EnergyKwh=50_000)["ReasonCode"] == Cause.IMPLAUSIBLE
    assert shop.what_if(AlloyKg=6000)["ReasonCode"] == Cause.OUTSIDE_TRAINING


@pytest.mark.parametrize(
    ("question", "complaint"),
    [
        ({"heat": "Z"}, "not under way"),
        ({"ScrapKg": 1000}, "can take scrap_kg"),
        ({"DelayMin": float("nan")}, "DelayMin"),
    ],
)
def test_question_with_no_answer_is_refused(question, complaint):
    shop = textbook()
    shop.arrive("LF1", c=1590)
    with pytest.raises(UserError, match=complaint):
        shop.what_if(**question)


def test_command_prints_the_effect_for_the_heat_described(command):
    shown = command("what-if", "energy_kwh", "--by=1000", "--route=lf,caster", "--set=steel_t=100")
    assert "+32.0" in shown
    assert re.search("Uncertain: .* LF has textbook values", shown)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["oxygen"], "choose scrap_kg"),
        (["scrap_kg", "--route=caster,bof"], "no way through"),
        (["scrap_kg", "--set=steel=1"], "no such signal"),
        (["scrap_kg", "--set=steel_t=heavy"], "give a number"),
        (["scrap_kg", "--set=steel_t=114000"], "from 1 to 1000"),
        (["scrap_kg", "--set=scrap_kg=nan"], "give a number"),
        (["scrap_kg", "--plot=plot.doc"], ".png"),
    ],
)
def test_command_refuses_bad_input(command, arguments, complaint):
    assert complaint in command("what-if", *arguments, status=2)


def rows(shown):
    """By amount: each station's temperature, and the change at the last."""
    lines = re.findall(r"^ *([+-][\d.]+) +(.*±.*) ([+-][\d.]+)$", shown, re.M)
    return {
        float(amount): ([float(c) for c in re.findall(r"(\d+) ±", ends)], float(change))
        for amount, ends, change in lines
    }


def test_command_draws_the_networks_sweep_as_a_correlation(command, tmp_path):
    options = ("--network", SHIPPED / "lf-bath", "--plot", tmp_path / "plot.svg")
    shown = command("what-if", "energy_kwh", *MODELS, *options)
    assert "Network (correlation)" in shown
    assert "nan" not in shown
    assert "a correlation, not an effect" in (tmp_path / "plot.svg").read_text()


def test_command_says_how_much_heating_it_assumes(command):
    shown = command("what-if", "energy_kwh", "--route=lf,caster", *MODELS)
    heating_k = float(re.search(r"assumed.*: ([+-]\d+) K at the LF", shown)[1])
    start_c = float(re.search(r"start_temperature_c=([\d.]+)", shown)[1])
    lost_k = start_c + heating_k - rows(shown)[0][0][0]
    assert heating_k > 20
    assert 25 < lost_k < 90


@pytest.mark.parametrize("models", [[], MODELS], ids=["textbook", "fitted"])
def test_command_doubts_a_temperature_that_no_ladle_holds(command, models):
    shown = command("what-if", "energy_kwh", "--by=45000", "--route=lf,caster", *models)
    hottest_c = rows(shown)[45_000][0][0]
    assert hottest_c > 2000
    assert f"Uncertain: no ladle holds steel at {hottest_c:.0f} °C" in shown


@pytest.mark.parametrize("models", [[], MODELS], ids=["textbook", "fitted"])
@pytest.mark.parametrize(
    ("signal", "more", "least_k", "most_k"),
    [("oxygen_nm3", 200, 5, 25), ("lime_kg", 1000, -15, -2), ("hot_metal_si_pct", 0.1, 4, 30)],
)
def test_command_takes_oxygen_lime_and_silicon(command, models, signal, more, least_k, most_k):
    found = rows(command("what-if", signal, f"--by={more}", f"--by={-more}", *models))
    assert least_k < found[more][1] < most_k
    assert found[-more][1] == pytest.approx(-found[more][1], rel=0.1)
    assert found[more][0][0] - found[0][0][0] == pytest.approx(found[more][1], abs=1.1)
