import re

import numpy as np
import pytest

from bath.commands import C, T, errors, good, predict, train
from bath.made_up import bof_heats, changed, lf_heats, shifted
from meltgate.bundles import load_bundle

HEATS = lf_heats(160)


def card(folder):
    return load_bundle(folder / "model").card


@pytest.mark.slow
def test_same_seed_gives_the_same_bundle_and_another_seed_another(tmp_path, no_report):
    ids = []
    for seed in (1, 1, 2):
        train(tmp_path, HEATS, "lf", "--seed", seed)
        ids.append(load_bundle(tmp_path / "model").id)
    assert ids[0] == ids[1] != ids[2]


def test_last_quarter_chooses_no_setting_but_is_in_the_shipped_fit(tmp_path, no_report):
    found = []
    for by_k in (0, 20):
        train(tmp_path, HEATS[:120] + shifted(HEATS[120:], by_k), "lf")
        unmeasured = [heat | {T: ""} for heat in lf_heats(50, seed=1)]
        level = errors(predict(tmp_path / "model", unmeasured), lf_heats(50, seed=1)).mean()
        details = card(tmp_path).details["sensors"][T]
        found.append((details["settings"], level, card(tmp_path).targets[0].scores["end"]["mae"]))
    (settings, level, mae), (same, higher, worse) = found
    assert settings == same
    assert higher > level + 1
    assert worse > 2 * mae


def test_columns_that_give_the_answer_away_or_only_count_heats_are_left_out(tmp_path, no_report):
    heats = [
        heat
        | {
            "tap_temp": heat[T] if n % 4 else 0,
            "tap_f": round(heat[T] * 1.8 + 32),
            C: 0.2 + n % 7 / 100,
            "melt": 88000 + n * 37 % 160,
            "stamp": 1.7e9 + 3100 * n + n % 5,
            "ticket": f"A-{n}",
            "began": f"{n % 24:02}:{n * 7 % 60:02}",
            "shift": "A",
            "ladle_age_heats": n,
        }
        for n, heat in enumerate(HEATS)
    ]
    said = train(tmp_path, heats, "lf")
    assert {each.name for each in card(tmp_path).inputs} == {*HEATS[0], "ladle_age_heats"} - {
        "heat",
        T,
    }
    for line in ("left out: tap_temp", f"tap_f repeats {T}", "began holds dates or clock times"):
        assert line in said


def test_own_export_names_its_target_and_what_is_known_when(tmp_path, no_report):
    heats = [
        {
            "Last dip": h[T],
            "First dip": h["start_temperature_c"],
            "kWh": h["energy_kwh"],
            "Mass": h["steel_t"],
        }
        for h in HEATS
    ]
    train(tmp_path, heats, "lf", "--temperature", "Last dip", "--at-start", "Mass")
    known = {each.name: each.known for each in card(tmp_path).inputs}
    assert known == {"first_dip": "start", "kwh": "end", "mass": "start"}
    assert float(predict(tmp_path / "model", heats[:1])[0][f"{T}_predicted"]) > 1500


def test_table_with_no_signal_is_called_no_better_than_guessing(tmp_path):
    results = np.random.default_rng(0).normal(1590, 10, len(HEATS)).round()
    heats = [heat | {T: result} for heat, result in zip(HEATS, results, strict=True)]
    assert train(tmp_path, heats, "lf").startswith("No: the forecast may not be served.")
    assert 'class="verdict bad"' in (tmp_path / "model/report.html").read_text()
    (row,) = predict(tmp_path / "model", lf_heats(1, seed=1))
    assert row["quality"] == "uncertain"
    assert "no better than guessing" in row["reason"]


def test_card_scores_the_start_apart_from_the_end(bof_model):
    _, carbon = load_bundle(bof_model).card.targets
    end, start = carbon.scores["end"], carbon.scores["start"]
    assert end["mae"] < start["mae"] < carbon.scores["naive"]["mae"]
    assert end["width"] < start["width"]
    assert min(end["coverage"], start["coverage"]) > 0.8


def test_full_int8_reports_the_error_that_it_adds(tmp_path, lf_model, no_report):
    train(tmp_path, HEATS, "lf", "--quantisation", "int8")
    residual = load_bundle(lf_model).card.targets[0].quantisation_error
    assert residual < 0.1 < card(tmp_path).targets[0].quantisation_error


def test_converter_with_no_carbon_results_trains_its_temperature_alone(tmp_path, no_report):
    said = train(tmp_path, [heat | {C: ""} for heat in bof_heats(80)], "bof")
    assert f"{C} holds fewer than 50 results" in said
    assert [target.name for target in card(tmp_path).targets] == [T]


def test_report_is_one_file_that_counts_dropped_rows_and_keeps_text_as_text(tmp_path):
    heats = [heat | {"grade": heat["grade"].replace("C45", "<script>$x")} for heat in HEATS]
    train(tmp_path, [*changed(changed(heats, 0, **{T: ""}), 1, **{T: 900}), heats[5]], "lf")
    page = (tmp_path / "model/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    words = " ".join(re.sub("<[^>]+>", " ", page).split())
    for counted in (f"no {T} 1 2", "a failed probe 1 3", "repeats an earlier row 1 162"):
        assert counted in words


def test_converter_report_holds_every_part(bof_model):
    page = (bof_model / "report.html").read_text()
    parts = ("carbon together", "By measured carbon", "ladle paper", "MIV", "Quantisation error")
    assert [part for part in parts if part not in page] == []
    assert page.count("<img") >= 8


@pytest.mark.parametrize(
    ("heats", "options", "message"),
    [
        (HEATS[:30], (), "training needs 50"),
        ([{"heat": h["heat"], "t": h[T], "x": h["steel_t"]} for h in HEATS], (), "--temperature"),
        ([{"heat": h["heat"], T: h[T]} for h in HEATS], (), "no numeric input"),
        (shifted(HEATS, 273), (), "check the column and its unit"),
        ([heat | {T: 1590} for heat in HEATS], (), "is 1590 for every heat"),
        (HEATS, ("--at-end", "enrgy"), "names no numeric input"),
        (HEATS, ("--carbon", "steel_t"), "only a converter's carbon"),
    ],
)
def test_unusable_table_is_refused_with_its_cure(tmp_path, heats, options, message):
    assert message in train(tmp_path, heats, "lf", *options, status=2)
    assert not (tmp_path / "model").exists()


def test_input_that_began_to_be_logged_only_lately_does_no_harm(tmp_path, no_report):
    heats = [
        heat
        | ({"lime_kg": n % 9 * 10, "crew": "AB"[n % 2]} if n > 130 else {"lime_kg": "", "crew": ""})
        for n, heat in enumerate(HEATS)
    ]
    assert train(tmp_path, heats, "lf").startswith("The forecast may be served")
    assert good(predict(tmp_path / "model", lf_heats(10, seed=1))).all()


def test_unknown_column_is_known_at_the_end_and_one_like_a_result_is_left_out(tmp_path, no_report):
    dice = np.random.default_rng(0)
    results = {"end_phosphorus_pct": 0.012, "tap_temperature_c": 1600, "Final C": 0.2}
    unknown = {"slag_feo_pct": 1.5, "roof_c": 400}
    heats = [
        h | {n: round(v * dice.uniform(0.98, 1.02), 5) for n, v in (results | unknown).items()}
        for h in HEATS
    ]
    said = train(tmp_path, heats, "lf")
    known = {each.name: each.known for each in card(tmp_path).inputs if each.name not in HEATS[0]}
    assert known == dict.fromkeys(unknown, "end")
    for name in ("end_phosphorus_pct", "tap_temperature_c", "final_c"):
        assert f"{name} looks like a result" in said


def test_table_with_a_row_for_each_probe_is_refused_with_its_cure(tmp_path):
    rows = [heat | {T: heat[T] + k} for heat in HEATS for k in (-9, -4, 0)]
    assert "ingest" in train(tmp_path, rows, "lf", status=2)
