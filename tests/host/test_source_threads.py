"""No source ends unseen."""

import asyncio
import sys
from types import SimpleNamespace

import pytest

from meltgate.api import Feed, Kind, Reading, Source
from meltgate.service.clock import PlantClock
from meltgate.service.sources import SourceThread
from support import until


class LateReply(asyncio.CancelledError):
    pass


async def late_reply():
    raise LateReply


async def cancels_itself():
    asyncio.current_task().cancel()
    await asyncio.sleep(1)


async def exits():
    sys.exit(3)


class Mishap(Source):
    feeds = (Feed("LF1", "heat", Kind.LEVEL),)

    def __init__(self, mishap):
        self.mishaps = [mishap]

    async def scans(self, clock):
        yield [Reading("LF1", "heat", "1", clock.now())]
        await (self.mishaps.pop()() if self.mishaps else asyncio.Future())


def started(mishap, told):
    engine = SimpleNamespace(
        put=lambda *_: told.append("scan"), lose=lambda *_: told.append("lost")
    )
    thread = SourceThread("plc", Mishap(mishap), engine, PlantClock(False))
    thread.start()
    return thread


@pytest.mark.parametrize("mishap", [late_reply, cancels_itself, exits])
async def test_whatever_a_source_raises_it_is_lost_aloud_and_started_again(mishap, caplog):
    thread = started(mishap, told := [])
    await until(lambda: told == ["scan", "lost", "scan"])
    await asyncio.to_thread(thread.stop)
    assert "source plc is lost" in caplog.text
    assert not thread._thread.is_alive()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
async def test_a_source_whose_thread_has_died_ends_the_gateway():
    async def stops_the_loop():
        asyncio.get_running_loop().stop()
        await asyncio.Future()

    thread = started(stops_the_loop, [])
    await until(lambda: not thread._thread.is_alive())
    with pytest.raises(RuntimeError, match="the source plc has died"):
        thread.watch()
