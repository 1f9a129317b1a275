"""A real ladle furnace: fitted to the first three quarters of its heats, tried on the rest."""

from pathlib import Path

import numpy as np
import pytest

from bath.commands import (
    PARTS,
    T,
    backtest,
    column,
    good,
    mae_and_coverage,
    read,
    replay,
    run,
    train_on_log,
    without_reports,
    write,
    write_log,
)
from bath.furnace import PROBE, Panel
from meltgate.api import PROBES, Stage, tick
from meltgate.bundles import load_bundle
from meltgate.tables import format_time, read_events
from meltgate_plugins.simulator.playback import of_events
from support import GatewayProcess, quality_of, until

RECIPE = Path(__file__).parents[2] / "examples/records/ladle-furnace.toml"
CATBOOST_NEXT_PROBE_K = 3.92
CATBOOST_END_K, CATBOOST_ENERGY = {"first": 7.95, "any": 7.50}, {"first": 0.372, "any": 0.243}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def real(plant_data, tmp_path_factory):
    """The model, and the rows of the heats that it has not seen."""
    folder = tmp_path_factory.mktemp("real")
    rows = [list(row.values()) for row in read(plant_data / "lf-events.csv")]
    heats = list(dict.fromkeys(row[2] for row in rows))
    later = set(heats[len(heats) * 3 // 4 :])
    log = write_log(folder / "earlier.csv", [row for row in rows if row[2] not in later])
    with without_reports():
        return train_on_log(log, folder / "model"), [row for row in rows if row[2] in later]


@pytest.fixture(scope="module")
def decisions(real):
    return backtest(*real)


def first_heats(rows, count):
    kept = list(dict.fromkeys(row[2] for row in rows))[:count]
    return [row for row in rows if row[2] in kept], kept


def missed(rows):
    """The mean errors of the end temperature and of the advice."""
    pairs = (f"{T}_predicted", f"{T}_measured"), ("arc_energy_advised", "arc_energy_used")
    return [np.nanmean(np.abs(column(rows, ours) - column(rows, true))) for ours, true in pairs]


def test_the_next_probe_is_foreseen_better_than_by_catboost_with_true_intervals(real):
    mae, coverage = mae_and_coverage(replay(*real))
    assert mae < CATBOOST_NEXT_PROBE_K
    assert 0.87 <= coverage <= 0.93


@pytest.mark.parametrize("probe", ["first", "any"])
def test_forecast_and_advice_after_a_probe_beat_catboost_and_are_good(decisions, probe):
    firsts = {row["heat"]: row for row in reversed(decisions)}
    rows = list(firsts.values()) if probe == "first" else decisions
    end_k, energy = missed(rows)
    assert end_k < CATBOOST_END_K[probe]
    assert energy < CATBOOST_ENERGY[probe]
    assert min(good(rows).mean(), good(rows, "arc_energy_quality").mean()) >= 0.9


@pytest.mark.parametrize(("name", "true"), [(T, "measured"), ("arc_energy", "used")])
def test_intervals_at_the_decisions_hold_90_percent(decisions, name, true):
    low, value, high = (column(decisions, f"{name}_{part}") for part in ("low", true, "high"))
    assert 0.87 <= np.mean(((low <= value) & (value <= high))[np.isfinite(value)]) <= 0.93


def test_the_raw_tables_teach_a_shop_as_much_as_the_log_does(plant_data, tmp_path, no_report):
    """On the first 400 heats, as the whole would take minutes."""
    records = tmp_path / "records"
    run("ingest", RECIPE, "--from", plant_data / "lf-raw", "--out", records)
    ingested, logged = (
        [list(row.values()) for row in read(path)]
        for path in (records / "events.csv", plant_data / "lf-events.csv")
    )
    earlier, heats = first_heats(logged, 300)
    later = first_heats(logged, 400)[1][300:]
    for path in records.glob("*.csv"):
        write(path, [row for row in read(path) if row["heat"] in heats])
    assert "may be served at LF1" in run("train", "shop", records, "--out", tmp_path / "shop")
    model = train_on_log(write_log(tmp_path / "log.csv", earlier), tmp_path / "model")
    ours, theirs = (
        backtest(folder, [row for row in rows if row[2] in later])
        for folder, rows in ((tmp_path / "shop", ingested), (model, logged))
    )
    assert len(ours) == len(theirs) > 300
    assert missed(ours) == pytest.approx(missed(theirs), rel=0.02)


FAULTS = {
    "every probe reads 1620": lambda signal, value: 1620 if signal == PROBE else value,
    "energy comes in MJ": lambda signal, value: 3.6 * value if signal == "arc_energy" else value,
    "the arc's tags die": lambda signal, value: 0 if signal.startswith("arc_") else value,
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("sound", [5, 20, 35])
def test_failed_instrument_leaves_nothing_good_after_the_second_heat(real, fault, sound):
    model, (rows, heats) = real[0], first_heats(real[1], sound + 25)
    rows = [
        r if r[2] in heats[:sound] else [*r[:4], FAULTS[fault](r[3], float(r[4]))] for r in rows
    ]
    for shown in (replay(model, rows), backtest(model, rows)):
        trusted = {row["heat"] for row in shown if row["quality"] == "good"}
        assert trusted & set(heats[:sound])
        assert trusted & set(heats[sound + 2 :]) == set()


def test_unlikely_first_probe_is_uncertain_until_a_second(real):
    bundle = load_bundle(real[0])
    tags = ("arc_on", *(e.name for e in bundle.card.inputs if e.name not in PROBES))
    panel = Panel(bundle, tags).arrive(probe_c=1460)
    shown = [panel.engine.estimates[f"LF1.{tag}"] for tag in ("Temperature", "EndTemperature")]
    assert [str(each.verdict.quality) for each in shown] == ["uncertain"] * 2
    assert not panel.at(6).verdict.good
    second = panel.probe(7, 1591)
    assert second.value == pytest.approx(1591, abs=4)
    assert panel.probe(8, 1590).verdict.good


async def test_the_live_tags_equal_replay_before_each_probe_and_backtest_after_it(real, tmp_path):
    model, rows = real
    log = write_log(tmp_path / "log.csv", rows[:200])
    expected, decided = replay(model, rows[:200]), backtest(model, rows[:200])
    playback = of_events(read_events(log), {"LF1": Stage.LF})
    tags = [
        f"LF1.{end}Temperature{child}" for end in ("", "End") for child in ("", ".Low", ".High")
    ]
    shown, forecast = [], {}

    async def caught_up():
        found = await gateway.read(*tags)
        stamped = max(each.SourceTimestamp for each in found).timestamp()
        return abs(stamped - server.now) < 2e-6 and found

    async with playback.server() as server:
        settings = playback.settings(server)
        settings["stations"]["LF1"]["models"] = {"tracker": model}
        async with GatewayProcess(tmp_path / "gateway", settings) as gateway:
            await server.delivered()
            for scan in playback.scans:
                if scan[0].signal in PROBES:
                    await server.write([tick(scan[0].time)])
                    shown.append((await until(caught_up))[:3])
                await server.write(scan)
                if scan[0].signal in PROBES:
                    await server.write([tick(scan[0].time + 0.0005)])
                    forecast[format_time(round(scan[0].time))] = (await until(caught_up))[3:]

    assert len(shown) == len(expected) > 30
    for found, row in zip(shown, expected, strict=True):
        wanted = [float(row[name]) for name in ("predicted", "low", "high")]
        assert [each.Value.Value for each in found] == pytest.approx(wanted, abs=0.02), row
        assert quality_of(found[0]) == row["quality"], row
    assert len(decided) > 20
    for row in decided:
        found, wanted = forecast[row["time"]], [float(row[f"{T}_{part}"]) for part in PARTS]
        assert [each.Value.Value for each in found] == pytest.approx(wanted, abs=0.02), row
        assert quality_of(found[0]) == row["quality"], row
