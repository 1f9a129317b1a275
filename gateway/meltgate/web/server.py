"""Starting and stopping the status page's server."""

import asyncio
import functools
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from meltgate.api import UserError
from meltgate.service.gateway import Gateway
from meltgate.web.documents import Documents
from meltgate.web.handler import Handler
from meltgate.web.listener import Listener
from meltgate.web.viewer import Viewer

_POLL_S = 0.1


@asynccontextmanager
async def serving(gateway: Gateway) -> AsyncIterator[None]:
    """Clients are served on threads of their own, so the tags' event loop never waits for one."""
    settings = gateway.settings.web
    if not settings.enabled:
        yield
        return
    viewer = Viewer()
    handler = functools.partial(Handler, Documents(gateway, viewer))
    try:
        listener = Listener(settings.host, settings.port, handler)
    except OSError as error:
        raise UserError(
            f"cannot listen on {settings.host}, port {settings.port} ({error.strerror}): "
            "change [web]"
        ) from error
    with closing(viewer), listener:
        threading.Thread(target=listener.serve_forever, args=[_POLL_S], name="web").start()
        gateway.addresses["web"] = listener.url
        try:
            yield
        finally:
            await asyncio.to_thread(listener.shutdown)
