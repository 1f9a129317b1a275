"""`train flame`, from blows to a bundle's folder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from rich.console import Console
from rich.progress import track

from meltgate.api import UserError
from meltgate.bundles import write_bundle
from meltgate.learning.tflite import Quantisation
from meltgate_plugins.bath.belief import QUANTITIES
from meltgate_plugins.flame.training import ours, report
from meltgate_plugins.flame.training.examples import example_of, usable
from meltgate_plugins.flame.training.fitted import Origin
from meltgate_plugins.flame.training.palette import Palette
from meltgate_plugins.replay.blow import Blow


@dataclass(frozen=True)
class Recipe:
    method: Literal["default", "paper"] = "default"
    published_channels: bool = False
    origin: Origin | None = None
    """None for `simulated` if any recording says so, else `plant`."""
    quantisation: Quantisation = "residual"
    seed: int = 0
    table: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.published_channels and self.method != "paper":
            raise UserError(
                "--published-channels is part of the paper's method: add --method paper"
            )


def train_on(blows: Iterable[Blow], out: Path, recipe: Recipe, count: int | None = None) -> str:
    """Write the bundle and its report, and return the verdict. One blow is held at a time."""
    palette, rng = Palette(), np.random.default_rng(recipe.seed)
    blows = palette.sampling(with_progress(blows, count))
    if recipe.method == "paper":
        # Ours needs no numba.
        from meltgate_plugins.flame.paper import report as paper_report
        from meltgate_plugins.flame.paper import training as paper

        examples = usable(paper.with_lines(e, blow) for blow in blows if (e := example_of(blow)))
        outcome, steps = paper.train(examples, rng, recipe.published_channels)
    else:
        examples = usable(map(example_of, blows))
        outcome = ours.train(examples, rng)

    simulated = any(example.simulated for example in examples)
    if simulated and recipe.origin == "plant":
        raise UserError("these recordings are of simulated heats: leave out --origin plant")
    details = outcome.final.details.model_copy(update={"table": dict(recipe.table)})
    bundle = replace(outcome.final, details=details).bundle(
        examples,
        {quantity.name: outcome.scores(quantity) for quantity in QUANTITIES},
        recipe.origin or ("simulated" if simulated else "plant"),
        recipe.quantisation,
    )
    verdict, page = report.training_report(bundle, outcome, palette)
    if recipe.method == "paper":
        paper_report.add_steps(page, outcome, steps, palette)
    write_bundle(bundle, out)
    page.write(out / "report.html")
    read = f"Learnt from {len(examples)} of {palette.heats} heats."
    return "\n".join([*verdict, read, f"Bundle: {out}", f"Report: {out / 'report.html'}"])


def with_progress(blows: Iterable[Blow], count: int | None) -> Iterator[Blow]:
    yield from track(blows, "Reading heats", total=count, console=Console(stderr=True))
