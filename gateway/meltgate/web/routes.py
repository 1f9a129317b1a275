"""The addresses, as a Flask application. All are read-only."""

import math
import re
import sqlite3
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from meltgate.api import UserError
from meltgate.web.documents import Documents
from meltgate.web.reports.search import Search

LATEST_TIME = 32_503_680_000
"""The year 3000."""
SHIFT_HOURS = 8
_LOOPBACK = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def application(documents: Documents, on_loopback: bool) -> Flask:
    app = Flask(__name__, root_path=str(Path(__file__).parent), static_url_path="/static")
    app.url_map.merge_slashes = False
    _add_pages(app, documents)
    _add_data(app, documents)

    @app.before_request
    def refuse_other_names() -> None:
        # A foreign site can point its own name at 127.0.0.1, and so read the page in a browser.
        if on_loopback and not _LOOPBACK.fullmatch(request.headers.get("Host", "localhost")):
            abort(HTTPStatus.MISDIRECTED_REQUEST, "ask for localhost or 127.0.0.1")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        response = _plain(error.code or 500, str(error.description))
        response.headers.update(each for each in error.get_headers() if each[0] == "Allow")
        return response

    @app.errorhandler(TimeoutError)
    def frozen(_: Exception) -> Response:
        return _plain(HTTPStatus.SERVICE_UNAVAILABLE, "the gateway is not answering")

    @app.errorhandler(sqlite3.Error)
    @app.errorhandler(UserError)
    def unreadable(_: Exception) -> Response:
        return _plain(HTTPStatus.SERVICE_UNAVAILABLE, "the journal cannot be read")

    return app


def _add_pages(app: Flask, documents: Documents) -> None:
    @app.get("/")
    def shop_page() -> str:
        return _page("shop")

    @app.get("/stations/<station>")
    def station_page(station: str) -> tuple[str, int]:
        if station not in documents.stations:
            return _page("missing", what=f"There is no station {station}."), HTTPStatus.NOT_FOUND
        return _page("station", station=station), HTTPStatus.OK

    @app.get("/heats")
    def search_page() -> str:
        return _page("search")

    @app.get("/heats/<path:heat>")
    def heat_page(heat: str) -> Response | tuple[str, int]:
        # Some ids, such as "..", can't stand in a path.
        heat, at = request.args.get("id", heat), _number("at")
        if documents.heat(heat, at) is None:
            return _page("missing", what=f"The journal has no heat {heat}."), HTTPStatus.NOT_FOUND
        if request.args.get("format") != "csv":
            return _page("heat", heat=heat), HTTPStatus.OK
        name = re.sub(r"[^\w-]", "_", heat, flags=re.ASCII)[:64]
        name += "-simulated" if documents.now()["origin"] == "simulated" else ""
        saving = {"Content-Disposition": f'attachment; filename="heat-{name}.csv"'}
        # Without the byte order mark, Excel would misread °C.
        return Response(f"\ufeff{documents.heat_csv(heat, at)}", 200, saving, "text/csv")

    @app.get("/shift")
    def shift_page() -> str:
        return _page("shift")

    @app.get("/healthz")
    def health() -> Response:
        now = documents.now()
        if now["healthy"]:
            return _plain(HTTPStatus.OK, "healthy")
        return _plain(HTTPStatus.SERVICE_UNAVAILABLE, "not healthy", *now["faults"])

    @app.get("/metrics")
    def metrics() -> Response:
        text = documents.metrics().encode(errors="replace")
        return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")


def _add_data(app: Flask, documents: Documents) -> None:
    def given(name: str) -> str:
        return request.args.get(name, "")

    def search() -> str | None:
        start, end = _period()
        limits = start or 0, math.inf if end is None else end, _number("before") or math.inf
        return documents.search(Search(given("id").strip(), given("grade").strip(), *limits))

    builders: dict[str, Callable[[], str | None]] = {
        "live": documents.live,
        "headline": documents.headline,
        "heats": documents.heats,
        "models": documents.models,
        "search": search,
        "station": lambda: documents.station(given("id")),
        "spectrum": lambda: documents.spectrum(given("id")),
        "heat": lambda: documents.heat(given("id"), _number("at")),
        "shift": lambda: documents.shift(*_period(), _number("hours") or SHIFT_HOURS),
    }

    @app.get("/data/<name>")
    def data(name: str) -> Response:
        if name not in builders or (text := builders[name]()) is None:
            abort(HTTPStatus.NOT_FOUND, "no such thing")
        return Response(text, content_type="application/json; charset=utf-8")


def _page(name: str, **given: str) -> str:
    """Links are relative, so a reverse proxy may serve the pages under any path."""
    depth = request.environ["REQUEST_URI"].partition("?")[0].count("/") - 1
    return render_template(f"{name}.html", page=name, root="../" * depth or "./", **given)


def _period() -> tuple[float | None, float | None]:
    start, end = _number("from"), _number("to")
    if start is not None and end is not None and start >= end:
        abort(HTTPStatus.BAD_REQUEST, "the period must end after it begins")
    return start, end


def _number(name: str) -> float | None:
    if not request.args.get(name):
        return None
    number = request.args.get(name, type=float)
    if number is None or not 0 <= number <= LATEST_TIME:
        abort(HTTPStatus.BAD_REQUEST, f"`{name}` is out of range, or cannot be read")
    return number


def _plain(status: int, *lines: str) -> Response:
    text = "".join(f"{line}\n" for line in lines)
    return Response(text.encode(errors="replace"), status, mimetype="text/plain")
