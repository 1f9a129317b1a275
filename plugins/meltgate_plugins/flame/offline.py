"""`predict` and `evaluate` for flame bundles: the live predictor, run over a file of frames."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meltgate.api import (
    HEAT,
    PROBES,
    Estimate,
    Frame,
    Site,
    Stage,
    StationSettings,
    UserError,
    worst,
)
from meltgate.bundles import Bundle
from meltgate.engine import Engine
from meltgate.learning.report import Report, amount
from meltgate.tables import TableOptions, format_time, write_table
from meltgate_plugins.bath.belief import QUANTITIES, Quantity
from meltgate_plugins.bath.predictor import BathPredictor
from meltgate_plugins.bath.settings import BathSettings, LadleSettings
from meltgate_plugins.flame.model import read_details
from meltgate_plugins.flame.training.examples import DATED_AFTER_S
from meltgate_plugins.flame.training.report import SIMULATED, add_errors
from meltgate_plugins.flame.training.trials import Trial
from meltgate_plugins.replay.blow import Blow, Known, scans_of
from meltgate_plugins.replay.frames import read_blows

_AN_INSTANT_S = 1e-4


class Served(NamedTuple):
    """What the gateway would have served at one frame."""

    blow: Blow
    frame: int
    bath: list[Estimate]
    """For each of `QUANTITIES`."""
    flame_alone: list[Estimate]


def replay(bundle: Bundle, blows: Iterable[Blow]) -> Iterator[Served]:
    """Probes come in when they did, so none reaches an estimate of its own frame or an earlier."""
    engines: dict[str, Engine] = {}
    awaited: dict[tuple[str, float], deque[tuple[Blow, int]]] = defaultdict(deque)

    def announced() -> Iterator[Blow]:
        for blow in blows:
            if blow.station not in engines:
                engines[blow.station] = _engine(blow.station, bundle)
            for number, time in enumerate(blow.times.tolist()):
                awaited[blow.station, time].append((blow, number))
            yield _with_probes_last(blow)

    for scan in scans_of(announced()):
        last = scan[-1]
        engine = engines[last.station]
        engine.step(scan)
        if isinstance(last, Frame):
            blow, number = awaited[last.station, last.time].popleft()
            if not awaited[last.station, last.time]:
                del awaited[last.station, last.time]
            bath, alone = (
                [engine.estimates[f"{last.station}.{part}{q.word}"] for q in QUANTITIES]
                for part in ("", "Flame.")
            )
            yield Served(blow, number, bath, alone)


def predict(bundle: Bundle, records: Path, out: Path, options: TableOptions) -> None:
    def row(served: Served) -> list[object]:
        figures = [
            None if figure is None else round(float(figure), 4 if quantity.logarithmic else 2)
            for quantity, estimate in zip(QUANTITIES, served.bath, strict=True)
            for figure in (estimate.value, estimate.low, estimate.high)
        ]
        verdict = worst(*(estimate.verdict for estimate in served.bath))
        time = float(served.blow.times[served.frame])
        when = format_time(time) if time > DATED_AFTER_S else round(time, 3)
        return [served.blow.heat, *figures, str(verdict.quality), verdict.reason, when]

    columns = [f"{q.name}_{part}" for q in QUANTITIES for part in ("predicted", "low", "high")]
    header = [HEAT, *columns, "quality", "reason", "time"]
    write_table(out, header, map(row, replay(bundle, _blows(bundle, records, options))))


def evaluate(bundle: Bundle, records: Path, report: Path, options: TableOptions) -> str:
    trials = _trials(replay(bundle, _blows(bundle, records, options)))
    if not trials:
        raise UserError(f"{records} holds no temperature_c, carbon_pct or probe to score against")
    verdict = [_sentence(quantity, bath) for quantity, (bath, _) in trials.items()]
    simulated = bundle.card.origin == "simulated"
    verdict += [SIMULATED] if simulated else []
    page = Report(f"{bundle.id} on {records.name}", verdict, "uncertain" if simulated else "good")
    for quantity, (bath, alone) in trials.items():
        parts = {"Last three minutes": bath.late(), "The same, by the flame alone": alone.late()}
        parts |= {f"{name.capitalize()} in the blow": t for name, t in bath.periods().items()}
        table = {name: part.score(quantity) for name, part in parts.items() if len(part.heat)}
        page.heading(quantity.word)
        page.scores(table, quantity.unit, "Each estimate has the help of the probes before it.")
        add_errors(page, quantity, bath)
    page.write(report)
    return "\n".join(verdict)


def _trials(replayed: Iterable[Served]) -> dict[Quantity, tuple[Trial, Trial]]:
    """For each quantity that has labels: the bath's estimates, and those of the flame alone."""
    rows: dict[Quantity, list[list[list[float | None]]]] = defaultdict(list)
    for blow, frame, *estimates in replayed:
        first, time, last = blow.times[[0, frame, -1]].tolist()
        for quantity, *pair in zip(QUANTITIES, *estimates, strict=True):
            if np.isfinite(measured := blow.labels[quantity.name][frame]):
                when = [time - first, last - time]
                rows[quantity].append(
                    [[first, measured, e.number, e.low, e.high, None, *when] for e in pair]
                )
    columns = {quantity: np.array(found, float).T for quantity, found in rows.items()}
    return {q: (Trial(*both[:, 0]), Trial(*both[:, 1])) for q, both in columns.items()}


def _sentence(quantity: Quantity, trial: Trial) -> str:
    late, unknown = trial.late().score(quantity), np.isnan(trial.predicted).sum()
    if not late["count"]:
        return f"{quantity.word}: no label in a blow's last three minutes has an estimate."
    return (
        f"{quantity.word}: RMSE {amount(late['rmse'], quantity.unit)} on {late['count']:,} labels "
        f"in the last three minutes, {late['coverage']:.0%} of them within the interval."
        + (f" {unknown:,} labels in all have no estimate." if unknown else "")
    )


def _with_probes_last(blow: Blow) -> Blow:
    """A probe that shares its instant with a frame is that frame's label, so it must come after."""
    readings = [Known(at + _AN_INSTANT_S * (r.signal in PROBES), r) for at, r in blow.readings]
    return replace(blow, readings=sorted(readings, key=lambda known: known.at))


def _blows(bundle: Bundle, records: Path, options: TableOptions) -> Iterator[Blow]:
    return read_blows(records, options.over(read_details(bundle).table))


def _engine(station: str, bundle: Bundle) -> Engine:
    stations = {station: StationSettings(stage=Stage.BOF)}
    site = Site(stations, {(station, "flame"): bundle})
    settings = BathSettings(ladle=LadleSettings(enabled=False))
    return Engine(stations, {"bath": BathPredictor(settings, site)})
