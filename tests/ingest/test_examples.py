"""The shipped recipes and the drafts, on real plants' exports."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from meltgate.tables import read_events, read_table, require_heat_table

EXAMPLES = Path(__file__).parents[2] / "examples/records"


def assert_same_readings(path, reference):
    def in_order(path):
        return sorted(read_events(path).readings, key=lambda r: (r.time, r.heat, r.signal))

    found, expected = in_order(path), in_order(reference)
    assert [r._replace(value=0) for r in found] == [r._replace(value=0) for r in expected]
    # The reference has its energies to four decimals, and its weights to two.
    errors = [
        abs(ours.value - theirs.value) / (1e-4 if ours.signal == "arc_energy" else 1e-2)
        for ours, theirs in zip(found, expected, strict=True)
    ]
    assert max(errors) < 0.51


def test_the_seven_tables_give_the_readings_of_the_event_log(plant_data, command, tmp_path):
    recipe = EXAMPLES / "ladle-furnace.toml"
    said = command("ingest", recipe, "--from", plant_data / "lf-raw", "--out", tmp_path)
    assert_same_readings(tmp_path / "events.csv", plant_data / "lf-events.csv")
    require_heat_table(table := read_table(tmp_path / "LF1-heats.csv"))
    assert len(table) == 2475
    assert "Files not read: data_gas.csv" in said


def test_a_draft_for_the_seven_tables_needs_no_correction(plant_data, command, tmp_path):
    recipe, folder = tmp_path / "draft.toml", plant_data / "lf-raw"
    command("ingest", recipe, "--from", folder, "--draft")
    command("ingest", recipe, "--from", folder, "--out", tmp_path)
    assert_same_readings(tmp_path / "events.csv", plant_data / "lf-events.csv")


def test_the_export_in_tonnes_gives_the_clean_heat_table(plant_data, command, tmp_path):
    command(
        "ingest", EXAMPLES / "ladle-furnace-heats.toml", "--from", plant_data, "--out", tmp_path
    )
    ours, clean = read_table(tmp_path / "LF1-heats.csv"), read_table(plant_data / "lf-heats.csv")
    _, rows, theirs = np.intersect1d(ours.times("time"), clean.times("time"), return_indices=True)
    assert len(rows) > 1380
    assert set(ours.names) == set(clean.names)
    for name in set(ours.names) - {"heat", "time", "grade"}:
        expected = pytest.approx(clean.numbers(name)[theirs], abs=0.051, nan_ok=True)
        assert ours.numbers(name)[rows] == expected, name
    assert len(read_events(tmp_path / "events.csv")) == 0


def test_a_draft_finds_stations_materials_and_running_totals(tables, ingest, command, tmp_path):
    folder = tables(
        dips="Heat No;Unit;Measured;Temp\n1;A;@10:00;1560\n1;A;@10:30;1590\n2;B;@10:05;1570\n",
        added="Heat No;Unit;Booked;Material;Weight\n1;A;@10:10;FeSi;12,5\n1;A;@10:12;FeSi;10\n",
        meter="Heat No;Unit;Read;Energy kWh\n1;A;@10:10;500\n1;A;@10:20;900\n",
        notes="",
    )
    command("ingest", tmp_path / "draft.toml", "--from", folder, "--draft")
    draft = (tmp_path / "draft.toml").read_text("utf-8")
    assert list(tomllib.loads(draft)["stations"]) == ["LFA", "LFB"]
    assert "notes.csv is empty" in draft
    (row,) = ingest(draft).rows("LFA-heats.csv")
    assert (row["added_fesi_kg"], row["energy_kwh"], row["end_temperature_c"]) == (
        "22.5",
        "900",
        "1590",
    )
    assert "exists" in command(
        "ingest", tmp_path / "draft.toml", "--from", folder, "--draft", status=2
    )
