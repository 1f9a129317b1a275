"""Frames that were not recorded by the gateway, and labels from the laboratory."""

import numpy as np
import pytest

from meltgate.api import Framed, Probed, StationSettings, UserError
from meltgate.engine import Shop
from meltgate_plugins.replay.frames import count_blows, read_blows

TABLE = """heat,time,500,589.5,766.49,oxygen_nm3,temperature_c,carbon_pct
A1,2026-03-01T10:00:00,10,20,30,100,,
A1,2026-03-01T10:00:01,11,21,31,110,1600,
A1,2026-03-01T10:00:02,12,22,32,120,1650,0.05
A2,2026-03-01T10:40:00,13,,33,5,,
"""
SPECTRUM = """SpectraSuite Data File
Tiempo de integración (usec): 20000 (USB4A1)
>>>>>Begin Processed Spectral Data<<<<<
400,50\t1,250
401,00\t-2,5
>>>>>End Processed Spectral Data<<<<<
"""


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="frames.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return saved


def test_table_is_read_heat_by_heat(saved):
    first, second = read_blows(saved(TABLE))
    assert (first.heat, second.heat) == ("A1", "A2")
    assert first.wavelengths_nm.tolist() == [500, 589.5, 766.49]
    assert first.counts[1].tolist() == [11, 21, 31]
    assert second.times[0] - first.times[0] == 2400
    assert first.signal("oxygen_nm3").tolist() == [100, 110, 120]
    np.testing.assert_equal(first.labels["temperature_c"], [np.nan, 1600, 1650])
    assert np.isnan(second.counts[0, 1])


def test_label_reaches_the_engine_only_after_its_frame(saved):
    shop = Shop({"BOF1": StationSettings(stage="bof")})
    events = [e for scan in next(read_blows(saved(TABLE))).scans() for e in shop.apply(scan)[0]]
    seen = [
        "frame" if type(e) is Framed else e.probe.signal
        for e in events
        if type(e) in (Framed, Probed)
    ]
    assert seen[:4] == ["frame", "frame", "probe_temperature_c", "frame"]
    assert set(seen[4:]) == {"end_temperature_c", "end_carbon_pct"}
    assert shop.stations["BOF1"].gone[0].final("carbon_pct").value == 0.05


def test_numbered_channels_lie_on_the_papers_grid(saved):
    numbers = range(2048, 0, -1)
    text = f"heat,{','.join(f'f_{n}' for n in numbers)}\n7,{','.join(map(str, numbers))}\n"
    (blow,) = read_blows(saved(text))
    assert blow.wavelengths_nm[[0, 838, -1]] == pytest.approx([340.54, 579.3, 923.68], abs=0.05)
    assert blow.counts[0, :2].tolist() == [1, 2]


def test_heats_timed_in_seconds_of_the_blow_are_laid_end_to_end(saved):
    text = "heat,time,500 nm,600 nm,700 nm\n1,0,1,2,3\n1,0.5,1,2,3\n2,0,1,2,3\n2,0.5,1,2,3\n"
    first, second = read_blows(saved(text))
    assert np.diff(second.times) == 0.5
    assert second.times[0] > first.times[-1]


def test_wavelengths_are_read_however_they_are_spelt(saved):
    text = "heat;5,0025E+02;589,5 nm;7.6649e+02;800\n1;1;2;3;4\n"
    assert next(read_blows(saved(text))).wavelengths_nm.tolist() == [500.25, 589.5, 766.49, 800]


def test_clipped_frame_is_flagged_as_saturated(saved):
    header = ",".join(map(str, range(500, 508)))
    text = f"heat,{header}\n1,{'65535,' * 6}900,800\n1,65535,{'900,' * 6}800\n"
    assert next(read_blows(saved(text))).saturated.tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("10:00:01", "09:00:01"), "line 3: time runs backwards"),
        (TABLE + "A1,2026-03-01T11:00:00,1,2,3,4,,\n", "line 6: heat A1 comes again"),
        (TABLE.replace("A1,2026-03-01T10:00:01", ",2026-03-01T10:00:01"), "line 3: the heat"),
        ("heat,f_1,f_2,f_3\n1,4,5,6\n", "f_1 to f_2048 are needed"),
        ("heat,grade,500,500,501\n1,A,4,5,6\n", "500_2 repeats another"),
        ("heat,0,1,2\n1,4,5,6\n", "no wavelength from 100"),
        ("heat,scrap_kg\n1,40000\n", "holds no spectra"),
        (SPECTRUM.replace("\t-2,5", ""), "line 5: expected 2 numbers"),
        (SPECTRUM.replace("-2,5", "n/a"), "line 5: 'n/a' is not a number"),
        (SPECTRUM.replace("401,00", "399,00"), "wavelengths must rise"),
        (SPECTRUM.replace("400,50", "400\tn/a\n400,50"), "line 4: 'n/a' is not a number"),
        (SPECTRUM + SPECTRUM, "one block"),
    ],
)
def test_bad_file_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(UserError, match=message):
        list(read_blows(saved(text)))


def test_folder_with_no_frames_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds no frames"):
        list(read_blows(tmp_path))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_exported_spectrum_is_read_with_its_exposure(saved, encoding):
    (blow,) = read_blows(saved(SPECTRUM, "lamp.txt", encoding))
    assert (blow.heat, blow.exposures_s[0]) == ("lamp", 0.02)
    assert blow.wavelengths_nm.tolist() == [400.5, 401]
    assert blow.counts.tolist() == [[1.25, -2.5]]


BEGIN = "Jaz Data File\n>>>>>Begin Processed Spectral Data<<<<<\n"
CALIBRATION = ">>>>>End<<<<<\n>>>>>Begin Calibration Data<<<<<\n[uJoule/count]\n1e-7\n2e-7\n"


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("400.5\t7\n401\t8\n", [[7, 8]]),
        ("400,5\t7,25\r\n401\t8\r\n", [[7.25, 8]]),
        ("Wavelength,Intensity\n400.5,7\n401,8\n", [[7, 8]]),
        (BEGIN + "W\tD\tR\tS\tP\n400.5\t1\t2\t3\t7\n401\t1\t2\t3\t8\n", [[7, 8]]),
        (BEGIN + "W\tD\tS\n400.5\t1\t7\n401\t1\t8\n" + CALIBRATION, [[7, 8]]),
        (BEGIN + "400.5\t7\t9\n401\t8\t10\n", [[7, 8], [9, 10]]),
        ("400.5;7;400.5;9\n401;8;401;10\n", [[7, 8], [9, 10]]),
        ("\t\t400.5\t401\n11:22:12.161\t1469002932161\t7\t8\n", [[7, 8]]),
    ],
)
def test_exports_with_letters_several_columns_or_no_header_are_read(saved, text, counts):
    (blow,) = read_blows(saved(text, "lamp.txt"))
    assert (blow.wavelengths_nm.tolist(), blow.counts.tolist()) == ([400.5, 401], counts)


def test_heat_ids_that_rise_like_wavelengths_are_still_heats(saved):
    blows = read_blows(saved("heat,500,600,700\n401,1,2,3\n402,3,4,5\n"))
    assert [blow.heat for blow in blows] == ["401", "402"]


@pytest.mark.parametrize(
    ("name", "shape", "first", "last", "exposure_s"),
    [
        ("usb4000-spectrasuite", (1, 3648), (178.65, 0), (888.37, -12.792), 0.02),
        ("decimal-comma", (1, 2048), (178.23, 401.471), (884.34, 25.222), 0.07),
        ("spanish-latin1", (1, 2048), (190.74, 133.333), (889.44, 47.588), 3),
        ("oceanview-counts", (1, 2068), (198.408, 846.83), (1115.677, 3.83), 2),
        ("oceanview-spliced", (1, 2389), (187.92, 18.995), (2116.5, 4.6991), 0.02),
        ("mercury-lamp", (1, 2068), (188.14, 2291.3), (1119.32, 2185.3), 0.1),
        ("tungsten-lamp", (1, 2048), (188.41, 2223.86), (1035.61, 2680.38), 0.07),
    ],
)
def test_real_exports_give_their_points(plant_data, name, shape, first, last, exposure_s):
    (blow,) = read_blows(plant_data / "spectra" / f"{name}.txt")
    assert blow.counts.shape == shape
    assert (blow.wavelengths_nm[0], blow.counts[0, 0]) == pytest.approx(first)
    assert (blow.wavelengths_nm[-1], blow.counts[0, -1]) == pytest.approx(last)
    assert blow.exposures_s[0] == pytest.approx(exposure_s)


def test_real_time_series_gives_its_frames_and_warns_of_its_axis(plant_data, caplog):
    (blow,) = read_blows(plant_data / "spectra" / "oceanview-time-series.txt")
    assert blow.counts.shape == (2, 1044)
    assert blow.times.tolist() == [1469002932.161, 1469002932.162]
    assert (blow.wavelengths_nm[0], blow.counts[0, 0]) == pytest.approx((20.267, 12.38))
    assert "Raman Shifts, not wavelengths" in caplog.text


def test_lab_results_add_to_the_recorded_probes_and_overrule_them(converter, saved):
    converter.heat(100, "A1")
    converter.heat(1000, "A2")
    lab = saved("heat;end_temperature_c;end_carbon_pct\nA1;1655;0,045\nB9;1700;0,1\n", "lab.csv")
    first, second = read_blows(converter.folder, lab=lab)
    assert count_blows(converter.folder) == 2
    assert first.labels["temperature_c"][[20, -1]].tolist() == [1590, 1655]
    assert first.labels["carbon_pct"][-1] == 0.045
    assert second.labels["temperature_c"][-1] == 1660


def test_timed_lab_result_labels_the_frame_of_its_sampling(saved):
    lab = saved("heat,time,carbon_pct\nA1,2026-03-01T10:00:01,0.4\n", "lab.csv")
    blow = next(read_blows(saved(TABLE), lab=lab))
    np.testing.assert_equal(blow.labels["carbon_pct"], [np.nan, 0.4, 0.05])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("heat,end_carbon_pct\n1,0.05\n", "spell the heat ids alike"),
        ("heat,end_carbon_pct\nA1,0.05\nA1,0.04\n", "line 3: heat A1 has a second"),
        ("heat,sulphur\nA1,0.05\n", "holds no results"),
        ("heat,end_carbon_pct\nA1,0.05\n", "two blows have the heat id A1"),
    ],
)
def test_lab_results_that_cannot_be_placed_are_refused(converter, saved, text, message):
    for at, heat in ((100, "A1"), (1000, "A2"), (2000, "A1")):
        converter.heat(at, heat)
    with pytest.raises(UserError, match=message):
        list(read_blows(converter.folder, lab=saved(text, "lab.csv")))
