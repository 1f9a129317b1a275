from contextlib import aclosing
from types import SimpleNamespace

import pytest

from meltgate.api import Cause, Framed, Reading, Site, StationSettings, UserError, bad
from meltgate.engine import Shop
from meltgate_plugins.replay.blow import scans_of
from meltgate_plugins.replay.frames import read_blows
from meltgate_plugins.replay.source import ReplaySettings, ReplaySource

PLAYBACK = SimpleNamespace(follows_source=True)
ELSEWHERE = Site({"BOF7": StationSettings(stage="bof")})


def history(shop, station="BOF1"):
    return [
        (s.heat, s.began, s.ended, s.joined, s.number("oxygen_nm3"), [p[:4] for p in s.probes])
        for s in shop.stations[station].gone
    ]


@pytest.fixture
def recorded(converter):
    converter.heat(100, "A1")
    converter.begin(1000, "A2")
    converter.look(1010, 1020)
    converter.report(1020, "A1", 170, 0.05)
    converter.look(1020, 1030)
    converter.finish(1030)
    return converter


def test_recordings_take_the_engine_through_the_same_heats_in_time_order(recorded):
    shop, times, framed = Shop(recorded.site.stations), [], []
    for scan in scans_of(read_blows(recorded.folder)):
        times.append(scan[0].time)
        framed += [(e.stay.heat, e.stay.phase) for e in shop.apply(scan)[0] if type(e) is Framed]
    assert history(shop) == history(recorded.engine.shop)
    assert times == sorted(times)
    assert framed == [("A1", "blowing")] * 40 + [("A2", "blowing")] * 40


def test_heat_whose_start_was_not_recorded_plays_as_joined_midway(converter):
    converter.begin(100, "A1")
    for path in converter.folder.iterdir():
        path.unlink()
    converter.restart()
    converter.look(110, 120)
    shop = Shop(converter.site.stations)
    for scan in next(read_blows(converter.folder)).scans():
        shop.apply(scan)
    stay = shop.stations["BOF1"].stay
    assert (stay.joined, stay.phase) == (True, "blowing")


async def test_source_plays_each_scan_once_even_if_it_is_restarted(recorded):
    settings = ReplaySettings(path=recorded.folder, speed=1e9, station="BOF7")
    source, shop, played = ReplaySource(settings, ELSEWHERE), Shop(ELSEWHERE.stations), 0
    for until in (30, None):
        async with aclosing(source.scans(PLAYBACK)) as scans:
            while played != until and (scan := await anext(scans)):
                shop.apply(scan)
                played += 1
                assert shop.stations["BOF7"].verdict.good
        shop.apply([Reading("BOF7", "heat", None, shop.now, verdict=bad(Cause.STALE_INPUT, ""))])
    assert played == 1 + len(list(scans_of(read_blows(recorded.folder))))
    assert history(shop, "BOF7") == history(recorded.engine.shop)


@pytest.mark.parametrize(
    ("follows_source", "message"), [(False, 'set clock = "source"'), (True, "no converter here")]
)
async def test_source_refuses_a_live_clock_or_an_unknown_station(recorded, follows_source, message):
    source = ReplaySource(ReplaySettings(path=recorded.folder), ELSEWHERE)
    with pytest.raises(UserError, match=message):
        await anext(source.scans(SimpleNamespace(follows_source=follows_source)))
