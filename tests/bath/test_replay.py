"""`train tracker`, `replay`, `predict` and `evaluate`."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bath.commands import (
    mae_and_coverage,
    predict,
    replay,
    run,
    train_on_log,
    write_log,
)
from bath.furnace import (
    K_PER_BULK,
    K_PER_ENERGY,
    PROBE,
    START,
    furnace_rows,
)
from meltgate.bundles import load_bundle
from meltgate.tables import format_time

FORESEEN = ("predicted", "low", "high", "quality", "reason")


LATER = furnace_rows(100, seed=1)


@pytest.fixture(scope="module")
def model(furnace_model):
    return furnace_model


def foreseen(rows):
    return [[row[name] for name in FORESEEN] for row in rows]


def by_minute(*events):
    return [[format_time(START + 60 * minute), *rest] for minute, *rest in events]


def test_training_finds_the_furnaces_coefficients_in_its_own_units(model):
    bundle = load_bundle(model)
    fitted = bundle.card.details["balance"]["coefficients"]
    assert fitted["arc_energy"] == pytest.approx(K_PER_ENERGY, rel=0.05)
    assert fitted["bulk_1"] == pytest.approx(K_PER_BULK, rel=0.15)
    assert bundle.card.heats == 120
    assert {t.name: t for t in bundle.card.targets}["temperature_c"].scores["end"][
        "count"
    ] == 30 * 3
    assert "better than guessing" in (model / "report.html").read_text()


def test_later_heats_are_foreseen_nearly_as_well_as_probe_noise_allows(model):
    rows = replay(model, LATER)
    assert list(rows[0]) == ["time", "station", "heat", "measured", *FORESEEN]
    probes = [(row[0], row[4]) for row in LATER if row[3] == PROBE]
    assert [(row["time"], float(row["measured"])) for row in rows] == probes
    assert [row["quality"] for row in rows[:4]] == ["uncertain", "good", "good", "good"]
    mae, coverage = mae_and_coverage(rows)
    # Trusting the last probe with the true coefficients would give 2.3 K.
    assert 1.6 < mae < 2.3
    assert 0.85 < coverage < 0.96


@settings(max_examples=10)
@given(place=st.integers(0, 24), value_c=st.integers(1100, 1750))
def test_changing_a_probe_changes_no_prediction_at_or_before_it(model, place, value_c):
    rows = furnace_rows(6, seed=2)
    twice = next(index for index, row in enumerate(rows) if row[2:4] == [2, PROBE])
    rows.insert(twice, list(rows[twice]))
    before = replay(model, rows)
    [row for row in rows if row[3] == PROBE][place][4] = value_c
    after = replay(model, rows)
    kept = sum(row["time"] <= before[place]["time"] for row in before)
    assert foreseen(after[:kept]) == foreseen(before[:kept])
    assert float(after[place]["measured"]) == value_c


def test_changing_a_probe_changes_the_next_prediction(model):
    rows = furnace_rows(1)
    before = replay(model, rows)
    next(row for row in rows if row[3] == PROBE)[4] += 10
    after = replay(model, rows)
    assert float(after[1]["predicted"]) - float(before[1]["predicted"]) == pytest.approx(10, abs=2)


def test_interleaved_heats_keep_their_own_temperatures(model):
    rows = by_minute(
        (0, "LF1", "A", PROBE, 1610), (1, "LF1", "B", PROBE, 1570),
        (2, "LF1", "A", PROBE, 1608), (3, "LF1", "B", PROBE, 1568),
    )  # fmt: skip
    found = replay(model, rows)
    assert [float(row["predicted"]) for row in found[2:]] == pytest.approx([1608, 1568], abs=2.5)


def test_a_heat_that_returns_counting_on_has_cooled_and_is_not_heated_twice(model):
    rows = by_minute(
        (0, "LF1", "A", "arc_energy", 3), (1, "LF1", "A", PROBE, 1610),
        (5, "LF1", "B", PROBE, 1590), (90, "LF1", "A", PROBE, 1570),
        (92, "LF1", "A", "arc_energy", 3.5), (93, "LF1", "A", PROBE, 1577),
    )  # fmt: skip
    *_, back, last = replay(model, rows)
    assert float(back["predicted"]) < 1590
    assert back["quality"] == "uncertain"
    assert float(last["predicted"]) == pytest.approx(1577, abs=3)
    assert last["quality"] == "uncertain"


def test_a_furnace_that_has_changed_raises_the_drift_flag(model):
    last = replay(model, furnace_rows(25, k_per_energy=12))[-1]
    assert last["quality"] == "uncertain"
    assert "drifted" in last["reason"] or "colder than their heat balance" in last["reason"]


def test_predict_and_evaluate_agree_with_replay(model, tmp_path):
    rows = replay(model, LATER)
    predicted = [row["temperature_c_predicted"] for row in predict(model, LATER)]
    assert predicted == [row["predicted"] for row in rows]
    said = run(
        "evaluate", model, write_log(tmp_path / "log.csv", LATER), "--out", tmp_path / "report.html"
    )
    off_k = float(re.search(r"next probe: [^.]*\. It is off by ([\d.]+) K", said)[1])
    assert off_k == pytest.approx(mae_and_coverage(rows)[0], abs=0.015)


def test_the_papers_method_and_full_int8_make_a_usable_model(furnace_log, tmp_path, no_report):
    options = "--method", "paper", "--quantisation", "int8", "--origin", "simulated"
    model = train_on_log(furnace_log, tmp_path / "paper", *options)
    rows = replay(model, LATER)
    assert load_bundle(model).card.method == "paper"
    assert mae_and_coverage(rows)[0] < 3.5
    assert "simulated" in rows[1]["reason"]


def test_probes_that_follow_nothing_give_a_model_that_says_so(tmp_path):
    dice = random.Random(0)
    rows = [[*r[:4], dice.gauss(1590, 10) if r[3] == PROBE else r[4]] for r in furnace_rows(40)]
    log = write_log(tmp_path / "log.csv", rows)
    model = train_on_log(log, tmp_path / "model")
    assert "the forecast may not be served" in (model / "report.html").read_text()
    assert {row["quality"] for row in replay(model, rows)} == {"uncertain"}


def test_a_plants_own_names_are_remembered_and_a_seed_fixes_the_model(tmp_path, no_report):
    rows = [[*r[:3], "Temp" if r[3] == PROBE else r[3], r[4]] for r in furnace_rows(20)]
    log, rename = write_log(tmp_path / "log.csv", rows), ("--rename", f"Temp={PROBE}")
    one, other = (train_on_log(log, tmp_path / name, *rename, "--seed", 3) for name in "ab")
    assert load_bundle(one).id == load_bundle(other).id
    assert len(replay(one, rows)) == 80


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--stage", "lf"), "has 5 heats with two or more temperature probes"),
        (("--stage", "rh"), "name one with --station"),
        (("--stage", "lf", "--station", "LF2"), "has no station LF2: it holds LF1"),
    ],
)
def test_a_log_that_cannot_be_learnt_from_is_refused_with_the_cure(tmp_path, options, said):
    log = write_log(tmp_path / "log.csv", furnace_rows(5))
    assert said in run("train", "tracker", log, *options, "--out", tmp_path / "model", status=2)
    assert not (tmp_path / "model").exists()


def test_a_log_with_no_probes_is_refused_with_the_cure(model, tmp_path):
    log = write_log(tmp_path / "log.csv", [row for row in furnace_rows(2) if row[3] != PROBE])
    assert "--rename" in run("replay", log, "--model", model, "--out", tmp_path / "o", status=2)


def test_a_log_that_lacks_the_arcs_switchings_is_not_good(model):
    assert (
        "arc_on"
        in replay(model, [row for row in furnace_rows(1) if row[3] != "arc_on"])[1]["reason"]
    )


def test_rows_with_no_value_are_not_left_out_silently(model, tmp_path):
    rows = furnace_rows(1)
    rows[1][4] = "n/a"
    log = write_log(tmp_path / "log.csv", rows)
    assert "line 3 of" in run("replay", log, "--model", model, "--out", tmp_path / "o")


def test_replay_does_not_overwrite_its_log(model, tmp_path):
    log = write_log(tmp_path / "log.csv", furnace_rows(1))
    before = log.read_bytes()
    assert "overwrite the records" in run("replay", log, "--model", model, "--out", log, status=2)
    assert log.read_bytes() == before


def test_a_last_probe_that_is_named_again_as_final_is_scored_once(model, tmp_path, no_report):
    def scores(rows):
        said = run(
            "evaluate", model, write_log(tmp_path / "log.csv", rows), "--out", tmp_path / "r"
        )
        return re.search(r"The next probe: .*? cases", said)[0]

    rows = furnace_rows(130)[len(furnace_rows(120)) :]
    lasts = {row[2]: row for row in rows if row[3] == PROBE}
    twice = sorted(
        rows + [[*r[:3], "end_temperature_c", r[4]] for r in lasts.values()], key=lambda r: r[0]
    )
    assert scores(twice) == scores(rows)
