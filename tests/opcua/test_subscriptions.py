"""What a subscriber is told, and in which order."""

import pytest
from asyncua import ua

from opcua.rig import Steered, Wire, bare_channel, open_session, standard
from support import quality_of, until

ABSOLUTE, PERCENT = ua.DeadbandType.Absolute, ua.DeadbandType.Percent


def deadband(kind, size):
    return ua.DataChangeFilter(ua.DataChangeTrigger.StatusValue, kind, size)


@pytest.mark.parametrize("band", [deadband(ABSOLUTE, 20), deadband(PERCENT, 1)])
async def test_a_deadband_hides_small_moves_but_no_change_of_status(gateway, band):
    await gateway.serve(100, "bad")
    wire = await Wire(gateway.client).open()
    await wire.watch("LF1.Value", filter=band)
    steps = [(100, "good"), (115, "good"), (125, "good"), (126, "uncertain"), (127, "bad")]
    for step in [*steps, (128, "good")]:
        await gateway.serve(*step)
    await wire.hears("LF1.Value", 128)
    assert [(data.Value.Value, quality_of(data)) for _, data in wire.changes] == [
        (None, "bad"),
        (100, "good"),
        (125, "good"),
        (126, "uncertain"),
        (None, "bad"),
        (128, "good"),
    ]


@pytest.mark.parametrize(
    ("name", "band", "status"),
    [
        ("LF1.HeatId", deadband(ABSOLUTE, 1), "BadFilterNotAllowed"),
        ("LF1.Huge", deadband(PERCENT, 1), "BadDeadbandFilterInvalid"),
        ("LF1.Value", deadband(PERCENT, 101), "BadDeadbandFilterInvalid"),
        ("LF1.Value", deadband(ABSOLUTE, float("nan")), "BadDeadbandFilterInvalid"),
        ("LF1.Value", ua.AggregateFilter(), "BadMonitoredItemFilterUnsupported"),
        ("LF1.Nothing", None, "BadNodeIdUnknown"),
    ],
)
async def test_a_filter_that_cannot_work_is_refused(gateway, name, band, status):
    wire = await Wire(gateway.client).open()
    (result,) = await wire.watch(name, filter=band)
    assert result.StatusCode.name == status


@pytest.mark.parametrize(
    ("node", "status"), [("LF1", "BadNotReadable"), ("LF1.Value", "BadAttributeIdInvalid")]
)
async def test_a_node_that_has_no_events_says_so(gateway, node, status):
    wire = await Wire(gateway.client).open()
    assert (await wire.watch_alarms(node=node)).StatusCode.name == status


async def test_every_change_is_reported_and_the_sampling_interval_says_so(gateway):
    wire = await Wire(gateway.client).open()
    (item,) = await wire.watch("LF1.Value", sampling_ms=20_000)
    assert item.RevisedSamplingInterval == 0
    await gateway.serve(110)
    await gateway.serve(120)
    await wire.hears("LF1.Value", 120)
    assert wire.values("LF1.Value") == [100, 110, 120]


async def test_an_item_with_an_index_range_reports_changes_of_that_part(gateway):
    part, whole = [await Wire(gateway.client).open() for _ in range(2)]
    await whole.watch("LF1.Value.HeatId")
    await part.watch("LF1.Value.HeatId", "LF1.Value", index_range="0:1")
    heats = [gateway.heat, "AB1", "AB2", "CD3"]
    for heat in heats[1:]:
        gateway.send(heat=heat, energy_kwh=100)
        await whole.hears("LF1.Value.HeatId", heat)
    await part.hears("LF1.Value.HeatId", "CD")
    assert [each for each in part.values("LF1.Value.HeatId") if each] == [heats[0][:2], "AB", "CD"]
    statuses = [data.StatusCode.name for name, data in part.changes if name == "LF1.Value"]
    assert statuses[0] == "BadIndexRangeNoData"
    for nonsense in ("x", "2:1", "-1", "²"):
        (item,) = await part.watch("LF1.Value.HeatId", index_range=nonsense)
        assert item.StatusCode.name == "BadIndexRangeInvalid"


@pytest.mark.parametrize(("queue", "most"), [(1, 0), (100, 0), (1, 1)])
async def test_valid_is_never_true_beside_a_value_that_is_not_right(gateway, queue, most):
    wire = await Wire(gateway.client).open(most=most)
    await wire.watch("LF1.Value.Valid", queue=1)
    await wire.watch("LF1.Value", "LF1.Value.HeatId", queue=queue)
    await wire.hears("LF1.Value.Valid", True)
    right = {(gateway.heat, energy) for energy in (100, 120, 130, 150, 160)}
    for slow_interval in (
        [(110, "uncertain"), (120, "good"), (130, "good")],
        [(135, "bad"), (140, "uncertain")],
        [(150, "good"), (160, "good")],
    ):
        await wire.publishing(False)
        for step in slow_interval:
            await gateway.serve(*step)
        await wire.publishing(True)
        await wire.hears("LF1.Value", step[0])
    gateway.new_heat(energy_kwh=5)
    right.add((gateway.heat, 5))
    await wire.hears("LF1.Value.HeatId", gateway.heat)
    await wire.hears("LF1.Value.Valid", True)

    held = {}
    for name, data in wire.changes[3:]:
        held = held or {name: data.Value.Value for name, data in wire.changes[:3]}
        held[name] = data.Value.Value
        assert not held["LF1.Value.Valid"] or (held["LF1.Value.HeatId"], held["LF1.Value"]) in right
    assert wire.values("LF1.Value.Valid").count(False) >= 3


async def test_an_item_that_is_enabled_again_reports_its_value(gateway):
    wire = await Wire(gateway.client).open()
    (item,) = await wire.watch("LF1.Value")
    await wire.hears("LF1.Value", 100)
    for mode in (ua.MonitoringMode.Disabled, ua.MonitoringMode.Reporting):
        asked = ua.SetMonitoringModeParameters(wire.id, mode, [item.MonitoredItemId])
        await wire.channel.set_monitoring_mode(asked)
    await until(lambda: wire.values("LF1.Value") == [100, 100])


async def test_a_deadband_can_be_set_later(gateway):
    wire = await Wire(gateway.client).open()
    (item,) = await wire.watch("LF1.Value")
    asked = ua.MonitoringParameters(0, 0, deadband(PERCENT, 1), 10**9)
    change = ua.MonitoredItemModifyRequest(item.MonitoredItemId, asked)
    (result,) = await wire.channel.modify_monitored_items(
        ua.ModifyMonitoredItemsParameters(wire.id, ItemsToModify=[change])
    )
    assert result.RevisedQueueSize == 100
    await gateway.serve(110)
    await gateway.serve(130)
    await wire.hears("LF1.Value", 130)
    assert wire.values("LF1.Value") == [100, 130]


async def test_no_other_session_can_touch_a_subscription(gateway):
    wire = await Wire(gateway.client).open()
    await wire.watch("LF1.Value")
    async with gateway.connected() as other:
        theirs = other.uaclient
        results = [
            *await theirs.set_publishing_mode(ua.SetPublishingModeParameters(False, [wire.id])),
            *await theirs.delete_subscriptions([wire.id]),
        ]
        moved = await theirs.transfer_subscriptions(ua.TransferSubscriptionsParameters([wire.id]))
        results.append(moved[0].StatusCode)
        assert {each.name for each in results} == {"BadSubscriptionIdInvalid"}
    await gateway.serve(200)
    await wire.hears("LF1.Value", 200)


@pytest.mark.parametrize("silently", [False, True])
async def test_a_client_that_vanishes_leaves_no_subscription(gateway, silently):
    async def counted(number):
        count = "Server_ServerDiagnostics_ServerDiagnosticsSummary_CurrentSubscriptionCount"
        return await standard(gateway.client, count) == number

    await until(lambda: counted(0))
    async with bare_channel(await gateway.new_client()) as channel:
        await open_session(channel, timeout_ms=2_000 if silently else 60_000)
        asked = ua.CreateSubscriptionParameters(100, 10**6, 10, 0, True)
        await channel.protocol.send_request(ua.CreateSubscriptionRequest(Parameters=asked), 30)

        async def still_asking():
            await channel.read_attributes([ua.NodeId(2259)], ua.AttributeIds.Value)
            return await counted(1)

        await until(still_asking)
        transport = channel.protocol.transport
        if not silently:
            transport.abort()
        await until(lambda: counted(0), timeout_s=30)
        await until(transport.is_closing)


async def test_a_quiet_subscription_is_kept_alive(gateway):
    heard = []

    async def published(result):
        heard.append(result)

    asked = ua.CreateSubscriptionParameters(0, 1, 3, 0, True)
    granted = await gateway.client.uaclient.create_subscription(asked, published)
    assert (granted.RevisedPublishingInterval, granted.RevisedMaxKeepAliveCount) == (10, 3)
    await until(lambda: len(heard) >= 4)


async def test_a_slow_subscriber_gets_bad_values_before_a_clean_stop(tmp_path):
    async with Steered(tmp_path) as gateway:
        await gateway.serve(100)
        wire = await Wire(gateway.client).open(interval_ms=1000)
        await wire.watch("LF1.Value", "LF1.Value.Valid", "Gateway.Healthy")
        await wire.hears("LF1.Value.Valid", True)
        slow = ua.ModifySubscriptionParameters(wire.id, 30_000, 100, 1)
        await wire.channel.update_subscription(slow)
        gateway.process.terminate()
        await wire.hears("LF1.Value", None)
        names = [name for name, _ in wire.changes]
        assert names[-3:].index("LF1.Value.Valid") < names[-3:].index("LF1.Value")
        assert wire.values("LF1.Value.Valid")[-1] is wire.values("Gateway.Healthy")[-1] is False
        await until(lambda: gateway.process.poll() == 0)
