"""A client's connection and secure channel."""

import asyncio
import copy
import sys
import time
from typing import Any

from asyncua import ua
from asyncua.crypto.permission_rules import ADMIN_TYPES, USER_TYPES
from asyncua.crypto.security_policies import SecurityPolicyNone
from asyncua.server.binary_server_asyncio import BinaryServer, OPCUAProtocol
from asyncua.server.uaprocessor import PublishRequestData, UaProcessor
from asyncua.ua.ua_binary import nodeid_from_binary, struct_from_binary, struct_to_binary
from cryptography import x509

from meltgate.certificates import parse_all
from meltgate.opcua import limits
from meltgate.opcua.stack import encoding
from meltgate.opcua.stack.transport import Connection

_Ids, _Codes = ua.ObjectIds, ua.StatusCodes
_CREATE = _Ids.CreateSessionRequest_Encoding_DefaultBinary
_ACTIVATE = _Ids.ActivateSessionRequest_Encoding_DefaultBinary
_PUBLISH = _Ids.PublishRequest_Encoding_DefaultBinary
_UNSUBSCRIBE = _Ids.DeleteSubscriptionsRequest_Encoding_DefaultBinary
_KNOWN = {*USER_TYPES, *ADMIN_TYPES, _Ids.HistoryUpdateRequest_Encoding_DefaultBinary} - {
    # Anyone could list other servers here, with no session.
    _Ids.RegisterServerRequest_Encoding_DefaultBinary,
    _Ids.RegisterServer2Request_Encoding_DefaultBinary,
}
"""The services that are served or forbidden. asyncua calls the missing ones forbidden too."""
_SLOW = {
    ua.NodeId(_Ids.HistoryReadRequest_Encoding_DefaultBinary),
    ua.NodeId(_Ids.CallRequest_Encoding_DefaultBinary),
}
_MESSAGE = ua.MessageType.SecureMessage
_MAX_SLOW = 2
_WATCH_S = 0.5


class _Channel(UaProcessor):
    session: Any

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._connection = Connection(SecurityPolicyNone(), self._limits)
        self._largest_response = sys.maxsize
        self._slow: set[asyncio.Task[Any]] = set()
        self._chain: list[x509.Certificate] = []
        """The client's certificate and any issuers that it sent; empty if it does not encrypt."""

    def open_secure_channel(self, algohdr: Any, seqhdr: Any, body: Any) -> None:
        """asyncua answers as one certificate only, and drops the issuers that a client sends.

        It also believes an unencrypted client that claims a certificate, which anyone may copy.
        """
        if self._connection.is_open():
            super().open_secure_channel(algohdr, seqhdr, body)
            return
        if addressed := self.iserver.certificates.get(algohdr.ReceiverCertificateThumbPrint):
            policies = [copy.copy(each) for each in self._connection._policies]
            for policy in policies:
                policy.certificate = addressed
            self.set_policies(policies)
        super().open_secure_channel(algohdr, seqhdr, body)
        self._largest_response = self._connection.largest_response()
        policy = self._connection.security_policy
        if policy.Mode == ua.MessageSecurityMode.SignAndEncrypt:
            issuers = parse_all(algohdr.SenderCertificate, "the channel").certificates[1:]
            self._chain = [x509.load_der_x509_certificate(policy.peer_certificate), *issuers]

    async def process(self, header: Any, body: Any) -> bool:
        """False hangs up. asyncua stays on after a failed handshake or a bad signature."""
        if header.MessageType == ua.MessageType.SecureMessage and not self._connection.is_open():
            return False
        try:
            return bool(await super().process(header, body))
        except Exception:
            return False

    async def process_message(self, seqhdr: Any, body: Any) -> Any:
        """asyncua serves one request at a time, so a long history would hold up the tags."""
        serving = super().process_message(seqhdr, body)
        if len(self._slow) >= _MAX_SLOW or nodeid_from_binary(body.copy()) not in _SLOW:
            return await serving
        task = asyncio.create_task(serving)
        self._slow.add(task)
        task.add_done_callback(self._slow.discard)
        return True

    async def _process_message(self, typeid: ua.NodeId, *request: Any) -> Any:
        """asyncua opens an unencrypted channel though none is offered, and takes any certificate.

        Discovery needs such a channel, so it is the session that is refused.
        """
        service = typeid.Identifier if typeid.NamespaceIndex == 0 else None
        if service not in _KNOWN:
            raise ua.UaStatusCodeError(_Codes.BadServiceUnsupported)
        if service in (_CREATE, _ACTIVATE):
            self.iserver.access.admit(self._chain, self.name[0])
        if service == _ACTIVATE and self.session is not None:
            self.session.encrypted = bool(self._chain)
        if service == _CREATE and self.session is not None:
            # asyncua knows one session a channel, and would mix the old one up with the new.
            if self.session.is_activated():
                raise ua.UaStatusCodeError(_Codes.BadTooManySessions)
            await self.close()
        if service == _PUBLISH and self.session and self.session.subscription_service.expired:
            self._tell_of_expiry(*request)
            return True
        stays_open = await super()._process_message(typeid, *request)
        if service == _CREATE:
            self._largest_response = self.session.limit_responses(self._largest_response)
        if service == _UNSUBSCRIBE and not self.session.subscriptions:
            self._refuse_waiting()
        return stays_open

    def _tell_of_expiry(self, header: Any, seqhdr: Any, body: Any) -> None:
        """asyncua offers a request only to the subscriptions that still exist."""
        self.session_last_activity = time.monotonic()
        self.session.touch()
        acks = struct_from_binary(ua.PublishParameters, body).SubscriptionAcknowledgements
        request = PublishRequestData(header, seqhdr, self.session.publish(acks)[1])
        self.forward_publish_response(self.session.subscription_service.expired.popleft(), request)

    def _refuse_waiting(self) -> None:
        """asyncua never answers the publish requests that outlive the last subscription."""
        while self._publish_requests:
            request = self._publish_requests.popleft()
            self._send_fault(
                request.requesthdr.RequestHandle, request.seqhdr, _Codes.BadNoSubscription
            )

    def forward_publish_response(self, result: bytes, request: Any) -> None:
        """Our subscriptions hand over a result that is already encoded."""
        body = encoding.publish_response(request.requesthdr.RequestHandle, result, request.results)
        self._send(request.requesthdr.RequestHandle, request.seqhdr, body)

    def send_response(
        self, requesthandle: int, seqhdr: Any, response: Any, msgtype: Any = _MESSAGE
    ) -> None:
        if msgtype != _MESSAGE or isinstance(response, ua.ServiceFault):
            super().send_response(requesthandle, seqhdr, response, msgtype)
        else:
            response.ResponseHeader.RequestHandle = requesthandle
            self._send(requesthandle, seqhdr, struct_to_binary(response))

    def _send(self, handle: int, seqhdr: Any, body: bytes) -> None:
        """A client hangs up on a response beyond its limits, so it is told of that instead."""
        if len(body) > self._largest_response:
            self._send_fault(handle, seqhdr, _Codes.BadResponseTooLarge)
        else:
            message = self._connection.message_to_binary(body, request_id=seqhdr.RequestId)
            self._transport.write(message)

    def _send_fault(self, handle: int, seqhdr: Any, status: int) -> None:
        fault = ua.ServiceFault()
        fault.ResponseHeader.ServiceResult = ua.StatusCode(status)
        self.send_response(handle, seqhdr, fault)

    async def _session_watchdog_loop(self) -> None:
        """End a silent or no longer trusted session. asyncua never rechecks a certificate."""
        session = self.session
        while time.monotonic() - self.session_last_activity < session.session_timeout:
            await asyncio.sleep(_WATCH_S)
            try:
                self.iserver.access.admit(self._chain, self.name[0])
            except (ua.UaStatusCodeError, OSError):
                break
        self._transport.abort()

    def _should_close_session_on_transport_loss(self) -> bool:
        """asyncua keeps a lost client's subscriptions, and each slows every update."""
        return True


class _Protocol(OPCUAProtocol):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if self.transport is not None:
            transport.set_write_buffer_limits(limits.UNSENT_BYTES)
            self.processor = _Channel(self.iserver, transport, self.limits)
            self.processor.set_policies(self.policies)

    def data_received(self, data: bytes) -> None:
        """asyncua buffers a chunk of any announced size before it checks that size."""
        super().data_received(data)
        if len(self._buffer) > limits.CHUNK_BYTES:
            self.transport.abort()

    def pause_writing(self) -> None:
        """asyncua buffers without end for a client that does not read."""
        self.transport.abort()


class Listener(BinaryServer):
    def _make_protocol(self) -> _Protocol:
        return _Protocol(
            self.iserver, self._policies, self.clients, self.closing_tasks, self.limits
        )
