"""Real heat tables: fitted to the first three quarters, and tried on the rest, whole or spoilt."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from bath.commands import (
    PARTS,
    C,
    T,
    backtest,
    column,
    coverage,
    errors,
    good,
    predict,
    read,
    run,
    train,
    without_reports,
)
from bath.made_up import changed
from bath.shop_floor import Floor
from meltgate_plugins.bath.quality import MOST_UNCHECKED_HEATS

CATBOOST = {
    "lf on arrival": 5.93,
    "lf": 5.50,
    "energy": 442,
    "bof at the charge": 23.0,
    "bof": 21.8,
    "carbon": 0.0304,
}
END = f"{T}_predicted"
TEXTS = ("heat", "time", "grade", "route")


def fitted(path, stage, folder):
    """The model, and the heats that it has not seen."""
    heats = [{k: v if k in TEXTS or not v else float(v) for k, v in h.items()} for h in read(path)]
    cut = len(heats) * 3 // 4
    with without_reports():
        train(folder, heats[:cut], stage)
    return folder / "model", heats[cut:]


@pytest.fixture(scope="module")
def lf(plant_data, tmp_path_factory):
    return fitted(plant_data / "lf-heats.csv", "lf", tmp_path_factory.mktemp("lf"))


@pytest.fixture(scope="module")
def bof(plant_data, tmp_path_factory):
    return fitted(plant_data / "bof-heats.csv", "bof", tmp_path_factory.mktemp("bof"))


@pytest.fixture(scope="module")
def unedited(lf):
    return predict(*lf)


def scaled(heat, factor, *names):
    return heat | {name: heat[name] and heat[name] * factor for name in names}


def longer(heat, minutes):
    return heat | {"treatment_min": heat["treatment_min"] + minutes}


def test_ladle_furnace_with_final_totals_beats_catboost_with_true_intervals(lf, unedited):
    assert np.nanmean(np.abs(errors(unedited, lf[1]))) < CATBOOST["lf"]
    assert 0.87 <= coverage(unedited, lf[1]) <= 0.93
    assert good(unedited).mean() >= 0.9


def test_ladle_furnace_on_arrival_beats_catboost_in_forecast_and_advice(lf):
    rows = backtest(*lf)
    assert np.nanmean(np.abs(errors(rows, lf[1]))) < CATBOOST["lf on arrival"]
    assert 0.87 <= coverage(rows, lf[1]) <= 0.93
    advised, low, high, used = (
        column(rows, f"energy_kwh_{p}") for p in ("advised", "low", "high", "used")
    )
    assert np.nanmean(np.abs(advised - used)) < CATBOOST["energy"]
    assert 0.87 <= np.mean((low <= used) & (used <= high)) <= 0.93
    assert min(good(rows).mean(), good(rows, "energy_kwh_quality").mean()) >= 0.9


def test_each_kelvin_more_takes_the_energy_that_physics_says(lf):
    model, (heat, *_) = lf
    plain, warmer = (backtest(model, [heat | {T: heat[T] + k}])[0] for k in (0, 10))
    more_kwh = float(warmer["energy_kwh_advised"]) - float(plain["energy_kwh_advised"])
    assert 35 <= more_kwh / 10 <= 65


@pytest.mark.parametrize(
    ("command", "occasion"), [(predict, "bof"), (backtest, "bof at the charge")]
)
def test_converter_beats_catboost_with_true_intervals(bof, command, occasion):
    rows, heats = command(*bof), bof[1]
    assert np.abs(errors(rows, heats)).mean() < CATBOOST[occasion]
    assert command is backtest or np.nanmean(np.abs(errors(rows, heats, C))) < CATBOOST["carbon"]
    assert 0.87 <= coverage(rows, heats) <= 0.93
    assert 0.87 <= coverage(rows, heats, C) <= 0.93
    assert good(rows).mean() >= 0.9


@pytest.mark.parametrize(
    ("edit", "most"),
    [
        pytest.param(
            lambda h: scaled(h, 0.5, "energy_kwh", "heating_min"), 0.05, id="half the arc"
        ),
        pytest.param(lambda h: scaled(h, 0, "energy_kwh", "heating_min"), 0.05, id="no arc"),
        pytest.param(lambda h: longer(h, 30), 0.25, id="30 minutes more"),
        pytest.param(lambda h: longer(h, 60), 0.05, id="60 minutes more"),
    ],
)
def test_less_arc_or_a_longer_stay_is_colder_or_not_good_and_spoils_no_other_heat(
    lf, unedited, edit, most
):
    model, heats = lf[0], lf[1]
    edited = np.arange(len(heats)) % 8 == 7
    rows = predict(model, [edit(h) if e else h for h, e in zip(heats, edited, strict=True)])
    colder_k = column(unedited[: len(rows)], END) - column(rows, END)
    assert np.mean((good(rows) & (colder_k < 15))[edited]) <= most
    assert good(rows)[~edited].mean() >= 0.92  # The aim is 0.95.


@pytest.mark.parametrize("command", [predict, backtest])
def test_more_scrap_never_ends_a_blow_warmer(bof, command):
    model, heats = bof[0], [heat | {T: "", C: ""} for heat in bof[1][:: len(bof[1]) // 25]]
    plain, *more = (
        column(command(model, [h | {"scrap_kg": h["scrap_kg"] + kg} for h in heats]), END)
        for kg in (0, 2000, 25000)
    )
    assert (more[0] <= plain).all()
    assert (more[1] < more[0]).all()


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"energy_kwh": 0, "heating_min": 27}, "energy_kwh"),
        ({"energy_kwh": -2000}, "energy_kwh"),
        ({"alloy_kg": -500}, "alloy_kg"),
        ({"treatment_min": 0}, "treatment_min"),
        ({"start_temperature_c": 1430}, "start_temperature_c"),
        ({"start_temperature_c": 1460}, "start_temperature_c"),
    ],
    ids=str,
)
def test_impossible_input_is_not_good_and_is_named(lf, values, named):
    model, heats = lf[0], lf[1][:40]
    rows = predict(model, [h | values if n % 4 == 3 else h for n, h in enumerate(heats)])[3::4]
    assert [row["reason"] for row in rows if named not in row["reason"]] == []
    assert not good(rows).any()


@pytest.mark.parametrize("first_c", [1430, 1460])
def test_false_first_probe_gives_no_good_forecast_or_advice_on_arrival(lf, first_c):
    row = backtest(lf[0], changed(lf[1][:6], 5, start_temperature_c=first_c))[5]
    assert "good" not in (row["quality"], row["energy_kwh_quality"])


@pytest.mark.parametrize("values", [{"tap_to_start_min": 9999}, {"start_carbon_pct": 40}], ids=str)
def test_advice_is_no_better_than_an_input_of_the_losses(lf, values):
    plain, spoilt = (backtest(lf[0], changed(lf[1][:3], 2, **each))[2] for each in ({}, values))
    assert plain["energy_kwh_quality"] == "good"
    same = spoilt["energy_kwh_advised"] == plain["energy_kwh_advised"]
    assert same or spoilt["energy_kwh_quality"] == "uncertain"


FAULTS = {
    "every probe reads 1620": lambda h: h | {"start_temperature_c": 1620, T: 1620},
    "energy comes in MJ": lambda h: scaled(h, 3.6, "energy_kwh"),
    "the arc's tags die": lambda h: scaled(h, 0, "energy_kwh", "heating_min"),
}


@pytest.mark.parametrize("command", [predict, backtest])
@pytest.mark.parametrize("fault", FAULTS)
def test_failed_instrument_leaves_nothing_good_after_the_second_heat(lf, fault, command):
    model, heats = lf
    for first in (0, 400, 800):
        sound, spoilt = heats[first : first + 10], heats[first + 10 : first + 40]
        rows = command(model, [*sound, *map(FAULTS[fault], spoilt)])
        assert good(rows[:10]).any()
        assert np.flatnonzero(good(rows[12:])).tolist() == []


@pytest.mark.parametrize("command", [predict, backtest])
def test_when_results_stop_nothing_is_good_after_the_stated_heats_until_one_comes(lf, command):
    model, heats = lf
    rows = command(model, [h | {T: ""} if 10 <= n < 70 else h for n, h in enumerate(heats[:85])])
    assert good(rows[10:20]).any()
    assert not good(rows[11 + MOST_UNCHECKED_HEATS : 70]).any()
    assert good(rows[75:]).any()


def test_first_heats_after_a_stoppage_of_two_weeks_are_doubted(lf):
    def put_off(heat):
        return heat | {"time": str(datetime.fromisoformat(heat["time"]) + timedelta(days=14))}

    rows = predict(lf[0], [*lf[1][:10], *map(put_off, lf[1][10:20])])
    assert all("ladles and vessels may be cold" in row["reason"] for row in rows[10:12])
    assert not good(rows[10:12]).any()
    assert good(rows[12:]).any()


@pytest.mark.parametrize("probed", [False, True])
def test_finished_heat_left_standing_cools_and_is_no_longer_good(lf, probed):
    floor, heat = Floor(lf[0]), lf[1][0]
    floor.work(heat)
    if probed:
        floor.probe(heat)
    finished = floor.end
    assert finished.verdict.good
    floor.wait(90)
    assert floor.end.value == floor["Temperature"].value < finished.value - 40
    assert not floor.end.verdict.good
    floor.wait(150)
    assert not floor.end.verdict.good


def test_live_tags_equal_backtest_on_arrival_and_predict_at_the_end(lf, unedited):
    model, heats = lf[0], lf[1][:80]
    floor = Floor(model)
    for heat, decided, ended in zip(heats, backtest(model, heats), unedited, strict=False):
        floor.arrive(heat)
        shown = [floor.end]
        floor.treat(heat)
        for live, row in zip([*shown, floor.end], (decided, ended), strict=True):
            written = [float(row[f"{T}_{part}"]) for part in PARTS]
            assert [live.value, live.low, live.high] == pytest.approx(written, abs=0.02), row
            assert str(live.verdict.quality) == row["quality"], row
        floor.probe(heat)
        floor.write(phase="idle")


@pytest.mark.parametrize("place", [0, 7, 29])
def test_nothing_after_a_decision_changes_the_forecast_at_it(lf, place):
    model, heats = lf[0], lf[1][:40]
    late = (
        "treatment_min",
        "heating_min",
        "energy_kwh",
        "argon_min",
        "argon_nm3",
        "alloy_kg",
        "lime_kg",
    )
    altered = [scaled(h, 0.6, *late) | {T: h[T] - 25} for h in heats[place:]]
    before, after = (backtest(model, each) for each in (heats, heats[:place] + altered))
    forecast = [*(f"{T}_{part}" for part in PARTS), "quality", "reason"]
    assert after[:place] == before[:place]
    assert [after[place][name] for name in forecast] == [before[place][name] for name in forecast]
    assert after[place + 1][END] != before[place + 1][END]


def test_ladle_furnace_export_trains_with_options_alone(plant_data, tmp_path, no_report):
    said = run(
        *("train", "endpoint", plant_data / "lf-heats-as-exported.csv", "--stage", "lf"),
        *("--out", tmp_path, "--temperature", "температура последняя", "--drop", "*последний*"),
        *("--rename", "DT=time", "--rename", "МАРКА=grade"),
        *("--empty-means-zero", "сыпуч*,ферспл*,расход*"),
    )
    assert said.startswith("The forecast may be served")
    assert "End temperature with final totals: better than guessing." in said


def test_converter_export_with_no_signal_is_reported_as_such(plant_data, tmp_path, no_report):
    export = plant_data / "bof-heats-as-exported.csv"
    said = run(
        *("train", "endpoint", export, "--stage", "bof", "--out", tmp_path / "model"),
        *("--temperature", "temp_2", "--zero-means-missing", "*"),
    )
    assert said.startswith("No: the forecast may not be served.")
    assert "Column left out: tap_temp" in said
    run("backtest", tmp_path / "model", export, "--out", tmp_path / "decisions.csv")
    rows = read(tmp_path / "decisions.csv")
    assert {row["station"].upper() for row in rows} >= {"A", "B", "C"}
    assert not good(rows).any()
