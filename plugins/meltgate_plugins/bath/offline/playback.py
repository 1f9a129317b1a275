"""Records played through the engine and the bath model, with what was said at each moment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from meltgate.api import (
    PROBES,
    Cause,
    Changed,
    Event,
    Probed,
    Reading,
    Scan,
    Site,
    Stay,
    bad,
    uncertain,
)
from meltgate.engine import Shop
from meltgate_plugins.bath import advice
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Belief, Quantity
from meltgate_plugins.bath.blow import Blow
from meltgate_plugins.bath.forecast import Forecast, Forecaster
from meltgate_plugins.bath.heats import Journey
from meltgate_plugins.bath.history import TUNDISH_PROBE
from meltgate_plugins.bath.model import Model, Part
from meltgate_plugins.bath.offline.records import FINALS, HeatTable, StationLog
from meltgate_plugins.bath.outlook import look_ahead
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.shop import MeltShop
from meltgate_plugins.bath.treatment import Treatment
from meltgate_plugins.bath.units import unit_of

TEMPERATURE_PROBES = frozenset(s for s, (_, name) in PROBES.items() if name == TEMPERATURE.name)
Ends = dict[Quantity, Belief]


class Decision(NamedTuple):
    """A moment at which someone had to decide, with the end point as it was forecast then."""

    time: float
    ends: Ends
    target: Belief
    at_charge: bool = False
    """It is that of a log's converter, just before the blow."""


@dataclass(eq=False)
class Case:
    """One stay, with all that was said of it and all that came true."""

    station: str
    heat: str
    stay: Stay
    decisions: list[Decision] = field(default_factory=list)
    final: Ends = field(default_factory=dict)
    """The end point, once a heat table's totals were final."""
    probes: list[tuple[Reading, Belief]] = field(default_factory=list)
    """Each temperature probe of a log, with the estimate that stood just before it."""
    results: dict[Quantity, float] = field(default_factory=dict)
    ended: float | None = None
    """The time of the result."""
    advice: dict[float, dict[str, tuple[Belief, float]]] = field(default_factory=dict)
    """By the decision's time, as `Forecaster.in_hindsight` gives it."""
    gains: dict[str, float] = field(default_factory=dict)
    """K for each unit of a lever."""
    dated: bool = True


class Playback:
    def __init__(
        self, records: HeatTable | StationLog, parts: Mapping[str, Part], decides: bool = True
    ) -> None:
        """`parts` are by station. Without `decides`, no time is spent on decisions and advice."""
        stations = records.stations
        self.models = {
            name: Model.of(name, unit_of(each.stage), [parts[name]] if name in parts else [])
            for name, each in stations.items()
        }
        self._records, self._modelled, self._decides = records, parts.keys(), decides
        self._engine, self.shop = (
            Shop(stations),
            MeltShop(Site(stations), BathSettings(), self.models),
        )
        self.shop.on_leaving = self._conclude
        self.cases: dict[Stay, Case] = {}

    def run(self) -> list[Case]:
        if isinstance(self._records, HeatTable):
            self._table(self._records)
        else:
            for _ in self.probes(self._records):
                pass
        return list(self.cases.values())

    def probes(self, log: StationLog) -> Iterator[tuple[Reading, Belief]]:
        """Each temperature probe, with what the gateway would have shown just before it."""
        elsewhere = Belief.unknown(bad(Cause.NO_MODEL, "the model is for another stage"))
        for scan in log.log.scans():
            reading = scan[-1]
            events = self._step(scan) if reading.station in self.models else ()
            if (
                reading.signal == TUNDISH_PROBE
                and self._decides
                and reading.station in self._modelled
            ):
                for stay in {event.stay for event in events if type(event) is Changed}:
                    self._probed(reading, stay)
            if reading.signal not in TEMPERATURE_PROBES:
                continue
            if reading.station not in self._modelled:
                yield reading, elsewhere
                continue
            probed = [e.stay for e in events if type(e) is Probed and e.probe.time == reading.time]
            yield reading, self._probed(reading, probed[-1] if probed else None)
        for history in list(self.shop.heats.histories.values()):
            if history.trace.left is None:
                journey = self.shop.heats.journey_to(history)
                self._conclude(self.shop.forecaster(self.shop.heat(journey)), journey)

    def _table(self, table: HeatTable) -> None:
        for heat, arrival, work, leaving in table.scenes():
            self._step(arrival)
            stay = self._engine.stations[heat.station].stay
            assert stay is not None
            case = self.cases[stay] = Case(
                heat.station, heat.id, stay, dated=heat.time == heat.time
            )
            if self._decides:
                self._decide(case, self._engine.now)
            self._step(work)
            case.final = _ends(
                self.shop.forecaster(self.shop.present(stay)).forecast(self._engine.now)
            )
            self._step(leaving)

    def _step(self, scan: Scan) -> list[Event]:
        engine = self._engine
        events = engine.apply(scan)[0]
        self.shop.follow(events, engine.stations, engine.now)
        return events

    def _probed(self, reading: Reading, stay: Stay | None) -> Belief:
        gone = f"heat {reading.heat} had left {reading.station}"
        if stay is None or stay.key not in self.shop.heats.histories:
            return Belief.unknown(bad(Cause.NO_HEAT, gone))
        case = self.cases.get(stay) or self.cases.setdefault(
            stay, Case(stay.station, stay.heat, stay)
        )
        heat = self.shop.present(stay)
        forecaster, arrival = self.shop.forecaster(heat), self.shop.arrival(heat)
        if self._decides and isinstance(forecaster, Blow) and not case.decisions and heat.here:
            self._decide(case, min(forecaster.charged(), reading.time), at_charge=True)
        if isinstance(forecaster, Treatment):
            before = forecaster.before_probe(reading.time, arrival)
            if reading.signal == TUNDISH_PROBE:
                before = before.after(forecaster.track.tundish_k(forecaster.track.at(reading.time)))
        else:
            before = forecaster.forecast(reading.time - 0.01).now
        if stay.ended is not None and stay.ended < reading.time:
            before = before.given(uncertain(Cause.NO_HEAT, gone))
        elif self._decides and heat.here and not (heat.unit.tundish or reading.signal in FINALS):
            self._decide(case, reading.time)
        # A station with one probe tag names its last probe again, as the final one.
        if not any((r.time, r.value) == (reading.time, reading.value) for r, _ in case.probes[-1:]):
            case.probes.append((reading, before))
        return before

    def _decide(self, case: Case, time: float, at_charge: bool = False) -> None:
        outlook = look_ahead(self.shop, self.shop.present(case.stay), self._engine.stations, time)
        if outlook.here and not outlook.here.tundish:
            case.decisions.append(
                Decision(time, _ends(outlook.here), advice.target(outlook), at_charge)
            )
            case.gains = {signal: lever.k_per_unit for signal, lever in outlook.here.levers.items()}

    def _conclude(self, forecaster: Forecaster, journey: Journey) -> None:
        if (case := self.cases.get(forecaster.history.stay)) is None:
            return
        dips = {quantity: forecaster.result(quantity) for quantity in QUANTITIES}
        case.results = {quantity: dip.value for quantity, dip in dips.items() if dip}
        case.ended = result.time if (result := dips[TEMPERATURE]) else None
        case.advice = {each.time: forecaster.in_hindsight(each.time) for each in case.decisions}


def _ends(forecast: Forecast) -> Ends:
    ends = (forecast.end, forecast.blown.end_carbon) if forecast.blown else (forecast.end,)
    return dict(zip(QUANTITIES, ends, strict=False))
