import re
import tracemalloc
import zipfile
from collections import Counter
from datetime import datetime, time

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal

from meltgate.errors import UserError
from meltgate.tables import TableOptions, read_table, require_heat_table

CLEAN = "heat,grade,steel_t,end_temperature_c\n007,S355,115.5,1580\n008,S235,111.25,1591\n"
CONTENT = {
    "heat": ["007", "008"],
    "grade": ["S355", "S235"],
    "steel_t": [115.5, 111.25],
    "end_temperature_c": [1580, 1591],
}
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)


def content(path, **options):
    table = read_table(path, TableOptions(**options))
    return {
        name: table.numbers(name).tolist() if table.is_numeric(name) else table.texts(name)
        for name in table.names
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",\r"),
        "sep=:\n" + CLEAN.replace(",", ":"),
        "Heat, GRADE ,SteelT,End Temperature (°C)\n" + FIRST + SECOND,
        f",{HEADER}0,{FIRST}1,{SECOND}",
        CLEAN.replace("007", '"=""007"""').replace("1580", "1 580 °C"),
        HEADER + FIRST.replace("S355", "S355\0\0") + SECOND,
    ],
)
def test_a_table_saved_another_way_reads_the_same(saved, text):
    assert content(saved(text)) == CONTENT


@pytest.mark.parametrize(
    ("encoding", "grade"),
    [
        ("utf-8", "Gië Nübö-Taçräfâ"),
        ("utf-8", "С255"),
        ("utf-8-sig", "Ст3пс"),
        ("utf-16", "Ст3пс"),
    ],
)
def test_usual_encodings_need_no_option(saved, encoding, grade):
    assert content(saved(CLEAN.replace("S355", grade), encoding))["grade"] == [grade, "S235"]


@pytest.mark.parametrize(
    ("encoding", "grade"),
    [("cp1251", "09Г2С"), ("cp1251", "40В"), ("cp1252", "Stål"), ("cp1250", "Třída")],
)
def test_a_code_page_that_was_detected_is_named_and_can_be_overruled(
    saved, caplog, encoding, grade
):
    rows = "".join(f"{n},{grade if n == 1 else 'S355'},1580\n" for n in range(60))
    path = saved(f"heat,grade,end_temperature_c\n{rows}", encoding)
    assert content(path, encoding=encoding)["grade"][1] == grade
    assert not caplog.messages
    found = content(path)["grade"][1]
    (chosen,) = re.findall(r"is read as (\w+)\..*--encoding", caplog.text)
    assert found == grade.encode(encoding).decode(chosen)


def test_a_table_headed_in_russian_needs_no_option(saved):
    text = "Номер плавки;Марка стали;Температура последняя\n1;Ст3пс;1580\n"
    assert content(saved(text, "cp1251"))["марка_стали"] == ["Ст3пс"]


def test_any_encoding_can_be_named_and_a_wrong_one_is_refused(saved):
    path = saved(CLEAN.replace("S355", "Ст3"), "koi8-r")
    assert content(path, encoding="koi8-r")["grade"][0] == "Ст3"
    with pytest.raises(UserError, match="not utf-8 text"):
        content(path, encoding="utf-8")


def test_each_row_left_out_has_its_line_and_reason(saved):
    path = saved(
        f"Melt shop report\nPrinted,2024-03-01\n\n{HEADER},,t,°C\n{FIRST}Night shift\n"
        f"{HEADER.upper()}{SECOND}Total,,226.75,3171\n,,113.4,1585.5\nPage 1 of 1\n"
    )
    table = read_table(path)
    assert content(path) == CONTENT
    assert table.lines == [6, 9]
    assert dict(table.dropped) == {
        1: "title above the header",
        2: "title above the header",
        3: "blank row",
        5: "units under the header",
        7: "note",
        8: "repeated header",
        10: "total or summary row",
        11: "footer",
        12: "footer",
    }


def test_a_last_heat_with_nothing_but_its_id_is_no_footer(saved):
    assert content(saved(CLEAN + "009\n"))["heat"] == ["007", "008", "009"]


def test_an_operator_called_max_is_no_summary(saved):
    assert content(saved("operator,kg\nMax,1\nEva,2\n"))["kg"] == [1, 2]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234", "0.123"], [1.234, 0.123]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\u00a0234,5", "1'234"], [1234.5, 1234]),
        (["−1,5", "(2)", "3-", "1,5E3"], [-1.5, -2, -3, 1500]),
        (["NA", "-", "#N/A", "#DIV/0!", "null", "", "0"], [nan] * 6 + [0]),
        (["05:17", "1:30:30 PM"], [317, 810.5]),
    ],
)
def test_local_spellings_of_numbers(saved, cells, numbers):
    table = read_table(saved("heat;x\n" + "".join(f"1;{cell}\n" for cell in cells)))
    assert table.is_numeric("x")
    assert_array_equal(table.numbers("x"), numbers)


def test_a_doubtful_mark_is_settled_by_the_file_or_an_option_and_never_guessed(saved):
    assert content(saved("heat;x;y\n1;1.234;0,5\n"))["x"] == [1234]
    assert content(saved("heat,x\n1,1.234\n"))["x"] == [1.234]
    path = saved("heat;x\n1;7\n2;1,234\n")
    with pytest.raises(UserError, match=r"csv, line 3: x '1,234' may be 1.234 or 1234.*--decimal"):
        content(path)
    assert content(path, decimal=",")["x"] == [7, 1.234]
    assert content(path, decimal=".")["x"] == [7, 1234]


@pytest.mark.parametrize("word", ["broken", "inf", "1e999", "1_000", "1.2.3", "5 kg", "<0.1"])
def test_a_stray_word_among_numbers_is_refused(saved, word):
    with pytest.raises(UserError, match=f"line 3: x '{word}'"):
        content(saved(f"heat,x\n1,5\n2,{word}\n3,6\n"))


def test_a_stray_word_has_three_cures(saved):
    path = saved("heat,x\n1,5\n2,<0.1\n3,6\n")
    assert_array_equal(content(path, missing=["<*"])["x"], [5, nan, 6])
    assert content(path, text=["x"])["x"] == ["5", "<0.1", "6"]
    assert "x" not in content(path, drop=["x"])


def test_zero_and_empty_change_meaning_only_where_asked(saved):
    path = saved("heat,si,add_1,add_2,end_temperature_c\n1,0,0,NA,\n2,,,,1600\n")
    found = content(path, zero_means_missing=["SI"], empty_means_zero=["add_*,end*"])
    assert_array_equal(found["si"], [nan, nan])
    assert_array_equal(found["add_1"], [0, 0])
    assert_array_equal(found["add_2"], [nan, 0])
    assert_array_equal(found["end_temperature_c"], [nan, 1600])


def test_keep_spares_the_heat_and_what_was_renamed(saved):
    path = saved('No,"Mass, t",b,T2\n01,2,3,4\n')
    found = content(path, rename={"no": "heat", "T2": "t"}, keep=["Mass, t"])
    assert found == {"heat": ["01"], "mass_t": [2], "t": [4]}


def test_repeated_names_are_numbered_and_copies_merged(saved):
    found = content(saved("heat,Mn,mn,mn_2,Heat\n1,2,3,4,1\n"))
    assert found == {"heat": ["1"], "mn": [2], "mn_3": [3], "mn_2": [4]}


def test_two_different_targets_are_refused_until_one_is_chosen(saved):
    path = saved("heat,end_temperature_c,end_temperature_c\n1,1600,1650\n")
    with pytest.raises(UserError, match="--drop end_temperature_c_2"):
        content(path)
    assert content(path, drop=["end_temperature_c_2"])["end_temperature_c"] == [1600]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n\n", {}, "is empty"),
        ("7,1580,3\n8,1590,4\n", {}, "line 1 holds values"),
        (CLEAN + "009,S355,115,5,1580\n", {}, "line 4: 5 cells"),
        (CLEAN + FIRST.strip() + "," + SECOND + FIRST, {}, "line 4: 8 cells"),
        (HEADER + '007,"S355,1,2\n' + SECOND, {}, "line 2: not valid CSV"),
        (CLEAN, {"drop": ["steal_t"]}, "'steal_t' for --drop: the nearest names are steel_t"),
        (CLEAN, {"rename": {"grade": "heat"}}, "two columns heat"),
        (CLEAN, {"header_line": 9}, "--header-line"),
        ("heat,blow_s\n1,19:30\n", {}, "h:mm or m:ss"),
        ("x," * 20_000 + "\n", {}, "16,384 columns"),
        ("x," * 600_000, {}, "1,000,000 characters"),
        ("PK\x03\x04 cut short", {}, "can't be read as a workbook"),
    ],
    ids=range(12),
)
def test_faults_are_named(saved, text, options, message):
    with pytest.raises(UserError, match=message):
        content(saved(text), **options)


def test_a_models_options_suit_both_its_export_and_a_clean_file(saved):
    trained = TableOptions(
        separator=";", decimal=",", encoding="cp1251", rename={"Плавка": "heat"}, drop=["№"]
    )
    options = TableOptions().over(trained.model_dump(mode="json"))
    export = read_table(saved("Плавка;x\nА1;1,234\n", "cp1251"), options)
    assert (export.texts("heat"), export.numbers("x")[0]) == (["А1"], 1.234)
    clean = read_table(saved("heat,x\nА1,1.234\n"), options)
    assert (clean.texts("heat"), clean.numbers("x")[0]) == (["А1"], 1.234)


def test_wavelengths_head_their_columns(saved):
    wavelengths = [400 + n / 4 for n in range(2048)]
    header = ";".join(f"{nm:.3f}".replace(".", ",") for nm in wavelengths)
    table = read_table(saved(f"Flame\nheat;{header}\n1;{';'.join(map(str, range(2048)))}\n"))
    assert [float(name) for name in table.names[1:]] == wavelengths
    assert table.numbers(table.names[-1]).tolist() == [2047]


def test_a_workbook_gives_ids_numbers_and_times_as_shown(workbook):
    noon = datetime.fromisoformat("2024-03-01 12:00")
    rows = [
        [],
        [None, "Report"],
        [None, "heat", "time", "x", "tapped"],
        [None, 510008.0, noon, 1.234, time(5, 17)],
        [None, "007", noon, "2,5", None],
        [None, 9, noon, "#DIV/0!", None],
    ]
    path = workbook(Notes=[["Read me"]], Heats=rows)
    table = read_table(path, TableOptions(empty_means_zero=["x"]))
    assert table.lines == [4, 5, 6]
    assert table.texts("heat") == ["510008", "007", "9"]
    assert table.times("time")[0] == 1709294400
    assert_array_equal(table.numbers("x"), [1.234, 2.5, nan])
    assert table.numbers("tapped")[0] == 317


def test_one_of_several_tables_in_a_workbook_must_be_named(workbook):
    path = workbook(May=[["heat", "x"], [1, 2]], June=[["heat", "x"], [3, 4]])
    with pytest.raises(UserError, match="May, June: name one by --sheet"):
        read_table(path)
    assert content(path, sheet="june")["x"] == [4]


def test_files_too_large_are_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with zipfile.ZipFile(tmp_path / "huge.xlsx", "w") as archive:
        archive.writestr("sheet1.xml", "")
        archive.getinfo("sheet1.xml").file_size = 2**30 + 1
    for name in ("huge.csv", "huge.xlsx"):
        with pytest.raises(UserError, match="too large"):
            read_table(tmp_path / name)


def test_too_many_rows_are_refused_before_any_is_held(tmp_path):
    path = tmp_path / "long.csv"
    path.write_bytes(b"heat,x\n" + b"1,2\n" * 10_000_001)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="over 10,000,000 rows"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cell", ["XFD6000", "XFD1048576", "B1048576"])
def test_a_stray_cell_far_from_the_table_is_named(workbook, cell):
    path = workbook(Heats=[["heat", "x"], [1, 2]], Other=[["heat", "x"], [3, 4]])
    book = openpyxl.load_workbook(path)
    book["Heats"][cell] = "x"
    book["Other"][cell].number_format = "0.0"
    book.save(path)
    with pytest.raises(UserError, match=f"Heats holds 5 values but reaches out to .*{cell}"):
        content(path, sheet="Heats")
    assert content(path, sheet="Other")["x"] == [4]


def test_lines_are_counted_past_line_breaks_in_cells(saved):
    rows = "".join(f'{n},"two\r\nlines",{"bad" if n == 2999 else 1}\n' for n in range(3000))
    with pytest.raises(UserError, match="line 6000: x 'bad'"):
        content(saved(f"heat,note,x\n{rows}"))


def heat_table(saved, ids, minutes_apart=40):
    rows = (f"{heat},{1.7e9 + 60 * minutes_apart * n:.0f},{n}\n" for n, heat in enumerate(ids))
    return read_table(saved("heat,time,x\n" + "".join(rows)))


def test_a_row_for_each_probe_is_no_heat_table(saved):
    with pytest.raises(
        UserError, match=r"40 rows for 10 heats: heat 0 is on lines 2 and 3.*ingest"
    ):
        require_heat_table(heat_table(saved, [n // 4 for n in range(40)], 8))
    with pytest.raises(UserError, match="4 rows for 2 heats"):
        require_heat_table(read_table(saved("heat,x\n1,1\n2,1\n1,2\n2,2\n")))


def test_heats_that_come_back_are_numbered_again_or_are_copied_still_make_a_heat_table(saved):
    require_heat_table(heat_table(saved, [1, 2, 3, 2, 4, 5, 6, 7]))
    require_heat_table(heat_table(saved, [n % 100 for n in range(300)]))
    require_heat_table(read_table(saved(CLEAN + FIRST + SECOND)))


def test_a_heat_table_of_2000_columns_is_refused_until_some_are_chosen(saved):
    path = saved("heat," + ",".join(f"x{n}" for n in range(2000)) + "\n1" + ",2" * 2000)
    with pytest.raises(UserError, match=r"2,001 columns.*--keep"):
        require_heat_table(read_table(path))
    require_heat_table(read_table(path, TableOptions(keep=["x1?"])))


@given(
    values=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=8),
    places=st.integers(0, 4),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]),
    separator=st.sampled_from(";\t|"),
    title=st.sampled_from(["", "Heats, May\n\n"]),
)
def test_numbers_are_read_right_or_refused_as_doubtful(
    tmp_path_factory, values, places, marks, separator, title
):
    numbers = [value / 10**places for value in values]
    local = str.maketrans({".": marks[0], ",": marks[1]})
    cells = ["x", *(f"{number:,.{places}f}".translate(local) for number in numbers)]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    ids = ["heat", *range(len(values))]
    path.write_text(
        title + "".join(f"{h}{separator}{c}\n" for h, c in zip(ids, cells, strict=True))
    )
    assert content(path, decimal=marks[0])["x"] == numbers
    try:
        assert content(path)["x"] == numbers
    except UserError as error:
        assert "may be" in str(error)


def test_the_ladle_furnaces_export_agrees_with_its_clean_table(plant_data):
    renames = {"DT": "time", "температура последняя": "end_temperature_c", "МАРКА": "grade"}
    options = TableOptions(rename=renames, empty_means_zero=["сыпуч*", "ферспл*"])
    export = read_table(plant_data / "lf-heats-as-exported.csv", options)
    clean = read_table(plant_data / "lf-heats.csv")
    ends, exported = (
        dict(zip(table.times("time"), table.numbers("end_temperature_c"), strict=True))
        for table in (clean, export)
    )
    shared = ends.keys() & exported.keys()
    assert len(export) == 1500
    assert len(shared) > 1300
    assert all(ends[moment] == exported[moment] for moment in shared)
    assert export.numbers("сыпуч известь РП").min() == 0


@pytest.mark.parametrize("name", ["bof-heats.csv", "lf-heats.csv", "lf-heats-as-exported.csv"])
def test_real_tables_saved_by_russian_windows_keep_their_words(plant_data, saved, name):
    original = read_table(plant_data / name)
    again = read_table(saved((plant_data / name).read_text("utf-8"), "cp1251"))
    grade = "grade" if "grade" in original else "МАРКА"
    assert (again.names, again.texts(grade)) == (original.names, original.texts(grade))


def test_the_converters_export_loses_only_its_footer(plant_data):
    path = plant_data / "bof-heats-as-exported.csv"
    found = content(path, rename={"heat_no_1": "heat"}, zero_means_missing=["temp_*"])
    assert Counter(row.reason for row in read_table(path).dropped) == {"blank row": 7, "footer": 6}
    assert len(found["heat"]) == 1808
    assert_array_equal(found["temp_2"][:2], [nan, 1654])
    assert found["blow_start"][0] == 5 * 60 + 34
