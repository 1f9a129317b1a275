import csv
from textwrap import dedent

import pytest


class Records:
    """What `ingest` wrote and said."""

    def __init__(self, folder, said):
        self.folder, self.said = folder, said

    def rows(self, name):
        with (self.folder / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def log(self, signal, heat=None):
        """The clock times and values of one signal."""
        return [
            (row["time"][11:16], row["value"])
            for row in self.rows("events.csv")
            if row["signal"] == signal and heat in (None, row["heat"])
        ]

    def heats(self, column, station="LF1"):
        return [(row["heat"], row[column]) for row in self.rows(f"{station}-heats.csv")]


@pytest.fixture
def tables(tmp_path):
    """Saves texts as `<name>.csv`, with `@` for a day."""

    def save(**files):
        (tmp_path / "tables").mkdir(exist_ok=True)
        for name, text in files.items():
            text = dedent(text).lstrip().replace("@", "2024-03-01 ")
            (tmp_path / "tables" / f"{name}.csv").write_text(text, "utf-8")
        return tmp_path / "tables"

    return save


@pytest.fixture
def ingest(command, tables, tmp_path):
    """Runs a recipe, to which LF1 is added unless it has stations, on some tables."""

    def run(recipe, status=0, **files):
        station = "" if "[stations." in recipe else '\n[stations.LF1]\nstage = "lf"\n'
        (tmp_path / "recipe.toml").write_text(dedent(recipe) + station, "utf-8")
        options = "--from", tables(**files), "--out", tmp_path / "out"
        said = command("ingest", tmp_path / "recipe.toml", *options, status=status)
        return Records(tmp_path / "out", said)

    return run
