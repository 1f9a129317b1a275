"""The Server object, the limits that it announces, and the methods."""

import math

import pytest
from asyncua import ua

from meltgate.opcua import limits
from opcua.rig import Steered, Wire, bare_channel, call, open_session, standard, tag
from support import until

Errors = ua.uaerrors


async def test_the_standard_objects_hold_no_good_null_and_no_method_that_is_lacking(gateway):
    waiting = [gateway.client.nodes.objects]
    for node in waiting:
        below = [r for r in await node.get_children_descriptions() if not r.NodeId.NamespaceIndex]
        assert ua.NodeClass.Method not in [each.NodeClass for each in below]
        waiting += [gateway.client.get_node(each.NodeId) for each in below]
    read = await gateway.client.read_attributes(waiting)
    null = [
        ua.ObjectIdNames[node.nodeid.Identifier]
        for node, data in zip(waiting, read, strict=True)
        if data.StatusCode.is_good() and data.Value.Value is None
    ]
    assert len(waiting) > 80
    assert null == []
    points = await standard(gateway.client, "Server_ServerCapabilities_MaxBrowseContinuationPoints")
    assert points == 100


async def test_a_tag_has_its_type_unit_and_range(gateway):
    assert (await gateway.client.get_namespace_array())[2] == "urn:meltgate"
    value, unit, span = await gateway.read(
        "LF1.Value", "LF1.Value.EngineeringUnits", "LF1.Value.EURange"
    )
    assert value.Value.VariantType == ua.VariantType.Float
    assert (unit.Value.Value.DisplayName.Text, span.Value.Value.High) == ("kWh", 2000)


async def test_a_read_returns_just_the_timestamps_that_were_asked_for(gateway):
    async def stamped(name):
        target = ua.ReadValueId(tag("LF1.Value"), ua.AttributeIds.Value)
        asked = ua.ReadParameters(0, ua.TimestampsToReturn[name], [target])
        (data,) = await gateway.client.uaclient.read(asked)
        assert data.Value.Value == 100
        return bool(data.SourceTimestamp), bool(data.ServerTimestamp)

    assert await stamped("Both") == (True, True)
    assert await stamped("Source") == (True, False)
    assert await stamped("Server") == (False, True)
    assert await stamped("Neither") == (False, False)
    with pytest.raises(Errors.BadTimestampsToReturnInvalid):
        await stamped("Invalid")


async def test_a_queue_size_of_0_is_a_queue_of_one(gateway):
    wire = await Wire(gateway.client).open()
    await wire.publishing(False)
    (created,) = await wire.watch("LF1.Value", queue=0)
    for energy_kwh in (101, 102):
        await gateway.serve(energy_kwh)
    await wire.publishing(True)
    await wire.hears("LF1.Value", 102)
    assert (created.RevisedQueueSize, wire.values("LF1.Value")) == (1, [102])


async def test_a_value_that_no_float_holds_is_bad_and_spoils_no_other(gateway):
    wire = await Wire(gateway.client).open()
    await wire.watch("LF1.Huge", "LF1.Huge.Valid", "LF1.Value")
    await gateway.serve(2)
    await wire.hears("LF1.Huge", 2.0**20)
    await gateway.serve(1000)
    await wire.hears("LF1.Value", 1000)
    await wire.hears("LF1.Huge", None)
    assert wire.values("LF1.Huge.Valid")[-1] is False


async def test_a_request_may_hold_as_many_nodes_as_announced_and_no_more(gateway):
    client = gateway.client
    most = await standard(client, "Server_ServerCapabilities_OperationLimits_MaxNodesPerRead")
    assert len(await gateway.read(*["LF1.Value"] * most)) == most
    wire = await Wire(client).open()
    browse = ua.BrowseParameters(NodesToBrowse=[ua.BrowseDescription()] * 1001)
    history = ua.HistoryReadParameters(NodesToRead=[ua.HistoryReadValueId()] * 101)
    for request in (
        gateway.read(*["LF1.Value"] * (most + 1)),
        wire.watch(*["LF1.Value"] * (most + 1)),
        client.uaclient.browse(browse),
        client.uaclient.history_read(history),
        client.uaclient.call([ua.CallMethodRequest()] * 11),
    ):
        with pytest.raises(Errors.BadTooManyOperations):
            await request


async def test_an_oversized_message_ends_only_that_connection(gateway):
    async with gateway.connected() as client:
        with pytest.raises((ua.UaError, ConnectionError)):
            await client.get_node(tag("x" * limits.MESSAGE_BYTES)).read_data_value(False)
    assert await gateway.quality("LF1.Value") == "good"


async def test_a_client_that_asks_for_much_and_takes_nothing_is_dropped(gateway):
    async def sessions(number):
        count = "Server_ServerDiagnostics_ServerDiagnosticsSummary_CurrentSessionCount"
        return await standard(gateway.client, count) == number

    dictionary = gateway.client.get_node(ua.ObjectIds.OpcUa_BinarySchema)
    assert (await dictionary.read_data_value(False)).StatusCode.name == "BadNotReadable"
    async with bare_channel(await gateway.new_client()) as channel:
        await open_session(channel)
        await until(lambda: sessions(2))
        channel.protocol.transport.pause_reading()
        # The answer to RegisterNodes is as long as the question.
        asked = ua.RegisterNodesParameters([tag("x" * 1_000_000)])
        for _ in range(40):
            channel.protocol._send_request(ua.RegisterNodesRequest(Parameters=asked)).cancel()
        await until(lambda: sessions(1), timeout_s=30)


async def test_sessions_subscriptions_and_items_are_capped_and_freed(tmp_path):
    table = {"max_sessions": 2, "max_monitored_items": 3, "session_timeout_s": 90}
    async with Steered(tmp_path, table) as gateway:
        assert gateway.client.session_timeout == 90_000
        wire = await Wire(gateway.client).open()
        async with gateway.connected() as second:
            with pytest.raises(Errors.BadTooManySessions):
                await (await gateway.new_client()).connect()
            await (await Wire(second).open()).watch("LF1.Value", "LF1.Huge")
            results = await wire.watch("LF1.Value", "LF1.Huge")
            assert [r.StatusCode.name for r in results] == ["Good", "BadTooManyMonitoredItems"]
        assert (await wire.watch("LF1.Huge"))[0].StatusCode.is_good()
        async with gateway.connected() as third:
            for _ in range(limits.SUBSCRIPTIONS_PER_SESSION):
                await Wire(third).open()
            with pytest.raises(Errors.BadTooManySubscriptions):
                await Wire(third).open()


async def test_the_service_level_follows_health(gateway):
    async def level(wanted):
        async def reached():
            return await standard(gateway.client, "Server_ServiceLevel") in wanted

        await until(reached, wanted=wanted)

    await level([255])
    gateway.send(fault="raise")
    await level([1])
    gateway.send(fault=None)
    await level([255])
    gateway.send(quality_on="raise")
    await level(range(2, 200))
    gateway.send(quality_on="good")
    await level([255])


async def test_a_declared_method_can_be_browsed_and_called(gateway):
    method = await gateway.node("LF1").get_child("2:Divide")
    (argument,) = await (await method.get_child("0:InputArguments")).read_value()
    assert (argument.Name, argument.DataType) == ("Parts", ua.NodeId(ua.ObjectIds.Double))
    assert await gateway.node("LF1").call_method(method, 4) == [[25.0] * 4, gateway.heat]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([], "BadArgumentsMissing"),
        (["4"], "BadInvalidArgument"),
        ([[4.0]], "BadInvalidArgument"),
        ([None], "BadInvalidArgument"),
        ([math.nan], "BadInternalError"),
    ],
)
async def test_a_call_that_fails_says_how(gateway, arguments, status):
    result = await call(gateway.client, tag("LF1"), tag("LF1.Divide"), *arguments)
    assert result.StatusCode.name == status


async def test_a_predictors_refusal_reaches_the_caller_in_words(gateway):
    result = await call(gateway.client, tag("LF1"), tag("LF1.Divide"), -1.0)
    assert result.StatusCode.name == "BadInvalidArgument"
    assert "positive number" in result.InputArgumentDiagnosticInfos[0].AdditionalInfo
