"""A small client's limits on messages, and the lifetime of its channel's keys."""

import pytest
from asyncua import ua

from opcua.rig import Wire, bare_channel, open_session, small_client, tag
from support import until

Errors = ua.uaerrors


@pytest.mark.parametrize("encrypted", [False, True])
@pytest.mark.parametrize("stated_by", ["hello", "chunks", "session"])
async def test_no_response_exceeds_what_the_client_can_take(gateway, trusted, stated_by, encrypted):
    async with small_client(gateway, stated_by, trusted if encrypted else None) as client:
        # This request is itself beyond the limit, which is one on responses alone.
        with pytest.raises(Errors.BadResponseTooLarge):
            await client.read_attributes([client.get_node(tag("LF1.Value"))] * 1000)
        wire = await Wire(client).open()
        for _ in range(4):
            await wire.watch(*["LF1.Value"] * 200)
        await wire.watch("LF1.Value.Valid")
        await until(lambda: len(wire.changes) == 801)
        wire.changes.clear()
        await gateway.serve(130, "uncertain")
        await until(lambda: wire.values("LF1.Value").count(130) == 800)
        assert wire.changes[0][0] == "LF1.Value.Valid"


async def test_a_value_that_fits_no_message_is_bad_and_holds_up_no_other(gateway):
    async with small_client(gateway, "hello") as client:
        wire = await Wire(client).open()
        await wire.watch("LF1.Value.HeatId", "LF1.Value")
        await wire.hears("LF1.Value", 100)
        gateway.send(heat="H" * 9000, energy_kwh=7)
        await wire.hears("LF1.Value", 7)

        def statuses():
            return [d.StatusCode.name for name, d in wire.changes if name == "LF1.Value.HeatId"]

        await until(lambda: len(statuses()) > 1)
    assert statuses()[-1] == "BadEncodingLimitsExceeded"


@pytest.mark.parametrize(("asked", "granted"), [(0, 3_600_000), (1, 10_000), (45_000, 45_000)])
async def test_a_tokens_lifetime_has_a_floor(gateway, asked, granted):
    client = await gateway.new_client()
    client.secure_channel_timeout = asked
    async with bare_channel(client) as channel:
        assert client.secure_channel_timeout == granted
        client.secure_channel_timeout = asked
        await client.open_secure_channel(renew=True)
        assert client.secure_channel_timeout == granted
        await open_session(channel)


async def test_an_event_that_fits_no_message_says_so_in_each_field(gateway):
    async with small_client(gateway, "hello") as client:
        wire = await Wire(client).open()
        await wire.watch_alarms(also=["Message"] * 120)
        gateway.send(alarm_on="too cold " * 9)
        (event,) = await until(lambda: wire.events)
    assert {each.name for each in event.values()} == {"BadEncodingLimitsExceeded"}
