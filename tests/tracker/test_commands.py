"""`train tracker`, `replay`, `predict` and `evaluate`."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltgate.bundles import Bundle, load_bundle, write_bundle
from meltgate.tables import format_time
from tracker.furnace import (
    K_PER_BULK,
    K_PER_ENERGY,
    PROBE,
    START,
    furnace_rows,
    mae_and_coverage,
    read_csv,
    replay,
    run,
    train,
    write_log,
)

FORESEEN = ("predicted", "low", "high", "quality", "reason")


@pytest.fixture(scope="module")
def later_log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("later") / "later.csv", furnace_rows(100, seed=1))


def foreseen(rows):
    return [[row[name] for name in FORESEEN] for row in rows]


def by_minute(*events):
    return [[format_time(START + 60 * minute), *rest] for minute, *rest in events]


def test_training_finds_the_furnaces_coefficients_in_its_own_units(bundle, model):
    fitted = bundle.card.details["fit"]["ledger"]["coefficients"]
    assert fitted["arc_energy"] == pytest.approx(K_PER_ENERGY, rel=0.05)
    assert fitted["bulk_1"] == pytest.approx(K_PER_BULK, rel=0.15)
    assert bundle.card.heats == 120
    assert bundle.card.targets[0].scores["next_probe"]["count"] == 30 * 3
    assert "better than guessing" in (model / "report.html").read_text()


def test_later_heats_are_foreseen_nearly_as_well_as_probe_noise_allows(model, later_log, tmp_path):
    rows = replay(later_log, model, tmp_path)
    assert list(rows[0]) == ["time", "station", "heat", "measured", *FORESEEN]
    probes = [row for row in read_csv(later_log) if row["signal"] == PROBE]
    assert [(r["time"], r["measured"]) for r in rows] == [(r["time"], r["value"]) for r in probes]
    assert [row["quality"] for row in rows[:4]] == ["uncertain", "good", "good", "good"]
    mae, coverage = mae_and_coverage(rows)
    # Trusting the last probe with the true coefficients would give 2.3 K.
    assert 1.6 < mae < 2.3
    assert 0.85 < coverage < 0.96


@settings(max_examples=15)
@given(place=st.integers(0, 24), value_c=st.integers(1100, 1750))
def test_changing_a_probe_changes_no_prediction_at_or_before_it(
    model, tmp_path_factory, place, value_c
):
    folder, rows = tmp_path_factory.mktemp("changed"), furnace_rows(6, seed=2)
    twice = next(index for index, row in enumerate(rows) if row[2:4] == [2, PROBE])
    rows.insert(twice, list(rows[twice]))
    before = replay(write_log(folder / "log.csv", rows), model, folder)
    [row for row in rows if row[3] == PROBE][place][4] = value_c
    after = replay(write_log(folder / "log.csv", rows), model, folder)
    kept = sum(row["time"] <= before[place]["time"] for row in before)
    assert foreseen(after[:kept]) == foreseen(before[:kept])
    assert float(after[place]["measured"]) == value_c


def test_changing_a_probe_changes_the_next_prediction(model, tmp_path):
    rows = furnace_rows(1)
    before = replay(write_log(tmp_path / "log.csv", rows), model, tmp_path)
    next(row for row in rows if row[3] == PROBE)[4] += 10
    after = replay(write_log(tmp_path / "log.csv", rows), model, tmp_path)
    assert float(after[1]["predicted"]) - float(before[1]["predicted"]) == pytest.approx(10, abs=2)


def test_interleaved_heats_keep_their_own_temperatures(model, tmp_path):
    rows = by_minute(
        (0, "LF1", "A", PROBE, 1610), (1, "LF1", "B", PROBE, 1570),
        (2, "LF1", "A", PROBE, 1608), (3, "LF1", "B", PROBE, 1568),
    )  # fmt: skip
    found = replay(write_log(tmp_path / "log.csv", rows), model, tmp_path)
    assert [float(row["predicted"]) for row in found[2:]] == pytest.approx([1608, 1568], abs=2.5)


def test_a_heat_that_returns_counting_on_has_cooled_and_is_not_heated_twice(model, tmp_path):
    rows = by_minute(
        (0, "LF1", "A", "arc_energy", 3), (1, "LF1", "A", PROBE, 1610),
        (5, "LF1", "B", PROBE, 1590), (90, "LF1", "A", PROBE, 1570),
        (92, "LF1", "A", "arc_energy", 3.5), (93, "LF1", "A", PROBE, 1577),
    )  # fmt: skip
    *_, back, last = replay(write_log(tmp_path / "log.csv", rows), model, tmp_path)
    assert float(back["predicted"]) == pytest.approx(1570, abs=10)
    assert float(last["predicted"]) == pytest.approx(1577, abs=3)
    assert last["quality"] == "uncertain"


def test_a_furnace_that_has_changed_raises_the_drift_flag(model, tmp_path):
    log = write_log(tmp_path / "log.csv", furnace_rows(25, k_per_energy=12))
    assert "retrain" in replay(log, model, tmp_path)[-1]["reason"]


def test_predict_and_evaluate_agree_with_replay(model, later_log, tmp_path):
    rows = replay(later_log, model, tmp_path)
    run("predict", model, later_log, "--out", tmp_path / "predicted.csv")
    predicted = [row["temperature_c_predicted"] for row in read_csv(tmp_path / "predicted.csv")]
    assert predicted == [row["predicted"] for row in rows]
    said = run("evaluate", model, later_log, "--out", tmp_path / "report.html")
    assert f"MAE is {mae_and_coverage(rows)[0]:.2f} K" in said


def test_the_papers_method_and_full_int8_make_a_usable_model(furnace_log, later_log, tmp_path):
    options = "--method", "paper", "--quantisation", "int8", "--origin", "simulated"
    model = train(furnace_log, tmp_path / "paper", *options)
    rows = replay(later_log, model, tmp_path)
    assert load_bundle(model).card.method == "paper"
    assert mae_and_coverage(rows)[0] < 3.5
    assert "simulated" in rows[1]["reason"]


def test_probes_that_follow_nothing_give_a_model_that_says_so(tmp_path):
    dice = random.Random(0)
    rows = [[*r[:4], dice.gauss(1590, 10) if r[3] == PROBE else r[4]] for r in furnace_rows(40)]
    log = write_log(tmp_path / "log.csv", rows)
    model = train(log, tmp_path / "model")
    assert "not shown to be better" in (model / "report.html").read_text()
    assert {row["quality"] for row in replay(log, model, tmp_path)} == {"uncertain"}


def test_a_plants_own_names_are_remembered_and_a_seed_fixes_the_model(tmp_path):
    rows = [[*r[:3], "Temp" if r[3] == PROBE else r[3], r[4]] for r in furnace_rows(20)]
    log, rename = write_log(tmp_path / "log.csv", rows), ("--rename", f"Temp={PROBE}")
    one, other = (train(log, tmp_path / name, *rename, "--seed", 3) for name in "ab")
    assert load_bundle(one).id == load_bundle(other).id
    assert len(replay(log, one, tmp_path)) == 80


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


def test_a_model_from_a_version_with_other_features_is_refused(bundle, later_log, tmp_path):
    details = {"fit": bundle.card.details["fit"] | {"revision": 0}}
    old = Bundle.of(bundle.card.model_copy(update={"details": details}), bundle.networks)
    write_bundle(old, tmp_path)
    said = run("replay", later_log, "--model", tmp_path, "--out", tmp_path / "o", status=2)
    assert "train it again" in said


def test_a_log_that_lacks_the_arcs_switchings_is_not_good(model, tmp_path):
    log = write_log(tmp_path / "log.csv", [row for row in furnace_rows(1) if row[3] != "arc_on"])
    assert "arc_on" in replay(log, model, tmp_path)[1]["reason"]


def test_rows_with_no_value_are_not_left_out_silently(model, tmp_path):
    rows = furnace_rows(1)
    rows[1][4] = "n/a"
    log = write_log(tmp_path / "log.csv", rows)
    assert "line 3 (no value)" in run("replay", log, "--model", model, "--out", tmp_path / "o")


def test_replay_does_not_overwrite_its_log(model, tmp_path):
    log = write_log(tmp_path / "log.csv", furnace_rows(1))
    before = log.read_bytes()
    assert "overwrite the records" in run("replay", log, "--model", model, "--out", log, status=2)
    assert log.read_bytes() == before
