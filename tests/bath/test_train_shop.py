"""`meltgate train shop` on folders as `export` and `ingest` leave them."""

import tomllib

import pytest

from bath.commands import T, backtest, good, predict, run, write, write_log
from bath.furnace import furnace_rows
from bath.made_up import bof_heats, lf_heats
from meltgate.bundles import load_bundle

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def records(tmp_path):
    (tmp_path / "records").mkdir()
    return tmp_path / "records"


def train_shop(records, *options, status=0):
    return run(
        "train", "shop", records, "--out", records.parent / "models", *options, status=status
    )


def served(records):
    """By station, the card of the bundle that the written settings name."""
    stations = tomllib.loads((records.parent / "models/settings.toml").read_text())["stations"]
    cards = {
        name: load_bundle(records / each["models"]["bath"]).card for name, each in stations.items()
    }
    assert all(cards[name].stage == each["stage"] for name, each in stations.items())
    return cards


def test_tables_alone_train_each_station_and_one_too_short_is_named(records):
    write(records / "LF1-heats.csv", lf_heats(160))
    write(records / "BOF1-heats.csv", bof_heats(70))
    write(records / "LF2-heats.csv", lf_heats(12))
    said = train_shop(records)
    assert {n: (c.stage, c.heats) for n, c in served(records).items()} == {
        "LF1": ("lf", 160),
        "BOF1": ("bof", 70),
    }
    assert "LF2 was not trained" in said
    assert "training needs 50" in said
    assert "may be served at" in (records.parent / "models/report.html").read_text()
    assert good(predict(records.parent / "models/LF1", lf_heats(20, seed=1))).mean() > 0.8


def test_event_log_with_only_its_header_leaves_the_tables_to_teach(records):
    write(records / "LF1-heats.csv", lf_heats(60))
    write_log(records / "events.csv", [])
    train_shop(records)
    assert served(records)["LF1"].heats == 60


def test_log_alone_trains_a_shop_that_backtest_takes_whole(records):
    write_log(records / "events.csv", furnace_rows(60))
    train_shop(records)
    later, models = furnace_rows(66)[len(furnace_rows(60)) :], records.parent / "models"
    rows = backtest(models, later)
    assert len(rows) == 6 * 3
    assert rows == backtest(models / "LF1", later)


def test_station_whose_kind_can_not_be_told_is_trained_once_it_is_named(records):
    write(
        records / "North-heats.csv",
        [{"heat": h["heat"], "kwh": h["energy_kwh"], T: h[T]} for h in lf_heats(60)],
    )
    assert "--station North=STAGE" in train_shop(records, status=2)
    train_shop(records, "--station", "North=lf")
    assert served(records)["North"].stage == "lf"


def test_only_the_station_that_is_asked_for_is_trained(records):
    for name in ("LF1", "LF2"):
        write(records / f"{name}-heats.csv", lf_heats(60))
    train_shop(records, "--only", "LF2")
    assert list(served(records)) == ["LF2"]
    assert "LF3" in train_shop(records, "--only", "LF3", status=2)


@pytest.mark.parametrize("events", [None, [], furnace_rows(3)], ids=["none", "empty", "short"])
def test_folder_that_can_teach_nothing_is_refused_with_the_cure(records, events):
    if events is not None:
        write_log(records / "events.csv", events)
    assert ("longer log" if events else "meltgate ingest") in train_shop(records, status=2)
    assert not (records.parent / "models").exists()
