"""One OPC UA session. Every workaround for asyncua's client is here.

Its own reconnection keeps namespace indexes that may have shifted, and its watchdog drops a server
that takes a second to answer. Its subscriptions hand a message over item by item, swallow errors
and acknowledge what nobody has handled. So we use only its transport, and send the requests.
"""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from asyncua.ua.ua_binary import struct_from_binary

from meltgate import certificates
from meltgate_plugins.level2 import node_ids, security
from meltgate_plugins.level2.settings import Connection

# It logs every failed retry, which is the host's job, and at DEBUG whole requests with passwords.
logging.getLogger("asyncua.client").setLevel(logging.CRITICAL + 1)

NAMESPACES = f"i={ua.ObjectIds.Server_NamespaceArray}"
_STARTED = f"i={ua.ObjectIds.Server_ServerStatus_StartTime}"
LIFETIME_S = 30
"""How long the server keeps a session that we could not close. PLCs have room for only a few."""
_REQUEST_S = 10.0
_POLICIES: tuple[Any, ...] = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_TRUST_US = "have the server trust the gateway's certificate"
_ENCRYPT = "if the server takes only encrypted links, set server_certificate"
_CHECK_LOGIN = "check the user and password"
_CURES = {
    "BadSecurityChecksFailed": _TRUST_US,
    "BadCertificateUntrusted": _TRUST_US,
    "BadSecurityPolicyRejected": _ENCRYPT,
    "BadUserAccessDenied": _CHECK_LOGIN,
    "BadIdentityTokenRejected": _CHECK_LOGIN,
    "BadIdentityTokenInvalid": _CHECK_LOGIN,
}
TOO_LONG = {
    ua.StatusCodes.BadTooManyOperations,
    ua.StatusCodes.BadRequestTooLarge,
    ua.StatusCodes.BadResponseTooLarge,
    ua.StatusCodes.BadEncodingLimitsExceeded,
    ua.StatusCodes.BadTcpMessageTooLarge,
}
_SURELY_SHORT = 20
"""A link that fails during a call of no more items did not fail because of its length."""
Item = TypeVar("Item")


class LinkError(ConnectionError):
    """A fault of the link or the server, in words for the engineer."""


@dataclass
class Limits:
    """What a server has been found to take. Few declare it all, and some only hang up."""

    per_call: int = 1000
    per_reply: int = 1000
    publish_requests: int = 2
    """With a second request waiting there, a change need not wait for our next round trip."""


class Link:
    def __init__(self, client: Client, url: str, limits: Limits, resumed: bool) -> None:
        self._client, self.url, self.limits = client, url, limits
        self.namespaces: list[str] = []
        self.resumed = resumed
        """The session is an earlier link's, with its subscription."""
        self.worth_resuming = False
        """Set it to have the session left on the server if the link is cut."""
        self.opened = 0.0
        """By the server's clock."""
        self._server_started: datetime | None = None
        self._held_until = 0.0

    async def greet(self) -> None:
        request = ua.ReadRequest()
        request.Parameters.NodesToRead = [
            ua.ReadValueId(ua.NodeId.from_string(node), ua.AttributeIds.Value)
            for node in (NAMESPACES, _STARTED)
        ]
        response = await self.ask(request)
        listed, self._server_started = (r.Value and r.Value.Value for r in response.Results)
        self.namespaces = list(listed or ())
        self.opened = response.ResponseHeader.Timestamp.timestamp()

    def is_held_by(self, now: "Link") -> bool:
        """A server that counts its tokens may, after a restart, have given ours to another."""
        same = (now._server_started, now.namespaces) == (self._server_started, self.namespaces)
        return same and self._server_started is not None and time.monotonic() < self._held_until

    async def ask(self, request: Any, timeout_s: float = _REQUEST_S) -> Any:
        """Send a request and return its response. A `timeout_s` of 0 waits for ever."""
        with _late_replies():
            data = await self._client.uaclient._send_request(request, timeout_s)
        kind = getattr(ua, type(request).__name__.replace("Request", "Response"))
        response = struct_from_binary(kind, data)
        response.ResponseHeader.ServiceResult.check()
        return response

    async def in_batches(
        self, call: Callable[[list[Item]], Awaitable[Sequence[Any]]], items: Sequence[Item]
    ) -> list[Any]:
        """Split a call until the server takes it. Not every server declares its limits."""
        results: list[Any] = []
        while batch := list(items[len(results) : len(results) + self.limits.per_call]):
            try:
                answers = await call(batch)
            except (OSError, ua.UaError) as error:
                refused = getattr(error, "code", None) in TOO_LONG
                if len(batch) > (1 if refused else _SURELY_SHORT):
                    self.limits.per_call = len(batch) // 2
                if refused and len(batch) > 1:
                    continue
                raise
            if len(answers) != len(batch):
                raise LinkError(f"the server gave {len(answers)} results for {len(batch)} tags")
            results += answers
        return results

    async def read(
        self, nodes: Sequence[ua.NodeId], attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> list[ua.DataValue]:
        """Values with their statuses, where `read_value` would raise on an Uncertain one."""
        session = self._client.uaclient
        return await self.in_batches(lambda some: session.read_attributes(some, attribute), nodes)

    def resolve(self, node: str, uris: dict[str, str]) -> ua.NodeId | None:
        """A NodeId for this session, or None if the server lacks its namespace.

        asyncua would send `nsu=` as namespace 0. An `ns=` index keeps the meaning that it first
        had, which `uris` remembers, so that a shift cannot put another tag in its place.
        """
        parsed = node_ids.parse(node)
        index, uri = parsed.NamespaceIndex, getattr(parsed, "NamespaceUri", None)
        if uri is not None:
            uri = uri.replace("%3B", ";").replace("%25", "%") if uri not in self.namespaces else uri
        elif index < 2:  # The standard's and the server's own never move.
            return parsed
        else:
            if index < len(self.namespaces):
                uris.setdefault(node, self.namespaces[index])
            uri = uris.get(node)
        if uri not in self.namespaces:
            return None
        return ua.NodeId(parsed.Identifier, self.namespaces.index(uri))

    def portable(self, node: ua.NodeId) -> str:
        """A NodeId in the `nsu=` form that `resolve` takes."""
        bare = node_ids.identifier(node)
        if not 0 < node.NamespaceIndex < len(self.namespaces):
            return f"ns={node.NamespaceIndex};{bare}" if node.NamespaceIndex else bare
        uri = self.namespaces[node.NamespaceIndex].replace("%", "%25").replace(";", "%3B")
        return f"nsu={uri};{bare}"


@asynccontextmanager
async def connect(
    settings: Connection, state: Path, limits: Limits | None = None, earlier: Link | None = None
) -> AsyncIterator[Link]:
    """A fresh session, or an earlier link's if the server still holds it.

    Any fault while it lasts comes out as a `LinkError`.
    """
    async with _explained(settings.url), AsyncExitStack() as stack:
        session = functools.partial(_session, settings, state, limits or Limits())
        link = await stack.enter_async_context(session())
        if earlier is not None and earlier.is_held_by(link):
            await stack.aclose()
            try:
                link = await stack.enter_async_context(session(earlier._client))
            except ua.UaError:
                link = await stack.enter_async_context(session())
        yield link


@asynccontextmanager
async def _session(
    settings: Connection, state: Path, limits: Limits, earlier: Client | None = None
) -> AsyncIterator[Link]:
    client = _Client(settings.url)
    link, cut = Link(client, settings.url, limits, resumed=earlier is not None), False
    if settings.encrypted:
        await _secure(client, settings, state)
    try:
        await _open_channel(client, settings.timeout_s)
        await (client.take_up(earlier) if earlier else client.create_session())
        await client.activate_session(settings.user, security.password(settings))
        client._start_renew_loop()
        await link.greet()
        yield link
    except OSError as error:
        cut = link.worth_resuming and not isinstance(error, LinkError)
        link._held_until = time.monotonic() + LIFETIME_S if cut else 0.0
        raise
    finally:
        await _hang_up(client, keep_session=cut)


async def offered_certificate(url: str, timeout_s: float) -> bytes:
    """The certificate that a server shows, unverified."""
    async with _explained(url):
        shown = (await _best_offer(url, timeout_s))[1]
        return certificates.der(certificates.parse_all(shown, url).certificates[0])


class _Client(Client):  # type: ignore[misc]
    def __init__(self, url: str) -> None:
        super().__init__(url, timeout=_REQUEST_S)
        self.name = self.description = "meltgate"
        self.application_uri = certificates.application_uri()
        self.session_timeout = LIFETIME_S * 1000

    async def take_up(self, earlier: Client) -> None:
        """In place of `create_session`: `activate_session` then moves that one to this channel."""
        self.uaclient.session.restore_authentication_token(
            earlier.uaclient.session.authentication_token
        )
        self._server_nonce, self._policy_ids = earlier._server_nonce, earlier._policy_ids
        self.security_policy.peer_certificate = earlier.security_policy.peer_certificate

    async def open_secure_channel(self, renew: bool = False) -> None:
        await super().open_secure_channel(renew)
        # asyncua dates a token by the server's clock and expires it by ours. With a server that
        # is behind, it would drop the link at each renewal, over an answer under the old token.
        channel = self.uaclient.protocol._connection
        for token in (channel.security_token, channel.next_security_token):
            token.CreatedAt = datetime.now(UTC)


async def _greet(client: Client) -> None:
    await client.connect_socket()
    await client.send_hello()


async def _open_channel(client: Client, timeout_s: float) -> None:
    # A greeting lost in an outage is never answered, and waiting for it delays the recovery.
    await _within(timeout_s * 2 / 3, _greet(client))
    try:
        await client.open_secure_channel()
    except AssertionError:  # What asyncua makes of a refusal that is sent as a ServiceFault.
        cure = _TRUST_US if client.security_policy.host_certificate else _ENCRYPT
        raise LinkError(f"the channel was refused: {cure}") from None


async def _hang_up(client: Client, keep_session: bool = False) -> None:
    """Free the server's session if it still listens, without waiting long for one that doesn't."""
    protocol = client.uaclient.protocol
    try:
        # On a channel that never opened, asyncua would try to encrypt with no keys.
        if not keep_session and protocol is not None and protocol._connection.is_open():
            with suppress(OSError, ua.UaError):
                await _within(0.25, _close(client))
    finally:
        if renewing := client._renew_channel_task:
            renewing.cancel()
        if protocol is not None and protocol.transport is not None:
            protocol.transport.abort()
            await asyncio.sleep(0)  # The socket closes on the loop's next turn.


async def _close(client: Client) -> None:
    await client.close_session()
    await client.close_secure_channel()


async def _within(limit_s: float, work: Awaitable[None]) -> None:
    with _late_replies():
        async with asyncio.timeout(limit_s):
            await work


@contextmanager
def _late_replies() -> Iterator[None]:
    """On Python 3.11, a reply that meets its time-out raises a subclass of `CancelledError`.

    `asyncio.timeout` lets that through, and it would end the task as if it had been cancelled.
    """
    try:
        yield
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task is None or task.cancelling():
            raise asyncio.CancelledError from None
        raise TimeoutError from None


async def _best_offer(url: str, timeout_s: float) -> tuple[Any, bytes]:
    """The strongest policy with which the server encrypts, and its chain of certificates."""
    client = _Client(url)
    try:
        await _open_channel(client, timeout_s)
        endpoints = await client.get_endpoints()
    finally:
        await _hang_up(client)
    for policy in _POLICIES:
        with suppress(ua.UaError):
            found = Client.find_endpoint(
                endpoints, ua.MessageSecurityMode.SignAndEncrypt, policy.URI
            )
            return policy, found.ServerCertificate or b""
    raise LinkError("the server offers no SignAndEncrypt with Basic256Sha256 or better")


async def _secure(client: Client, settings: Connection, state: Path) -> None:
    """Left alone, asyncua encrypts for whichever certificate it is shown."""
    policy, shown = await _best_offer(settings.url, settings.timeout_s)
    try:
        trusted = security.verified_certificate(shown, settings, state)
    except certificates.Untrusted as refusal:
        raise LinkError(str(refusal)) from None
    certificate, key = await asyncio.to_thread(certificates.own_certificate, state)
    own = certificates.parse(certificate.read_bytes(), certificate)
    client.application_uri = certificates.application_uri(own)
    pinned = uacrypto.CertProperties(trusted, "der")
    await client.set_security(policy, certificate, key, server_certificate=pinned)


@asynccontextmanager
async def _explained(url: str) -> AsyncIterator[None]:
    try:
        with _late_replies():
            yield
    except TimeoutError:
        raise LinkError(f"{url} does not answer") from None
    except ConnectionRefusedError:
        raise LinkError(f"{url} refuses the connection: is the server running?") from None
    except ua.UaStatusCodeError as error:
        name = ua.StatusCode(error.code).name
        cure = f": {_CURES[name]}" if name in _CURES else ""
        raise LinkError(f"{url} answered {name}{cure}") from None
    except (OSError, ua.UaError) as error:
        fault = str(error) or type(error).__name__
        if fault.startswith("No matching endpoints"):
            fault = f"no endpoint matches: {_ENCRYPT}"
        raise LinkError(f"{url}: {fault}") from None
