"""Starting and stopping the server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from asyncua import Server, ua

from meltgate.api import UserError
from meltgate.opcua.nodes import NAMESPACE, address_space
from meltgate.opcua.values import Values
from meltgate.service.gateway import Gateway


@asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[None]:
    settings, board = gateway.settings.opcua, gateway.board
    server = Server()
    await server.init()
    url = f"opc.tcp://{settings.host}:{settings.port}"
    server.set_endpoint(url)
    server.set_server_name("meltgate")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    server.set_identity_tokens([ua.AnonymousIdentityToken])
    server.allow_remote_admin(False)
    await server.register_namespace(NAMESPACE)
    for added in await server.iserver.isession.add_nodes(
        list(address_space(board.outputs.values()))
    ):
        added.StatusCode.check()
    await board.listen(Values(server, board.outputs).show)
    try:
        await server.start()
    except OSError as error:
        raise UserError(f"cannot listen on {url} ({error.strerror}): change [opcua]") from error
    gateway.addresses["opcua"] = url
    try:
        yield
    finally:
        await server.stop()
