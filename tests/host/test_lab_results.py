import pytest

from meltgate.api import UserError
from meltgate.records.lab_file import read_results
from meltgate.tables import TableOptions

T = "end_temperature_c"


def read(folder, rows):
    path = folder / "lab.csv"
    path.write_text(f"heat,{T}\n{rows}")
    return read_results(path, TableOptions(), "LF1")


def test_results_are_read_once_each_and_void_withdraws(tmp_path):
    found = read(tmp_path, "007,1580.5\n8,Void\n9,\n007,1580.5\n")
    assert found == [("LF1", "007", T, 1580.5), ("LF1", "8", T, None)]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("1,1580\n1,1600\n", f"line 3: heat 1 has another {T} on line 2"),
        ("1,1580\n,1590\n2,1585\n", f"line 3: {T} has no heat"),
        ("1,158\n", "line 2: .* not between 1300 and 1850"),
        ("", "holds no results"),
    ],
)
def test_doubtful_results_stop_the_import(tmp_path, rows, complaint):
    with pytest.raises(UserError, match=complaint):
        read(tmp_path, rows)
