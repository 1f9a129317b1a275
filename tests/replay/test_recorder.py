import resource

import numpy as np
import pytest

from meltgate.api import Cause, Reading, UserError, bad
from meltgate_plugins.replay import recording, tape
from meltgate_plugins.replay.frames import read_blows

VOID = bad(Cause.BAD_INPUT, "withdrawn")


def only_blow(converter):
    (blow,) = read_blows(converter.folder)
    return blow


def labelled(blow, quantity):
    values = blow.labels[quantity]
    return {int(frame): values[frame] for frame in np.flatnonzero(np.isfinite(values))}


def test_heat_comes_back_exactly_with_its_readings_and_labels(converter):
    converter.heat(100, "A1")
    blow = only_blow(converter)
    assert (blow.station, blow.heat, blow.simulated, blow.joined) == ("BOF1", "A1", False, False)
    assert np.array_equal(blow.times - converter.t0, np.arange(110, 130, 0.5))
    assert np.array_equal(blow.counts[3], converter.counts(111.5).astype(np.float32))
    assert np.array_equal(blow.wavelengths_nm, converter.grid_nm)
    assert set(blow.exposures_s) == {0.012}
    assert np.flatnonzero(blow.saturated).tolist() == [4, 18, 32]
    assert labelled(blow, "temperature_c") == {20: 1590, 39: 1660}
    assert blow.signal("oxygen_nm3")[[20, 21]].tolist() == [0, 9000]


def test_only_the_blow_is_recorded_and_is_thinned_to_the_set_rate(converter):
    converter.write(100, heat="A1", phase="charging")
    converter.look(100, 110)
    converter.write(110, phase="blowing")
    converter.look(110, 120, rate_hz=50)
    converter.write(120, phase="finished")
    converter.look(120, 130)
    assert only_blow(converter).times - converter.t0 == pytest.approx(
        np.arange(110, 120, 0.5), abs=0.03
    )


def test_phase_stuck_on_blowing_stops_at_the_frame_limit(converter, monkeypatch):
    monkeypatch.setattr(tape, "MOST_FRAMES", 10)
    converter.heat(100, "A1")
    blow = only_blow(converter)
    assert len(blow.times) == 10
    assert labelled(blow, "temperature_c") == {}


@pytest.mark.parametrize(("value", "labels"), [(0.07, {39: 0.07}), (None, {})])
def test_late_result_is_corrected_or_voided_even_after_a_restart(converter, value, labels):
    converter.heat(100, "A1")
    converter.heat(1000, "A2")
    converter.report(1200, "A1", 170, 0.05)
    assert labelled(next(read_blows(converter.folder)), "carbon_pct") == {39: 0.05}
    converter.restart()
    converter.report(1300, "A1", 170, value, **({} if value else {"verdict": VOID}))
    first, second = read_blows(converter.folder)
    assert labelled(first, "carbon_pct") == labels
    assert labelled(second, "carbon_pct") == {}


def test_final_probe_labels_nothing_if_the_frames_stopped_early(converter):
    converter.begin(100, "A1")
    converter.look(110, 120)
    converter.finish(400)
    assert labelled(only_blow(converter), "temperature_c") == {}


def test_final_probe_labels_nothing_if_the_blow_ended_unseen(converter):
    converter.begin(100, "A1")
    lost = bad(Cause.STALE_INPUT, "lost")
    converter.step([Reading("BOF1", "phase", None, converter.t0 + 115, verdict=lost)])
    converter.look(115, 130)
    converter.finish(130)
    assert labelled(only_blow(converter), "temperature_c") == {}


def test_each_final_probe_labels_the_end_of_its_own_blow(converter):
    converter.begin(100, "A1")
    converter.look(110, 120)
    converter.write(120, phase="finished")
    converter.write(150, end_temperature_c=1620.0)
    converter.write(200, phase="blowing")
    converter.look(200, 205)
    converter.finish(205)
    assert labelled(only_blow(converter), "temperature_c") == {19: 1620, 29: 1660}


@pytest.mark.parametrize("heat", ["../../up", "/etc/x", "a\0b", "плавка 7", "x" * 5000])
def test_heat_id_is_never_a_path(converter, tmp_path, heat):
    converter.heat(100, heat)
    assert [path.parent for path in tmp_path.rglob("*.frames")] == [converter.folder]
    assert only_blow(converter).heat == heat


def test_file_cut_at_any_byte_gives_its_whole_frames(converter):
    converter.grid_nm = converter.grid_nm[:4]
    converter.begin(100, "A1")
    converter.look(110, 112)
    (path,) = converter.folder.iterdir()
    whole, found = path.read_bytes(), []
    for size in range(len(whole) + 1):
        for zeros in (b"", bytes(64)):
            path.unlink()
            path.write_bytes(whole[:size] + zeros)
            blow = recording.read_recording(path)
            found.append(len(blow.times) if blow else 0)
    assert found[::2] == sorted(found[::2])
    assert set(found) == {0, 1, 2, 3, 4}


def test_recording_goes_on_in_the_same_file_after_a_kill(converter):
    converter.begin(100, "A1")
    converter.look(110, 120)
    (path,) = converter.folder.iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    converter.restart()
    converter.look(125, 130)
    converter.finish(130)
    blow = only_blow(converter)
    assert len(blow.times) == 19 + 10
    assert labelled(blow, "temperature_c") == {28: 1660}


def test_damage_within_a_file_is_refused(converter):
    converter.heat(100, "A1")
    (path,) = converter.folder.iterdir()
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(UserError, match="is damaged before byte"):
        only_blow(converter)


def test_newer_format_is_refused(converter, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recording, "VERSION", 2)
        converter.heat(100, "A1")
    with pytest.raises(UserError, match=r"format 2.*upgrade"):
        only_blow(converter)


def test_full_disk_raises_the_alarm_and_loses_frames_but_no_probe(converter):
    converter.begin(100, "A1")
    converter.look(110, 120)
    (path,) = converter.folder.iterdir()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20, limits[1]))
    try:
        with pytest.raises(OSError, match="not being recorded"):
            converter.look(120, 121)
        with pytest.raises(OSError, match="not being recorded"):
            converter.write(121, probe_temperature_c=1590.0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(only_blow(converter).times) == 20
    converter.look(125, 130)
    blow = only_blow(converter)
    assert len(blow.times) == 30
    assert labelled(blow, "temperature_c") == {19: 1590}


def test_frames_leave_room_for_the_journal(converter):
    converter.restart(keep_free_gb=1e9)
    converter.begin(100, "A1")
    with pytest.raises(OSError, match="GB free"):
        converter.look(110, 111)


def test_cap_deletes_the_oldest_recordings_and_nothing_else(converter):
    converter.restart(max_gb=100e-6)
    converter.folder.mkdir()
    (converter.folder / "notes.txt").write_text("mine")
    for number in range(6):
        converter.heat(100 + 1000 * number, f"Z{9 - number}")
    converter.report(7000, "Z9", 170, 0.05)
    assert [blow.heat for blow in read_blows(converter.folder)] == ["Z5", "Z4"]
    assert sum(path.stat().st_size for path in converter.folder.glob("*.frames")) <= 100_000
    assert (converter.folder / "notes.txt").exists()


def test_spectrometer_swapped_during_a_heat_is_resampled_onto_the_first_grid(converter):
    converter.counts = lambda at: converter.grid_nm
    converter.begin(100, "A1")
    converter.look(110, 111)
    converter.grid_nm = np.linspace(350, 950, 300)
    converter.look(111, 112)
    blow = only_blow(converter)
    assert blow.counts[-1] == pytest.approx(blow.wavelengths_nm)
