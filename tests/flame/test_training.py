"""`train flame`, `predict` and `evaluate`, as an engineer would run them."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from meltgate.api import PROBES
from meltgate.tables import write_table
from meltgate_plugins.flame.paper.channels import PUBLISHED
from meltgate_plugins.simulator.flame_blows import write_recordings

TRAINED_ON = 24


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def card_of(folder):
    return json.loads((folder / "card.json").read_text())


def column(rows, name):
    return np.array([row[name] or "nan" for row in rows], float)


def frame_table(path, blows, labels="truth"):
    """Raw counts on every fourth channel, a frame each 12 s, and nothing from Level 2."""
    header = ["heat", "time", *blows[0].wavelengths_nm[::4].round(2), "temperature_c", "carbon_pct"]
    rows = [
        [
            blow.heat,
            blow.times[k] - blow.times[0],
            *(blow.counts[k, ::4] + 530).astype(int).tolist(),
            *(values[k] if labels == "truth" else None for values in blow.truth.values()),
        ]
        for blow in blows
        for k in range(0, len(blow.times), 6)
    ]
    write_table(path, list(map(str, header)), rows)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory, blows):
    folder = tmp_path_factory.mktemp("flame")
    write_recordings(folder / "earlier", blows[:TRAINED_ON])
    write_recordings(folder / "later", blows[TRAINED_ON:])
    return folder


@pytest.fixture(scope="module")
def model(folder, command):
    command("train", "flame", folder / "earlier", "--out", folder / "model")
    return folder / "model"


def test_two_probes_a_heat_are_enough_to_follow_the_end_of_later_blows(
    command, model, folder, blows
):
    command("predict", model, folder / "later", "--out", folder / "later.csv")
    rows, later = read(folder / "later.csv"), blows[TRAINED_ON:]
    assert [row["heat"] for row in rows] == [blow.heat for blow in later for _ in blow.times]
    frames_left = np.concatenate([np.arange(len(b.times))[::-1] for b in later])
    for name, most in ("temperature_c", 12), ("carbon_pct", 0.04):
        true = np.concatenate([b.truth[name] for b in later])
        errors = column(rows, f"{name}_predicted") - true
        assert np.abs(errors[frames_left < 30]).mean() < most
        held = (column(rows, f"{name}_low") <= true) & (true <= column(rows, f"{name}_high"))
        assert held[frames_left < 90].mean() > 0.6  # Of four heats, one may well miss.
    widths = column(rows, "carbon_pct_high") - column(rows, "carbon_pct_low")
    assert widths[150] > 3 * widths[frames_left == 0].max()
    assert "good" not in {row["quality"] for row in rows}


def test_the_card_and_the_report_own_up_to_simulated_heats(model):
    card = card_of(model)
    assert card["origin"] == "simulated"
    assert {"oxygen_nm3", "offgas_co_pct"} <= {each["name"] for each in card["inputs"]}
    assert "simulation results" in (model / "report.html").read_text()


def test_no_prediction_sees_its_own_measurement(command, model, blows, tmp_path):
    blow = blows[-1]
    taken = next(at for at, r in blow.readings if r.signal == "probe_carbon_pct")
    frame = int(np.searchsorted(blow.times, taken, side="right")) - 1
    blow = replace(blow, times=blow.times + (taken - blow.times[frame]))
    unprobed = replace(blow, readings=[k for k in blow.readings if k.reading.signal not in PROBES])
    found = []
    for name, each in ("probed", blow), ("unprobed", unprobed):
        write_recordings(tmp_path / name, [each])
        command("predict", model, tmp_path / name, "--out", tmp_path / "out.csv")
        found.append(read(tmp_path / "out.csv"))
    assert found[0][: frame + 1] == found[1][: frame + 1]
    assert found[0][frame + 1] != found[1][frame + 1]


def test_a_model_of_both_still_answers_for_frames_with_no_level_2(command, model, blows, tmp_path):
    table = frame_table(tmp_path / "frames.csv", blows[-2:])
    assert "Temperature: RMSE" in command("evaluate", model, table, "--out", tmp_path / "out.html")
    assert "flame alone" in (tmp_path / "out.html").read_text()
    bare = frame_table(tmp_path / "bare.csv", blows[-1:], labels=None)
    assert "to score against" in command("evaluate", model, bare, status=2)


def test_a_table_of_frames_alone_trains_a_model_that_follows_the_whole_blow(
    command, blows, tmp_path
):
    earlier = frame_table(tmp_path / "earlier.csv", blows[:20])
    later = frame_table(tmp_path / "later.csv", blows[-3:], labels=None)
    command("train", "flame", earlier, "--out", tmp_path)
    command("predict", tmp_path, later, "--out", tmp_path / "out.csv")
    rows = read(tmp_path / "out.csv")
    truth = np.concatenate([blow.truth["temperature_c"][::6] for blow in blows[-3:]])
    assert np.nanmean(np.abs(column(rows, "temperature_c_predicted") - truth)) < 20
    assert card_of(tmp_path)["origin"] == "plant"
    assert sorted(path.stem for path in tmp_path.glob("*.tflite")) == [
        "flame_carbon_pct",
        "flame_temperature_c",
    ]


def test_lab_results_label_recordings_that_have_no_probes(command, blows, tmp_path):
    heats = blows[:10]
    unprobed = [
        replace(b, readings=[k for k in b.readings if k.reading.signal not in PROBES])
        for b in heats
    ]
    write_recordings(tmp_path / "frames", unprobed)
    train = ["train", "flame", tmp_path / "frames", "--out", tmp_path / "model"]
    assert "--lab" in command(*train, status=2)
    results = [[b.heat, *(values[-1] for values in b.truth.values())] for b in heats]
    write_table(tmp_path / "lab.csv", ["heat", "end_temperature_c", "end_carbon_pct"], results)
    command(*train, "--lab", tmp_path / "lab.csv", "--quantisation", "int8")
    details = card_of(tmp_path / "model")["details"]
    assert details["highest_carbon_pct"] < 0.2
    assert not details["kinetics"]["fitted"]


def test_labels_that_the_flame_does_not_explain_give_a_model_that_is_never_good(
    command, blows, tmp_path
):
    rng = np.random.default_rng(0)
    noise = [
        replace(
            blow,
            truth={
                "temperature_c": rng.normal(1650, 20, len(blow.times)),
                "carbon_pct": rng.uniform(0.05, 0.5, len(blow.times)),
            },
        )
        for blow in blows[:10]
    ]
    table = frame_table(tmp_path / "noise.csv", noise)
    assert "may be luck" in command("train", "flame", table, "--out", tmp_path)
    command("predict", tmp_path, table, "--out", tmp_path / "out.csv")
    assert "good" not in {row["quality"] for row in read(tmp_path / "out.csv")}


def test_the_papers_method_reports_each_step_and_can_be_served(command, folder):
    out = folder / "paper"
    command("train", "flame", folder / "earlier", "--out", out, "--method", "paper")
    report = (out / "report.html").read_text()
    for step in (
        "BEADS",
        "dependency degree",
        "Jarque–Bera",
        "3σ",
        "MIC",
        "grid search",
        "MIV",
        "RGB",
    ):
        assert step in report
    assert card_of(out)["details"]["channels"] != list(PUBLISHED)
    command("predict", out, next((folder / "later").rglob("*.*")), "--out", out / "out.csv")
    late = column(read(out / "out.csv"), "temperature_c_predicted")[-50:]
    assert 1500 < np.nanmedian(late) < 1750


def test_the_published_channels_can_stand_in_for_the_search_and_a_seed_repeats(
    command, folder, blows
):
    write_recordings(folder / "few", blows[:10])
    paper = ["train", "flame", folder / "few", "--published-channels", "--seed", 3]
    assert "--method paper" in command(*paper, "--out", folder / "a", status=2)
    for name in "ab":
        command(*paper, "--method", "paper", "--out", folder / name)
    assert card_of(folder / "a") == card_of(folder / "b")
    assert card_of(folder / "a")["details"]["channels"] == list(PUBLISHED)
