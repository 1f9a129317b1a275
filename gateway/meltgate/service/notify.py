"""systemd's notification protocol: datagrams to the socket that it names."""

import contextlib
import os
import socket

from meltgate.system.logs import one_line


def notify(*lines: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    message = "\n".join(map(one_line, lines)).encode()
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    with channel, contextlib.suppress(BlockingIOError, ConnectionError):
        channel.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
