"""A client's connection and secure channel."""

import asyncio
import time
from typing import Any

from asyncua import ua
from asyncua.server.binary_server_asyncio import BinaryServer, OPCUAProtocol
from asyncua.server.uaprocessor import UaProcessor
from asyncua.ua.ua_binary import nodeid_from_binary
from cryptography import x509

from meltgate.opcua import limits
from meltgate.opcua.stack import encoding

_Ids, _Codes = ua.ObjectIds, ua.StatusCodes
_CREATE = ua.NodeId(_Ids.CreateSessionRequest_Encoding_DefaultBinary)
_ACTIVATE = ua.NodeId(_Ids.ActivateSessionRequest_Encoding_DefaultBinary)
_REGISTER = {
    ua.NodeId(_Ids.RegisterServerRequest_Encoding_DefaultBinary),
    ua.NodeId(_Ids.RegisterServer2Request_Encoding_DefaultBinary),
}
_SLOW = {
    ua.NodeId(_Ids.HistoryReadRequest_Encoding_DefaultBinary),
    ua.NodeId(_Ids.CallRequest_Encoding_DefaultBinary),
}
_MAX_SLOW = 2
_WATCH_S = 0.5


class _Channel(UaProcessor):
    session: Any

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._slow: set[asyncio.Task[Any]] = set()

    @property
    def _certificate(self) -> x509.Certificate | None:
        """The one whose key the client has shown that it holds.

        A certificate is public, and asyncua passes on whichever an unencrypted client claims.
        """
        policy = self._connection.security_policy
        if policy.Mode != ua.MessageSecurityMode.SignAndEncrypt:
            return None
        return x509.load_der_x509_certificate(policy.peer_certificate)

    async def process(self, header: Any, body: Any) -> bool:
        """It keeps the connection after a failed handshake or a bad signature. False ends it."""
        if header.MessageType == ua.MessageType.SecureMessage and not self._connection.is_open():
            return False
        try:
            return bool(await super().process(header, body))
        except Exception:
            return False

    async def process_message(self, seqhdr: Any, body: Any) -> Any:
        """It serves one request at a time, so a long history would hold up that client's tags."""
        serving = super().process_message(seqhdr, body)
        if len(self._slow) >= _MAX_SLOW or nodeid_from_binary(body.copy()) not in _SLOW:
            return await serving
        task = asyncio.create_task(serving)
        self._slow.add(task)
        task.add_done_callback(self._slow.discard)
        return True

    async def _process_message(self, typeid: ua.NodeId, *request: Any) -> Any:
        """It opens an unencrypted channel whatever its endpoints say, and takes any certificate.

        Discovery needs such a channel, so it is the session that is refused.
        """
        if typeid in _REGISTER:  # Anyone could list other servers here, with no session.
            raise ua.UaStatusCodeError(_Codes.BadServiceUnsupported)
        if typeid in (_CREATE, _ACTIVATE):
            self.iserver.door.admit(self._certificate, self.name[0])
        if typeid == _ACTIVATE and self.session is not None:
            self.session.certificate = self._certificate
        if typeid == _CREATE and self.session is not None:
            # It knows one session a channel, and would serve the old one's requests as the new.
            if self.session.is_activated():
                raise ua.UaStatusCodeError(_Codes.BadTooManySessions)
            await self.close()
        return await super()._process_message(typeid, *request)

    def forward_publish_response(self, result: bytes, request: Any) -> None:
        """Our subscriptions hand over a result that is already encoded."""
        body = encoding.publish_response(request.requesthdr.RequestHandle, result, request.results)
        self._transport.write(
            self._connection.message_to_binary(body, request_id=request.seqhdr.RequestId)
        )

    async def _session_watchdog_loop(self) -> None:
        """Its own leaves the socket open, and never looks at a certificate again."""
        session = self.session
        while time.monotonic() - self.session_last_activity < session.session_timeout:
            await asyncio.sleep(_WATCH_S)
            try:
                self.iserver.door.admit(self._certificate, self.name[0])
            except (ua.UaStatusCodeError, OSError):
                break
        self._transport.abort()

    def _should_close_session_on_transport_loss(self) -> bool:
        """It keeps the subscriptions of a client that has gone, and each slows every update."""
        return True


class _Connection(OPCUAProtocol):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self.transport is not None:
            transport.set_write_buffer_limits(limits.UNSENT_BYTES)
            self.processor = _Channel(self.iserver, transport, self.limits)
            self.processor.set_policies(self.policies)

    def data_received(self, data: bytes) -> None:
        """It gathers a chunk of any size that a header announces before it checks that size."""
        super().data_received(data)
        if len(self._buffer) > limits.CHUNK_BYTES:
            self.transport.abort()

    def pause_writing(self) -> None:
        """It buffers without end for a client that does not read."""
        self.transport.abort()


class Listener(BinaryServer):
    def _make_protocol(self) -> _Connection:
        return _Connection(
            self.iserver, self._policies, self.clients, self.closing_tasks, self.limits
        )
