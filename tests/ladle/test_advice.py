import pytest

from meltgate.api import Cause, Quality
from meltgate_plugins.ladle.balance import aluminium_k_per_kg

AIM_C = 1515.1 + 25


def test_aluminium_heats_180_t_as_in_the_ladle_paper(textbook):
    assert aluminium_k_per_kg(steel_t=180, steel_kj_per_kg_k=0.75) == pytest.approx(0.162, abs=5e-4)
    shop = textbook()
    shop.arrive("RH1", c=1600, steel_t=180)
    assert shop.what_if(AluminiumKg=100)["Change"][-1] == pytest.approx(16.2, abs=0.05)


@pytest.mark.parametrize(
    ("station", "c", "tag", "signal"),
    [
        ("LF1", 1560, "EnergyToTarget", "energy_kwh"),
        ("RH1", 1575, "AluminiumToTarget", "aluminium_kg"),
        ("RH1", 1605, "CoolantToTarget", "coolant_kg"),
    ],
)
def test_doing_as_advised_leaves_nothing_to_do(fitted, station, c, tag, signal):
    shop = fitted()
    shop.arrive(station, c=c)
    advice = shop[f"{station}.{tag}"]
    assert 0 <= advice.low < advice.value < advice.high
    shop.send(station, **{signal: advice.value})
    assert shop[f"{station}.{tag}"].value < 0.01 * advice.value


def test_heat_that_leaves_on_target_arrives_on_aim(fitted):
    shop = fitted()
    shop.arrive("LF1", delay_min=20)
    shop.wait(35)
    shop.send("LF1", phase="finished")
    shop.send("LF1", end_temperature_c=shop["LF1.TargetTemperature"].value)
    shop.leave("LF1")
    assert shop["Caster1.Incoming.Superheat"].value == pytest.approx(25, abs=0.2)


def test_converter_is_told_its_scrap_and_then_its_coolant(fitted):
    shop = fitted()
    shop.charge(scrap_kg=38_000)
    scrap_kg, coolant_kg = shop["BOF1.ScrapToTarget"].value, shop["BOF1.CoolantToTarget"].value
    assert scrap_kg > 38_000 + coolant_kg > 38_000
    shop.send("BOF1", scrap_kg=scrap_kg)
    assert shop["BOF1.CoolantToTarget"].value == pytest.approx(0, abs=1)
    shop.send("BOF1", phase="blowing")
    assert shop["BOF1.ScrapToTarget"].verdict.cause is Cause.WRONG_PHASE


def test_before_the_scrap_is_weighed_only_the_advice_on_scrap_holds(fitted):
    unweighed, weighed = fitted(), fitted()
    unweighed.charge(scrap_kg=0)
    weighed.charge()
    advice = unweighed["BOF1.ScrapToTarget"]
    assert advice.verdict.good
    assert advice.value == pytest.approx(weighed["BOF1.ScrapToTarget"].value, rel=0.01)
    for tag in ("BOF1.CoolantToTarget", "LF1.Incoming.Temperature"):
        assert unweighed[tag].verdict.reason == "the scrap has not been weighed yet"


def test_advice_is_uncertain_until_it_is_enabled(fitted):
    shop = fitted(advice=False)
    shop.arrive("LF1", c=1560)
    assert shop["Caster1.Incoming.Temperature"].verdict.good
    for tag in ("LF1.TargetTemperature", "LF1.EnergyToTarget"):
        assert shop[tag].verdict[:2] == (Quality.UNCERTAIN, Cause.NOT_ENABLED)


def test_target_out_of_reach_gives_the_limit_and_says_so(fitted):
    shop = fitted(limits={"energy_kwh_per_t": 10})
    shop.arrive("LF1", c=1530)
    shop.send("LF1", energy_kwh=50)
    advice = shop["LF1.EnergyToTarget"]
    assert advice.value == pytest.approx(10 * 205 - 50)
    assert advice.verdict.cause is Cause.UNREACHABLE
    assert "K too cold" in advice.verdict.reason


def test_tap_target_keeps_to_its_limit(fitted):
    shop = fitted(limits={"tap_max_c": 1620})
    shop.charge(route="RH1,Caster1")
    assert shop["BOF1.TargetTemperature"].value == 1620
    assert shop["BOF1.TargetTemperature"].verdict.cause is Cause.UNREACHABLE


def test_with_no_superheat_the_stations_own_aim_is_the_target(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1560, grade="unheard of")
    assert shop["LF1.EnergyToTarget"].verdict[:2] == (Quality.BAD, Cause.NO_AIM)
    shop.send("LF1", aim_temperature_c=1570)
    assert shop["LF1.TargetTemperature"].value == 1570


def test_forecast_follows_the_operators_aim_and_not_our_advice(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1570)
    shop.send("LF1", aim_temperature_c=shop["LF1.TargetTemperature"].value + 12)
    assert shop["Caster1.Incoming.Superheat"].value == pytest.approx(25 + 12, abs=0.1)


@pytest.mark.parametrize(("c", "side", "other"), [(1530, "Cold", "Hot"), (1575, "Hot", "Cold")])
def test_alarm_rises_once_no_station_can_put_the_heat_right(fitted, c, side, other):
    shop = fitted()
    shop.arrive("LF1", c=c)
    assert shop[f"Caster1.Incoming.Too{side}"].value is False
    shop.leave("LF1")
    alarm = shop[f"Caster1.Incoming.Too{side}"]
    missed_k = abs(shop["Caster1.Incoming.Temperature"].value - AIM_C)
    assert alarm.value is True
    assert alarm.verdict.reason == f"heat A will reach Caster1 {missed_k:.0f} K too {side.lower()}"
    assert shop[f"Caster1.Incoming.Too{other}"].value is False
    shop.arrive("Caster1")
    assert shop[f"Caster1.Incoming.Too{side}"].value is False


def test_alarm_is_not_quietly_false_while_a_ladle_is_out_of_sight(fitted):
    shop = fitted()
    shop.arrive("LF1", c=1560)
    shop.lose("LF1")
    assert shop["Caster1.Incoming.TooCold"].verdict.bad


def test_following_the_advice_beats_fixed_targets_on_the_simulator(benchmark, balances):
    seed, heats = benchmark.TUNING_SEED, 24
    advised = benchmark.Gateway(balances.values(), seed, heats, heeded=True).run()
    targets = benchmark.search_targets(detail=1, heats=40, rounds=6)
    fixed = benchmark.Plant(seed, heats=heats, policy=targets).run()
    assert benchmark.rmse_k(advised) < 0.5 * benchmark.rmse_k(fixed)
