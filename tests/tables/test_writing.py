import csv

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from meltgate.errors import UserError
from meltgate.tables import format_time, read_table, write_columns, write_table


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    row = ["=1+1", "@A1", "-2+3", "\t=1", -2.5, np.float32(0.1), 1580.0, None, np.nan]
    write_table(tmp_path / "out.csv", ["+a"], [row])
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["'+a"],
        ["'=1+1", "'@A1", "'-2+3", "'\t=1", "-2.5", "0.1", "1580", "", ""],
    ]


@given(st.lists(st.text("=+-@' \t\r\n\",;#NA1.я\0", max_size=6) | st.text(), max_size=5))
@example(["NA", "'=1", '="007"', " a ", "-", "''", "-5"])
def test_any_text_is_read_back_unchanged(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "texts.csv"
    write_table(path, ["heat", "grade"], enumerate(texts))
    assert read_table(path).texts("grade") == texts


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield [2]
        raise OSError(28, "No space left on device")

    write_table(tmp_path / "out.csv", ["heat"], [[1]])
    with pytest.raises(UserError, match="No space left"):
        write_table(tmp_path / "out.csv", ["heat"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["heat\n1\n"]


@given(st.lists(st.tuples(st.text(), st.floats(), st.floats(0, 4e9) | st.integers(0, 4 * 10**9))))
def test_columns_are_written_as_their_rows_are(tmp_path_factory, rows):
    folder, names = tmp_path_factory.getbasetemp(), ("heat", "x", "time")
    rows = [(heat, x + 0.0, float(time)) for heat, x, time in rows]
    write_table(folder / "rows.csv", names, [(h, x, format_time(t)) for h, x, t in rows])
    columns = (np.array([row[n] for row in rows], float if n else object) for n in range(3))
    write_columns(folder / "columns.csv", dict(zip(names, columns, strict=True)))
    assert (folder / "columns.csv").read_bytes() == (folder / "rows.csv").read_bytes()
