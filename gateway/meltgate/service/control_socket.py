"""The gateway's end of the control socket. The kernel says who is calling."""

import asyncio
import contextlib
import json
import logging
import socket
import struct
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from meltgate.api import UserError
from meltgate.service.control_client import MAX_REQUEST_BYTES, socket_path
from meltgate.service.gateway import Gateway
from meltgate.service.orders import Orders
from meltgate.service.status import status
from meltgate.system.ownership import user_name

_CHANGES = (
    "shadow",
    "unshadow",
    "promote",
    "rollback",
    "reset",
    "reload",
    "add_results",
    "certificates",
)
_log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def serving(gateway: Gateway, orders: Orders) -> AsyncIterator[None]:
    async def obey(message: Any, uid: int) -> Any:
        if message["order"] == "status":
            return await status(gateway)
        if message["order"] not in _CHANGES:
            raise UserError(f"this gateway knows no order {message['order']!r}")
        user = user_name(uid, message["sudo_user"])
        return await getattr(orders, message["order"])(user, **message["arguments"])

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            try:
                reply = {
                    "result": await obey(
                        json.loads(await reader.readline()), struct.unpack("iII", peer)[1]
                    )
                }
            except (UserError, OSError) as error:
                reply = {"error": str(error)}
            except Exception as error:
                _log.exception("an order failed")
                reply = {"error": f"the gateway could not do that ({error!r}): see its log"}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()

    with socket_path(gateway.settings.state) as path:
        server = await asyncio.start_unix_server(answer, path, limit=MAX_REQUEST_BYTES)
        Path(path).chmod(0o660)
        with contextlib.closing(server):
            yield
