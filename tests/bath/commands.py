"""The commands that take records, and the figures in what they write."""

import csv
from unittest import mock

import numpy as np
from click.testing import CliRunner

from meltgate.cli import main

T, C = "end_temperature_c", "end_carbon_pct"
PARTS = ("predicted", "low", "high")


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_log(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["time", "station", "heat", "signal", "value"], *rows])
    return path


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def run(*arguments, status=0):
    """What the command printed, on one line."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def without_reports():
    """Drawing takes longer than fitting, and most tests never open the page."""
    return mock.patch("meltgate_plugins.bath.offline.report.Findings.write")


def train(folder, heats, stage, *options, status=0):
    """The bundle is `folder / "model"`."""
    table = write(folder / "heats.csv", heats)
    arguments = ("--stage", stage, "--out", folder / "model", *options)
    return run("train", "endpoint", table, *arguments, status=status)


def train_on_log(log, folder, *options, stage="lf"):
    run("train", "tracker", log, "--stage", stage, "--out", folder, *options)
    return folder


def predict(model, heats):
    return _written("predict", model, heats)


def backtest(model, records, *options):
    """`records` are a table's rows as mappings, or a log's as lists."""
    return _written("backtest", model, records, *options)


def replay(model, events, *options):
    log, out = write_log(model.parent / "later.csv", events), model.parent / "replay.csv"
    run("replay", log, "--model", model, "--out", out, *options)
    return read(out)


def column(rows, name):
    return np.array([np.nan if row[name] == "" else float(row[name]) for row in rows])


def good(rows, name="quality"):
    return np.array([row[name] == "good" for row in rows])


def widths(rows):
    return column(rows, f"{T}_high") - column(rows, f"{T}_low")


def coverage(rows, heats, target=T):
    measured = column(heats, target)
    low, high = column(rows, f"{target}_low"), column(rows, f"{target}_high")
    return np.mean((low <= measured) & (measured <= high))


def errors(rows, heats, target=T):
    return column(rows, f"{target}_predicted") - column(heats, target)


def mae_and_coverage(replayed):
    """Over the probes after a heat's first, less the dips under 1500 °C."""
    seen, missed, inside = set(), [], []
    for row in replayed:
        if (measured := float(row["measured"])) >= 1500:
            if row["heat"] in seen:
                missed.append(abs(float(row["predicted"]) - measured))
                inside.append(float(row["low"]) <= measured <= float(row["high"]))
            seen.add(row["heat"])
    return np.mean(missed), np.mean(inside)


def _written(command, model, records, *options):
    writer = write if isinstance(records[0], dict) else write_log
    path, out = writer(model.parent / "later.csv", records), model.parent / f"{command}.csv"
    with without_reports():
        run(command, model, path, "--out", out, *options)
    return read(out)
