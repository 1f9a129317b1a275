"""A period's results, for the shop and for each station."""

from collections.abc import Iterable
from typing import Any

from meltgate import outcomes
from meltgate.journal import ReportReader
from meltgate.web.levers import LEVERS
from meltgate.web.reports.heat import unit_of

MOST_CHANGES = 100
_ABOUT_MODELS = ("retrain", "shadow", "unshadow", "promote", "rollback", "reset")


def view(
    journal: ReportReader, stations: Iterable[str], start: float, end: float
) -> dict[str, Any]:
    counts = {name: outcomes.count([]) for name in stations} | journal.counts(start, end)
    return {
        "from": start,
        "to": end,
        "uncounted": journal.due_between(start, end),
        "tolerances": {
            "end_k": outcomes.END_TOLERANCE_K,
            "followed_share": outcomes.FOLLOWED_SHARE,
            "carbon_pct": outcomes.CARBON_TOLERANCE_PCT,
            "arrival_k": outcomes.ARRIVAL_TOLERANCE_K,
        },
        "shop": _figures(outcomes.add(counts.values())),
        "stations": [{"station": name} | _figures(each) for name, each in counts.items()],
        "changes": journal.actions_between(start, end, _ABOUT_MODELS, MOST_CHANGES),
    }


def _figures(counts: outcomes.Counts) -> dict[str, Any]:
    figures = outcomes.figures_from(counts)
    return figures._asdict() | {
        "advice": [
            {"lever": LEVERS[signal].name, "unit": LEVERS[signal].unit}
            | {"tolerance": outcomes.FOLLOWED_WITHIN.get(signal)}
            | each._asdict()
            for signal, each in figures.advice.items()
        ],
        "errors": [
            {"signal": signal, "model": model, "unit": unit_of(signal)} | each._asdict()
            for (signal, model), each in figures.errors.items()
        ],
    }
