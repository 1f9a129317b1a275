"""`predict` and `evaluate`, which hand over to the plugin for the bundle's kind."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meltgate.cli.options import table_options

if TYPE_CHECKING:
    from meltgate.api import ModelKind
    from meltgate.bundles import Bundle

_model = click.argument("model", type=click.Path(path_type=Path))
_records = click.argument("records", type=click.Path(exists=True, path_type=Path))
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@_model
@_records
@click.option("--out", type=_FILE, required=True, help="The CSV file to write.")
@table_options
def predict(model: Path, records: Path, out: Path, options: Any) -> None:
    """Predict each heat or frame in a file, as the gateway would have."""
    refuse_overwriting(records, out)
    kind, bundle = _load(model)
    kind.predict(bundle, records, out, options)


@click.command()
@_model
@_records
@click.option("--out", type=_FILE, default="evaluation.html", show_default=True, help="The report.")
@table_options
def evaluate(model: Path, records: Path, out: Path, options: Any) -> None:
    """Score a model on a file of measured heats, and write a report."""
    refuse_overwriting(records, out)
    kind, bundle = _load(model)
    click.echo(kind.evaluate(bundle, records, out, options))
    click.echo(f"Report: {out}")


def refuse_overwriting(records: Path, out: Path) -> None:
    if out.exists() and records.exists() and out.samefile(records):
        raise click.BadParameter("that would overwrite the records", param_hint="--out")


def _load(folder: Path) -> tuple["ModelKind", "Bundle"]:
    from meltgate.bundles import load_bundle
    from meltgate.system.discovery import installed

    bundle = load_bundle(folder)
    return installed("kinds", bundle.card.kind), bundle
