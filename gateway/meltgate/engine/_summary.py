"""A stay as a row of a heat table."""

from meltgate.api import PHASE, PROBES, Phase, Role, Stay

_FINALS = [quantity for role, quantity in PROBES.values() if role is Role.FINAL]


def summarise(stay: Stay) -> dict[str, float | str]:
    """Its Good values as they stood before the final probe, and the end points that were measured.

    Totals taken later would give the answer away: they hold the reblow that a cold probe prompted.
    """
    finals = [probe for quantity in _FINALS if (probe := stay.final(quantity))]
    values = min(finals, key=lambda probe: probe.serial).before if finals else stay.values
    row = {
        signal: reading.value
        for signal, reading in values.items()
        if signal != PHASE and reading.value is not None and reading.verdict.good
    }
    if stay.phase is not Phase.ABORTED:
        row |= {p.signal: p.value for p in finals if p.value is not None and p.verdict.good}
    return row
