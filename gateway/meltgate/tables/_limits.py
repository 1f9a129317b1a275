"""How large a table may be."""

from pathlib import Path

from meltgate.errors import UserError

MAX_BYTES = 1 << 30
"""Of a file, and of a workbook once unpacked."""
MAX_CELLS = 100_000_000
MAX_COLUMNS = 16_384
MAX_ROWS = 10_000_000
MAX_LINE = 1_000_000


def check_size(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise UserError(f"{path} is too large, with over {limit:,} {what}: split it")
