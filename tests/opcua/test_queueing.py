"""Queues and messages, as clients that make each publish request themselves see them."""

import asyncio
import contextlib
import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import pytest
import pytest_asyncio
from asyncua import Client, ua
from asyncua.ua.ua_binary import struct_from_binary

from meltgate.api import Output
from meltgate.opcua.access import AccessControl
from meltgate.opcua.nodes import NAMESPACE, address_space
from meltgate.opcua.stack import Server
from meltgate.settings.opcua import OpcUaSettings
from opcua.rig import bare_channel, open_session, tag
from support import free_port, until

Mode, Stamps, Trigger = ua.MonitoringMode, ua.TimestampsToReturn, ua.DataChangeTrigger
Codes = ua.StatusCodes
FLAG, NUMBERS = "LF1.Value.Valid", ["LF1.Value", "LF1.Value.Low"]
OVERFLOW = 0x480
EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
pytestmark = pytest.mark.asyncio(loop_scope="module")


@dataclass(frozen=True)
class Sample:
    value: object
    status: int = Codes.Good
    source: datetime | None = EPOCH
    server: datetime | None = EPOCH


class Shop:
    """The server alone, with tags that a test writes."""

    def __init__(self, server, url):
        self.server, self.url, self.shown = server, url, {}

    async def write(self, name, sample):
        self.shown[name] = sample
        kind = ua.VariantType.Boolean if name == FLAG else ua.VariantType.Float
        value = ua.Variant() if sample.value is None else ua.Variant(sample.value, kind)
        status = ua.StatusCode(sample.status)
        await self.server.put(tag(name), ua.DataValue(value, status, sample.source, sample.server))

    @contextlib.asynccontextmanager
    async def subscriber(self, interval_ms=10, keep_alive=1, most=0, timeout_ms=60_000):
        async with bare_channel(Client(self.url, timeout=30)) as channel:
            await open_session(channel, timeout_ms)
            subscriber = Subscriber(channel, most)
            asked = ua.CreateSubscriptionParameters(interval_ms, 0, keep_alive, most, True)
            request = ua.CreateSubscriptionRequest(Parameters=asked)
            granted = await subscriber.ask(request, ua.CreateSubscriptionResponse)
            subscriber.id = granted.Parameters.SubscriptionId
            yield subscriber


class Subscriber:
    def __init__(self, channel, most):
        self.channel, self.most = channel, most

    async def ask(self, request, response):
        return struct_from_binary(response, await self.channel.protocol.send_request(request, 30))

    async def publish(self, *acknowledged):
        request = ua.PublishRequest()
        request.Parameters.SubscriptionAcknowledgements = [
            ua.SubscriptionAcknowledgement(self.id, number) for number in acknowledged
        ]
        return (await self.ask(request, ua.PublishResponse)).Parameters

    async def republish(self, number):
        request = ua.RepublishRequest(Parameters=ua.RepublishParameters(self.id, number))
        return (await self.ask(request, ua.RepublishResponse)).NotificationMessage

    async def watch(self, name, asked=None, mode=Mode.Reporting, stamps=Stamps.Both):
        target = ua.ReadValueId(tag(name), ua.AttributeIds.Value)
        request = ua.MonitoredItemCreateRequest(target, mode, asked or ua.MonitoringParameters())
        (result,) = await self.channel.create_monitored_items(
            ua.CreateMonitoredItemsParameters(self.id, stamps, [request])
        )
        result.StatusCode.check()
        return result.MonitoredItemId


def changes(result):
    lists = result.NotificationMessage.NotificationData
    return [change for each in lists for change in each.MonitoredItems]


def values(result):
    return [change.Value.Value.Value for change in changes(result)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def _shop(tmp_path_factory):
    settings = OpcUaSettings(port=free_port())
    server = Server(settings, AccessControl(settings, tmp_path_factory.mktemp("state")))
    await server.init()
    await server.register_namespace(NAMESPACE)
    server.add(address_space([Output("LF1.Value", "A number", "K", (0, 100))], []))
    await server.identify(None, None)
    await server.start()
    yield Shop(server, settings.url)
    await server.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def shop(_shop):
    for name, value in {FLAG: True, **dict.fromkeys(NUMBERS, 0.0)}.items():
        await _shop.write(name, Sample(value))
    yield _shop
    space = _shop.server.iserver.aspace
    watched = [space[tag(name)].attributes[ua.AttributeIds.Value] for name in _shop.shown]
    await until(lambda: not any(each.datachange_callbacks for each in watched))


@dataclass
class Reference:
    """A monitored item as OPC UA part 4 describes it, with a queue of its own."""

    name: str
    mode: Mode = Mode.Disabled
    last: Sample | None = None
    queue: list = field(default_factory=list)

    def choose(self, rng, handle):
        self.handle, self.stamps = handle, rng.choice([Stamps.Both] * 4 + list(Stamps)[:4])
        self.size, self.discard_oldest = rng.choice([1, 1, 2, 5, 100]), rng.random() < 0.5
        self.trigger = rng.choice([Trigger.StatusValue] * 3 + list(Trigger))
        self.band = None if self.name == FLAG else rng.choice([None, None, 1.5])
        kind = ua.DeadbandType.Absolute if self.band else ua.DeadbandType.None_
        wanted = ua.DataChangeFilter(self.trigger, kind, self.band or 0)
        return ua.MonitoringParameters(handle, 0, wanted, self.size, self.discard_oldest)

    def set_mode(self, mode, shown):
        self.mode = mode
        if mode == Mode.Disabled:
            self.last, self.queue = None, []
        self.sample(shown)

    def sample(self, new):
        if self.mode != Mode.Disabled and self.is_news(self.last, new):
            self.last = new
            source = new.source if self.stamps in (Stamps.Source, Stamps.Both) else None
            server = new.server if self.stamps in (Stamps.Server, Stamps.Both) else None
            self.queue.append(replace(new, source=source, server=server))
            self.fit()

    def is_news(self, old, new):
        if old is None or old.status != new.status:
            return True
        if self.trigger == Trigger.Status:
            return False
        if self.band and new.value is not None:
            return abs(new.value - old.value) > self.band
        restamped = self.trigger == Trigger.StatusValueTimestamp and old.source != new.source
        return old.value != new.value or restamped

    def fit(self):
        queue = self.queue
        if self.name == FLAG:
            while len(queue) > 1 and (len(queue) > 2 or queue[-2].value or not queue[-1].value):
                del queue[-2 if queue[-1].value else 0]
            return
        while len(queue) > self.size:
            lost, marked = (0, 0) if self.discard_oldest else (-2, -1)
            del queue[lost]
            if self.size > 1:
                queue[marked] = replace(queue[marked], status=queue[marked].status | OVERFLOW)


def any_sample(rng, name):
    source, server = (EPOCH + timedelta(seconds=rng.randrange(n)) for n in (2, 10**6))
    if name == FLAG:
        return Sample(rng.random() < 0.5, Codes.Good, source, server)
    status = rng.choice([Codes.Good] * 20 + [Codes.UncertainSubNormal, Codes.BadNoData])
    value = None if status == Codes.BadNoData else float(rng.randrange(5))
    return Sample(value, status, source, server)


async def check_a_message(subscriber, items):
    reporting = {item.handle: item for item in items if item.mode == Mode.Reporting}
    waiting = sum(len(item.queue) for item in reporting.values())
    result = await subscriber.publish()
    assert len(changes(result)) == min(waiting, subscriber.most or waiting)
    assert result.MoreNotifications == (waiting > len(changes(result)))

    def rank(item):
        return 1 if item.name != FLAG else 2 if item.queue[0].value else 0

    for change in changes(result):
        item, data = reporting[change.ClientHandle], change.Value
        assert rank(item) == min(rank(each) for each in reporting.values() if each.queue)
        stamps = data.SourceTimestamp, data.ServerTimestamp
        assert Sample(data.Value.Value, data.StatusCode.value, *stamps) == item.queue.pop(0)


@pytest.mark.parametrize("seed", range(6))
async def test_items_that_share_a_log_behave_as_if_each_had_its_own_queue(shop, seed):
    rng = random.Random(seed)
    async with shop.subscriber() as one, shop.subscriber(most=rng.choice([1, 3, 40])) as other:
        held = {one: {}, other: {}}
        for step in range(250):
            client = rng.choice([one, other])
            items, channel = held[client], client.channel
            act = rng.choices(
                ["write", "publish", "create", "modify", "mode", "delete"], [8, 6, 2, 2, 2, 1]
            )[0]
            number = rng.choice(list(items)) if items else None
            if act == "write":
                for name in rng.choices([FLAG, *NUMBERS], k=rng.choice([1, 1, 1, 3, 12, 900])):
                    await shop.write(name, any_sample(rng, name))
                    for item in [*held[one].values(), *held[other].values()]:
                        if item.name == name:
                            item.sample(shop.shown[name])
            elif act == "publish":
                await check_a_message(client, items.values())
            elif act == "create" or number is None:
                item = Reference(rng.choice([FLAG, *NUMBERS, NUMBERS[0]]))
                asked, mode = item.choose(rng, step), rng.choice([Mode.Reporting] * 4 + list(Mode))
                items[await client.watch(item.name, asked, mode, item.stamps)] = item
                item.set_mode(mode, shop.shown[item.name])
            elif act == "modify":
                item = items[number]
                request = ua.MonitoredItemModifyRequest(number, item.choose(rng, step))
                await channel.modify_monitored_items(
                    ua.ModifyMonitoredItemsParameters(client.id, item.stamps, [request])
                )
                item.fit()
                item.sample(shop.shown[item.name])
            elif act == "mode":
                mode = rng.choice([Mode.Reporting, *Mode])
                await channel.set_monitoring_mode(
                    ua.SetMonitoringModeParameters(client.id, mode, [number])
                )
                items[number].set_mode(mode, shop.shown[items[number].name])
            else:
                await channel.delete_monitored_items(
                    ua.DeleteMonitoredItemsParameters(client.id, [number])
                )
                del items[number]


async def test_a_message_can_be_had_again_until_it_is_acknowledged(shop):
    async with shop.subscriber() as client:
        await client.watch("LF1.Value")
        first, keep_alive = await client.publish(), await client.publish()
        await shop.write("LF1.Value", Sample(1.0))
        second = await client.publish()
        results = first, keep_alive, second
        assert [values(each) for each in results] == [[0], [], [1]]
        assert [each.NotificationMessage.SequenceNumber for each in results] == [1, 2, 2]
        assert second.AvailableSequenceNumbers == [1, 2]
        assert abs(second.NotificationMessage.PublishTime - datetime.now(UTC)) < timedelta(hours=1)
        assert await client.republish(1) == first.NotificationMessage

        after = await client.publish(1)
        assert (after.AvailableSequenceNumbers, after.Results) == ([2], [ua.StatusCode()])
        with pytest.raises(ua.uaerrors.BadMessageNotAvailable):
            await client.republish(1)
        again = await client.publish(1, 99)
        assert [each.name for each in again.Results] == ["BadSequenceNumberUnknown"] * 2
        for value in range(2, 30):
            await shop.write("LF1.Value", Sample(float(value)))
            after = await client.publish()
        assert after.AvailableSequenceNumbers == list(range(11, 31))


async def test_messages_are_an_interval_apart(shop):
    async with shop.subscriber(interval_ms=100, keep_alive=100) as client:
        await client.watch("LF1.Value")
        first = await client.publish()
        second = asyncio.create_task(client.publish())
        await client.channel.read_attributes([tag(FLAG)], ua.AttributeIds.Value)
        await shop.write("LF1.Value", Sample(1.0))
        assert values(await second) == [1]
        times = [each.NotificationMessage.PublishTime for each in (first, second.result())]
        assert timedelta(seconds=0.1) <= times[1] - times[0] < timedelta(seconds=10)


async def test_a_subscription_whose_client_never_asks_ends_and_says_so(shop):
    async with shop.subscriber(timeout_ms=1000) as client:
        await client.watch("LF1.Value")

        async def ended():
            await client.channel.read_attributes([tag(FLAG)], ua.AttributeIds.Value)
            return not list(shop.server.subscriptions())

        await until(ended)
        last = await client.publish(1)
        (change,) = last.NotificationMessage.NotificationData
        assert (last.SubscriptionId, change.Status.name) == (client.id, "BadTimeout")
        assert last.NotificationMessage.SequenceNumber == 1
        assert [each.name for each in last.Results] == ["BadSubscriptionIdInvalid"]
        with pytest.raises(ua.uaerrors.BadNoSubscription):
            await client.publish()


async def test_waiting_requests_are_refused_when_the_last_subscription_is_deleted(shop):
    async with shop.subscriber(keep_alive=10_000) as client:
        await client.publish()
        asked = ua.CreateSubscriptionParameters(30_000, 0, 1, 0, True)
        request = ua.CreateSubscriptionRequest(Parameters=asked)
        other = (await client.ask(request, ua.CreateSubscriptionResponse)).Parameters
        await client.publish()
        waiting = [asyncio.create_task(client.publish()) for _ in range(3)]
        for number in (other.SubscriptionId, client.id):
            await client.channel.read_attributes([tag(FLAG)], ua.AttributeIds.Value)
            assert not any(each.done() for each in waiting)
            request = ua.DeleteSubscriptionsRequest()
            request.Parameters.SubscriptionIds = [number]
            await client.ask(request, ua.DeleteSubscriptionsResponse)
        errors = await asyncio.gather(*waiting, return_exceptions=True)
        assert [type(each) for each in errors] == [ua.uaerrors.BadNoSubscription] * 3


async def test_no_subscriber_is_always_served_last(shop):
    async with contextlib.AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(shop.subscriber(keep_alive=999)) for _ in "abc"]
        for client in clients:
            await client.watch("LF1.Value")
            await client.publish()
        last, value = set(), 0.0

        async def each_has_been_last():
            nonlocal value
            asking = asyncio.gather(*(client.publish() for client in clients))
            await asyncio.sleep(0.02)  # An interval must pass, so that all are due at once.
            await shop.write("LF1.Value", Sample(value := value + 1))
            latest = max(await asking, key=lambda result: result.NotificationMessage.PublishTime)
            last.add(latest.SubscriptionId)
            return len(last) == len(clients)

        await until(each_has_been_last)
