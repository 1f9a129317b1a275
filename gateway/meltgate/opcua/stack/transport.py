"""What a client and the server agree on for one connection: message sizes and token lifetimes."""

import sys
from typing import Any

from asyncua import ua
from asyncua.common.connection import MessageChunk, SecureConnection, TransportLimits

from meltgate.opcua import limits


class MessageLimits(TransportLimits):
    """A client's Hello limits the responses, and the server's Acknowledge the requests.

    asyncua applies the client's limits to its requests instead, and to no response.
    """

    response_bytes = response_chunks = 0
    """0 is no limit."""

    def create_acknowledge_and_set_limits(self, msg: ua.Hello) -> ua.Acknowledge:
        self.response_bytes, self.response_chunks = msg.MaxMessageSize, msg.MaxChunkCount
        msg.MaxMessageSize = msg.MaxChunkCount = 0
        return super().create_acknowledge_and_set_limits(msg)


class Connection(SecureConnection):
    def open(self, params: Any, server: Any) -> Any:
        """asyncua grants any token lifetime, even 0, and each renewal costs RSA operations."""
        asked = params.RequestedLifetime or limits.USUAL_TOKEN_MS
        params.RequestedLifetime = max(asked, limits.SHORTEST_TOKEN_MS)
        return super().open(params, server)

    def largest_response(self) -> int:
        """In bytes before encryption, by the client's Hello."""
        crypto, agreed = self.security_policy.symmetric_cryptography, self._limits
        chunk_bytes: int = MessageChunk.max_body_size(crypto, agreed.max_send_buffer)
        bounds: list[int] = [agreed.response_bytes, agreed.response_chunks * chunk_bytes]
        return min(filter(None, bounds), default=sys.maxsize)
