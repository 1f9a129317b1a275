"""The real seabreeze and pyusb, over the emulated instrument."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import usb.util

from meltgate_plugins.simulator import usb4000_firmware
from meltgate_plugins.simulator.flame_detector import Detector
from meltgate_plugins.simulator.usb4000_rig import Fault, Rig
from meltgate_plugins.spectrometer.driver import SpectrometerFault, Usb4000
from meltgate_plugins.spectrometer.exposure import AutoExposure


@pytest.fixture(params=["480 Mbit/s", "12 Mbit/s"])
def rig(rig, request):
    rig.state["full_speed"] = request.param == "12 Mbit/s"
    return rig


@pytest.fixture
def connect():
    opened = []

    def connect(rig, serial=None, **options):
        opened.append(Usb4000(serial or rig.serial, rig.settings("")["usb_backend"], **options))
        opened[-1].set_exposure(0.001)
        return opened[-1]

    yield connect
    for each in opened:
        usb.util.dispose_resources(each._usb)


@pytest.fixture
def lamp(monkeypatch):
    """Steady light in place of the flame: counts each millisecond, which a test may change."""
    per_ms = np.zeros((1, 3648), np.float32)
    per_ms[:, 100:] = 10_000
    monkeypatch.setattr(usb4000_firmware.Firmware, "_light", lambda self: per_ms * 1000)
    return per_ms[0]


def level(spectrum):
    return np.median(spectrum.counts[100:])


def test_opening_a_device_opens_no_network_socket(rig):
    # The hook stops a socket from being made at all, so even a failure sends nothing.
    script = """if True:
        import sys
        def refuse(event, arguments):
            if event.startswith("socket."):
                sys.exit(f"tried {event}")
        sys.addaudithook(refuse)
        from meltgate_plugins.spectrometer.driver import Usb4000, transport
        unit = Usb4000(*sys.argv[1:])
        unit.set_exposure(0.001)
        print(len(unit.read().counts), list(transport.IPv4Transport.list_devices()))
    """
    command = [sys.executable, "-c", script, rig.serial, rig.settings("")["usb_backend"]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3648 []\n", "")


def test_frame_has_the_real_pixels_on_the_units_own_grid(rig, connect):
    unit = connect(rig)
    assert unit.wavelengths_nm == pytest.approx(usb4000_firmware.USB4000_GRID_NM)
    assert unit.read().counts.shape == (3648,)


def test_dark_level_is_removed(rig, connect, lamp):
    lamp[:] = 0
    assert abs(level(connect(rig).read())) < 30


@pytest.mark.parametrize(("nonlinearity", "expected"), [(True, 50_000), (False, 47_690)])
def test_nonlinearity_is_corrected_from_the_eeprom(rig, connect, lamp, nonlinearity, expected):
    lamp[100:] = 50_000
    assert level(connect(rig, nonlinearity=nonlinearity).read()) == pytest.approx(expected, abs=80)


def test_unit_with_no_nonlinearity_calibration_is_refused(rig, connect):
    rig.state["calibrated"] = False
    with pytest.raises(SpectrometerFault, match="set nonlinearity = false"):
        connect(rig)


def test_first_frame_after_an_exposure_change_has_the_new_exposure(rig, connect, lamp):
    unit = connect(rig)
    unit.set_exposure(0.003)
    assert level(unit.read()) == pytest.approx(30_000, rel=0.01)


def test_unit_left_waiting_for_a_trigger_is_set_running_freely(rig, connect, lamp):
    rig.state["trigger_mode"] = 3
    assert level(connect(rig).read()) == pytest.approx(10_000, rel=0.01)
    assert rig.state["resets"] == 0


def test_exposure_that_a_frame_states_is_the_one_that_the_unit_used(rig, connect, lamp):
    lamp[100:] = 400_000
    unit, exposure_s = connect(rig), AutoExposure(0.000_057, 0.000_057).exposure_s
    unit.set_exposure(exposure_s)
    assert level(unit.read()) / exposure_s == pytest.approx(400_000_000, rel=0.01)


def test_narrow_line_at_the_units_own_ceiling_saturates_but_a_hot_pixel_does_not(
    rig, connect, lamp
):
    unit = connect(rig)
    lamp[2000] = 1e6
    assert unit.read().fill < 0.3
    lamp[2000:2004] = 1e6
    assert unit.read().fill == 1


def test_unit_is_chosen_by_serial_number(rig, connect, lamp):
    Rig.create(rig.path.parent, "USB4B00001", seed=2)
    lamp[:] = 0
    unit = connect(rig)
    hottest = np.min([unit.read().counts for _ in range(3)], axis=0).argmax()
    assert hottest in Detector(1, unit.wavelengths_nm).hot_pixels


def test_search_does_not_disturb_a_unit_that_is_in_use(rig, connect):
    other = Rig.create(rig.path.parent, "USB4B00001")
    first = connect(other)
    connect(rig)
    gc.collect()
    assert first.read().counts.shape == (3648,)
    assert other.state["resets"] == 0


def test_search_does_not_reset_a_free_unit_that_another_driver_may_be_opening(rig, connect):
    other = Rig.create(rig.path.parent, "USB4B00001")
    connect(rig)
    gc.collect()
    assert other.state["resets"] == 0


def test_unknown_serial_number_lists_those_found(rig, connect):
    with pytest.raises(SpectrometerFault, match=r"USB4X\. Found: USB4B00002"):
        connect(rig, "USB4X")


def test_half_frame_left_by_a_killed_process_is_drained(rig, connect, lamp):
    rig.state["unread"] = True
    assert level(connect(rig).read()) == pytest.approx(10_000, rel=0.01)


def test_unit_that_is_silent_from_the_start_is_reset_and_then_opens(rig, connect):
    rig.cause(Fault.SILENCE)
    with pytest.raises(SpectrometerFault, match="did not answer"):
        connect(rig)
    assert connect(rig).read().fill > 0


@pytest.mark.parametrize(
    ("fault", "message"), [(Fault.SHORT_FRAME, "short"), (Fault.LOST_SYNC, "garbled frame")]
)
def test_broken_frame_is_never_passed_on(rig, connect, fault, message):
    unit = connect(rig)
    rig.cause(fault)
    with pytest.raises(SpectrometerFault, match=message):
        unit.read()
