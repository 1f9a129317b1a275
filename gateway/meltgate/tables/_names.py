"""The names of columns and signals, and the options that choose among them."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from meltgate.api import HEAT, SIGNALS
from meltgate.errors import UserError
from meltgate.tables._options import COLUMN_LISTS, TableOptions

TIME = "time"
ALWAYS_KEPT = (HEAT, TIME, "end_temperature_c", "end_carbon_pct", "temperature_c", "carbon_pct")

_DOCUMENTED = {name.replace("_", ""): name for name in (*SIGNALS, *ALWAYS_KEPT)}
_WAVELENGTH = re.compile(r"(\d+)[.,](\d*?)0*")


def column_name(header: str) -> str:
    """One spelling for each name: `End Temperature (°C)` is `end_temperature_c`."""
    if number := _WAVELENGTH.fullmatch(header.strip()):
        return f"{number[1]}.{number[2]}".removesuffix(".")
    name = _plain(header.replace("*", " ").replace("?", " "))
    return _DOCUMENTED.get(name.replace("_", ""), name)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("%", " pct ")
    return "_".join(re.findall(r"(?:[^\W_]|[*?]|(?<=\d)\.(?=\d))+", text))


def wildcard(pattern: str) -> re.Pattern[str]:
    """`*` stands for any characters and `?` for one."""
    escaped = re.escape(re.sub(r"\*+", "*", pattern))
    return re.compile(escaped.replace(r"\*", ".*").replace(r"\?", "."), re.IGNORECASE)


def name_pattern(entry: str) -> re.Pattern[str]:
    """What a name or a pattern matches, however it is cased or spaced."""
    return wildcard(_plain(entry) if {"*", "?"} & set(entry) else column_name(entry))


class Choices:
    """What the options ask for each of a file's names."""

    def __init__(self, path: Path, options: TableOptions, names: Collection[str]) -> None:
        self._path, self._names = path, names
        self._renames = {column_name(old): column_name(new) for old, new in options.rename.items()}
        trained = options.trained or TableOptions()
        for old in options.rename:
            if column_name(old) not in names and old not in trained.rename:
                raise self._absent("rename", old)
        self._chosen: dict[str, set[str]] = {}
        for option in COLUMN_LISTS:
            chosen = self._chosen[option] = set()
            for entry in getattr(options, option):
                found = self._listed(entry)
                if not found and entry not in getattr(trained, option):
                    raise self._absent(option, entry)
                chosen |= found

    def renamed(self, name: str) -> str:
        return self._renames.get(name, name)

    def asks(self, option: str, name: str) -> bool:
        return name in self._chosen[option]

    def keeps(self, name: str) -> bool:
        if self.asks("drop", name):
            return False
        implied = not self._chosen["keep"] or name in self._renames or name in ALWAYS_KEPT
        return implied or self.asks("keep", name)

    def _listed(self, entry: str) -> set[str]:
        """An entry is one name, which may hold commas, or else several between commas."""
        found = self._matching(entry)
        if found or "," not in entry:
            return found
        parts = [self._matching(part) for part in entry.split(",") if part.strip()]
        return set().union(*parts) if all(parts) else set()

    def _matching(self, entry: str) -> set[str]:
        pattern = name_pattern(entry)
        return {
            name
            for name in self._names
            if pattern.fullmatch(name) or pattern.fullmatch(self.renamed(name))
        }

    def _absent(self, option: str, entry: str) -> UserError:
        flag = option.replace("_", "-")
        hint = nearest(column_name(entry), self._names)
        return UserError(f"{self._path} has nothing called {entry!r} for --{flag}: {hint}")


def nearest(name: str, names: Collection[str]) -> str:
    """A hint at what was meant."""
    if close := difflib.get_close_matches(name, names):
        return f"the nearest names are {', '.join(close)}"
    return f"it has {', '.join(list(names)[:40])}{' and more' if len(names) > 40 else ''}"
