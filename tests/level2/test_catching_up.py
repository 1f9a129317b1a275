"""What an outage kept from the source is brought in, but only if it can be shown to be whole."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime, timedelta

import pytest
from asyncua import ua

from level2.rig import Resumer, source_for
from meltgate.service.sources import stale
from meltgate_plugins.level2.items import QUEUE
from support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROBE = "probe_temperature_c"
AT_FIRST = {"heat": "1", "energy_kwh": 0.0, PROBE: 0.0, "count": 0, "delay_min": 0, "beat": 0}


@pytest.fixture
def settings(plc, cable, caplog):
    caplog.set_level(logging.INFO, "meltgate_plugins")
    tags = {"heat": {}, "energy_kwh": {}, "delay_min": {}, PROBE: {"trigger": plc.node("count")}}
    return plc.settings(**tags) | {"url": cable.url, "heartbeat": plc.node("beat")}


@contextlib.asynccontextmanager
async def treating(plc, settings):
    """Heat 2 has arrived in plain sight, and had one probe."""
    await plc.write(**AT_FIRST)
    async with Resumer(source_for(settings)) as heard:
        await heard.lives(1)
        await plc.write(heat="2")
        await plc.write(**{PROBE: 1570.0}, count=1)
        await plc.flush(heard)
        yield heard


async def work(plc):
    """Two equal probes with heating between them, and then the next heat."""
    await plc.write(**{PROBE: 1580.0}, count=2)
    await plc.write(energy_kwh=900.0)
    await plc.write(**{PROBE: 1580.0}, count=3)
    await plc.write(heat="3", energy_kwh=0.0)
    await plc.write(energy_kwh=50.0)


def is_whole(heard):
    two, three = (heard.shop.stations["LF1"].stays[heat] for heat in "23")
    assert three.number("energy_kwh") == 50
    if three.joined:
        assert [probe.value for probe in two.probes] == [1570]
        return False
    assert [probe.value for probe in two.probes] == [1570, 1580, 1580]
    assert (two.gap_ended, three.gap_ended, three.probes) == (None, None, [])
    return True


async def restarted(plc, settings, meanwhile):
    async with plc.beating():
        async with treating(plc, settings) as heard:
            pass
        await meanwhile(plc)
        async with heard.restart(source_for(settings)):
            await heard.lives(1)
            await plc.flush(heard)
    return heard


@pytest.mark.parametrize("silently", [False, True], ids=["closed", "swallowing messages"])
@pytest.mark.parametrize("heartbeat", [True, False])
async def test_the_session_outlives_a_cut_link(plc, cable, settings, silently, heartbeat):
    settings |= {"timeout_s": 2} | ({} if heartbeat else {"heartbeat": None})
    async with plc.beating(), treating(plc, settings) as heard:
        cable.swallowing = silently
        await (asyncio.sleep(0) if silently else cable.pull_out())
        await work(plc)
        await heard.fails()
        cable.swallowing = False
        await (asyncio.sleep(0) if silently else cable.plug_in())
        await heard.shows("energy_kwh", 50)
        ours = plc.server.iserver.subscription_service.subscriptions[heard.source._last._id]
        await until(lambda: not ours._not_acknowledged_results)
    assert is_whole(heard)
    assert heard.shop.stations["LF1"].stays["2"].number("energy_kwh") == 900


@pytest.mark.parametrize(("chattering", "whole"), [("delay_min", True), ("count", False)])
async def test_a_queue_that_overflowed_costs_its_own_signal_or_all(
    plc, cable, settings, chattering, whole
):
    async with plc.beating(), treating(plc, settings) as heard:
        await cable.pull_out()
        await work(plc)
        for value in range(QUEUE + 1):
            await plc.write(**{chattering: 0 if value == QUEUE else -1 - value})
        await cable.plug_in()
        await heard.shows("energy_kwh", 50)
    assert is_whole(heard) == whole
    assert not heard.shop.stations["LF1"].stays["2"].verdict("delay_min").good
    assert heard.stay.verdict("delay_min").good


async def test_a_restarted_server_is_not_asked_for_a_session_that_may_be_anothers(
    plc, cable, settings, server
):
    started = server.get_node("i=2257")
    async with plc.beating(), treating(plc, settings) as heard:
        await cable.pull_out()
        await started.write_value(datetime.now(UTC))
        await work(plc)
        await cable.plug_in()
        await heard.shows("energy_kwh", 50)
    assert not is_whole(heard)


async def test_the_history_fills_a_restart_page_by_page(plc, settings, server, monkeypatch):
    history = server.iserver.history_manager.storage
    monkeypatch.setattr(history, "max_history_data_response_size", 2)
    plc.historized = set(AT_FIRST)
    assert is_whole(await restarted(plc, settings, work))


async def test_a_restart_in_which_nothing_happened_repeats_no_probe(plc, settings):
    plc.historized = {"beat"}
    heard = await restarted(plc, settings, lambda _: asyncio.sleep(0))
    assert (heard.probes(), heard.stay.gap_ended) == ([("2", 1570)], None)


async def test_a_total_with_no_history_is_bad_for_the_outage_and_the_rest_is_whole(plc, settings):
    plc.historized = set(AT_FIRST) - {"energy_kwh"}
    heard = await restarted(
        plc, settings, lambda p: p.write(**{PROBE: 1570.0}, energy_kwh=9, count=2)
    )
    assert [r.value for r in heard.readings("energy_kwh")][-2:] == [None, 9]
    assert (heard.probes(), heard.stay.gap_ended) == ([("2", 1570)] * 2, None)


async def test_the_history_makes_up_for_a_queue_that_overflowed(plc, cable, settings):
    plc.historized = set(AT_FIRST)
    async with plc.beating(), treating(plc, settings) as heard:
        await cable.pull_out()
        await work(plc)
        for value in range(QUEUE + 1):
            await plc.write(beat=-1 - value)
        await cable.plug_in()
        await heard.shows("energy_kwh", 50)
    assert is_whole(heard)


@pytest.fixture
def historian(server, monkeypatch):
    """Have a function change the values that the history gives for each tag."""
    history = server.iserver.history_manager.storage
    read = history.read_node_history

    def install(change):
        async def changed(node, start, *more):
            values, point = await read(node, start, *more)
            return change(node.Identifier, start, values), point

        monkeypatch.setattr(history, "read_node_history", changed)

    return install


def stored(value, like, status="Good", later_s=0.0, bits=0):
    code = ua.StatusCode(getattr(ua.StatusCodes, status) | bits)
    return ua.DataValue(value, code, SourceTimestamp=like + timedelta(seconds=later_s))


def as_doubles(_, __, values):
    return [
        stored(float(v.Value.Value), v.SourceTimestamp) if type(v.Value.Value) is int else v
        for v in values
    ]


def late(_, __, values):
    return [v for v in values if v.SourceTimestamp.timestamp() < time.time() - 0.3]


def rounded_up(_, __, values):
    return [stored(v.Value, v.SourceTimestamp, later_s=0.001) for v in values]


def with_made_up_bounds(name, start, values):
    first, last = stored(values[0].Value, start), stored(None, start, "BadBoundNotFound", 9)
    between = [stored(1575.0, values[1].SourceTimestamp, later_s=1e-5, bits=0x402)]
    return [first, *values[:2], *between * (name == PROBE), *values[2:], last]


@pytest.mark.parametrize("quirk", [as_doubles, late, rounded_up, with_made_up_bounds])
async def test_a_historians_ways_neither_add_a_probe_nor_lose_one(plc, settings, historian, quirk):
    plc.historized = set(AT_FIRST)
    settings["tags"]["LF1"][PROBE] = {"node": plc.node(PROBE), "counts": "writes"}
    historian(quirk)
    assert is_whole(await restarted(plc, settings, work))


def with_a_hole(name, _, values):
    if name == "count":
        values[-2] = stored(None, values[-2].SourceTimestamp, "BadNoData")
    return values


async def test_a_hole_in_the_history_leaves_a_gap(plc, settings, historian):
    plc.historized = set(AT_FIRST)
    historian(with_a_hole)
    assert not is_whole(await restarted(plc, settings, work))


@pytest.mark.parametrize("pulsed", [True, False])
async def test_a_trigger_bit_that_the_history_missed_leaves_a_gap(plc, settings, pulsed):
    async def meanwhile(plc):
        await plc.write(**{PROBE: 1590.0})
        plc.forgetting = True
        for bit in (0, 1) * pulsed:
            await plc.write(count=bit)
        plc.forgetting = False

    plc.historized = set(AT_FIRST)
    assert (await restarted(plc, settings, meanwhile)).stay.patchy == pulsed


async def test_a_server_that_hangs_up_on_being_asked_is_not_asked_again(
    plc, cable, settings, historian
):
    def hang_up(*_):
        for writer in cable._writers:
            writer.transport.abort()
        return []

    plc.historized = set(AT_FIRST)
    historian(hang_up)
    heard = await restarted(plc, settings, work)
    assert (is_whole(heard), len(heard.faults)) == (False, 1)


@pytest.mark.parametrize(
    ("trigger", "writes", "patchy"),
    [
        (5, [{"count": 6}], True),
        (5, [{"count": 5, PROBE: 1570.0}], False),
        (0, [{"count": 1, PROBE: 1590.0}, {"count": 0}], True),
        (0, [{"energy_kwh": 9.0}], False),
    ],
    ids=["a count moved", "a count stamped anew", "a bit rose and fell", "a bit stood"],
)
async def test_a_gap_marks_the_heat_unless_the_tags_show_that_it_hid_no_probe(
    plc, settings, trigger, writes, patchy
):
    async with plc.beating():
        async with treating(plc, settings) as heard:
            await plc.write(count=trigger)
            await plc.flush(heard)
            await until(lambda: len(heard.probes()) == 1 + bool(trigger))
        for values in writes:
            await plc.write(**values)
        async with heard.restart(source_for(settings)):
            await heard.lives(1)
    assert (heard.stay.gap_ended is not None, heard.stay.patchy) == (True, patchy)


async def test_a_probe_that_was_waiting_for_its_tags_outlasts_a_restart(plc, settings):
    async with plc.beating():
        async with treating(plc, settings | {"settle_s": 60}) as heard:
            await plc.write(time.time() - 0.1, **{PROBE: 1590.0})
            await plc.write(count=2)
            await plc.flush(heard)
        async with heard.restart(source_for(settings)):
            await until(lambda: heard.probes() == [("2", 1570), ("2", 1590)])


async def test_a_restart_during_an_outage_still_finds_its_heat_and_its_probes(plc, settings):
    plc.historized = set(AT_FIRST)
    settings["tags"]["LF1"]["steel_t"] = {
        "node": plc.node("energy_kwh"),
        "trigger": plc.node("heat"),
    }
    async with plc.beating():
        async with treating(plc, settings) as heard:
            pass
        heard.shop.apply(stale(heard.source.feeds, heard.shop.now, "lost"))
        await plc.write(**{PROBE: 1590.0}, count=2)
        async with heard.restart(source_for(settings)):
            await heard.lives(1)
    assert heard.shop.stations["LF1"].verdict.good
    assert heard.probes() == [("2", 1570), ("2", 1590)]


async def unwatched(plc):
    plc.forgetting, until_then = True, time.time() + 2.2
    await plc.write(heat="unseen")
    await until(lambda: time.time() > until_then)
    plc.forgetting = False
    await work(plc)


async def late_history(plc):
    plc.forgetting = True
    await work(plc)
    plc.forgetting = False


async def clock_set_back(plc):
    plc.ahead_s = -4
    await work(plc)


@pytest.mark.parametrize(
    ("lacking", "meanwhile", "changes", "why"),
    [
        ({"beat"}, work, {}, "no queue or history has all the changes of"),
        ({"count"}, work, {}, "s=count"),
        ({"energy_kwh"}, work, {}, "s=energy_kwh"),
        (set(), work, {"heartbeat": None}, "without a heartbeat"),
        (set(), unwatched, {"heartbeat_s": 2}, "lost sight of the heartbeat"),
        (set(), late_history, {}, "no queue or history"),
        (set(), clock_set_back, {}, "a clock has stepped"),
    ],
)
async def test_a_history_that_may_not_be_whole_leaves_a_gap(
    plc, settings, caplog, lacking, meanwhile, changes, why
):
    plc.historized = set(AT_FIRST) - lacking
    heard = await restarted(plc, settings | changes, meanwhile)
    assert heard.stay.joined and heard.stay.number("energy_kwh") == 50
    assert why in caplog.text


async def test_a_bookmark_of_other_tags_is_not_used(plc, settings):
    async def rewire(plc):
        settings["tags"]["LF1"]["energy_kwh"]["scale"] = 1000

    plc.historized = set(AT_FIRST)
    assert (await restarted(plc, settings, rewire)).stay.gap_ended is not None


async def test_a_result_written_while_the_gateway_was_stopped_counts_once(plc, settings):
    tag = {part: plc.node(f"lab_{part}") for part in ("node", "trigger", "heat")}
    settings["tags"]["LF1"]["probe_carbon_pct"] = tag
    await plc.write(lab_node=0.0, lab_trigger=0, lab_heat="")
    heard = await restarted(
        plc, settings, lambda plc: plc.write(lab_node=0.08, lab_trigger=1, lab_heat="2")
    )
    async with plc.beating(), heard.restart(source_for(settings)):
        await heard.lives(1)
        await plc.flush(heard)
    assert heard.probes() == [("2", 1570), ("2", 0.08)]
