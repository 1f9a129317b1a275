"""`meltgate ingest`."""

from pathlib import Path

import click

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("recipe", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--from",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of the plant's tables.  [default: the recipe's]",
)
@click.option("--out", type=_FOLDER, help="The folder to write to.")
@click.option("--draft", is_flag=True, help="Write RECIPE, with a guess at what each table holds.")
def ingest(recipe: Path, folder: Path | None, out: Path | None, draft: bool) -> None:
    """Turn a plant's own tables or queries into heat tables and an event log to train on."""
    folder = folder or recipe.parent
    if draft == (out is not None):
        raise click.UsageError("give --out to read the tables, or --draft to write a recipe")
    if out is None:
        from meltgate_plugins.ingest.draft import write_draft

        write_draft(folder, recipe)
        click.echo(f"Wrote {recipe}. Check each guess in it, then run this again with --out DIR")
    else:
        from meltgate_plugins.ingest.run import run_recipe

        click.echo("\n".join(run_recipe(recipe, folder, out)))
