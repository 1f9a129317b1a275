"""Links, servers, PLCs and clocks that fail."""

import asyncio
import copy
import time
from datetime import timedelta

import pytest
from asyncua import Client, ua
from asyncua.common.connection import SecureConnection
from asyncua.server.internal_subscription import InternalSubscription

from level2.plc import Plc
from level2.rig import Listener, SourceClock, source_for
from meltgate.api import CLOCK, GOOD
from meltgate_plugins.level2.settings import Connection
from support import until

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def tamper(monkeypatch):
    """Have a function change each message that the server is about to send."""

    def install(change):
        pop = InternalSubscription._pop_publish_result

        def changed(subscription):
            result = pop(subscription)
            change(result.NotificationMessage)
            return result

        monkeypatch.setattr(InternalSubscription, "_pop_publish_result", changed)

    return install


async def test_a_server_that_is_down_at_first_or_later_is_read_once_it_is_up(plc, cable):
    await plc.write(energy_kwh=1.0)
    await cable.pull_out()
    async with Listener(source_for(plc.settings(energy_kwh={}) | {"url": cable.url})) as heard:
        await heard.fails("refuses the connection")
        await cable.plug_in()
        await heard.shows("energy_kwh", 1)
        heard.faults.clear()
        await cable.pull_out()
        await heard.fails()
        await plc.write(energy_kwh=2.0)
        await cable.plug_in()
        await heard.shows("energy_kwh", 2)


async def test_constant_tags_show_life_but_a_silent_link_does_not(plc, cable):
    await plc.write(energy_kwh=1.0)
    settings = plc.settings(energy_kwh={}) | {"url": cable.url, "timeout_s": 1}
    async with Listener(source_for(settings)) as heard:
        await until(lambda: heard.scans[-2:] == [[], []])
        heard.faults.clear()
        cable.swallowing = True
        await heard.fails("does not answer")
        await plc.write(energy_kwh=2.0)
        cable.swallowing = False
        await heard.shows("energy_kwh", 2)


async def test_a_server_that_takes_over_a_second_to_answer_is_kept(plc, cable):
    await plc.write(energy_kwh=1.0)
    usual = {"url": cable.url, "timeout_s": Connection(url=cable.url).timeout_s}
    async with Listener(source_for(plc.settings(energy_kwh={}) | usual)) as heard:
        await heard.lives(1)
        heard.faults.clear()
        cable.delay_s = 1.3
        await plc.write(energy_kwh=2.0)
        await heard.shows("energy_kwh", 2)
        await heard.lives(1)
        cable.delay_s = 0
    assert heard.faults == []


async def test_a_stopped_plc_gives_no_readings_until_it_beats_again(plc):
    await plc.write(heat="1", beat=0)
    settings = plc.settings(heat={}) | {"heartbeat": plc.node("beat"), "heartbeat_s": 0.5}
    async with Listener(source_for(settings)) as heard:
        async with plc.beating():
            await heard.shows("heat", "1")
            heard.faults.clear()
        await heard.fails("has not changed for 0.5 s")
        heard.scans.clear()
        heard.faults.clear()
        await heard.fails("has not changed for 0.5 s")
        assert heard.readings() == []
        await plc.write(heat="2")
        async with plc.beating():
            await heard.shows("heat", "2")
    assert heard.shop.stations["LF1"].stay.joined


async def test_a_missing_heartbeat_tag_is_named(plc):
    await plc.write(heat="1")
    settings = plc.settings(heat={}) | {"heartbeat": plc.node("typo"), "heartbeat_s": 0.5}
    async with Listener(source_for(settings)) as heard:
        await heard.fails("s=typo is not on the server")
    assert heard.scans == []


async def test_a_missing_tag_is_bad_until_it_appears_and_again_when_deleted(plc, server):
    late = Plc(server)
    await plc.write(lime_kg=1.0)
    settings = plc.settings(lime_kg={}, energy_kwh={"node": late.node("energy_kwh")})
    async with Listener(source_for(settings)) as heard:
        for value in (5.0, 6.0):
            await heard.spoils("energy_kwh", "is not on the server")
            await late.write(energy_kwh=value)
            assert (await heard.shows("energy_kwh", value)).verdict == GOOD
            await late.delete("energy_kwh")
    assert (heard.values("lime_kg"), heard.faults) == ([1], [])


async def test_renumbered_namespaces_never_put_another_tag_in_our_place(
    plc, server, caplog, tmp_path
):
    other = Plc(server)
    await plc.write(energy_kwh=1.0, lime_kg=2.0)
    await other.write(energy_kwh=-1.0, lime_kg=-2.0)
    uris = await server.get_namespace_array()
    settings = plc.settings(energy_kwh={}, lime_kg={"node": f"ns={uris.index(plc.uri)};s=lime_kg"})
    async with Listener(source_for(settings, state=tmp_path)) as heard:
        await heard.lives(1)
        await server.nodes.namespace_array.write_value([*uris[:-2], other.uri, plc.uri])
        await plc.write(energy_kwh=3.0, lime_kg=4.0)
        await other.write(energy_kwh=-3.0, lime_kg=-4.0)
        await heard.shows("lime_kg", 4)
    assert (heard.values("energy_kwh"), heard.values("lime_kg")) == ([1, 3], [2, 4])
    async with Listener(source_for(settings, state=tmp_path)) as restarted:
        await restarted.lives(1)
    assert restarted.values("lime_kg") == [4]
    assert f"write nsu={plc.uri}" in caplog.text


async def test_2000_tags_are_read_from_a_server_that_takes_300_a_call(plc, server, monkeypatch):
    service = server.iserver.subscription_service
    create = service.create_monitored_items

    async def limited(parameters, *more):
        if len(parameters.ItemsToCreate) > 300:
            raise ua.uaerrors.BadTooManyOperations
        return await create(parameters, *more)

    monkeypatch.setattr(service, "create_monitored_items", limited)
    values = {f"bulk_{n}": float(n) for n in range(2000)}
    await plc.write(**dict.fromkeys(values, -1.0))
    async with Listener(source_for(plc.settings(**{name: {} for name in values}))) as heard:
        await heard.lives(1)
        await plc.write(**values)
        await heard.shows("bulk_1999", 1999)
    first, second = filter(None, heard.scans)
    assert [r.value for r in first] == [-1] * 2000
    assert {r.signal: r.value for r in second} == values


async def test_a_slow_taker_loses_nothing_and_an_overflow_is_a_fault(plc):
    await plc.write(heat="0")
    async with Listener(source_for(plc.settings(heat={}))) as heard:
        await heard.lives(1)
        heard.taking.clear()
        for heat in range(1, 60):
            await plc.write(heat=str(heat))
        heard.taking.set()
        await heard.shows("heat", "59")
        assert (heard.values("heat"), heard.faults) == (list(map(str, range(60))), [])
        for heat in range(60, 400):
            await plc.write(heat=str(heat))
        await heard.fails("overflowed")
        await heard.shows("heat", "399")
    assert heard.shop.stations["LF1"].stay.joined


async def test_a_lost_message_is_a_fault(plc, tamper):
    def skip_one(message):
        message.SequenceNumber += 1

    await plc.write(heat="1")
    async with Listener(source_for(plc.settings(heat={}))) as heard:
        await heard.lives(1)
        tamper(skip_one)
        await plc.write(heat="2")
        await heard.fails("was lost")


@pytest.mark.parametrize("server_too", [True, False], ids=["server's clock", "PLC's clock alone"])
async def test_a_wrong_or_stepping_clock_leaves_readings_on_plant_time(plc, tamper, server_too):
    def misdate(message):
        message.PublishTime += timedelta(seconds=plc.ahead_s * server_too)

    tamper(misdate)
    plc.ahead_s = -7200
    began = await plc.write(time.time() + plc.ahead_s - 600, heat="1", energy_kwh=0.0)
    await plc.write(probe_temperature_c=0.0)
    settings = plc.settings(heat={}, energy_kwh={}, probe_temperature_c={})
    settings |= {} if server_too else {"heartbeat": plc.node("beat")}
    async with plc.beating(), Listener(source_for(settings)) as heard:
        assert (await heard.shows("heat", "1")).time == pytest.approx(began + 7200, abs=60)
        for value, plc.ahead_s in enumerate([-7200, 3600, -86400, 0], 1):
            await plc.write(energy_kwh=value)
            reading = await heard.shows("energy_kwh", value)
            assert time.time() - 60 < reading.time <= time.time()
            assert heard.shop.stations["LF1"].stay.number("energy_kwh") == value
            await heard.lives(2)
            await plc.write(probe_temperature_c=1580 + value)
            assert (await heard.shows("probe_temperature_c", 1580 + value)).verdict == GOOD


async def test_following_the_source_a_tick_comes_first_and_stamps_pass_through(plc):
    plc.ahead_s = 1e9
    at = await plc.write(time.time() + 1e9 - 50, heat="1")
    settings = plc.settings(heat={}) | {"heartbeat": plc.node("beat")}
    async with plc.beating(), Listener(source_for(settings), SourceClock) as heard:
        await until(lambda: sum(r.signal == CLOCK for scan in heard.scans for r in scan) > 2)
    [first], [heat] = heard.scans[:2]
    assert (first.signal, heat.time) == (CLOCK, pytest.approx(at, abs=1e-5))
    assert heard.shop.now > first.time > at + 49


async def test_the_channel_is_renewed_though_the_servers_clock_is_a_day_behind(plc, monkeypatch):
    renewed, open_channel, grant = (
        asyncio.Event(),
        Client.open_secure_channel,
        SecureConnection.open,
    )

    def backdated(*arguments):
        granted = copy.deepcopy(grant(*arguments))
        granted.SecurityToken.CreatedAt -= timedelta(days=1)
        return granted

    async def renewing_once(client, renew=False):
        if renew:
            await heard.lives(1)
        if renewed.is_set():
            await asyncio.Future()
        client.secure_channel_timeout = 3_600_000
        await open_channel(client, renew)
        client.secure_channel_timeout = 1
        if renew:
            renewed.set()

    monkeypatch.setattr(SecureConnection, "open", backdated)
    monkeypatch.setattr(Client, "open_secure_channel", renewing_once)
    await plc.write(heat="1")
    async with Listener(source_for(plc.settings(heat={}))) as heard:
        await until(renewed.is_set)
        await plc.write(heat="2")
        await until(lambda: heard.faults or "2" in heard.values("heat"))
    assert heard.faults == []


async def test_closing_the_source_frees_its_session_on_the_server(plc, server):
    await plc.write(heat="1")
    before = set(server.iserver.subscription_service.subscriptions)
    async with Listener(source_for(plc.settings(heat={}))) as heard:
        await heard.lives(1)
        [ours] = set(server.iserver.subscription_service.subscriptions) - before
    await until(lambda: ours not in server.iserver.subscription_service.subscriptions, 20)
