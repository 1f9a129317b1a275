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
        channel.sendall(json.dumps(message).encode() + b"\n")
        with channel.makefile("rb") as replies:
            line = replies.readline()
    if not line:
        raise NotRunning("the gateway gave no answer: see its log")
    reply = json.loads(line)
    if "error" in reply:
        raise UserError(reply["error"])
    return reply["result"]
