"""The server as a whole: endpoints, limits, starting and stopping."""

import asyncio
import contextlib
import gc
import itertools
import math
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import asyncua
from asyncua import ua
from asyncua.server.internal_server import InternalServer
from cryptography import x509

from meltgate.certificates import application_uri, der, thumbprint
from meltgate.opcua import limits
from meltgate.opcua.access import AccessControl
from meltgate.opcua.stack.address_space import NodeManagement
from meltgate.opcua.stack.change_logs import ChangeLogs
from meltgate.opcua.stack.channel import Listener
from meltgate.opcua.stack.scheduler import Scheduler
from meltgate.opcua.stack.session import Session
from meltgate.opcua.stack.transport import MessageLimits
from meltgate.settings.opcua import OpcUaSettings

_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_LAST_WORD_S = 2.0
_WITHHELD = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadNotReadable))
Answer = Callable[[Session, ua.NodeId, list[Any]], Awaitable[ua.CallMethodResult]]


class _SharedState(InternalServer):
    """What every session shares."""

    def __init__(self, settings: OpcUaSettings, access: AccessControl) -> None:
        super().__init__()
        self.settings, self.access = settings, access
        self.node_mgt_service = NodeManagement(self.aspace)
        # asyncua's default lets `admin` in with any password. Sessions ask `access` instead.
        self.user_manager = None
        self.certificates: dict[bytes, x509.Certificate] = {}
        """Ours that a client may address, by thumbprint. They share one key."""
        self.answers: dict[ua.NodeId, Answer] = {}
        self.subscription_ids, self.scheduler = itertools.count(1), Scheduler()
        self.change_logs = ChangeLogs(self.aspace)
        self.min_session_timeout_ms = limits.SHORTEST_SESSION_S * 1000
        self.max_session_timeout_ms = settings.session_timeout_s * 1000
        self.max_connections = 2 * settings.max_sessions + 20

    @property
    def sessions(self) -> list[Session]:
        return [each for each in self._external_sessions.values() if each.is_activated()]

    def create_session(self, name: Any, external: bool) -> Session:
        return Session(self, name)

    def lookup_external_session(self, auth_token: ua.NodeId) -> None:
        """Never: asyncua's tokens count up from 1000, so anyone could take over a session."""

    async def load_standard_address_space(self, shelf_file: None) -> None:
        """Without garbage collection, which would take a third of the time and find nothing."""
        gc.disable()
        try:
            await super().load_standard_address_space()
        finally:
            gc.freeze()
            gc.enable()


class Server(asyncua.Server):
    def __init__(self, settings: OpcUaSettings, access: AccessControl) -> None:
        super().__init__(_SharedState(settings, access))
        self.name, self.product_uri = "meltgate", "urn:meltgate"
        self.application_type = ua.ApplicationType.Server
        self.set_endpoint(settings.url)  # Otherwise asyncua binds every address.
        chunks = math.ceil(limits.MESSAGE_BYTES / 8000)
        self.limits = MessageLimits(
            limits.CHUNK_BYTES, limits.CHUNK_BYTES, chunks, limits.MESSAGE_BYTES
        )

    async def init(self) -> None:
        """Withhold two obsolete type dictionaries, of which one Read could ask for gigabytes."""
        await super().init()
        for dictionary in (ua.ObjectIds.OpcUa_BinarySchema, ua.ObjectIds.OpcUa_XmlSchema):
            await self.put(ua.NodeId(dictionary), _WITHHELD)

    async def identify(self, certificate: x509.Certificate | None, key: Any) -> None:
        """Without a certificate, only the unencrypted endpoint can be offered."""
        settings = self.iserver.settings
        self.iserver.certificate, self.iserver.private_key = certificate, key
        await self.set_application_uri(application_uri(certificate))
        plain = [ua.SecurityPolicyType.NoSecurity] * settings.takes_unencrypted
        self.set_security_policy(plain + (_ENCRYPTED if certificate else []))
        self.set_identity_tokens(
            [ua.AnonymousIdentityToken] * (not settings.require_login)
            + [ua.UserNameIdentityToken] * bool(settings.users)
        )
        await self._setup_server_nodes()
        for endpoint in self.iserver.endpoints:
            if endpoint.SecurityMode == ua.MessageSecurityMode.None_:
                # asyncua would invite passwords here too.
                del endpoint.UserIdentityTokens[1:]

    def show_certificate(
        self, certificate: x509.Certificate, also_known_as: Iterable[x509.Certificate]
    ) -> None:
        """Change to another certificate for the same key. Open channels keep theirs."""
        known = (certificate, *also_known_as)
        self.iserver.certificates = {bytes.fromhex(thumbprint(each)): each for each in known}
        self.iserver.certificate = certificate
        for policy in self._policies:
            policy.certificate = certificate
        for endpoint in self.iserver.endpoints:
            endpoint.ServerCertificate = der(certificate)

    def add(self, items: Iterable[ua.AddNodesItem]) -> None:
        for added in self.iserver.node_mgt_service.add_nodes(list(items)):
            added.StatusCode.check()

    async def put(self, node: ua.NodeId, data: ua.DataValue) -> None:
        """asyncua drops a value of the wrong type with nothing but a returned status."""
        (await self.iserver.aspace.write_attribute_value(node, ua.AttributeIds.Value, data)).check()

    async def put_standard(self, name: str, value: ua.Variant) -> None:
        """asyncua adds no timestamps, and some clients show a value without them as bad."""
        now = datetime.now(UTC)
        node = ua.NodeId(getattr(ua.ObjectIds, name))
        await self.put(node, ua.DataValue(value, SourceTimestamp=now, ServerTimestamp=now))

    async def withhold(self, parent: ua.NodeId) -> None:
        """asyncua serves unfilled variables as Good nulls. Part 5 has a status for them."""
        for child in await self.get_node(parent).get_children():
            data = self.iserver.read_attribute_value(child.nodeid)
            if data.StatusCode.is_good() and data.Value.Value is None:
                await self.put(child.nodeid, _WITHHELD)
            await self.withhold(child.nodeid)

    def remove(self, nodes: Iterable[ua.NodeId]) -> None:
        """With all that is below them."""
        self.iserver.node_mgt_service.remove_trees(nodes)

    def keep_history(self, read: Callable[[Any, int], Awaitable[list[Any]]]) -> None:
        """Answer HistoryRead. asyncua's storage runs on the event loop, and lacks bounds."""
        self.iserver.read_history = read

    def answer(self, method: ua.NodeId, answer: Answer) -> None:
        """asyncua's own method callbacks are not told who calls."""
        self.iserver.answers[method] = answer

    @property
    def sessions(self) -> list[Session]:
        return list(self.iserver.sessions)

    def subscriptions(self) -> Iterator[Any]:
        for session in self.sessions:
            yield from list(session.subscriptions.values())

    async def start(self) -> None:
        """As asyncua's, with our listener."""
        self.bserver = Listener(self.iserver, *self._get_bind_socket_info(), self.limits)
        self.bserver.set_policies(self._policies)
        await self.bserver.start()
        await self.iserver.start()

    async def stop(self) -> None:
        """asyncua would hang up with notifications queued, then wait a second for its clock."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORD_S):
                await asyncio.gather(*(each.flush() for each in self.subscriptions()))
        self.iserver.time_task.cancel()
        self.iserver.time_task = None
        # From Python 3.12 asyncua also waits for each client to read what it has been sent.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORD_S):
                await super().stop()
