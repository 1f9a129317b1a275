"""`meltgate backtest`: its rows, its columns, and what each of them may see."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.commands import (
    PARTS,
    C,
    T,
    backtest,
    column,
    errors,
    good,
    read,
    run,
    train,
    write,
    write_log,
)
from bath.furnace import K_PER_ENERGY, PROBE, furnace_rows
from bath.made_up import bof_heats, changed, lf_heats

HEATS = lf_heats(40, seed=1, first=500)
EVENTS = furnace_rows(6, seed=2)
FORECAST = [*(f"{T}_{part}" for part in PARTS), "quality", "reason"]


def advice(lever):
    return [f"{lever}_{part}" for part in ("advised", "low", "high", "quality", "used")]


def cells(rows, names):
    return [[row[name] for name in names] for row in rows]


def test_table_has_a_row_for_each_heat_with_the_energy_that_it_used(lf_model):
    rows = backtest(lf_model, HEATS)
    assert list(rows[0])[:13] == ["time", "station", "heat", *FORECAST, *advice("energy_kwh")]
    assert [row["heat"] for row in rows] == [heat["heat"] for heat in HEATS]
    assert column(rows, "energy_kwh_used").tolist() == [heat["energy_kwh"] for heat in HEATS]
    advised, low, high = (column(rows, name) for name in advice("energy_kwh")[:3])
    assert ((low < advised) & (advised < high)).all()
    assert np.abs(advised - column(HEATS, "energy_kwh")).mean() < 300
    assert good(rows, "energy_kwh_quality").mean() > 0.9


def test_converter_has_carbon_too(bof_model):
    rows = backtest(bof_model, heats := bof_heats(30, seed=1, first=400))
    assert np.abs(errors(rows, heats, C)).mean() < 0.012
    assert (column(rows, f"{C}_low") < column(rows, f"{C}_high")).all()


def test_heat_with_no_result_has_a_forecast_but_no_advice(lf_model):
    rows, whole = (
        backtest(lf_model, changed(HEATS[:5], 4, **{T: ""})),
        backtest(lf_model, HEATS[:5]),
    )
    assert cells(rows, FORECAST) == cells(whole, FORECAST)
    assert cells(rows[4:], advice("energy_kwh")[:4]) == [["", "", "", "bad"]]


def test_dated_table_keeps_its_order_and_its_times(lf_model):
    timed = [heat | {"time": f"2031-05-01 {n:02}:10:00"} for n, heat in enumerate(HEATS[:20])]
    rows = backtest(lf_model, timed)
    assert [row["time"][:19].replace("T", " ") for row in rows] == [h["time"] for h in timed]
    assert backtest(lf_model, timed[::-1]) == rows[::-1]


@settings(max_examples=10)
@given(place=st.integers(0, 9), kwh=st.integers(3500, 5500))
def test_advice_in_a_table_never_sees_the_energy_that_followed(lf_model, place, kwh):
    before = backtest(lf_model, HEATS[:10])[place]
    after = backtest(lf_model, changed(HEATS[:10], place, energy_kwh=kwh))[place]
    assert float(after["energy_kwh_used"]) == kwh
    assert after | {"energy_kwh_used": ""} == before | {"energy_kwh_used": ""}


def test_advice_is_for_the_result_and_the_time_that_really_followed(lf_model):
    def advised(**values):
        return float(backtest(lf_model, [HEATS[0] | values])[0]["energy_kwh_advised"])

    assert advised(**{T: HEATS[0][T] + 10}) - advised() == pytest.approx(10 / 0.018, rel=0.25)
    assert advised(treatment_min=HEATS[0]["treatment_min"] + 8) > advised() + 150


def test_log_has_a_row_just_after_each_probe_but_a_heats_last(furnace_model):
    rows, probes = backtest(furnace_model, EVENTS), [row for row in EVENTS if row[3] == PROBE]
    decided = [probe for n, probe in enumerate(probes) if n % 4 < 3]
    assert cells(rows, ["time", "station", "heat"]) == [list(map(str, p[:3])) for p in decided]
    assert list(rows[0])[3:13] == [*FORECAST, *advice("arc_energy")]
    totals = np.reshape([row[4] for row in EVENTS if row[3] == "arc_energy"], (-1, 4))
    used = (totals[:, 3:] - totals[:, :3]).ravel()
    assert column(rows, "arc_energy_used") == pytest.approx(used, abs=1e-3)
    assert np.abs(column(rows, "arc_energy_advised") - used).mean() < 4 / K_PER_ENERGY


def test_heat_with_one_probe_has_no_row(furnace_model):
    first = next(n for n, row in enumerate(EVENTS) if row[3] == PROBE)
    rows = backtest(furnace_model, EVENTS[: first + 1] + [row for row in EVENTS if row[2] == 2])
    assert [row["heat"] for row in rows] == ["2"] * 3


@settings(max_examples=12)
@given(place=st.integers(0, 17), by_k=st.integers(-40, 40), factor=st.floats(1, 2))
def test_nothing_later_in_a_log_changes_a_forecast(furnace_model, place, by_k, factor):
    def altered(time, station, heat, signal, value):
        if time > before[place]["time"] and signal != "arc_on":
            value = value + by_k if signal == PROBE else value * factor
        return [time, station, heat, signal, value]

    before = backtest(furnace_model, EVENTS)
    after = backtest(furnace_model, [altered(*row) for row in EVENTS])
    assert cells(after[: place + 1], FORECAST) == cells(before[: place + 1], FORECAST)


def test_advice_in_a_log_sees_neither_the_later_energy_nor_the_later_arcs(furnace_model):
    heat = [row for row in EVENTS if row[2] == 1]
    before = backtest(furnace_model, heat)[0]
    unheated = [r for r in heat if r[0] <= before["time"] or not r[3].startswith("arc_")]
    last = next(row for row in reversed(heat) if row[3] == "arc_energy")
    halved = [[*r[:4], r[4] + 0.1] if r is last else r for r in heat]
    for events in (unheated, halved):
        after = backtest(furnace_model, events)[0]
        assert after["arc_energy_used"] != before["arc_energy_used"]
        assert cells([after], advice("arc_energy")[:3]) == cells([before], advice("arc_energy")[:3])


def test_report_lies_beside_the_rows_and_opens_with_the_verdict(lf_model, tmp_path):
    table = write(tmp_path / "later.csv", lf_heats(150, seed=1, first=500))
    said = run("backtest", lf_model, table, "--out", tmp_path / "decisions.csv")
    page = (tmp_path / "decisions.html").read_text()
    assert said.startswith("The forecast may be served")
    assert "The advice may be followed on energy_kwh." in said[:120]
    assert page.index("The advice may be followed") < page.index("Scores")


def test_training_heats_give_no_verdict_and_say_so_in_each_row(lf_model, tmp_path, no_report):
    table = write(tmp_path / "old.csv", lf_heats(500)[:20])
    assert "No verdict" in run("backtest", lf_model, table, "--out", tmp_path / "out.csv")
    assert all("trained on" in row["reason"] for row in read(tmp_path / "out.csv"))


def test_each_vessel_of_a_table_learns_from_its_own_heats(tmp_path, no_report):
    def of_two(heats, b_k):
        return [h | {"converter": "AB"[n % 2], T: h[T] + n % 2 * b_k} for n, h in enumerate(heats)]

    train(tmp_path, of_two(bof_heats(200), 15), "bof")
    later = bof_heats(60, seed=1, first=200)
    plain, worn = (backtest(tmp_path / "model", of_two(later, b_k)) for b_k in (15, 27))
    assert [row["station"] for row in plain] == ["A", "B"] * 30
    missed_k = errors(plain, of_two(later, 15))
    assert abs(missed_k[::2].mean() - missed_k[1::2].mean()) < 5
    assert worn[::2] == plain[::2]
    assert (errors(worn, later) - errors(plain, later))[41::2].mean() > 1


@pytest.mark.parametrize("command", ["backtest", "predict", "evaluate"])
def test_table_with_a_row_for_each_probe_is_refused(lf_model, tmp_path, command):
    rows = [heat | {T: heat[T] + k} for heat in HEATS for k in (-9, -4, 0)]
    said = run(
        command, lf_model, write(tmp_path / "h.csv", rows), "--out", tmp_path / "o.csv", status=2
    )
    assert "ingest" in said


def test_neither_rows_nor_report_overwrite_the_records(furnace_model, tmp_path):
    log = write_log(tmp_path / "log.csv", EVENTS)
    before = log.read_bytes()
    assert "overwrite the records" in run("backtest", furnace_model, log, "--out", log, status=2)
    assert ".csv" in run("backtest", furnace_model, log, "--out", tmp_path / "r.html", status=2)
    assert log.read_bytes() == before


def test_log_with_nothing_to_decide_gives_no_rows_and_no_leave_to_serve(furnace_model, tmp_path):
    first = next(n for n, row in enumerate(EVENTS) if row[3] == PROBE)
    log = write_log(tmp_path / "log.csv", EVENTS[: first + 1])
    said = run("backtest", furnace_model, log, "--out", tmp_path / "out.csv")
    assert said.startswith("No")
    assert read(tmp_path / "out.csv") == []
