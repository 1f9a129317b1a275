"""The manual's commands work and its links lead somewhere."""

import asyncio
import contextlib
import csv
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from meltgate.api import Stage
from meltgate.cli import main
from meltgate.tables import read_table
from meltgate_plugins.simulator.playback import of_table, play
from support import GatewayProcess, free_port, patient, until

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TRAINED_HEATS = 55
INPUTS = ["grade", "steel_t", "start_temperature_c", "treatment_min", "energy_kwh", "alloy_kg"]


def shell_lines(page):
    for block in re.findall(
        r"^ *```(?:sh|bash|console)\n(.*?)^ *```", page.read_text(), re.S | re.M
    ):
        yield from (
            line.strip().removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines()
        )


def examples(page):
    """The arguments of each command that needs no root."""
    lines = (
        shlex.split(line, comments=True)
        for line in shell_lines(ROOT / page)
        if line.startswith("meltgate ")
    )
    return [words[1:] for words in lines]


def block(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)[1]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def columns(rows, names):
    """`names` gives each new column's old name."""
    return [{new: row[old] for new, old in names.items()} for row in rows]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory, command):
    """A ladle furnace's heats and its event log, with few signals so that they train quickly."""
    folder = tmp_path_factory.mktemp("simulated")
    command("simulate", "--write", folder, "--heats", 90)
    names = ["heat", "time", *INPUTS, "end_temperature_c"]
    heats = columns(rows_of(folder / "lf-heats.csv"), {name: name for name in names})
    # A heat that comes back has two rows.
    heats = list({row["heat"]: row for row in heats}.values())
    signals = {*INPUTS, "heat", "phase", "probe_temperature_c", "end_temperature_c"}
    events = rows_of(folder / "events.csv")
    return heats, [row for row in events if row["station"] == "LF1" and row["signal"] in signals]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_page_names_real_commands_options_and_pages(page):
    for line in shell_lines(page):
        if found := re.match(r"(?:sudo )?(?:\S*/)?meltgate ([^&|>]*)", line):
            command, words = main, shlex.split(found[1], comments=True)
            while isinstance(command, click.Group) and not words[0].startswith("-"):
                command = command.get_command(click.Context(command), words.pop(0))
                assert command, line
            context = click.Context(command)
            given, surplus, _ = command.make_parser(context).parse_args(words)
            assert not surplus, line
            assert (
                "help" in given or {p.name for p in command.params if p.required} <= given.keys()
            ), line
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_and_the_recipe_lead_from_a_plants_tables_to_a_model(simulated, here, command):
    heats, events = simulated
    probes = [row for row in events if row["signal"].endswith("temperature_c")]
    write(
        "tables/probes-1.csv",
        columns(probes, {"Heat No": "heat", "Measured": "time", "Temp": "value"}),
    )
    write(
        "tables/heats.csv",
        columns(heats, {"Heat No": "heat", "Grade": "grade", "Weight": "steel_t"}),
    )
    additions = [
        {
            "Heat No": row["heat"],
            "Booked": row["time"],
            "Material": code,
            "Tonnes": 0.1 + n % 7 / 10,
        }
        for n, row in enumerate(probes)
        for code in (3, 12)
    ]
    write("tables/additions.csv", additions)
    draft, ingest, train = examples("README.md")
    assert examples("docs/records.md") == [draft, ingest]

    command(*draft)
    assert "probes-1.csv" in (here / "plant.toml").read_text()
    (here / "plant.toml").write_text(block("docs/records.md", "toml"))
    command(*ingest)
    command(*train)
    assert len(rows_of("records/LF1-heats.csv")) == len(heats)
    assert list(tomllib.loads((here / "models/settings.toml").read_text())["stations"]) == ["LF1"]


def test_the_training_page_runs_as_written(simulated, here, command):
    heats, events = simulated
    earlier, later = heats[:TRAINED_HEATS], heats[TRAINED_HEATS:]
    known = {row["heat"] for row in earlier}
    write("heats.csv", earlier)
    write("later.csv", later)
    write("records/events.csv", [row for row in events if row["heat"] in known])
    write("later-events.csv", [row for row in events if row["heat"] not in known])
    exported = {
        "Last dip": "end_temperature_c",
        "First dip": "start_temperature_c",
        "Steel": "grade",
        "Bath mass": "steel_t",
        "Alloy 1": "alloy_kg",
        "Energy kWh": "energy_kwh",
        "Final energy": "energy_kwh",
    }
    write("export.csv", columns(earlier, exported))

    for arguments in examples("docs/training.md"):
        command(*arguments)
    assert {row["heat"] for row in rows_of("decisions.csv")} == {row["heat"] for row in later}
    assert "What it would have saved" in (here / "decisions.html").read_text()
    assert len(rows_of("predicted.csv")) == len(later)
    assert (here / "what-if.png").exists()

    (here / "meltgate.toml").write_text(block("docs/forecasts.md", "toml"))
    for arguments in examples("docs/plc.md"):
        command(*arguments, "--config", "meltgate.toml")
    assert all("Caster1.Superheat" in (here / f"tags.{end}").read_text() for end in ("csv", "xml"))


def test_the_what_if_prints_what_the_manual_shows(command):
    (arguments,) = examples("docs/forecasts.md")
    assert command(*arguments) == block("docs/forecasts.md", "console").partition("\n")[2]


async def test_a_model_is_replaced_by_hand_and_backed_up_as_written(simulated, here, command):
    heats = simulated[0]
    write("heats.csv", heats)
    write("lab.csv", [{"heat": heats[0]["heat"], "end_temperature_c": 1601}])
    playback = of_table(read_table(here / "heats.csv"), "LF1", Stage.LF)
    printed = {}

    async with playback.server() as level2:
        settings = patient(playback.settings(level2)) | {"retraining": {"enabled": False}}
        async with GatewayProcess(here, settings) as gateway:
            await play(level2, [next(playback.scans) for _ in range(3 * TRAINED_HEATS + 1)])
            await gateway.shows("LF1.HeatId", heats[TRAINED_HEATS]["heat"])
            for name, *rest in examples("docs/models-in-service.md") + examples(
                "docs/operation.md"
            ):
                config = [] if name == "train" else ["--config", gateway.config]
                printed[name] = await asyncio.to_thread(command, name, *rest, *config)
                if name == "shadow":
                    await play(level2, [next(playback.scans) for _ in range(3 * 22)])
                    await gateway.shows("LF1.HeatId", heats[TRAINED_HEATS + 22]["heat"])
    assert "serves at LF1" in printed["promote"]
    assert "no longer serves at LF1" in printed["rollback"]
    assert (here / "meltgate.zip").exists()


@pytest.mark.slow
async def test_the_walkthrough_runs_as_written(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "MELTGATE_OPCUA__PORT": str(free_port())}

    async def succeeds(line):
        done = await asyncio.to_thread(subprocess.run, line, shell=True, cwd=tmp_path, env=env)
        return done.returncode == 0

    with contextlib.ExitStack() as stack:
        for line in shell_lines(ROOT / "docs/walkthrough.md"):
            if line.endswith("&"):
                process = subprocess.Popen(shlex.split(line[:-1]), cwd=tmp_path, env=env)
                stack.enter_context(process)
                stack.callback(process.terminate)
                await until((tmp_path / "play.toml").exists)
            elif " status " in line:
                await until(lambda line=line: succeeds(line))
            else:
                assert await succeeds(line), line
    assert "LF1.EndTemperature" in (tmp_path / "tags.csv").read_text()
    assert ",good," in (tmp_path / "predicted.csv").read_text()
    assert ",good," in (tmp_path / "decisions.csv").read_text()
