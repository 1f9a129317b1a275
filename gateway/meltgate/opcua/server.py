"""Putting the server together, and running it beside the gateway."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from asyncua import ua

from meltgate.api import UserError
from meltgate.opcua.access import AccessControl
from meltgate.opcua.alarms import Alarms
from meltgate.opcua.history import HistoryService
from meltgate.opcua.identity import Identity
from meltgate.opcua.methods import answer_methods
from meltgate.opcua.nodes import NAMESPACE, address_space
from meltgate.opcua.server_object import ServerObject
from meltgate.opcua.stack import Server
from meltgate.opcua.values import ValueWriter
from meltgate.service.gateway import Gateway

_UPKEEP_S = 0.5
_REVIEW_S = 1.0
_log = logging.getLogger(__name__)


async def with_nodes(gateway: Gateway) -> tuple[Server, list[ua.NodeId]]:
    """A server that does not listen yet, and the nodes of our namespace in it."""
    settings = gateway.settings
    server = Server(settings.opcua, AccessControl(settings.opcua, settings.state))
    await server.init()
    await server.register_namespace(NAMESPACE)
    items = address_space(gateway.outputs.values(), (m for _, m in gateway.methods.values()))
    server.add(items)
    return server, [item.RequestedNewNodeId for item in items]


@asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[None]:
    settings = gateway.settings.opcua
    identity = Identity(gateway)
    _, (server, _) = await asyncio.gather(identity.load(), with_nodes(gateway))
    await server.identify(identity.certificate, identity.key)
    await identity.review(server)
    server.keep_history(HistoryService(gateway.settings.state, gateway.outputs.values()).read)
    answer_methods(server, gateway)
    alarms, itself = Alarms(server, gateway.outputs, gateway.journal), ServerObject(server, gateway)
    await itself.describe()
    for part in (ValueWriter(server, gateway.outputs), alarms, itself):
        await gateway.tag_table.listen(part.show)
    try:
        await server.start()
    except OSError as error:
        cure = "change [opcua]"
        raise UserError(f"cannot listen on {settings.url} ({error.strerror}): {cure}") from error
    gateway.addresses["opcua"] = settings.url
    if settings.takes_unencrypted and not settings.on_loopback:
        _log.warning("allow_unencrypted lets anyone who reaches %s read every tag", settings.url)

    async def keep_up() -> None:
        while True:
            alarms.catch_up()
            await itself.count()
            await asyncio.sleep(_UPKEEP_S)

    async def review_certificates() -> None:
        while True:
            await asyncio.sleep(_REVIEW_S)
            await identity.review(server)

    tasks = [asyncio.create_task(work) for work in (keep_up(), review_certificates())]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await server.stop()
