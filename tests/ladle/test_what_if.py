import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate.api import Cause, UserError
from meltgate.bundles import write_bundle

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


@given(st.booleans(), HEATS, st.tuples(AMOUNTS, AMOUNTS))
def test_more_energy_never_cools_and_more_scrap_never_heats(fitted, textbook, fit, heat, amounts):
    shop = (fitted if fit else textbook)()
    shop.charge(**heat)
    for change, sign in SIGNS.items():
        least = 1000 - heat["hot_metal_kg"] + 1 if change == "HotMetalKg" else -1e5
        less, more = (shop.what_if(**{change: max(a, least)})["Change"] for a in sorted(amounts))
        assert all(sign * (b - a) >= -1e-6 for a, b in zip(less, more, strict=True)), change


@given(st.floats(1500, 1700), st.floats(50, 400), st.floats(0, 40), st.floats(0, 5e3))
def test_energy_given_never_lowers_the_temperature_or_raises_the_advice(
    fitted, c, steel_t, minutes, energy_kwh
):
    shops = fitted(), fitted()
    for shop, given_kwh in zip(shops, (0.0, energy_kwh), strict=True):
        shop.arrive("LF1", c=c, steel_t=steel_t)
        shop.wait(minutes)
        shop.send("LF1", energy_kwh=given_kwh)
    cold, heated = shops
    assert heated["LF1.Temperature"].value >= cold["LF1.Temperature"].value
    assert heated["LF1.EnergyToTarget"].value <= cold["LF1.EnergyToTarget"].value + 1e-6


def test_no_change_gives_the_served_forecast(fitted):
    shop = fitted()
    shop.arrive("LF1", route="RH1,Caster1", c=1610)
    answer, served = shop.what_if(), shop["Caster1.Incoming.Temperature"]
    assert answer["Stations"] == ["LF1", "RH1", "Caster1"]
    assert (answer["Low"][-1], answer["High"][-1]) == (served.low, served.high)
    assert (answer["Change"], answer["Valid"]) == ([0, 0, 0], True)


def test_change_acts_from_its_station_onward(textbook):
    shop = textbook()
    shop.charge(route="LF1,RH1,Caster1", steel_t=200)
    assert shop.what_if(EnergyKwh=1000)["Change"] == pytest.approx([0, 16, 16, 16])
    assert shop.what_if(ScrapKg=5000)["Change"] == pytest.approx([-40] * 4, abs=1)
    assert shop.what_if(AlloyKg=1000)["Change"] == pytest.approx([0, -10, -10, -10])


def test_change_far_beyond_the_records_is_not_valid(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1560)
    assert shop.what_if(EnergyKwh=500)["Valid"]
    assert shop.what_if(EnergyKwh=50_000)["ReasonCode"] == Cause.OUTSIDE_TRAINING


@pytest.mark.parametrize(
    ("question", "complaint"),
    [
        ({"heat": "Z"}, "not under way"),
        ({"ScrapKg": 1000}, "can take scrap_kg"),
        ({"DelayMin": float("nan")}, "DelayMin"),
    ],
)
def test_question_with_no_answer_is_refused(textbook, question, complaint):
    shop = textbook()
    shop.arrive("LF1", c=1560)
    with pytest.raises(UserError, match=complaint):
        shop.what_if(**question)


def test_command_prints_the_effect_for_the_heat_described(command):
    shown = command("what-if", "energy_kwh", "--by=1000", "--route=lf,caster", "--set=steel_t=100")
    assert "+32.0" in shown
    assert "Uncertain: the heat balance of LF has textbook values" in shown


def test_command_draws_the_networks_sweep_as_a_correlation(command, balances, records, tmp_path):
    write_bundle(balances["lf"], tmp_path / "balance")
    command(
        "train",
        "endpoint",
        records / "lf-heats.csv",
        "--stage=lf",
        "--method=paper",
        "--out",
        tmp_path / "net",
    )
    models = ("--model", tmp_path / "balance", "--network", tmp_path / "net")
    shown = command("what-if", "energy_kwh", *models, "--plot", tmp_path / "plot.svg")
    assert "Network (correlation)" in shown
    assert "nan" not in shown
    assert "a correlation, not an effect" in (tmp_path / "plot.svg").read_text()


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
