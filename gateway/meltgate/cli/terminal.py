"""A running gateway's status, drawn for a terminal."""

import asyncio
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from meltgate.learning import FEWEST_HEATS
from meltgate.web import rounding

if TYPE_CHECKING:
    from meltgate.service.gateway import Gateway

_STYLES = {"good": "green", "uncertain": "yellow", "bad": "dim"}
_COLUMNS = {
    "Now °C": "Temperature",
    "End °C": "EndTemperature",
    "End % C": "EndCarbon",
    "Target °C": "TargetTemperature",
}
Status = Mapping[str, Any]


def shop_view(status: Status) -> RenderableType:
    """Each station's heat and each ladle under way."""
    return Group(_headline(status), _stations(status), _ladles(status), *_faults(status))


def full_view(status: Status) -> RenderableType:
    return Group(shop_view(status), _models(status), *_actions(status))


async def show_live(gateway: "Gateway", hint: str) -> None:
    """Keep the shop on the screen; or, into a file or a pipe, print it now and then."""
    from meltgate.service.status import status

    console = Console()
    # On a screen of its own, a key that is echoed cannot leave an old line standing.
    with Live(console=console, auto_refresh=False, screen=True) as screen:
        while True:
            view = Group(shop_view(await status(gateway)), plain(hint, "dim"))
            if console.is_terminal:
                await asyncio.to_thread(screen.update, view, refresh=True)
            else:
                await asyncio.to_thread(console.print, view)
            await asyncio.sleep(0.5 if console.is_terminal else 3)


def plain(text: object, style: str = "") -> Text:
    """Ids and reasons come from the plant: neither markup nor escape codes may act."""
    return Text("".join(c if c.isprintable() else "?" for c in str(text)), style)


def table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def _headline(status: Status) -> Text:
    health = ("healthy", "green") if status["healthy"] else ("not healthy", "red")
    shop = "SIMULATED shop" if status["demo"] else "meltgate"
    addresses = "  ".join(status["addresses"].values())
    return Text.assemble((shop, "bold"), f"  {_time(status['time'])}  ", health, "\n", addresses)


def _stations(status: Status) -> Table:
    rows, tags = table("Station", "Heat", "Phase", *_COLUMNS, "Why not Good"), status["tags"]
    for name in status["stations"]:
        shown = [tags.get(f"{name}.{tag}") for tag in ("HeatId", "Phase", *_COLUMNS.values())]
        # An empty station explains itself.
        doubted = shown[:1] if not tags[f"{name}.HeatId"]["value"] else shown
        reason = next((tag["reason"] for tag in doubted if tag and tag["quality"] != "good"), "")
        rows.add_row(plain(name), *map(_cell, shown), plain(reason, "dim"))
    return rows


def _ladles(status: Status) -> RenderableType:
    rows, tags = table("Ladle", "Heat", "Now °C", "At the caster °C"), status["tags"]
    for tag in tags:
        ladle = tag.removesuffix(".CasterTemperature")
        if ladle != tag and tags[f"{ladle}.HeatId"]["value"]:
            shown = (
                tags[f"{ladle}.{each}"] for each in ("HeatId", "Temperature", "CasterTemperature")
            )
            rows.add_row(plain(ladle), *map(_cell, shown))
    return rows if rows.row_count else Text("No ladle is under way.", "dim")


def _models(status: Status) -> Table:
    rows = table("Station", "Labelled heats", "Models")
    for name, stage in status["stations"].items():
        count = status["labelled_heats"].get(name, 0)
        need = ", enough to train" if count >= FEWEST_HEATS else f" of {FEWEST_HEATS} to train"
        lines = [line for m in status["models"] if m["station"] == name for line in _model_lines(m)]
        if retraining := status["retraining"]["stations"].get(name):
            lines.append(plain(retraining, "dim"))
        heats = "" if stage == "caster" else f"{count}{need}"
        if heats or lines:
            rows.add_row(plain(name), heats, Text("\n").join(lines))
    return rows


def _model_lines(model: Mapping[str, Any]) -> Iterator[Text]:
    if model["serving"]:
        yield plain(model["serving"])
    if model["shadow"]:
        yield plain(f"{model['shadow']} in shadow", "cyan")
    for tag, score in model["shadow_scores"].items():
        yield _score_line(tag, score)
        if "at_decisions" in score:
            yield _score_line("  at the moments of decision", score["at_decisions"])


def _score_line(name: str, score: Mapping[str, Any]) -> Text:
    return plain(
        f"  {name}: mean error {score['candidate']:.3g} against the serving model's "
        f"{score['serving']:.3g}, on {score['probes']} probes",
        "cyan",
    )


def _faults(status: Status) -> Iterator[Text]:
    for name, source in status["sources"].items():
        if not source["up"] and not source["fault"]:
            yield plain(f"the source {name} is connecting", "yellow")
    for tag in status["tags"].values():
        if tag["shape"] == "alarm" and tag["value"]:
            yield plain(f"Alarm: {tag['reason']}", "red")


def _actions(status: Status) -> Iterator[Text]:
    for time, user, action, detail in status["actions"]:
        yield plain(f"{_time(time)}  {action} by {user}: {detail}", "dim")


def _cell(tag: Mapping[str, Any] | None) -> Text:
    if tag is None:
        return Text()
    value, style = tag["value"], _STYLES[tag["quality"]]
    if not isinstance(value, float):
        return plain("–" if value is None else value, "" if tag["quality"] == "good" else style)
    figure = rounding.figure(value, tag["unit"]) + ("" if tag["quality"] == "good" else "?")
    interval = rounding.interval(value, tag["low"], tag["high"], tag["unit"])
    return Text.assemble((figure, style), (f" {interval}".rstrip(), "dim"))


def _time(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
