"""The options of every command that reads a table."""

import functools
from collections.abc import Callable
from typing import Any

import click

from meltgate.errors import UserError

_ONCE = {
    "sheet": ("NAME", "The workbook's sheet to read."),
    "encoding": ("NAME", "The text encoding, such as cp1251.  [default: detected]"),
    "separator": ("CHAR", "The character between cells, or 'tab'.  [default: detected]"),
    "header_line": ("N", "The line that names the columns.  [default: detected]"),
    "decimal": ("MARK", "The decimal mark, '.' or ','.  [default: detected]"),
    "date_format": ("FORMAT", "day-first, month-first, excel, seconds, or like '%d.%m.%Y %H:%M'."),
    "timezone": ("ZONE", "The zone of times that state none, like Europe/Berlin.  [default: UTC]"),
}
_REPEATED = {
    "rename": ("OLD=NEW", "Give a column another name. Repeat for more."),
    "keep": ("COLUMNS", "Read only these inputs: names or patterns (*, ?), between commas."),
    "drop": ("COLUMNS", "Leave these columns out."),
    "text": ("COLUMNS", "These hold labels, even if they look like numbers."),
    "missing": ("WORD", "Another spelling of a missing value, such as -999. Repeat for more."),
    "zero_means_missing": ("COLUMNS", "In these, 0 stands for 'not measured'; '*' for all."),
    "empty_means_zero": ("COLUMNS", "In these, an empty cell stands for 'none'; '*' for all."),
}


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the table options, which it receives as `options: TableOptions`."""

    @functools.wraps(command)
    def with_options(*args: Any, **kwargs: Any) -> Any:
        from pydantic import ValidationError

        from meltgate.tables import TableOptions

        given = {name: kwargs.pop(name) for name in _ONCE | _REPEATED}
        given["rename"] = dict(map(_old_and_new, given["rename"]))
        try:
            options = TableOptions.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            complaint = fault["msg"].removeprefix("Value error, ")
            raise UserError(f"{_flag(str(fault['loc'][0]))}: {complaint}") from None
        return command(*args, options=options, **kwargs)

    for name, (metavar, text) in reversed((_ONCE | _REPEATED).items()):
        click.option(_flag(name), metavar=metavar, help=text, multiple=name in _REPEATED)(
            with_options
        )
    return with_options


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _old_and_new(pair: str) -> tuple[str, str]:
    old, _, new = pair.rpartition("=")
    if not (old.strip() and new.strip()):
        raise UserError(f"--rename {pair!r}: write it as OLD=NEW")
    return old, new
