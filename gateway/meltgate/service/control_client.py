"""The local socket through which commands reach a running gateway: a line of JSON each way."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from meltgate.errors import UserError

MAX_REQUEST_BYTES = 64_000_000


class NotRunning(UserError):
    pass


class NoAnswer(UserError):
    """The order was sent, so it must not be carried out again some other way."""


@contextlib.contextmanager
def socket_path(state: Path) -> Iterator[str]:
    """By way of a descriptor, since a socket's path may be no longer than 107 bytes."""
    folder = os.open(state, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/control.sock"
    finally:
        os.close(folder)


def request(state: Path, order: str, **arguments: Any) -> Any:
    message = {"order": order, "arguments": arguments, "sudo_user": os.environ.get("SUDO_USER")}
    sent = json.dumps(message).encode() + b"\n"
    if len(sent) > MAX_REQUEST_BYTES:
        raise UserError(f"an order may hold {MAX_REQUEST_BYTES // 10**6} MB at most: split it up")
    with socket.socket(socket.AF_UNIX) as channel:
        try:
            with socket_path(state) as path:
                channel.connect(path)
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunning(
                f"no gateway is running on {state}: start it, or check --config"
            ) from None
        except PermissionError:
            raise UserError(
                f"you may not use {state}: join the gateway's group, or use sudo"
            ) from None
        channel.settimeout(120)
        line = b""
        with contextlib.suppress(ConnectionError, TimeoutError), channel.makefile("rb") as replies:
            channel.sendall(sent)
            line = replies.readline()
    if not line.endswith(b"\n"):
        raise NoAnswer("the gateway gave no answer, and may or may not have done it: see its log")
    reply = json.loads(line)
    if "error" in reply:
        raise UserError(reply["error"])
    return reply["result"]
