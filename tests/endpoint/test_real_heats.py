import numpy as np

from endpoint.made_up import C, coverage, errors, predict, read, run, train
from endpoint.shop_floor import Floor


def fitted_and_scored(path, stage, folder):
    heats = read(path)
    cut = len(heats) * 3 // 4
    train(folder, heats[:cut], stage)
    return predict(folder / "model", heats[cut:]), heats[cut:]


def test_ladle_furnace_heats_meet_the_targets_and_are_good_live_too(
    plant_data, tmp_path, no_report
):
    rows, heats = fitted_and_scored(plant_data / "lf-heats.csv", "lf", tmp_path)
    missed = np.abs(errors(rows, heats))
    assert missed.mean() <= 5.5
    assert np.mean(missed <= 10) >= 0.86
    assert 0.87 <= coverage(rows, heats) <= 0.93
    assert np.mean([row["quality"] == "good" for row in rows]) >= 0.95
    texts = ("heat", "time", "grade")
    played = [{k: v if k in texts or not v else float(v) for k, v in h.items()} for h in heats[:80]]
    for live, row in zip(Floor(tmp_path / "model").play(played), rows, strict=False):
        assert abs(live.value - float(row["end_temperature_c_predicted"])) <= 0.01
        assert str(live.verdict.quality) == row["quality"]


def test_converter_heats_beat_catboost(plant_data, tmp_path, no_report):
    rows, heats = fitted_and_scored(plant_data / "bof-heats.csv", "bof", tmp_path)
    assert np.abs(errors(rows, heats)).mean() < 22.0
    assert np.abs(errors(rows, heats, C)).mean() < 0.029
    assert 0.87 <= coverage(rows, heats) <= 0.93
    assert 0.87 <= coverage(rows, heats, C) <= 0.93


def test_ladle_furnace_export_trains_with_options_alone(plant_data, tmp_path, no_report):
    said = run(
        *("train", "endpoint", plant_data / "lf-heats-as-exported.csv", "--stage", "lf"),
        *("--out", tmp_path, "--temperature", "температура последняя", "--drop", "*последний*"),
        *("--rename", "DT=time", "--rename", "МАРКА=grade"),
        *("--empty-means-zero", "сыпуч*,ферспл*,расход*"),
    )
    assert said.startswith("End temperature: better than guessing.")


def test_converter_export_with_no_signal_is_reported_as_such(plant_data, tmp_path, no_report):
    said = run(
        *("train", "endpoint", plant_data / "bof-heats-as-exported.csv", "--stage", "bof"),
        *("--out", tmp_path, "--temperature", "temp_2", "--zero-means-missing", "*"),
    )
    assert said.startswith("End temperature: no better than guessing.")
    assert "tap_temp repeats end_temperature_c" in said
