"""The manual's commands work and its links lead somewhere."""

import asyncio
import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from meltgate.cli import main
from support import free_port, until

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shell_lines(page):
    for block in re.findall(
        r"^ *```(?:sh|bash|console)\n(.*?)^ *```", page.read_text(), re.S | re.M
    ):
        yield from (
            line.strip().removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines()
        )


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
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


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
