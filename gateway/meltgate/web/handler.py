"""Answering one HTTP request."""

import functools
import ipaddress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from meltgate.web.documents import Documents, Reply
from meltgate.web.listener import Listener

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Handler(BaseHTTPRequestHandler):
    """One request a connection. The standard library refuses any method but GET and HEAD."""

    server: Listener
    error_content_type = "text/plain; charset=utf-8"
    error_message_format = "%(code)d %(explain)s\n"

    def __init__(self, documents: Documents, *connection: Any) -> None:
        self._documents = documents
        super().__init__(*connection)

    def do_GET(self) -> None:
        reply = self._reply()
        self.send_response(reply.status)
        self.send_header("Content-Type", f"{reply.type}; charset=utf-8")
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def end_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def version_string(self) -> str:
        return "meltgate"

    def log_message(self, format: str, *args: Any) -> None:
        """Pages ask every second, which would drown the log."""

    def _reply(self) -> Reply:
        # A foreign site can point its own name at 127.0.0.1, and so read the page in a browser.
        if self.server.on_loopback and not _names_loopback(self.headers.get("Host", "localhost")):
            return Reply.plain(HTTPStatus.MISDIRECTED_REQUEST, "ask for localhost or 127.0.0.1")
        path, _, query = self.path.partition("?")
        key = parse_qs(query).get("id", [""])[0]
        return _files().get(path) or self._documents.get(path, key)


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


@functools.cache
def _files() -> dict[str, Reply]:
    """A request only picks from this list, so no path reaches the file system."""
    return {
        "/" + file.name.removesuffix("index.html"): Reply(file.read_bytes(), _TYPES[file.suffix])
        for file in (Path(__file__).parent / "static").iterdir()
        if file.suffix in _TYPES
    }
