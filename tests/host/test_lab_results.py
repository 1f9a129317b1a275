import pytest

from host.journals import START, T, add_heat, contents, open_journal, settings_in
from meltgate.api import UserError
from meltgate.records.lab_file import read_results
from meltgate.tables import TableOptions

YEAR_H = 365 * 24


def read(folder, rows):
    path = folder / "lab.csv"
    path.write_text(f"heat,{T}\n{rows}")
    return read_results(path, TableOptions(), "LF1")


def test_results_are_read_once_each_and_void_withdraws(tmp_path):
    found = read(tmp_path, "007,1580.5\n8,Void\n9,\n007,1580.5\n")
    assert found == [("LF1", "007", T, 1580.5, None), ("LF1", "8", T, None, None)]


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


@pytest.fixture
def imported(tmp_path, command):
    """Heat 1 came in two Januaries, the second time twice; heat 2 on two days running."""
    with open_journal(tmp_path / "state") as journal:
        for hours in (8, YEAR_H + 8, YEAR_H + 11):
            add_heat(journal, "1", START + hours * 3600)
        for hours in (9, 33):
            add_heat(journal, "2", START + hours * 3600)
        add_heat(journal, "00003", START + 40 * 3600)

    def run(rows, status=0):
        (lab := tmp_path / "lab.csv").write_text(f"heat,time,{T}\n{rows}\n")
        said = command("import", lab, "--config", settings_in(tmp_path), status=status)
        heats = contents(tmp_path / "state")["heats"]
        changed = {(h, (t - START) / 3600): row[T] for (_, h, t), row in heats.items()}
        return said, {stay: value for stay, value in changed.items() if value != 1600}

    return run


@pytest.mark.parametrize(
    ("row", "stay"),
    [
        ("1,2026-01-01 08:00:00", ("1", 8)),
        ("1,2026-01-01 07:30:00", ("1", 8)),
        ("1,2026-01-02 14:00:00", ("1", 8)),
        ("1,2027-01-01 08:29:00", ("1", YEAR_H + 8)),
        ("1,2027-01-01 11:29:00", ("1", YEAR_H + 11)),
        ("1,2027-01-01", ("1", YEAR_H + 11)),
        ("2,2026-01-01 09:30:00", ("2", 9)),
        ("2,2026-01-02 09:30:00", ("2", 33)),
        ("0002,2026-01-02 09:30:00", ("2", 33)),
        ("3,", ("00003", 40)),
    ],
)
def test_the_time_tells_apart_the_heats_of_one_id(imported, row, stay):
    assert imported(f"{row},1580")[1] == {stay: 1580}


def test_one_file_may_hold_both_years_and_a_heat_that_was_never_seen(imported):
    said, changed = imported("1,2026-01-01,1580\n1,2027-01-01,1590\n2,2027-01-01,1570")
    assert changed == {("1", 8): 1580, ("1", YEAR_H + 11): 1590}
    assert said == "2 results imported; 1 left out, for heats not in the journal: 2\n"


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("2,2026-01-01 09:30,1570\n1,,1580", "heat 1 names several heats"),
        ("2,2026-01-02,1580", "heat 2 names several heats"),
        ("1,2026-01-01 08:10,1580\n1,2026-01-01 08:20,1590", "two different"),
        ("1,2028-01-01,1580", "none of these heats"),
    ],
)
def test_a_result_that_may_be_another_heats_changes_nothing(imported, rows, complaint):
    said, changed = imported(rows, status=2)
    assert complaint in said and changed == {}
