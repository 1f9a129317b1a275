import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.commands import (
    C,
    T,
    column,
    coverage,
    errors,
    good,
    predict,
    run,
    train,
    widths,
    write,
)
from bath.made_up import NOISE_K, bof_heats, changed, lf_heats, shifted

LATER = lf_heats(600, seed=1, first=500)
FEW = LATER[:30]


def test_forecasts_come_near_the_noise_with_90_percent_intervals(lf_model):
    rows = predict(lf_model, LATER)
    assert list(rows[0]) == ["heat", f"{T}_predicted", f"{T}_low", f"{T}_high", "quality", "reason"]
    assert errors(rows, LATER).std() < 1.15 * NOISE_K
    assert 0.87 <= coverage(rows, LATER) <= 0.93
    assert good(rows).mean() > 0.98


def test_carbon_has_its_own_forecast_and_interval(bof_model):
    heats = bof_heats(400, seed=1, first=400)
    rows = predict(bof_model, heats)
    assert np.abs(errors(rows, heats, C)).mean() < 0.007
    assert 0.87 <= coverage(rows, heats, C) <= 0.93


@settings(max_examples=12)
@given(place=st.integers(0, 29), results=st.lists(st.floats(1200, 1900), min_size=30, max_size=30))
def test_no_forecast_sees_its_own_result_or_a_later_one(lf_model, place, results):
    altered = FEW[:place] + [h | {T: r} for h, r in zip(FEW, results, strict=True)][place:]
    assert predict(lf_model, altered)[: place + 1] == predict(lf_model, FEW)[: place + 1]


def test_file_saved_newest_first_is_forecast_in_time_order(lf_model):
    timed = [heat | {"time": f"2031-05-01 10:{n:02}:00"} for n, heat in enumerate(FEW)]
    assert predict(lf_model, timed[::-1]) == predict(lf_model, timed)[::-1]


def test_row_listed_twice_is_not_forecast_from_itself(lf_model):
    rows = predict(lf_model, FEW)
    assert predict(lf_model, FEW[:5] + FEW[4:]) == rows[:5] + rows[4:]


def test_correction_takes_up_a_shift_but_only_so_far(lf_model):
    small, huge = shifted(LATER, 6), shifted(LATER, 150)
    assert abs(errors(predict(lf_model, small), small)[50:].mean()) < 1.5
    rows = predict(lf_model, huge)
    assert errors(rows, LATER).max() < 40
    assert not good(rows[2:]).any()


@pytest.mark.parametrize("dip_c", [0, 1100, 1490])
def test_false_dip_counts_as_no_result(lf_model, dip_c):
    blank = predict(lf_model, changed(FEW, 10, **{T: ""}))
    assert predict(lf_model, changed(FEW, 10, **{T: dip_c})) == blank
    assert predict(lf_model, FEW) != blank


@pytest.mark.parametrize("drift", ["creeping", "noisier"])
def test_intervals_hold_90_percent_under_drift(lf_model, drift):
    noise = np.random.default_rng(0).normal(0, 1.5 * NOISE_K, len(LATER))
    offsets = np.linspace(0, 25, len(LATER)) if drift == "creeping" else noise
    heats = [heat | {T: heat[T] + offset} for heat, offset in zip(LATER, offsets, strict=True)]
    assert 0.87 <= coverage(predict(lf_model, heats), heats) <= 0.93


@pytest.mark.parametrize("shift_k", [40, -20])
def test_after_a_sudden_shift_only_the_first_heat_is_good(lf_model, shift_k):
    rows = predict(lf_model, FEW + shifted(LATER[30:40], shift_k))
    assert [row["quality"] for row in rows] == ["good"] * 31 + ["uncertain"] * 9
    assert "far from their forecasts" in rows[31]["reason"]
    assert f"far {'warmer' if shift_k > 0 else 'colder'} than their" in rows[33]["reason"]


def test_shift_of_two_half_widths_is_doubted_within_three_heats(lf_model):
    half_k = widths(predict(lf_model, FEW)).mean() / 2
    rows = predict(lf_model, FEW + shifted(LATER[30:34], 2 * half_k))
    assert rows[33]["quality"] == "uncertain"


def test_one_wild_result_costs_one_heat_and_raises_no_flag(lf_model):
    rows = predict(lf_model, changed(FEW, 10, **{T: FEW[10][T] + 25}))
    assert [n for n, row in enumerate(rows) if row["quality"] != "good"] == [11]
    assert "drifted" not in rows[11]["reason"]


def test_interval_widens_with_the_age_of_the_last_result_until_the_next(lf_model):
    heats = FEW[:10] + [heat | {T: ""} for heat in FEW[10:20]] + FEW[20:]
    ratios = widths(predict(lf_model, heats)) / widths(predict(lf_model, FEW))
    assert ratios[11] < 1.1 < ratios[13] < ratios[15] < 1.3 * ratios[20]
    assert 1.3 < ratios[20] < 1.6
    assert ratios[21] < 1.1


def test_missing_input_widens_the_interval_by_how_much_it_matters(lf_model):
    whole = widths(predict(lf_model, FEW))[20]
    minor, major = (
        predict(lf_model, changed(FEW, 20, **{n: ""})) for n in ("steel_t", "energy_kwh")
    )
    assert whole < widths(minor)[20] < 1.1 * whole < 2 * whole < widths(major)[20]
    assert (major[20]["quality"], major[20]["reason"]) == ("uncertain", "energy_kwh is missing")


def test_new_grade_widens_the_interval_and_is_not_refused(lf_model):
    known, new = (predict(lf_model, [FEW[0] | {"grade": g}]) for g in ("S235", "X70"))
    assert widths(new)[0] > widths(known)[0]
    assert new[0]["quality"] == "good"


def test_input_far_outside_training_is_uncertain_and_just_outside_is_not(lf_model):
    seen = column(lf_heats(500), "steel_t")
    near, far = (
        predict(lf_model, [FEW[0] | {"steel_t": seen.max() + share * np.ptp(seen)}])[0]
        for share in (0.4, 0.6)
    )
    assert (near["quality"], far["quality"]) == ("good", "uncertain")
    assert re.match(r"steel_t [\d.]+ is far outside", far["reason"])


def test_training_heats_are_named_as_such_even_when_renumbered(lf_model, tmp_path):
    heats = [heat | {"heat": f"N{n}"} for n, heat in enumerate(lf_heats(500)[-10:] + FEW)]
    said = run("predict", lf_model, write(tmp_path / "h.csv", heats), "--out", tmp_path / "p.csv")
    assert "trained on 10 of these 40 heats" in said
    trained = ["trained on" in row["reason"] for row in predict(lf_model, heats)]
    assert trained == [True] * 10 + [False] * 30


def test_evaluate_scores_only_unseen_heats_and_gives_no_verdict_without_any(lf_model, tmp_path):
    def evaluate(heats, status=0):
        table = write(tmp_path / "h.csv", heats)
        return run("evaluate", lf_model, table, "--out", tmp_path / "r.html", status=status)

    heats = lf_heats(500) + LATER[:200]
    said = evaluate(heats)
    mae = np.abs(errors(predict(lf_model, heats), heats)[500:]).mean()
    assert f"off by {mae:.2f} K" in said
    assert "Of 200 cases" in said
    assert "ladle paper" in (tmp_path / "r.html").read_text()
    assert evaluate(heats[:100]).startswith("No verdict: the model was trained on these heats")
    assert "holds no measured" in evaluate([heat | {T: ""} for heat in FEW], status=2)


def test_table_of_another_stage_is_refused(lf_model, tmp_path):
    table = write(tmp_path / "h.csv", bof_heats(5))
    said = run("predict", lf_model, table, "--out", tmp_path / "p.csv", status=2)
    assert "lacks most of this model's inputs" in said


def test_amount_in_a_larger_unit_is_not_good_however_wide_the_range(tmp_path, no_report):
    train(tmp_path, changed(lf_heats(300), 0, energy_kwh=1500), "lf")
    (sound,) = predict(tmp_path / "model", FEW[:1])
    (in_mwh,) = predict(tmp_path / "model", changed(FEW[:1], 0, energy_kwh=4.5))
    assert (sound["quality"], in_mwh["quality"]) == ("good", "uncertain")
    assert "energy_kwh 4.5 is far below" in in_mwh["reason"]


def test_addition_in_tonnes_is_not_good_though_often_0_unless_training_had_such_traces(
    tmp_path, no_report
):
    heats = [
        heat | {"lime_kg": n % 3 and 20 + 7 * n, "coke_kg": n % 2 and (0.2 if n % 5 else n)}
        for n, heat in enumerate(lf_heats(300))
    ]
    train(tmp_path, heats, "lf")
    amounts = [(0, 0), (12, 0), (900, 0.2), (0.9, 0), (2.1, 0)]
    later = [h | {"lime_kg": a, "coke_kg": b} for h, (a, b) in zip(FEW, amounts, strict=False)]
    rows = predict(tmp_path / "model", later)
    assert [row["quality"] for row in rows] == ["good"] * 3 + ["uncertain"] * 2
    assert rows[3]["reason"] == "lime_kg 0.9 is far below the amounts in training: check its unit"


def test_too_few_heats_to_show_skill_do_not_deny_good_forecasts(lf_model, tmp_path):
    shown = run("evaluate", lf_model, write(tmp_path / "a.csv", FEW[:1]), "--out", tmp_path / "r")
    assert "luck" in shown
    assert "may not be served" not in shown


def test_report_does_not_overwrite_the_records(lf_model, tmp_path):
    table = write(tmp_path / "later.csv", FEW)
    before = table.read_bytes()
    assert "overwrite the records" in run("evaluate", lf_model, table, "--out", table, status=2)
    assert table.read_bytes() == before
