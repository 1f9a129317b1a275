"""Servers that grant less than they are asked for, and a standby."""

import asyncio
import contextlib

import pytest
from asyncua import Client, ua
from asyncua.server.internal_subscription import InternalSubscription
from asyncua.server.uaprocessor import UaProcessor

from level2.plc import Cable, Plc, open_server, running
from level2.rig import Listener, source_for
from meltgate_plugins.level2 import watchdog
from support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
PROBE = "probe_temperature_c"


@pytest.fixture
def revise(server, monkeypatch):
    """Have a function see, and change or refuse, each request for one of these services."""
    service = server.iserver.subscription_service

    def install(change, *names):
        for name in names:

            def changed(asked, *more, serve=getattr(service, name), **named):  # noqa: B008
                change(asked)
                return serve(asked, *more, **named)

            monkeypatch.setattr(service, name, changed)

    return install


def paced(revise, interval_ms, keep_alives=1):
    def slow(asked):
        asked.RequestedPublishingInterval = interval_ms
        asked.RequestedMaxKeepAliveCount = keep_alives

    revise(slow, "create_subscription", "modify_subscription")


@contextlib.asynccontextmanager
async def counting(plc, more=(), **settings):
    await plc.write(heat="", n=0, **{PROBE: 1613.0}, **dict.fromkeys(more, 0.0))
    tags = {"heat": {}, PROBE: {"trigger": plc.node("n")}} | {name: {} for name in more}
    async with Listener(source_for(plc.settings(**tags) | settings)) as heard:
        await heard.lives(1)
        await plc.write(heat="1")
        await heard.shows("heat", "1")
        yield heard


async def takes_a_probe(plc, heard):
    await plc.write(n=1, **{PROBE: 1581.0})
    await until(heard.probes)
    assert heard.probes() == [("1", 1581)]


async def test_a_count_that_is_read_a_sample_before_its_value_waits_for_it(plc, revise):
    paced(revise, 400)
    async with counting(plc, settle_s=0.1) as heard:
        at = await plc.write(n=1)
        await heard.lives(1)
        await plc.write(at + 0.39, **{PROBE: 1565.0})
        await until(heard.probes)
    assert (heard.probes(), heard.values("skew_s")) == ([("1", 1565)], [0.4])


async def test_a_small_queue_that_overflows_with_passing_values_keeps_the_link(
    plc, revise, monkeypatch
):
    def small(asked):
        for item in asked.ItemsToCreate:
            item.RequestedParameters.QueueSize = 2

    async def flagged(subscription, item, notification, size):
        if len(subscription._triggered_datachanges.get(item, ())) >= size:
            notification.Value.StatusCode = ua.StatusCode(0x480)
        await enqueue(subscription, item, notification, size)

    enqueue = InternalSubscription.enqueue_datachange_event
    monkeypatch.setattr(InternalSubscription, "enqueue_datachange_event", flagged)
    revise(small, "create_monitored_items")
    async with counting(plc) as heard:
        for value in (900.0, 1400.0, 1570.0):
            await plc.write(**{PROBE: value})
        await takes_a_probe(plc, heard)
        assert heard.faults == []
        for count in (2, 3, 4):
            await plc.write(n=count)
        await heard.fails("overflowed")


@pytest.mark.parametrize("whole_call", [False, True])
async def test_a_tag_whose_filter_is_refused_is_read_without(plc, revise, whole_call):
    def refuse(asked):
        for item in asked.ItemsToCreate:
            if isinstance(item.RequestedParameters.Filter, ua.DataChangeFilter):
                if whole_call:
                    raise ua.uaerrors.BadFilterNotAllowed
                item.ItemToMonitor.NodeId = ua.NodeId("refused")

    revise(refuse, "create_monitored_items")
    async with counting(plc) as heard:
        await takes_a_probe(plc, heard)
    assert heard.faults == []


@pytest.mark.parametrize("refusal", ["BadRequestTooLarge", "BadResponseTooLarge", "hanging up"])
async def test_a_call_that_is_too_long_is_made_shorter(plc, cable, revise, refusal):
    def refuse(asked):
        if len(asked.ItemsToCreate) <= 30:
            return
        if refusal != "hanging up":
            raise getattr(ua.uaerrors, refusal)
        for writer in cable._writers:
            writer.transport.abort()

    revise(refuse, "create_monitored_items")
    async with counting(plc, [f"bin_{n}" for n in range(70)], url=cable.url) as heard:
        await takes_a_probe(plc, heard)
    assert heard.values("bin_69") == [0]


def refused(processor, request, code):
    fault = ua.ServiceFault()
    fault.ResponseHeader.ServiceResult = ua.StatusCode(getattr(ua.StatusCodes, code))
    processor.send_response(request.requesthdr.RequestHandle, request.seqhdr, fault)


async def test_a_reply_that_is_too_long_is_asked_for_in_parts(plc, monkeypatch):
    async def limited(processor, result, request):
        lots = result.NotificationMessage.NotificationData
        if sum(len(lot.MonitoredItems) for lot in lots) > 20:
            return refused(processor, request, "BadResponseTooLarge")
        return await forward(processor, result, request)

    forward = UaProcessor.forward_publish_response
    monkeypatch.setattr(UaProcessor, "forward_publish_response", limited)
    async with counting(plc, [f"bin_{n}" for n in range(70)]) as heard:
        await takes_a_probe(plc, heard)
    assert heard.values("bin_69") == [0]


@pytest.mark.parametrize("dropped", [0, -1], ids=["the older", "the newer"])
async def test_a_server_that_keeps_one_publish_request_is_sent_one(plc, monkeypatch, dropped):
    async def keep_one(processor, *arguments):
        served = await process(processor, *arguments)
        if len(waiting := processor._publish_requests) > 1:
            refusals.append(waiting[dropped])
            del waiting[dropped]
            refused(processor, refusals[-1], "BadTooManyPublishRequests")
        return served

    process, refusals = UaProcessor._process_message, []
    monkeypatch.setattr(UaProcessor, "_process_message", keep_one)
    async with counting(plc) as heard:
        await takes_a_probe(plc, heard)
        await heard.lives(2)
    assert (heard.faults, 1 <= len(refusals) <= 2) == ([], True)


async def test_rare_keep_alives_neither_lose_the_link_nor_hide_its_loss(plc, cable, revise):
    paced(revise, 20, keep_alives=1500)
    async with counting(plc, url=cable.url, timeout_s=1.5) as heard:
        await plc.write(n=1)
        await until(heard.probes)
        await heard.lives(3)
        assert (heard.probes(), heard.faults) == ([("1", 1613)], [])
        cable.swallowing = True
        await heard.fails("does not answer")
        cable.swallowing = False


async def test_with_no_heartbeat_values_are_uncertain_while_no_tag_changes(plc, monkeypatch):
    async with counting(plc, ["energy_kwh"]) as heard:
        station = heard.shop.stations["LF1"]
        monkeypatch.setattr(watchdog, "QUIET_S", 0.3)
        await heard.spoils("heat", "no heartbeat is set")
        await plc.write(heat="1", **{PROBE: 1613.0})
        await heard.lives(2)
        assert not (station.verdict.good or station.stay.verdict("energy_kwh").good)
        monkeypatch.setattr(watchdog, "QUIET_S", 60)
        await plc.write(energy_kwh=5.0)
        await heard.shows("energy_kwh", 5)
        assert station.verdict.good and station.stay.verdict("energy_kwh").good


async def test_a_reply_that_meets_its_time_out_is_only_a_lost_link(plc, cable, monkeypatch):
    class LateReply(asyncio.CancelledError):
        pass

    async def late(_):
        raise LateReply

    async with counting(plc) as heard:
        monkeypatch.setattr(Client, "close_session", late)
        for heat in range(400):
            await plc.write(heat=str(heat))
        await heard.fails("overflowed")
        await heard.shows("heat", "399")


async def test_the_standby_takes_over_from_a_server_that_is_lost_or_degraded(plc, cable):
    async with running(await open_server()) as second:
        standby, relay = Plc(second), Cable(second.bserver.port)
        standby.uri = plc.uri
        await relay.plug_in()
        await plc.write(lime_kg=1.0)
        await standby.write(lime_kg=2.0)
        wired = plc.settings(lime_kg={}) | {"url": cable.url, "standby_url": relay.url}
        async with Listener(source_for(wired)) as heard:
            await heard.shows("lime_kg", 1)
            await cable.pull_out()
            await heard.shows("lime_kg", 2)
            await cable.plug_in()
            await second.get_node("i=2267").write_value(ua.Variant(100, ua.VariantType.Byte))
            await heard.shows("lime_kg", 1)
            await relay.pull_out()
            [_, finding] = await heard.source.findings()
    assert heard.values("lime_kg") == [1, 2, 1]
    assert finding.fatal and "no server to fail over to" in finding.text
