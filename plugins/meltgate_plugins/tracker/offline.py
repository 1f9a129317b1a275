"""A tracker bundle on an event log: `meltgate replay`, `predict` and `evaluate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from meltgate.api import Estimate, UserError, origin_verdict
from meltgate.bundles import Bundle
from meltgate.tables import EventLog, TableOptions, format_time, read_events, write_table
from meltgate_plugins.tracker.model import PROBE, TARGET, Model
from meltgate_plugins.tracker.replay import TEMPERATURE_PROBES, Foreseen, replay, stations_of


def read_log(bundle: Bundle, records: Path, options: TableOptions) -> EventLog:
    """With the names and the options that the model's training had."""
    return read_events(records, options.over(bundle.card.details.get("table")))


def write_replay(bundle: Bundle, log: EventLog, out: Path, stations: Sequence[str]) -> None:
    header = "time station heat measured predicted low high quality reason"
    rows = (
        (format_time(probe.time), probe.station, probe.heat, probe.value, *_cells(estimate))
        for probe, estimate, _, _ in _foreseen(bundle, log, stations)
    )
    write_table(out, header.split(), rows)


def predict(bundle: Bundle, records: Path, out: Path, options: TableOptions) -> None:
    header = f"heat {TARGET}_predicted {TARGET}_low {TARGET}_high quality reason"
    foreseen = _foreseen(bundle, read_log(bundle, records, options))
    write_table(out, header.split(), ((f.probe.heat, *_cells(f.estimate)) for f in foreseen))


def evaluate(bundle: Bundle, records: Path, report: Path, options: TableOptions) -> str:
    # Imported here, because `replay` should not wait for matplotlib.
    from meltgate_plugins.tracker.report import write_report
    from meltgate_plugins.tracker.scoring import Trial

    foreseen = _foreseen(bundle, read_log(bundle, records, options))
    trial = Trial.of(foreseen, Model.from_bundle(bundle).fit)
    if not len(trial.measured_c):
        raise UserError(f"{records} has no heat with two probes to score: give a longer log")
    return write_report(bundle, trial, f"of {records.name}", report)


def _foreseen(bundle: Bundle, log: EventLog, named: Sequence[str] = ()) -> Iterator[Foreseen]:
    model = Model.from_bundle(bundle)
    stations = stations_of(log, model.fit.ledger.stage, named)
    if TEMPERATURE_PROBES.isdisjoint(log.signals):
        cure = f"name them with --rename OLD={PROBE}"
        raise UserError(f"{log.path} has no temperature probes: {cure}")
    return replay(log, stations, model, origin_verdict(bundle))


def _cells(estimate: Estimate) -> tuple[object, ...]:
    numbers = (estimate.number, estimate.low, estimate.high)
    rounded = (None if number is None else round(number, 2) for number in numbers)
    return (*rounded, str(estimate.verdict.quality), estimate.verdict.reason)
