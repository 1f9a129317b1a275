"""Starting and stopping the pages' server, which is Waitress."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
import threading
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from meltgate.api import UserError
from meltgate.service.gateway import Gateway
from meltgate.system.files import write_whole
from meltgate.web.documents import Documents
from meltgate.web.reports.keeping import keep_reports
from meltgate.web.routes import application
from meltgate.web.settings import WebSettings
from meltgate.web.viewer import Viewer

LIMITS: dict[str, Any] = {
    "threads": 8,
    "connection_limit": 200,
    "channel_timeout": 5,
    "cleanup_interval": 1,
    "max_request_header_size": 16_384,
    "max_request_body_size": 1024,
}
PORT_FILE = "web-port"
_log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[None]:
    """Clients are served on threads of their own, so the tags' event loop never waits for one."""
    if not gateway.settings.web.enabled:
        yield
        return
    # It warns whenever a request has to wait for a thread, as each does while a page loads.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    listener = _listen(gateway.settings.web, gateway.settings.state / PORT_FILE)
    with listener, contextlib.closing(Viewer()) as viewer:
        host, port = listener.getsockname()[:2]
        app = application(Documents(gateway, viewer), ipaddress.ip_address(host).is_loopback)
        channels: dict[int, Any] = {}
        server: Any = create_server(
            app, channels, sockets=[listener], ident="meltgate", asyncore_use_poll=True, **LIMITS
        )
        thread = threading.Thread(target=server.run, name="web")
        thread.start()
        gateway.addresses["web"] = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        stopping = asyncio.Event()
        keeping = asyncio.create_task(keep_reports(gateway, stopping))
        try:
            yield
        finally:
            stopping.set()
            await asyncio.to_thread(server.task_dispatcher.shutdown)
            server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
            await asyncio.to_thread(thread.join)
            await keeping


def _listen(settings: WebSettings, port_file: Path) -> socket.socket:
    """With no port set, take that of the last start, so that an open page finds us again."""

    def listen(port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, port), family=family)

    if not settings.port and port_file.exists():
        try:
            return listen(int(port_file.read_text()))
        except (OSError, ValueError, OverflowError) as error:
            _log.warning("the pages move to another port: %s", error)
    try:
        listener = listen(settings.port)
    except OSError as error:
        where = f"{settings.host}, port {settings.port}"
        raise UserError(f"cannot listen on {where} ({error.strerror}): change [web]") from error
    if not settings.port:
        with contextlib.suppress(OSError):  # A full disk shows as the journal's fault.
            write_whole(port_file, b"%d\n" % listener.getsockname()[1])
    return listener
