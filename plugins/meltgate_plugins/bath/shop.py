"""The bath model of a whole shop. Serving, replay and training all go through this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from meltgate.api import GOOD, Event, Reset, Site, Station, Stay, heat_key
from meltgate_plugins.bath import checks, heats, memory
from meltgate_plugins.bath.belief import Belief
from meltgate_plugins.bath.blow import Blow
from meltgate_plugins.bath.forecast import Forecaster
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.heats import Heats, Journey
from meltgate_plugins.bath.history import History, Recent
from meltgate_plugins.bath.memory import Memory
from meltgate_plugins.bath.model import Model
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import ONWARD, Question
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.treatment import Treatment
from meltgate_plugins.bath.units import Terms, Unit, transfer
from meltgate_plugins.bath.units.base import weighed

_TREATMENT_S = 600.0
"""A ladle that is out of sight for longer may have been treated."""


@dataclass
class Saved:
    heats: "heats.Saved" = field(default_factory=heats.Saved)
    learnt: dict[str, memory.Saved] = field(default_factory=dict)
    """By station."""


class MeltShop:
    def __init__(
        self,
        site: Site,
        settings: BathSettings,
        models: Mapping[str, Model],
        saved: Saved | None = None,
    ) -> None:
        saved = saved or Saved()
        self.site, self.settings, self.models = site, settings, models
        self.memories = {
            name: Memory(model, saved.learnt.get(name)) for name, model in models.items()
        }
        self.heats = Heats(self._recent, saved.heats)
        self.heats.left = self._learn
        self.equip: Callable[[Blow], None] = lambda blow: None
        """Gives a converter's new forecaster its flame."""
        self.on_leaving: Callable[[Forecaster, Journey], None] = lambda forecaster, journey: None
        self._forecasters: dict[History, Forecaster] = {}
        self.stations: Mapping[str, Station] = {}
        self._exits: dict[History, Belief] = {}

    def save(self) -> Saved:
        return Saved(self.heats.save(), {name: each.saved for name, each in self.memories.items()})

    def follow(self, events: Sequence[Event], stations: Mapping[str, Station], now: float) -> None:
        self.stations = stations
        for event in events:
            if type(event) is Reset and event.station in self.models:
                self.memories[event.station] = Memory(self.models[event.station])
                self._forecasters.clear()
                self._exits.clear()
                for history in self.heats.histories.values():
                    if history.stay.station == event.station:
                        history.trace.recent = history.trace.recent._replace(end_c=None, bias_k=0.0)
                        history.trace.forgotten = any(dip.final for dip in history.trace.dips)
                        history.revision += 1
        self.heats.give_up(now, self.settings.ladle.times.lost_min)
        self.heats.follow(events, stations, now)

    def heat(self, journey: Journey) -> Heat:
        return Heat(journey, self.site, self.settings.ladle)

    def present(self, stay: Stay) -> Heat:
        """The heat of a stay, as far as that stay."""
        return self.heat(self.heats.journey_to(self.heats.histories[stay.key]))

    def forecaster(self, heat: Heat) -> Forecaster:
        """For the heat's last stay."""
        history = heat.last
        found = self._forecasters.get(history)
        if found is None:
            name = history.stay.station
            by_order = self.site.stations[name].probes == "by_order"
            kind = Blow if heat.unit.blows else Treatment
            found = self._forecasters[history] = kind(
                history, self.memories[name], self.settings, by_order
            )
            if isinstance(found, Blow):
                self.equip(found)
        found.setting, stay = heat.setting, history.stay
        if stay.station in self.stations and not heat.unit.blows:
            wiring = checks.of_wiring(found.model, self.stations[stay.station], stay)
            found.setting = heat.setting if wiring.good else heat.setting._replace(verdict=wiring)
        return found

    def arrival(self, heat: Heat) -> Belief | None:
        """What the stations before its last lead us to expect of the heat there."""
        if len(heat.journey) < 2:
            return None
        return self.on_the_way(self.heat(heat.journey[:-1]), heat.last.stay.began, heat.unit)

    def leaving(self, heat: Heat) -> Belief:
        """As the heat left its last station."""
        history = heat.last
        assert history.trace.left is not None
        found = self._exits.get(history)
        if found is None:
            found = self.forecaster(heat).leaving(history.trace.left, self.arrival(heat))
            self._exits[history] = found
        return (
            found.given(Rule.LADLE_UNSEEN()) if history.trace.unwatched_s > _TREATMENT_S else found
        )

    def on_the_way(self, heat: Heat, time: float, to: Unit | None = None) -> Belief:
        """After the heat's last stay; with `to`, on arriving at such a station."""
        left = heat.last.trace.left
        if left is None:
            return Belief.unknown(Rule.NEVER_MEASURED(heat=heat.id))
        alloy_kg = heat.last.total(transfer.TAP_ALLOY, time)
        minutes, stay = max(time - left, 0.0) / 60, heat.last.stay
        change = self.way(heat, stay.station, to, left, minutes, alloy_kg)
        return (
            self.leaving(heat)
            .plus(change)
            .given(stay.verdict(transfer.TAP_ALLOY) if heat.unit.blows else GOOD)
        )

    def way(
        self, heat: Heat, origin: str, to: Unit | None, left: float, minutes: float, alloy_kg: float
    ) -> Belief:
        """The change over `minutes` after leaving a station."""
        model = self.models[origin]
        question = self.way_question(heat, origin, to, left, minutes, alloy_kg)
        change = self.memories[origin].ask(ONWARD, question, heat.last.trace.key).belief
        if not change.verdict.good:
            return change
        way = model.onward
        if to is not None and to.stage not in way.destinations:
            return change.given(Rule.UNKNOWN_WAY(station=origin, stage=to.name))
        if way.longest_min and minutes > 1.5 * way.longest_min:
            return change.given(
                Rule.OUTSIDE_TRAINING(
                    signal="minutes on the way", value=minutes, low=0, high=way.longest_min
                )
            )
        return change.given(heat.setting.verdict)

    def way_terms(
        self, heat: Heat, origin: str, to: Unit | None, left: float, minutes: float, alloy_kg: float
    ) -> Terms:
        model, steel = self.models[origin], heat.setting.steel
        steel = steel._replace(
            mass_t=steel.mass_t or model.balance.steel_t, filled_min=heat.filled_min(left)
        )
        return transfer.terms(model.unit, to, minutes, steel, alloy_kg)

    def way_question(
        self, heat: Heat, origin: str, to: Unit | None, left: float, minutes: float, alloy_kg: float
    ) -> Question:
        way, blows = self.models[origin].onward, self.models[origin].unit.blows
        # All the error of tapping is there from the start.
        share = max(minutes / max(way.usual_min, 1.0), blows)
        change_k = weighed(
            way.coefficients, self.way_terms(heat, origin, to, left, minutes, alloy_kg)
        )
        return Question({}, change_k, {"way": max(share, share * share)})

    def crossing(self, heat: Heat) -> tuple[Heat, float, Belief, float] | None:
        """The way to the heat's last stay, if sound probes on both sides measured it.

        It gives the heat before it, its minutes, the temperature on leaving, and that on arrival.
        """
        if len(heat.journey) < 2 or heat.unit.blows or heat.last.stay.joined:
            return None
        before, after = self.heat(heat.journey[:-1]), self.forecaster(heat)
        assert isinstance(after, Treatment)
        left, dips = before.last.trace.left, heat.last.trace.dips
        if (
            left is None
            or not (dips and before.last.trace.dips)
            or before.last.trace.unwatched_s > _TREATMENT_S
        ):
            return None
        anchor, gaps = (
            after.track.anchor(1),
            (h.gap_since(h.trace.dips[-1].time) or h.stay.patchy for h in (before.last,)),
        )
        leaving = self.leaving(before)
        if (
            any(gaps)
            or heat.last.gap_since(0.0)
            or heat.last.stay.patchy
            or not (anchor.probes and anchor.level.verdict.good)
        ):
            return None
        if leaving.verdict.bad or leaving.verdict.cause is Rule.UNLIKELY_PROBE.cause:
            return None
        return before, max(heat.last.stay.began - left, 0.0) / 60, leaving, anchor.levels_c[0]

    def _recent(self, stay: Stay) -> Recent:
        return self.memories[stay.station].recent(stay.began)

    def _learn(self, history: History) -> None:
        journey = self.heats.journey_to(history)
        heat = self.heat(journey)
        for later in self.heats.journeys.get(heat_key(heat.id), [history]):
            self._exits.pop(later, None)
        forecaster = self.forecaster(heat)
        self.on_leaving(forecaster, journey)
        if not history.trace.forgotten:
            forecaster.learn()
        if crossed := self.crossing(heat):
            before, minutes, leaving, arrived_c = crossed
            origin, left = before.last.stay.station, before.last.trace.left or 0.0
            alloy_kg = before.last.total(transfer.TAP_ALLOY, left + 60 * minutes)
            question = self.way_question(before, origin, heat.unit, left, minutes, alloy_kg)
            question = question._replace(variance=leaving.variance)
            taught, key = self.memories[origin], before.last.trace.key
            answer = taught.ask(ONWARD, question, key)
            lesson = taught.model.sensors[ONWARD].lesson([(answer, arrived_c - leaving.mean)])
            taught.teach(key, {ONWARD: lesson})
        kept = set(self.heats.histories.values())
        self._forecasters = {h: f for h, f in self._forecasters.items() if h in kept}
        self._exits = {h: b for h, b in self._exits.items() if h in kept}
