"""A Level-2 server, and a network to it, that misbehave on request."""

import asyncio
import contextlib
import itertools
import time
from datetime import UTC, datetime

from asyncua import Server, ua

_serials = itertools.count(1)


@contextlib.asynccontextmanager
async def running(server):
    server.set_endpoint("opc.tcp://127.0.0.1:0")
    server.disable_clock()
    async with server:
        yield server
    for session in list(server.iserver._external_sessions.values()):
        await session.close_session()


async def open_server():
    server = Server()
    await server.init()
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    return server


class Plc:
    """One test's tags, in a namespace of their own. A tag exists from its first write."""

    def __init__(self, server):
        self.server, self.uri = server, f"urn:plc:{next(_serials)}"
        self.url = f"opc.tcp://127.0.0.1:{server.bserver.port}"
        self.ahead_s = 0.0
        """How wrong the clock is that stamps the tags."""
        self.historized = set()
        self.forgetting = False
        """The history is not being written."""

    def node(self, name):
        return f"nsu={self.uri};s={name}"

    def settings(self, station="LF1", **tags):
        """Each signal's tag has the signal's name; its other settings are given here."""
        wired = {signal: {"node": self.node(signal)} | more for signal, more in tags.items()}
        return {"url": self.url, "tags": {station: wired}}

    async def write(self, at=None, status="Good", **values):
        """All with one timestamp, and in one message."""
        index = await self.server.register_namespace(self.uri)
        at = at or time.time() + self.ahead_s
        space, code = self.server.iserver.aspace, ua.StatusCode(getattr(ua.StatusCodes, status))
        history = self.server.iserver.history_manager.storage
        for name, value in values.items():
            node = ua.NodeId(name, index)
            if node not in space:
                anything = ua.NodeId(ua.ObjectIds.BaseDataType)
                await self.server.nodes.objects.add_variable(node, name, None, datatype=anything)
                if name in self.historized:
                    level = ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead
                    await self.server.get_node(node).set_attr_bit(*level)
                    await history.new_historized_node(node, None)
            data = ua.DataValue(value, code, SourceTimestamp=datetime.fromtimestamp(at, UTC))
            (await space.write_attribute_value(node, ua.AttributeIds.Value, data)).check()
            if name in self.historized and not self.forgetting:
                await history.save_node_value(node, data)
        return at

    async def delete(self, name):
        index = await self.server.get_namespace_index(self.uri)
        await self.server.delete_nodes([self.server.get_node(ua.NodeId(name, index))])

    async def flush(self, heard):
        """Wait until all that was written has been heard. The source must read `delay_min`."""
        await self.write(delay_min=(mark := next(_serials)))
        await heard.shows("delay_min", mark)

    @contextlib.asynccontextmanager
    async def beating(self):
        async def beat():
            while True:
                await self.write(beat=next(_serials))
                await asyncio.sleep(0.05)

        task = asyncio.create_task(beat())
        try:
            yield
        finally:
            task.cancel()


class Cable:
    """A TCP relay to a server on loopback."""

    def __init__(self, port):
        self.port, self.delay_s, self.swallowing = port, 0.0, False
        self._listener, self._own_port, self._writers, self._relays = None, 0, [], []

    @property
    def url(self):
        return f"opc.tcp://127.0.0.1:{self._own_port}"

    async def plug_in(self):
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", self._own_port)
        self._own_port = self._listener.sockets[0].getsockname()[1]

    async def pull_out(self):
        self._listener.close()
        while self._relays:
            for writer in self._writers:
                writer.transport.abort()
            await asyncio.sleep(0.01)

    async def _relay(self, reader, writer):
        self._relays.append(writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
        self._writers += [writer, far_writer]
        await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer, True))
        self._relays.remove(writer)

    async def _pass(self, reader, writer, answers=False):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                await asyncio.sleep(self.delay_s * answers)
                if not self.swallowing:
                    writer.write(data)
