"""A stay as a row of a heat table."""

from collections.abc import Mapping

from meltgate.api import PHASE, PROBES, Kind, Phase, Reading, Role, Stay

_FINALS = [quantity for role, quantity in PROBES.values() if role is Role.FINAL]


def summarise(stay: Stay) -> dict[str, float | str]:
    """Its Good values as they stood before the final probe, and the end points that were measured.

    Totals taken later would give the answer away: they hold the reblow that a cold probe prompted.
    """
    finals = [probe for quantity in _FINALS if (probe := stay.final(quantity))]
    row = {
        signal: reading.value
        for signal, reading in _inputs(stay).items()
        if signal != PHASE and reading.value is not None and reading.verdict.good
    }
    if stay.phase is not Phase.ABORTED:
        row |= {p.signal: p.value for p in finals if p.value is not None and p.verdict.good}
    return row


def doubt(stay: Stay) -> str:
    """Why no model may learn from the stay or be judged by it, or nothing."""
    if stay.joined or stay.patchy:
        return "part of it was not seen"
    amounts = (reading for reading in _inputs(stay).values() if reading.kind is not Kind.LEVEL)
    return next((f"{r.signal} was {r.verdict.quality}" for r in amounts if not r.verdict.good), "")


def _inputs(stay: Stay) -> Mapping[str, Reading]:
    finals = [probe for quantity in _FINALS if (probe := stay.final(quantity))]
    return min(finals, key=lambda probe: probe.serial).before if finals else stay.values
