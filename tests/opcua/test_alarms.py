"""Alarms as a SCADA system meets them."""

import time

import pytest
from asyncua import ua

from meltgate.journal import JournalReader
from meltgate.opcua.alarms import REWORD_S
from opcua.rig import Wire, call, field
from support import until

Ids, Operator = ua.ObjectIds, ua.FilterOperator


def literal(value):
    return ua.LiteralOperand(ua.Variant(value))


async def acknowledge(client, event, comment="seen"):
    method = Ids.AcknowledgeableConditionType_Acknowledge
    arguments = event["EventId"], ua.LocalizedText(comment)
    return (await call(client, event["Condition"], method, *arguments)).StatusCode.name


async def refresh(client, subscription):
    number = ua.Variant(subscription, ua.VariantType.UInt32)
    result = await call(client, Ids.ConditionType, Ids.ConditionType_ConditionRefresh, number)
    return result.StatusCode.name


@pytest.fixture
async def wire(gateway):
    """Hears the one alarm, by a filter that names a type from which its own derives."""
    wire = await Wire(gateway.client).open()
    await wire.watch_alarms(
        ua.ContentFilterElement(Operator.And, [ua.ElementOperand(1), ua.ElementOperand(2)]),
        ua.ContentFilterElement(Operator.OfType, [literal(ua.NodeId(Ids.ConditionType))]),
        ua.ContentFilterElement(Operator.Equals, [field("SourceName"), literal("LF1.Alarm")]),
    )
    return wire


async def test_only_an_operator_acknowledges_and_is_journalled(gateway, wire, trusted):
    gateway.send(alarm_on="too cold")
    event = await wire.hears_alarm("too cold")
    assert (event["ActiveState/Id"], event["AckedState/Id"], event["Retain"]) == (True, False, True)
    assert await acknowledge(gateway.client, event) == "BadUserAccessDenied"
    async with gateway.connected(trusted, "trend") as reader:
        assert await acknowledge(reader, event) == "BadUserAccessDenied"
    async with gateway.connected(trusted, "shift") as operator:
        assert await acknowledge(operator, event, "on it\nnow") == "Good"
        assert await acknowledge(operator, event) == "BadConditionBranchAlreadyAcked"
    await until(lambda: wire.events[-1]["AckedState/Id"])
    assert wire.events[-1]["ClientUserId"] == "shift"
    gateway.send(alarm_on="no")
    assert not (await wire.hears_alarm("cleared: too cold"))["Retain"]

    def journalled():
        with JournalReader(gateway.state) as journal:
            return [action[1:] for action in journal.actions()]

    await until(
        lambda: ("shift", "acknowledge", r"LF1.Alarm: too cold; 'on it\nnow'") in journalled()
    )


async def test_an_old_event_does_not_acknowledge_a_new_raising(gateway, wire, trusted):
    gateway.send(alarm_on="first")
    first = await wire.hears_alarm("first")
    gateway.send(alarm_on="no")
    assert (await wire.hears_alarm("cleared: first"))["Retain"]
    gateway.send(alarm_on="second")
    await wire.hears_alarm("second")
    async with gateway.connected(trusted, "shift") as operator:
        assert await acknowledge(operator, first) == "BadEventIdUnknown"


async def test_an_alarm_whose_estimate_turns_bad_stays_active_and_says_so(gateway, wire):
    gateway.send(alarm_on="too hot")
    await wire.hears_alarm("too hot")
    gateway.send(quality_on="bad")
    event = await wire.hears_alarm("too hot (now unknown: it is broken)")
    assert event["ActiveState/Id"] and event["Retain"] and event["Quality"].is_bad()
    gateway.send(quality_on="uncertain", alarm_on="no")
    event = await wire.hears_alarm("cleared: too hot (uncertain: it drifts)")
    assert not event["ActiveState/Id"]


async def test_a_reworded_alarm_does_not_flood_but_is_told_as_it_last_stood(gateway, wire):
    gateway.send(alarm_on="11 K too cold")
    await wire.hears_alarm("11 K too cold")
    began = time.monotonic()
    for kelvin in range(12, 20):
        gateway.send(alarm_on=f"{kelvin} K too cold")
        await gateway.serve(100 + kelvin)
    gateway.send(alarm_on="no")
    await wire.hears_alarm("cleared: 19 K too cold")
    assert len(wire.events) <= 3 + (time.monotonic() - began) // REWORD_S


async def test_a_client_that_comes_late_gets_the_standing_alarms_by_refresh(gateway):
    gateway.send(alarm_on="standing")
    await gateway.shows("LF1.Alarm", True)
    wire = await Wire(gateway.client).open()
    await wire.watch_alarms(
        ua.ContentFilterElement(Operator.Equals, [field("ActiveState/Id"), literal(True)])
    )
    async with gateway.connected() as other:
        assert await refresh(other, wire.id) == "BadSubscriptionIdInvalid"
    assert await refresh(gateway.client, wire.id) == "Good"
    await until(lambda: len(wire.events) >= 3)
    assert [(event["EventType"].Identifier, event["Message"].Text) for event in wire.events] == [
        (Ids.RefreshStartEventType, ""),
        (Ids.AlarmConditionType, "standing"),
        (Ids.RefreshEndEventType, ""),
    ]


async def test_a_lost_source_raises_an_alarm_with_the_reason(gateway):
    wire = await Wire(gateway.client).open()
    await wire.watch_alarms()
    gateway.send(fault="raise")
    await until(lambda: any("the cable is cut" in e["Message"].Text for e in wire.events))


@pytest.mark.parametrize(
    "element",
    [
        ua.ContentFilterElement(Operator.Like, [field("SourceName"), literal("LF%")]),
        ua.ContentFilterElement(Operator.Not, [ua.ElementOperand(0)]),
    ],
)
async def test_a_filter_that_would_hide_every_alarm_is_refused(gateway, element):
    wire = await Wire(gateway.client).open()
    assert (await wire.watch_alarms(element)).StatusCode.is_bad()


async def test_a_field_that_no_event_has_is_null(gateway):
    wire, unknown = await Wire(gateway.client).open(), ["Nothing", "lineage", "__class__"]
    source = ua.RelativePath([ua.RelativePathElement(TargetName=ua.QualifiedName("SourceName"))])
    ours = [ua.AttributeOperand(BrowsePath=source), literal("LF1.Alarm")]
    await wire.watch_alarms(ua.ContentFilterElement(Operator.Equals, ours), also=unknown)
    gateway.send(alarm_on="too cold")
    event = await wire.hears_alarm("too cold")
    assert [event[name] for name in unknown] == [None] * 3
