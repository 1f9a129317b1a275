from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate.errors import UserError
from meltgate.tables import TableOptions, format_time, read_table


@pytest.fixture
def times(saved):
    def read(*cells, **options):
        path = saved("heat;time\n" + "".join(f"1;{cell}\n" for cell in cells))
        table = read_table(path, TableOptions(**options))
        return [format_time(moment) for moment in table.times("time")]

    return read


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14 13:05:00",
        "2024-03-14T15:05+02:00",
        "2024/3/14 13:05 UTC",
        "14.03.24 13:05",
        "14/03/2024 14:05:00 +0100",
        "3/14/2024 1:05 PM",
        "14-Mar-2024 13:05",
        "March 14, 2024 1:05 pm",
        "14. März 2024 13:05",
        "14 марта 2024 13:05",
        "2024年3月14日 13:05",
        "20240314130500",
        "1710421500",
        "1710421500000",
    ],
)
def test_local_spellings_give_the_same_instant(times, cell):
    assert times(cell) == ["2024-03-14T13:05:00Z"]


@given(st.datetimes(datetime.fromisoformat("1000-01-01")), st.sampled_from("T "), st.data())
def test_an_iso_time_with_any_one_slip_reads_the_same_alone_and_among_other_forms(
    tmp_path_factory, moment, mark, data
):
    """Alone it may take the quick way, which must know no more and no less than the other."""
    cell = moment.isoformat(mark, "seconds") + data.draw(st.sampled_from(["", "Z"]))
    at = data.draw(st.integers(0, 30))
    cell = cell[:at] + data.draw(st.sampled_from("09:-+ .Zé")) * (at < len(cell)) + cell[at + 1 :]

    def read(more):
        path = tmp_path_factory.getbasetemp() / "times.csv"
        path.write_text(f"heat;time\n1;{cell}\n{more}", "utf-8")
        try:
            return read_table(path).times("time")[0]
        except UserError:
            return None

    assert read("") == read("2;2024-03-14T15:05+02:00\n")


def test_one_plain_date_settles_the_order_of_its_column(times):
    assert times("01/02/2024", "13/02/2024")[0] == "2024-02-01T00:00:00Z"
    assert times("01/02/2024", "01/13/2024")[0] == "2024-01-02T00:00:00Z"


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("01/02/2024", "day-first"),
        ("02/01/2024", "month-first"),
        ("24-02-01", "%y-%m-%d"),
        ("45323", "excel"),
    ],
)
def test_a_doubtful_date_needs_its_format(times, cell, date_format):
    with pytest.raises(UserError, match=f"line 2: time '{cell}' may .*--date-format"):
        times(cell)
    assert times(cell, date_format=date_format) == ["2024-02-01T00:00:00Z"]


@pytest.mark.parametrize("cell", ["30.02.2024", "soon", "05:17", "14.03.2024 31:00", "1e99"])
def test_what_is_no_instant_is_refused(times, cell):
    with pytest.raises(UserError, match=f"line 2: time '{cell}'"):
        times(cell)


def test_the_hour_that_comes_twice_follows_the_rows_order(times):
    found = times("27.10.2024 02:40", "27.10.2024 02:10", timezone="Europe/Berlin")
    assert found == ["2024-10-27T00:40:00Z", "2024-10-27T01:10:00Z"]


def test_newest_first_and_a_late_row_do_not_confuse_the_two_hours(times):
    clocks = ["01:50", "02:20", "02:15", "02:55", "02:05", "02:30", "03:10"]
    utc = ["23:50", "00:20", "00:15", "00:55", "01:05", "01:30", "02:10"]
    for step in (1, -1):
        found = times(*(f"2024-10-27 {c}" for c in clocks[::step]), timezone="Europe/Berlin")
        assert [each[11:16] for each in found] == utc[::step]


@pytest.mark.parametrize(
    ("day", "clocks"),
    [
        ("2024-10-27", ["02:10", "02:40", "02:25", "03:10"]),
        ("2024-11-03", ["01:30", "01:58", "01:03", "02:10"]),
        ("2024-06-12", ["10:30", "10:58", "10:03", "10:10"]),
    ],
)
def test_times_that_start_an_hour_again_need_a_zone(times, day, clocks):
    cells = [f"{day} {clock}" for clock in clocks]
    with pytest.raises(UserError, match=r"line 4: time .* clocks go back.* --timezone"):
        times(*cells)
    assert times(*cells, timezone="UTC") == times(*(f"{cell}Z" for cell in cells))


def test_a_late_row_on_an_ordinary_day_needs_no_zone(times):
    clocks = ["02:30", "02:58", "02:03", "03:10"]
    assert times(*(f"2024-06-12 {clock}" for clock in clocks))[2] == "2024-06-12T02:03:00Z"


def test_the_hour_that_never_came_is_refused(times):
    with pytest.raises(UserError, match="never came in Europe/Berlin"):
        times("31.03.2024 02:30", timezone="Europe/Berlin")


def test_a_date_column_completes_a_column_of_clock_times(saved):
    table = read_table(saved("heat,Date,Time\n1,14.03.2024,13:05:00.25\n"))
    assert table.names == ["heat", "time"]
    assert format_time(table.times("time")[0]) == "2024-03-14T13:05:00.250Z"
