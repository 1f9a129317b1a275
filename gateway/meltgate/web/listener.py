"""Accepting connections, within limits that keep clients from taking the gateway's time."""

import contextlib
import ipaddress
import logging
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

MAX_CONNECTIONS = 32
"""One more pushes out the oldest, so idle connections can't lock others out."""
MAX_REQUESTS_PER_S = 200
"""Further connections wait in the kernel's queue."""
CONNECTION_S = 10.0
"""A connection is cut after this long, however slowly it keeps sending or reading."""
_log = logging.getLogger(__name__)


class Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, handler: Callable[..., Any]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._opened: dict[socket.socket, float] = {}
        self._changed = threading.Condition()
        self._allowed_at = 0.0
        super().__init__((host, port), handler)
        address, port = self.socket.getsockname()[:2]
        self.on_loopback = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        now = time.monotonic()
        # A page that opens asks for a few dozen things at once, and should not have to wait.
        self._allowed_at = max(self._allowed_at, now - 0.25) + 1 / MAX_REQUESTS_PER_S
        time.sleep(max(0, self._allowed_at - now))
        with self._changed:
            if len(self._opened) >= MAX_CONNECTIONS:
                _cut(next(iter(self._opened)))
            room = self._changed.wait_for(lambda: len(self._opened) < MAX_CONNECTIONS, timeout=1)
            if room:
                self._opened[request] = time.monotonic()
            return room

    def service_actions(self) -> None:
        with self._changed:
            for connection, opened in self._opened.items():
                if time.monotonic() - opened > CONNECTION_S:
                    _cut(connection)

    def shutdown_request(self, request: Any) -> None:
        with self._changed:
            self._opened.pop(request, None)
            self._changed.notify()
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            _log.exception("a request to the status page failed")


def _cut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
