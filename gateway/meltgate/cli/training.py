"""The options that the `train` commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def _one_of(name: str, choices: list[str], meaning: str) -> Callable[[Any], Any]:
    """An option whose first choice is its default."""
    return click.option(
        name, type=click.Choice(choices), default=choices[0], show_default=True, help=meaning
    )


out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the bundle and its report.html.",
)
origin_option = _one_of(
    "--origin", ["plant", "simulated"], "A simulated model is Good only in the demo."
)


def network_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """`method`, `quantisation` and `seed`, for a command that fits a network."""
    for option in (
        click.option(
            "--seed",
            type=click.IntRange(min=0),
            default=0,
            help="The same seed gives the same bundle.",
        ),
        _one_of(
            "--quantisation",
            ["residual", "int8"],
            "int8 also rounds activations, at a cost that the report gives.",
        ),
        _one_of("--method", ["default", "paper"], "Ours, or the published one as a baseline."),
    ):
        command = option(command)
    return command
