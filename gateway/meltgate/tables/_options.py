"""What a file can't say about itself."""

import codecs
import io
from collections.abc import Mapping
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from meltgate.api import Section

DATE_FORMATS = ("day-first", "month-first", "excel", "seconds")
COLUMN_LISTS = ("keep", "drop", "text", "zero_means_missing", "empty_means_zero")


class TableOptions(Section):
    """Each list of columns takes names as in the file or as renamed, and patterns with * and ?."""

    sheet: str | None = None
    """The workbook's sheet to read."""
    encoding: str | None = None
    """The text encoding, such as `cp1251`."""
    separator: str | None = None
    """The character between cells, or `tab`."""
    header_line: int | None = Field(None, ge=1)
    """The line that holds the columns' names."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    date_format: str | None = None
    """`day-first`, `month-first`, `excel`, `seconds`, or a pattern such as `%d.%m.%Y %H:%M`."""
    timezone: str | None = None
    """The zone of times that state none, such as `Europe/Berlin`. The default is UTC."""
    rename: dict[str, str] = Field(default_factory=dict)
    """New names, by old name."""
    keep: tuple[str, ...] = ()
    """The only inputs to read. The heat, the time, the targets and renamed columns stay too."""
    drop: tuple[str, ...] = ()
    """Columns to leave out."""
    text: tuple[str, ...] = ()
    """Columns that hold labels, even if these look like numbers."""
    missing: tuple[str, ...] = ()
    """Further spellings of a missing value, or patterns of them."""
    zero_means_missing: tuple[str, ...] = ()
    """Columns in which 0 stands for "not measured"."""
    empty_means_zero: tuple[str, ...] = ()
    """Columns in which an empty cell stands for "none added"."""
    trained: "TableOptions | None" = Field(None, exclude=True, repr=False)
    """Set by `over`: the options with which a model's training file was read."""

    def over(self, trained: Mapping[str, Any] | None) -> "TableOptions":
        """These options on top of those that a model was trained with.

        The file in hand may be saved another way or lack some columns. So the training file's
        form only settles what this file leaves open, and its columns need not be there.
        """
        base = TableOptions.model_validate(trained or {})
        inherited = {
            name: getattr(self, name) or getattr(base, name)
            for name in (*COLUMN_LISTS, "missing", "timezone")
        }
        rename = base.rename | self.rename
        return self.model_copy(update={**inherited, "rename": rename, "trained": base})

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name
        except LookupError:
            raise ValueError(f"{name!r} is no text encoding: try utf-8 or cp1252") from None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", r"\t"):
            return "\t"
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"{separator!r} can't separate cells: give one character, or `tab`")
        return separator

    @field_validator("date_format")
    @classmethod
    def _known_format(cls, spelling: str | None) -> str | None:
        if spelling is not None and spelling not in DATE_FORMATS and "%" not in spelling:
            raise ValueError(f"give {', '.join(DATE_FORMATS)}, or a pattern such as %d.%m.%Y")
        return spelling

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is no time zone: try one like Europe/Berlin") from None
