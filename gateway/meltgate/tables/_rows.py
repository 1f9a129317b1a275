"""A CSV file or a workbook's sheet as numbered rows of text."""

import csv
import functools
import io
import itertools
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import charset_normalizer

from meltgate.errors import UserError
from meltgate.tables._limits import MAX_BYTES, MAX_LINE, MAX_ROWS, check_size
from meltgate.tables._options import TableOptions
from meltgate.tables._texts import cell_text
from meltgate.tables._workbook import SIGNATURES, read_sheet

_log = logging.getLogger(__name__)
# With more candidates, the few letters in a table are mistaken too often.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp1250"]
# On a tie the comma loses, since it may be a decimal mark.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_BLOCK = 1 << 16
_BATCH_CELLS = 3000
_LINE_END = re.compile(r"\r\n?|\n")


class Batch(NamedTuple):
    """Some rows. A file is worked on in batches, since a Python step for each row is slow."""

    lines: Sequence[int]
    """The line on which each row starts."""
    rows: list[list[str]]


class Rows(NamedTuple):
    batches: Iterator[Batch]
    separator: str | None
    """None for a workbook."""
    height: int
    """About how many rows will come."""


def open_rows(path: Path, options: TableOptions) -> Rows:
    data, height = _content(path)
    if data.startswith(SIGNATURES):
        height, cells = read_sheet(path, data, options)
        return Rows(_sheet_batches(cells), None, height)
    lines = _lines(path, data, options)
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', sample[0], re.IGNORECASE) if sample else None
    separator = options.separator or (declared[1] if declared else _separator(sample))
    skipped = 1 if declared else 0
    lines = itertools.chain(sample[skipped:], lines)
    return Rows(_csv_batches(path, lines, separator, skipped), separator, height)


def read_lines(path: Path, options: TableOptions) -> Iterator[str]:
    """The lines of a text file that is no table, under the same limits and decoded alike."""
    return _lines(path, _content(path)[0], options)


def _content(path: Path) -> tuple[bytes, int]:
    """A file's bytes and its number of lines. One that is too large is refused unheld."""
    try:
        check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as given:
            # A pipe has no size to check beforehand, and can be read only once.
            file = given if given.seekable() else io.BytesIO(given.read(MAX_BYTES + 1))
            lines = _count_lines(path, file)
            file.seek(0)
            return file.read(), lines
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error


def _count_lines(path: Path, file: BinaryIO) -> int:
    size = feeds = returns = 0
    while block := file.read(16 * _BLOCK):
        size += len(block)
        feeds += block.count(b"\n")
        returns += block.count(b"\r") if b"\r" in block else 0
        check_size(path, size, MAX_BYTES, "bytes")
        check_size(path, max(feeds, returns) - 1, MAX_ROWS, "rows")
    return max(feeds, returns)


def _lines(path: Path, data: bytes, options: TableOptions) -> Iterator[str]:
    encoding = options.encoding or _encoding(path, data, options)
    return itertools.chain.from_iterable(_blocks(path, data, encoding))


def _encoding(path: Path, data: bytes, options: TableOptions) -> str:
    trained = options.trained and options.trained.encoding
    likely = ["utf_8", "utf_16", trained] if trained else _ENCODINGS
    matches = charset_normalizer.from_bytes(data, cp_isolation=likely, threshold=math.inf)
    if not matches:
        raise UserError(f"{path} is not CSV or xlsx; if it is text, name its --encoding")
    # Matches are ranked as prose, which a table is not; and no text is valid UTF-8 by chance.
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    _announce(path, matches[0].encoding)
    return matches[0].encoding


@functools.cache
def _announce(path: Path, encoding: str) -> None:
    """Once, though a command may read the file twice."""
    _log.warning("%s is read as %s. If its words look garbled, give --encoding", path, encoding)


def _blocks(path: Path, data: bytes, encoding: str) -> Iterator[Iterable[str]]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
    try:
        while block := text.read(_BLOCK) + text.readline(MAX_LINE + 1):
            lines = io.StringIO(block, newline="").readlines()
            check_size(path, len(lines[-1]), MAX_LINE, "characters in a line")
            # Files that were joined end to end have a byte-order mark each.
            yield [line.removeprefix("\ufeff") for line in lines] if "\ufeff" in block else lines
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding} text: name its --encoding") from error


def _separator(sample: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "", "".join(sample)).splitlines()

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _sheet_batches(cells: Iterator[Sequence[object]]) -> Iterator[Batch]:
    first = 1
    while rows := [list(map(cell_text, row)) for row in itertools.islice(cells, _SAMPLE_LINES)]:
        yield Batch(range(first, first + len(rows)), rows)
        first += len(rows)


def _csv_batches(path: Path, lines: Iterable[str], separator: str, skipped: int) -> Iterator[Batch]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    count = _SAMPLE_LINES
    while True:
        first = skipped + reader.line_num + 1
        rows: list[list[str]] = []
        try:
            rows.extend(itertools.islice(reader, count))
        except csv.Error as error:
            raise UserError(
                f"{path}, line {_starts(first, rows)[-1]}: not valid CSV ({error}): "
                "look for a stray or unclosed quote"
            ) from error
        if not rows:
            return
        starts = range(first, skipped + reader.line_num + 1)
        yield Batch(starts if len(starts) == len(rows) else _starts(first, rows)[:-1], rows)
        count = 1 + _BATCH_CELLS // (1 + len(rows[-1]))


def _starts(first: int, rows: list[list[str]]) -> list[int]:
    """The line of each row and of the next, where quoted cells may hold line breaks."""
    heights = (1 + len(_LINE_END.findall(",".join(cells))) for cells in rows)
    return list(itertools.accumulate(heights, initial=first))
