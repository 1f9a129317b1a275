"""HistoryRead, from a journal that a test has filled."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from asyncua import ua

from meltgate.api import Cause, Estimate, bad
from meltgate.journal import Journal
from opcua.rig import small_client, tag
from support import until

BEGINNING = datetime.now(UTC).replace(microsecond=123456) - timedelta(days=1)
COUNT = 12_000


def at(second):
    return BEGINNING + timedelta(seconds=second)


@pytest.fixture(scope="module", autouse=True)
def past(_open):
    """A value a second that counts the seconds, finer than microseconds; the third is Bad."""
    estimates = [
        Estimate("LF1.Value", "7", BEGINNING.timestamp() + i - 3e-7, float(i), i - 1.0, i + 1.0)
        for i in range(COUNT)
    ]
    estimates[2] = Estimate.none("LF1.Value", estimates[2].time, bad(Cause.STALE_INPUT, "lost"))
    with closing(Journal(_open.state, 90, 8000)) as journal:
        journal.add_estimates(estimates)


async def read(gateway, start, end, count=0, bounds=False, name="LF1.Value"):
    start, end = (None if second is None else at(second) for second in (start, end))
    return await gateway.node(name).read_raw_history(start, end, count, bounds)


def values(history):
    return [data.Value.Value for data in history]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ((3, 6), [3, 4, 5]),
        ((6, 3), [6, 5, 4]),
        ((4, 4), [4]),
        ((3, None, 2), [3, 4]),
        ((None, 6, 2), [6, 5]),
        ((3.2, 3.8), []),
        ((3.5, 5.5, 0, True), [3, 4, 5, 6]),
        ((5.5, 3.5, 0, True), [6, 5, 4, 3]),
        ((3, 5, 0, True), [3, 4, 5]),
        ((4, 4, 0, True), [4, 5]),
        ((3.2, 3.8, 0, True), [3, 4]),
        ((-5, 0.5, 0, True), [None, 0, 1]),
    ],
)
async def test_a_span_holds_its_start_but_not_its_end(gateway, asked, expected):
    assert values(await read(gateway, *asked)) == expected


async def test_history_shows_what_the_tag_and_its_children_showed(gateway):
    good, lost = await read(gateway, 1, 3)
    assert (good.SourceTimestamp, good.StatusCode.name) == (at(1), "Good")
    assert (lost.Value.Value, lost.StatusCode.name) == (None, "BadNoCommunication")
    assert values(await read(gateway, 1, 3, name="LF1.Value.Valid")) == [True, False]
    assert values(await read(gateway, 1, 3, name="LF1.Value.High")) == [2, None]


async def test_continuation_points_give_each_value_once(gateway):
    assert values(await read(gateway, 3, COUNT)) == list(range(3, COUNT))
    for ends, expected in (((3.5, 6.5), [3, 4, 5, 6, 7]), ((6.5, 3.5), [7, 6, 5, 4, 3])):
        details, point, seen = ua.ReadRawModifiedDetails(False, *map(at, ends), 1, True), None, []
        while point or not seen:
            result = await gateway.node("LF1.Value").history_read(details, point)
            seen, point = seen + values(result.HistoryData.DataValues), result.ContinuationPoint
        assert seen == expected


async def test_a_small_client_gets_a_long_history_in_pieces_that_fit(gateway):
    async with small_client(gateway, "chunks") as client:
        history = await client.get_node(tag("LF1.Value")).read_raw_history(
            at(3), at(3000), 0, False
        )
    assert values(history) == list(range(3, 3000))


async def test_what_is_served_now_becomes_history(gateway):
    await gateway.serve(1234, "uncertain")

    async def kept():
        return 1234 in values(await read(gateway, None, 10**6, 5))

    await until(kept)


async def test_only_tags_with_history_say_that_they_have_it(gateway):
    for name, kept in (("LF1.Value", True), ("LF1.Value.Sequence", False)):
        node = gateway.node(name)
        assert (await node.read_attribute(ua.AttributeIds.Historizing)).Value.Value is kept
        assert (ua.AccessLevel.HistoryRead in await node.get_access_level()) is kept


@pytest.mark.parametrize(
    ("name", "details", "point", "status"),
    [
        ("Nothing", None, None, "BadNodeIdUnknown"),
        ("Gateway.Heartbeat", None, None, "BadHistoryOperationUnsupported"),
        ("LF1.Value", ua.ReadAtTimeDetails(), None, "BadHistoryOperationUnsupported"),
        ("LF1.Value", None, b"junk", "BadContinuationPointInvalid"),
    ],
)
async def test_what_history_cannot_answer_is_refused(gateway, name, details, point, status):
    details = details or ua.ReadRawModifiedDetails(False, at(0), at(9))
    assert (await gateway.node(name).history_read(details, point)).StatusCode.name == status


async def test_an_index_range_is_refused_and_not_ignored(gateway):
    details = ua.ReadRawModifiedDetails(False, at(0), at(5))
    part = ua.HistoryReadValueId(gateway.node("LF1.Value.HeatId").nodeid, "0:1")
    asked = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, False, [part])
    (result,) = await gateway.client.uaclient.history_read(asked)
    assert result.StatusCode.name == "BadHistoryOperationUnsupported"


async def test_long_reads_that_interleave_each_get_their_own_values(gateway):
    details = ua.ReadRawModifiedDetails(False, at(3), at(COUNT), 0, False)
    low, high = (gateway.node(f"LF1.Value.{end}") for end in ("Low", "High"))
    point = (await low.history_read(details)).ContinuationPoint
    assert (await high.history_read(details)).ContinuationPoint == point
    for node, last in ((low, COUNT - 2), (high, COUNT)):
        assert values((await node.history_read(details, point)).HistoryData.DataValues)[-1] == last
