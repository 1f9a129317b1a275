"""One station's forecasts in service: renewed with each reading, frozen before the final probe."""

from statistics import fmean

from meltgate.api import PHASE, Cause, Probe, Role, Station, Stay, uncertain, worst
from meltgate.engine import summarise
from meltgate_plugins.endpoint.ledger import Entry, Forecast, Ledger
from meltgate_plugins.endpoint.model import DRIFTING
from meltgate_plugins.endpoint.outlook import Outlook, reworked
from meltgate_plugins.endpoint.quantities import Quantity

_FEWEST_RESULTS = 5
_REWORKED = uncertain(
    Cause.WRONG_PHASE,
    "the heat was blown or heated again after the probe that this forecast was for",
)


class Desk:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self._outlook = ledger, Outlook(ledger.model)
        # Both are kept only to spare the work on ticks, and emptied by any change.
        self._forecasts: dict[tuple[str, float | None], dict[str, Forecast]] = {}
        self._records: dict[str, tuple[float, float] | None] = {}

    def note(self, stay: Stay, arrived: bool = False) -> Entry | None:
        """Take in any change to a stay. One that left before the ledger knew it is passed over."""
        entry = self.ledger.find(stay.key)
        if entry is None and stay.ended is not None and not arrived:
            return None
        entry = entry or self.ledger.open(stay.key)
        self._forget_answers()
        self.ledger.record(entry, summarise(stay))
        probe = _first_final(stay)
        serial = probe.serial if probe else None
        if stay.ended is None and serial != entry.frozen_by:
            entry.frozen = None
        if entry.frozen is None and (probe or stay.ended is not None):
            readings = probe.before if probe else stay.values
            entry.frozen = self._outlook.forecast(stay, readings, self.ledger.before(entry))
            entry.blows = stay.blows
        entry.frozen_by = serial
        return entry

    def reset(self, station: Station) -> None:
        self.ledger.reset({stay.key for stay in station.stays.values()})
        self._forget_answers()

    def forecasts(self, stay: Stay) -> dict[str, Forecast]:
        """By target, for a stay that has not ended."""
        key = stay.key, stay.gap_ended
        if key not in self._forecasts:
            found = self._standing(stay)
            self._forecasts[key] = found
        return self._forecasts[key]

    def record(self, quantity: Quantity) -> tuple[float, float] | None:
        """The hit rate in percent and the bias of the frozen forecasts, once there are a few."""
        if quantity.name not in self._records:
            errors = [
                value - result
                for value, result in self.ledger.outcomes(quantity.name)
                if quantity.span[0] <= result <= quantity.span[1]
            ]
            self._records[quantity.name] = (
                (100 * fmean(abs(error) <= quantity.band for error in errors), fmean(errors))
                if len(errors) >= _FEWEST_RESULTS
                else None
            )
        return self._records[quantity.name]

    def _standing(self, stay: Stay) -> dict[str, Forecast]:
        # The stay may have moved on while another model served.
        entry = self.note(stay)
        assert entry is not None
        found = entry.frozen or self._outlook.forecast(stay, stay.values, self.ledger.before(entry))
        since = [DRIFTING] if self.ledger.drifting() else []
        if probe := _first_final(stay):
            # Without the phase, a reblow would go unseen.
            again = reworked(stay, probe.before, entry.blows)
            since.insert(0, _REWORKED if again else stay.verdict(PHASE))
        return {name: f._replace(verdict=worst(f.verdict, *since)) for name, f in found.items()}

    def _forget_answers(self) -> None:
        self._forecasts.clear()
        self._records.clear()


def _first_final(stay: Stay) -> Probe | None:
    return next((p for p in stay.probes if p.role is Role.FINAL and p.value is not None), None)
