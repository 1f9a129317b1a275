"""Readings that name their heat before its station has shown it."""

import json

from meltgate.api import GOOD, Cause, Kind, Reading, StationSettings, bad
from meltgate.engine import Shop

STATIONS = {"LF1": StationSettings(stage="lf")}
PROBE = "probe_temperature_c"


def after(*readings):
    """The station once it has taken each reading, with a restart after every one."""
    shop = Shop(STATIONS)
    for reading in (heat("", 0), *readings):
        shop.apply([reading])
        saved, shop = json.dumps(shop.save()), Shop(STATIONS)
        shop.restore(json.loads(saved))
    return shop.stations["LF1"]


def heat(name, time):
    return Reading("LF1", "heat", name, 1e5 + time)


def batch(kg, time, heat="7", verdict=GOOD):
    return Reading("LF1", "alloy_kg", kg, 1e5 + time, Kind.BATCHES, verdict, heat)


def probe(value, time):
    return Reading("LF1", PROBE, value, 1e5 + time, Kind.EVENT, heat="0007")


def test_they_count_once_when_the_heat_comes():
    early = (batch(40, 10), batch(5, 20, "8"), probe(1570, 995))
    stay = after(*early, heat("7", 1000), heat("8", 1100), heat("7", 1200)).stay
    assert (stay.number("alloy_kg"), stay.verdict("alloy_kg")) == (40, GOOD)
    assert [each.value for each in stay.probes] == [1570]


def test_a_probe_from_before_the_arrival_was_taken_elsewhere():
    assert after(probe(1650, 10), heat("7", 1000)).stay.probes == []


def test_a_batch_of_an_earlier_heat_with_the_same_id_does_not_count():
    assert not after(batch(40, 10), heat("7", 86_400)).stay.number("alloy_kg")


def test_they_do_not_hide_that_their_source_has_been_lost_since():
    lost = batch(None, 20, None, bad(Cause.STALE_INPUT, "lost"))
    stay = after(batch(40, 10), lost, heat("7", 1000)).stay
    assert stay.number("alloy_kg") == 40
    assert stay.verdict("alloy_kg").bad


def test_a_total_is_doubted_while_batches_name_only_heats_that_never_come():
    def second_heat(prefix):
        first = heat("1", 100), batch(9, 150, f"{prefix}1"), batch(9, 160, "81")
        second = heat("2", 200), batch(9, 240, "82"), batch(9, 250, f"{prefix}2")
        return after(*first, *second).stay.verdict("alloy_kg")

    assert second_heat("00").good
    assert "never came here" in second_heat("24-").reason


def test_a_batch_that_is_told_late_does_not_date_the_total_back():
    total = after(heat("7", 1), batch(40, 300), batch(2, 200)).stay.values["alloy_kg"]
    assert (total.value, total.time) == (42, 1e5 + 300)
