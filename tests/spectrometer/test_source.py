import asyncio
import fcntl
import subprocess
import sys
import time
from contextlib import aclosing

import numpy as np
import pytest
from pydantic import ValidationError

from meltgate.api import Site, StationSettings, UserError
from meltgate_plugins.simulator.usb4000_rig import MID_BLOW, Fault, Rig
from meltgate_plugins.spectrometer.source import SpectrometerSettings, SpectrometerSource
from support import until

SITE = Site({name: StationSettings(stage=name[:-1].lower()) for name in ("BOF1", "BOF2", "LF1")})


class Clock:
    follows_source = False

    def now(self):
        return time.monotonic() + 1e9


def source_on(rig, station="BOF1", **settings):
    settings = {"frame_rate_hz": 50, "hang_s": 15, **rig.settings(station), **settings}
    source = SpectrometerSource(SpectrometerSettings(**settings), SITE)
    source.patience_s = 120
    return source


async def first_frame(source):
    async with aclosing(source.scans(Clock())) as scans:
        return (await anext(scans))[0]


def is_free(rig):
    with rig.path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_computer_with_no_seabreeze_is_told_how_to_get_it(rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "seabreeze", None)
    with pytest.raises(UserError, match="pip install seabreeze"):
        source_on(rig)


async def test_each_converter_gets_the_frames_of_its_own_spectrometer(rig):
    idle = Rig.create(rig.path.parent, "USB4B00001")

    async def retried(source):
        while True:
            try:
                return await first_frame(source)
            except ConnectionError as error:
                assert "in use" in str(error)

    began = Clock().now()
    lit, dark = await asyncio.gather(retried(source_on(rig)), retried(source_on(idle, "BOF2")))
    assert (lit.station, dark.station) == ("BOF1", "BOF2")
    assert np.median(lit.counts) > 300 > np.median(dark.counts)
    assert began < lit.time < Clock().now()
    assert is_free(rig)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (None, "was lost"),
        (Fault.SILENCE, "stopped answering"),
        (Fault.FREEZE, "hung"),
        (Fault.SHORT_FRAME, "short"),
    ],
)
async def test_fault_is_named_and_the_next_start_gives_frames(rig, fault, message):
    source = source_on(rig, hang_s=1 if fault is Fault.FREEZE else 15)
    with pytest.raises(ConnectionError, match=message):
        async with aclosing(source.scans(Clock())) as scans:
            await anext(scans)
            rig.unplug() if fault is None else rig.cause(fault)
            async for _ in scans:
                pass
    rig.plug_in()
    if fault is Fault.FREEZE:
        rig.cause(Fault.NONE)  # On a busy machine the driver may be killed before it freezes.
    assert (await first_frame(source_on(rig))).counts.shape == (3648,)


async def test_reader_that_falls_behind_gets_the_newest_frames_and_the_loss_is_counted(rig):
    source = source_on(rig, min_exposure_ms=4, max_exposure_ms=4)
    async with aclosing(source.scans(Clock())) as scans:
        await anext(scans)
        taken = int(rig.state["frames"])
        await until(lambda: rig.state["frames"] >= taken + 30)
        resumed, old = Clock().now(), 0
        while (await anext(scans))[0].time < resumed:
            old += 1
    assert source.dropped_frames >= 20
    assert old < 10


async def test_exposure_shortens_until_a_bright_flame_is_no_longer_saturated(tmp_path):
    rig = Rig.create(tmp_path, "USB4B00003", brightness=100)
    rig.show(MID_BLOW)
    async with aclosing(source_on(rig, min_exposure_ms=0.01).scans(Clock())) as scans:
        frame = first = (await anext(scans))[0]
        while frame.saturated:
            frame = (await anext(scans))[0]
    assert first.saturated
    assert frame.exposure_s < first.exposure_s


async def test_child_dies_with_its_parent_even_while_the_driver_is_stuck(rig):
    script = """if True:
        import asyncio, sys, time, types
        from meltgate.api import Site, StationSettings
        from meltgate_plugins.spectrometer.source import SpectrometerSource as Source
        settings = Source.Settings(
            station="BOF1", serial=sys.argv[1], usb_backend=sys.argv[2], hang_s=15
        )
        source = Source(settings, Site({"BOF1": StationSettings(stage="bof")}))
        async def read():
            async for _ in source.scans(types.SimpleNamespace(now=time.time, follows_source=True)):
                pass
        asyncio.run(read())
    """
    command = [sys.executable, "-c", script, rig.serial, rig.settings("")["usb_backend"]]
    with subprocess.Popen(command) as parent:
        try:
            await until(lambda: rig.state["frames"] > 3)
            rig.cause(Fault.FREEZE)
            await until(lambda: rig.state["fault"] == Fault.NONE)
            assert not is_free(rig)
        finally:
            parent.kill()
    await until(lambda: is_free(rig))


def test_station_must_be_a_converter(rig):
    with pytest.raises(UserError, match="name one of BOF1, BOF2"):
        source_on(rig, "LF1")


def test_exposure_that_does_not_fit_the_frame_rate_is_refused(rig):
    with pytest.raises(ValidationError, match="min_exposure_ms must be at most 12"):
        source_on(rig, min_exposure_ms=20)
