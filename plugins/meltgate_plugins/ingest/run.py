"""From a recipe and a plant's tables to the files that `export` writes."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import datetime, time
from fnmatch import fnmatchcase
from pathlib import Path

from meltgate.api import HEAT, UserError
from meltgate.system.credentials import credentials_from
from meltgate.tables import MAX_ROWS, Table, read_table, table_of, write_columns
from meltgate_plugins.ingest import report
from meltgate_plugins.ingest.database import Connection
from meltgate_plugins.ingest.event_log import write_event_log
from meltgate_plugins.ingest.extract import Extract
from meltgate_plugins.ingest.extraction import extract
from meltgate_plugins.ingest.heat_tables import heat_table
from meltgate_plugins.ingest.history import courses
from meltgate_plugins.ingest.placing import Repeats
from meltgate_plugins.ingest.recipe import Origin, Recipe, cures_as_keys, load_recipe
from meltgate_plugins.ingest.screening import screen
from meltgate_plugins.ingest.stays import Stays

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
_QUERY_TIMEOUT_S = 600.0


def run_recipe(path: Path, folder: Path, out: Path) -> Iterator[str]:
    """Write `events.csv` and each `<Station>-heats.csv` into `out`, and tell what was done."""
    recipe = load_recipe(path)
    with credentials_from(path.parent), ExitStack() as stack:
        origins = _Origins(recipe, folder, stack)
        extracts = list(_extracts(recipe, origins))
    stays = Stays(extracts)
    screen(extracts, stays)
    history = courses(extracts, stays)
    told = list(report.of_tables(extracts, stays))
    if unread := [file.name for file in tables_in(folder) if file not in origins.files]:
        told.append(f"Files not read: {report.listed(unread)}")
    told += report.of_stays(stays)
    if not any(len(course.stays) for course in history):
        raise UserError("\n".join([*told, "Nothing is left to write"]))

    targets = {station: out / f"{station}-heats.csv" for station in recipe.stations}
    for target in (out / "events.csv", *targets.values()):
        if target.exists() and any(map(target.samefile, origins.files)):
            raise UserError(f"{target} is one of the tables: give another --out")
    yield from told
    count = write_event_log(out / "events.csv", history, stays)
    yield f"{out / 'events.csv'}: {count} readings"
    for station, target in targets.items():
        columns = heat_table(station, recipe.stations[station].stage, history, stays)
        labelled, kept = len(columns[HEAT]), int((stays.sound & (stays.stations == station)).sum())
        if labelled or target.exists():
            write_columns(target, columns)
        yield f"{target if labelled else station}: {labelled} of {kept} heats have a final probe"


def tables_in(folder: Path) -> list[Path]:
    """A spreadsheet program keeps a lock file, `~$name`, beside each open workbook."""
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith(("~$", ".")))
    return [file for file in files if file.suffix.lower() in TABLE_SUFFIXES and file.is_file()]


class _Origins:
    """Opens the files and queries that a recipe names."""

    def __init__(self, recipe: Recipe, folder: Path, stack: ExitStack) -> None:
        self.files: set[Path] = set()
        self._recipe, self._folder, self._stack = recipe, folder, stack
        self._connection: Connection | None = None

    def tables(self, name: str, origin: Origin) -> list[Table]:
        if origin.query and self._recipe.database:
            if self._connection is None:
                connection = Connection(self._recipe.database, self._folder, _QUERY_TIMEOUT_S)
                self._connection = self._stack.enter_context(closing(connection))
            since = datetime.combine(self._recipe.since, time())
            return [table_of(name, *self._connection.fetch(origin.query, since, MAX_ROWS), origin)]
        files = self._matching(self._folder / (origin.file or "").replace("\\", "/"))
        self.files.update(files)
        return [read_table(file, origin) for file in files]

    def _matching(self, path: Path) -> list[Path]:
        """A recipe that was typed on Windows may case a name otherwise."""
        if path.exists():
            return [path]
        beside = tables_in(path.parent) if path.parent.is_dir() else []
        if found := [f for f in beside if fnmatchcase(f.name.casefold(), path.name.casefold())]:
            return found
        names = report.listed([file.name for file in beside]) or "no tables"
        raise UserError(f"{path} is not there: correct `file`, or the folder, which has {names}")


def _extracts(recipe: Recipe, origins: _Origins) -> Iterator[Extract]:
    for name, spec in recipe.tables.items():
        with cures_as_keys(name):
            tables, repeats = origins.tables(name, spec), Repeats()
            twins = origins.tables(name, spec.twin) if spec.twin else [None] * len(tables)
            if len(twins) != len(tables):
                raise UserError(f"has {len(tables)} files of values, but {len(twins)} of times")
            for table, twin in zip(tables, twins, strict=True):
                yield extract(name, spec, recipe.stations, table, twin, repeats)
