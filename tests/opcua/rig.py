"""A gateway that a test steers, and clients that show what is on the wire."""

import asyncio
import contextlib
import itertools
import json
import os
from pathlib import Path
from unittest import mock

from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from meltgate.certificates import own_certificate
from meltgate.service.assembly import BATH_TABLES
from support import GatewayProcess, until

HERE = Path(__file__).parent
PASSWORD = "tap at 1650 °C"
SMALL_BYTES = 8192
_heats = itertools.count(1)


class Steered(GatewayProcess):
    def __init__(self, folder, opcua=None, **extra):
        settings = {
            "stations": {"LF1": {"stage": "lf"}},
            "sources": {"script": {"file": "scans"}},
            "predictors": {name: {"enabled": False} for name in BATH_TABLES} | {"puppet": {}},
            "deadline_s": 20,
            "opcua": opcua or {},
        }
        outside = [HERE / "outside", HERE.parent / "host" / "outside", os.getenv("PYTHONPATH", "")]
        super().__init__(
            folder, settings | extra, {"PYTHONPATH": os.pathsep.join(map(str, outside))}
        )
        self.new_heat()

    def send(self, **scan):
        with (self.folder / "scans").open("a") as file:
            file.write(json.dumps(scan) + "\n")

    def new_heat(self, energy_kwh=100):
        """In another ladle, or the new id might be taken for a correction of the old one."""
        self.heat = f"H{(number := next(_heats))}"
        self.send(
            heat=self.heat,
            ladle=1 + number % 9,
            energy_kwh=energy_kwh,
            quality_on="good",
            alarm_on="no",
        )

    async def serve(self, energy_kwh, quality="good"):
        """Returns once the tag shows it."""
        self.send(energy_kwh=energy_kwh, quality_on=quality)
        await self.shows("LF1.Value", None if quality == "bad" else energy_kwh)
        await self.turns("LF1.Value", quality)

    async def new_client(self, identity=None, user=None, password=PASSWORD):
        """`identity` is a certificate and its key, with which to encrypt."""
        client = Client(self.url, timeout=30, watchdog_intervall=30)
        if identity:
            ours = self.state / "certificates" / "own.der"
            await client.set_security(SecurityPolicyBasic256Sha256, *identity, None, ours)
        if user:
            client.set_user(user)
            client.set_password(password)
        return client

    @contextlib.asynccontextmanager
    async def connected(self, *arguments, **options):
        client = await self.new_client(*arguments, **options)
        await client.connect()
        try:
            yield client
        finally:
            with contextlib.suppress(Exception):
                await client.disconnect()


def new_identity(folder):
    return own_certificate(folder)


def tag(name):
    return ua.NodeId(name, 2)


async def standard(client, name):
    return await client.get_node(getattr(ua.ObjectIds, name)).read_value()


@contextlib.asynccontextmanager
async def bare_channel(client):
    """A channel with no session, on which a test may break the rules that a client keeps."""
    await client.connect_socket()
    try:
        await client.send_hello()
        await client.open_secure_channel()
        yield client.uaclient
    finally:
        client.disconnect_socket()
        await asyncio.sleep(0)


@contextlib.asynccontextmanager
async def small_client(gateway, stated_by, identity=None):
    """Its `sizes` are the bytes on the wire of each message's chunks."""
    client = await gateway.new_client(identity)
    await client.connect_socket()
    protocol, client.sizes = client.uaclient.protocol, []
    receive = protocol._connection.receive_from_header_and_body

    def measured(header, body):
        if isinstance(message := receive(header, body), ua.Message):
            client.sizes.append([each.MessageHeader.packet_size for each in message._chunks])
        return message

    async def create_session(asked):
        asked.MaxResponseMessageSize = SMALL_BYTES if stated_by == "session" else 0
        return await create(asked)

    protocol._connection.receive_from_header_and_body = measured
    create, client.uaclient.create_session = client.uaclient.create_session, create_session
    client.max_chunkcount = 1 if stated_by == "chunks" else 0
    client.max_messagesize = SMALL_BYTES if stated_by == "hello" else 0

    class Hello(ua.Hello):
        def __init__(self):
            super().__init__(ReceiveBufferSize=SMALL_BYTES if stated_by == "chunks" else 65_535)

    with mock.patch.object(ua, "Hello", Hello):
        await client.send_hello()
    await client.open_secure_channel()
    await client.create_session()
    await client.activate_session()
    try:
        yield client
    finally:
        await client.disconnect()
    # A limit in bytes is on the body. One chunk's header, signature and padding come on top.
    assert max(map(sum, client.sizes)) <= SMALL_BYTES + (0 if stated_by == "chunks" else 72)


async def open_session(channel, timeout_ms=60_000, token=None, certificate=None):
    """Whatever the endpoints offer, and with no task that keeps it alive."""
    created = await channel.create_session(
        ua.CreateSessionParameters(
            ClientNonce=bytes(32), ClientCertificate=certificate, RequestedSessionTimeout=timeout_ms
        )
    )
    token = token or ua.AnonymousIdentityToken("anonymous")
    await channel.activate_session(ua.ActivateSessionParameters(UserIdentityToken=token))
    return created


class Wire:
    """A subscription's notifications in the order in which they were sent."""

    def __init__(self, client):
        self.channel, self.changes, self.events, self._names = client.uaclient, [], [], []

    async def open(self, interval_ms=10, most=0):
        asked = ua.CreateSubscriptionParameters(interval_ms, 10_000, 100, most, True)
        self.granted = await self.channel.create_subscription(asked, self._published)
        self.id = self.granted.SubscriptionId
        return self

    async def watch(self, *names, filter=None, queue=100, index_range=None, sampling_ms=0):
        targets = [ua.ReadValueId(tag(name), ua.AttributeIds.Value, index_range) for name in names]
        return await self._create(names, targets, filter, queue, sampling_ms)

    async def watch_alarms(self, *where, also=(), node=ua.ObjectIds.Server):
        paths = ["EventId", "EventType", "SourceName", "Message", "Quality", "Retain", *also]
        self._fields = [*paths, "ActiveState/Id", "AckedState/Id", "ClientUserId", "Condition"]
        condition = ua.SimpleAttributeOperand(
            ua.NodeId(ua.ObjectIds.ConditionType), [], ua.AttributeIds.NodeId
        )
        wanted = ua.EventFilter(
            [*map(field, self._fields[:-1]), condition], ua.ContentFilter(list(where))
        )
        node = tag(node) if isinstance(node, str) else ua.NodeId(node)
        target = ua.ReadValueId(node, ua.AttributeIds.EventNotifier)
        return (await self._create(["events"], [target], wanted, 0))[0]

    async def publishing(self, enabled):
        await self.channel.set_publishing_mode(ua.SetPublishingModeParameters(enabled, [self.id]))

    def values(self, name):
        return [data.Value.Value for each, data in self.changes if each == name]

    async def hears(self, name, value):
        await until(lambda: self.values(name)[-1:] == [value], wanted=f"{name} = {value}")

    async def hears_alarm(self, message):
        def heard():
            return next((e for e in self.events if e["Message"].Text == message), None)

        return await until(heard, wanted=message)

    async def _create(self, names, targets, filter, queue, sampling_ms=0):
        requests = []
        for name, target in zip(names, targets, strict=True):
            asked = ua.MonitoringParameters(len(self._names), sampling_ms, filter, queue, True)
            requests.append(
                ua.MonitoredItemCreateRequest(target, ua.MonitoringMode.Reporting, asked)
            )
            self._names.append(name)
        return await self.channel.create_monitored_items(
            ua.CreateMonitoredItemsParameters(self.id, ua.TimestampsToReturn.Both, requests)
        )

    async def _published(self, result):
        for data in result.NotificationMessage.NotificationData or ():
            for item in getattr(data, "MonitoredItems", ()):
                self.changes.append((self._names[item.ClientHandle], item.Value))
            for event in getattr(data, "Events", ()):
                values = [each.Value for each in event.EventFields]
                self.events.append(dict(zip(self._fields, values, strict=True)))


def field(path):
    names = [ua.QualifiedName(name) for name in path.split("/")]
    return ua.SimpleAttributeOperand(
        ua.NodeId(ua.ObjectIds.BaseEventType), names, ua.AttributeIds.Value
    )


async def call(client, owner, method, *arguments):
    """The whole result, good or not. A number names a standard node."""
    owner, method = (ua.NodeId(n) if isinstance(n, int) else n for n in (owner, method))
    variants = [each if isinstance(each, ua.Variant) else ua.Variant(each) for each in arguments]
    return (await client.uaclient.call([ua.CallMethodRequest(owner, method, variants)]))[0]
