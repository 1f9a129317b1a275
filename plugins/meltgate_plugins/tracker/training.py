"""From an event log to a tracker bundle."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from meltgate.api import SIGNALS, Stage, UserError
from meltgate.bundles import Bundle, Card, Input, Target
from meltgate.learning.tflite import Quantisation, export
from meltgate.tables import EventLog, TableOptions, format_time
from meltgate_plugins.tracker.course import ARC_ON, Course
from meltgate_plugins.tracker.fit_interval import fit_doubt_weights
from meltgate_plugins.tracker.fit_network import Lessons, fit_ours, fit_paper
from meltgate_plugins.tracker.fit_physics import fit_filter, fit_ledger
from meltgate_plugins.tracker.ledger import CONDITIONS
from meltgate_plugins.tracker.model import KIND, NETWORK, PROBE, TARGET, Fit, Model
from meltgate_plugins.tracker.replay import replay
from meltgate_plugins.tracker.scoring import Trial
from meltgate_plugins.tracker.track import History, Track

FEWEST_HEATS = 20
_REDIP_S = 90.0
_MOST_BETWEEN = 800
_WATCHED_IN_STAYS = 30


@dataclass(frozen=True)
class Recipe:
    stage: Stage
    stations: Sequence[str]
    method: Literal["default", "paper"] = "default"
    origin: Literal["plant", "simulated"] = "plant"
    quantisation: Quantisation = "residual"
    seed: int = 0


def train(log: EventLog, recipe: Recipe, options: TableOptions) -> tuple[Bundle, Trial]:
    """A bundle fitted to every heat, and how one fitted without the last quarter did on those."""
    log = _only(log, recipe.stations)
    tracks = _tracks(log, recipe, Model.from_textbook(recipe.stage))
    heats = list(dict.fromkeys(heat for heat, track in tracks if len(track.history.dips) > 1))
    if len(heats) < FEWEST_HEATS:
        raise UserError(
            f"{log.path} has {len(heats)} heats with two or more temperature probes at "
            f"{', '.join(recipe.stations)}, and training needs {FEWEST_HEATS}: give a longer log, "
            f"or name the probes with --rename OLD={PROBE}"
        )
    later = set(heats[len(heats) * 3 // 4 :])
    earlier = [track.history for heat, track in tracks if heat not in later]
    rehearsal = Model.from_bundle(_fit(_only(log, recipe.stations, later), earlier, recipe))
    foreseen = replay(log, recipe.stations, rehearsal)
    trial = Trial.of((each for each in foreseen if each.probe.heat in later), rehearsal.fit)

    bundle = _fit(log, [track.history for _, track in tracks], recipe)
    card = bundle.card
    details = {
        "fit": card.details["fit"] | {"skilled": trial.skilled},
        "table": options.model_dump(mode="json"),
    }
    target = card.targets[0].model_copy(update={"scores": trial.scores()})
    update = {"heats": len(heats), "details": details, "targets": (target,)}
    return Bundle.of(card.model_copy(update=update), bundle.networks), trial


def _fit(log: EventLog, histories: Sequence[History], recipe: Recipe) -> Bundle:
    paper, rng = recipe.method == "paper", np.random.default_rng(recipe.seed)
    fit = _fit_without_network(histories, recipe.stage)
    # The network learns from the very rows that it will be given in service.
    tracks = _tracks(log, recipe, Model(fit, paper=paper))
    order = {heat: place for place, heat in enumerate(dict(tracks))}
    scored = [(order[heat], *each) for heat, track in tracks for each in track.scored()]
    heats = np.array([place for place, _, _ in scored])
    probes_c = np.array([dip.value_c for _, dip, _ in scored])
    forecasts = [forecast for _, _, forecast in scored]
    errors_k = np.array([forecast.balance_c for forecast in forecasts]) - probes_c
    anchored = np.array([forecast.anchor.probes > 0 for forecast in forecasts])
    rows = np.array([forecast.row for forecast in forecasts if forecast.anchor.probes])
    if paper:
        fitted = fit_paper(Lessons(rows, probes_c[anchored], heats[anchored]), recipe.stage, rng)
    else:
        lessons = Lessons(rows, -errors_k[anchored], heats[anchored])
        fitted = fit_ours(lessons, _between_probes(tracks, order, rng), rng)
    errors_k[anchored] = fitted.errors_k

    guess_c = float(np.median(probes_c[anchored]))
    fit = replace(
        fit,
        scaling=fitted.scaling,
        doubt_weights=fit_doubt_weights([forecast.doubts for forecast in forecasts], errors_k),
        guess=(guess_c, float(np.quantile(np.abs(probes_c[anchored] - guess_c), 0.9))),
    )
    spread_k = fitted.scaling.answer_spread
    content, moved_k = export(
        fitted.network, fitted.rows, lambda answer: answer * spread_k, "°C", recipe.quantisation
    )
    card = Card(
        kind=KIND,
        stage=recipe.stage,
        method=recipe.method,
        origin=recipe.origin,
        heats=len(order),
        period=(format_time(log.readings[0].time), format_time(log.readings[-1].time)),
        inputs=_inputs([history.course for history in histories], probes_c.tolist(), fit),
        targets=(Target(name=TARGET, unit="°C", quantisation_error=moved_k),),
        details={"fit": fit.as_details()},
    )
    return Bundle.of(card, {NETWORK: content})


def _between_probes(
    tracks: Sequence[tuple[str, Track]], order: Mapping[str, int], rng: np.random.Generator
) -> Lessons | None:
    """Moments in the waits for a probe, each with its share of what the balance then missed.

    The tag is served all the time, but probes come at set points of the work. With these alone
    the network would be free to say anything in between.
    """
    waits = [
        (order[heat], track, since, dip.time, dip.value_c - forecast.balance_c)
        for heat, track in tracks
        for dip, forecast in track.scored()
        if forecast.anchor.probes
        if (since := forecast.anchor.moment.entry.time) < dip.time - _REDIP_S
    ]
    found = []
    for place in rng.permutation(len(waits))[:_MOST_BETWEEN]:
        heat, track, since, until, missed_k = waits[place]
        row = track.forecast(rng.uniform(since, until)).row
        found.append((row, missed_k * 60 * row[0] / (until - since), heat))
    return Lessons(*map(np.array, zip(*found, strict=True))) if found else None


def _fit_without_network(histories: Sequence[History], stage: Stage) -> Fit:
    ledger = fit_ledger(histories, stage)
    common_share = min(_WATCHED_IN_STAYS / len(histories), 0.5)
    watched = tuple(
        signal
        for signal, share in (ledger.signals or {}).items()
        if share >= common_share and signal not in (ARC_ON, *CONDITIONS)
    )
    return Fit(ledger, *fit_filter(histories, ledger), watched=watched)


def _inputs(courses: Sequence[Course], probes_c: list[float], fit: Fit) -> tuple[Input, ...]:
    seen = {PROBE: probes_c}
    for signal in fit.ledger.signals or ():
        if signal in CONDITIONS:
            seen[signal] = [c.conditions[signal] for c in courses if signal in c.conditions]
        elif signal == ARC_ON:
            seen[signal] = [0.0, 0.0, 1.0]
        else:
            series = [course.totals.get(signal) for course in courses]
            seen[signal] = [max(each.values, default=0.0) if each else 0.0 for each in series]
    return tuple(
        Input(
            name=signal,
            unit=SIGNALS[signal].unit if signal in SIGNALS else "",
            low=min(values) if signal in (PROBE, *CONDITIONS) else 0.0,
            high=max(values),
            typical=float(np.median(values)),
        )
        for signal, values in seen.items()
    )


def _tracks(log: EventLog, recipe: Recipe, model: Model) -> list[tuple[str, Track]]:
    """Each stay that has a sound probe, with its heat, in the order of their first probes."""
    heats = {each.track: each.probe.heat or "" for each in replay(log, recipe.stations, model)}
    return [(heat, track) for track, heat in heats.items() if track and track.history.dips]


def _only(log: EventLog, stations: Sequence[str], without: Set[str] = frozenset()) -> EventLog:
    kept = [
        i for i, r in enumerate(log.readings) if r.station in stations and r.heat not in without
    ]
    return replace(
        log, readings=[log.readings[i] for i in kept], lines=[log.lines[i] for i in kept]
    )
