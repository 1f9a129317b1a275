"""The caster's operator: probes the ladle, teems it through the tundish, and probes that."""

from meltgate.api import Phase
from meltgate_plugins.simulator.dispatch import Dispatch
from meltgate_plugins.simulator.heats import Heat, Outcome
from meltgate_plugins.simulator.ladle import Exposure, Steel
from meltgate_plugins.simulator.timeline import PAUSE_S, Trace, Work, slices
from meltgate_plugins.simulator.treating import LadleStay
from meltgate_plugins.simulator.tundish import Tundish

_SHARE_THIRD_PROBE = 0.6
_SLOWS_WITH, _MOST_SLOWED_S = 0.3, 12 * 60.0
"""With this share of the ladle left, casting slows down if the next ladle will be late."""


class CasterStay(LadleStay):
    def __init__(
        self, dispatch: Dispatch, heat: Heat, leg: int, steel: Steel, before: "CasterStay | None"
    ) -> None:
        super().__init__(dispatch, heat, leg, steel)
        self.exposure = Exposure(lid=True)
        self._position = dispatch.begin_cast(heat).position
        self._arrival_c = steel.temperature_c
        self._tundish: Tundish = Tundish(heat, steel.temperature_c)
        self._emptied: float | None = None
        """When the latest ladle into this tundish ran out."""
        if before and self._position > 1:
            self._tundish, self._emptied = before._tundish, before._emptied
        self._trace = Trace(self.timeline, self._tundish.temperature_c)
        self._left_t, self._flow_t_per_s = heat.steel_t, 0.0
        self._cast_s = self._tundish_c_s = 0.0

    @property
    def tundish_c(self) -> float | None:
        """The true temperature in the tundish, while this ladle runs into it."""
        return self._trace.present()[0] if self._flow_t_per_s else None

    def probed_c(self, signal: str) -> float:
        in_tundish = signal == "tundish_temperature_c"
        return self._tundish.temperature_c if in_tundish else self.temperature_c

    def scatter_k(self, signal: str) -> float:
        in_tundish = signal == "tundish_temperature_c"
        return self.heat.design.tundish_probe_scatter_k if in_tundish else super().scatter_k(signal)

    def wait(self, seconds: float) -> Work[None]:
        return self._teem(seconds) if self._flow_t_per_s else super().wait(seconds)

    def work(self) -> Work[Outcome]:
        dice = self.heat.dice("tundish probes")
        self.book_in(Phase.WAITING)
        self.panel.write(sequence_position=self._position)
        yield from self.receive()
        yield from self.dip("start_temperature_c")
        yield from self.wait(2 * PAUSE_S)
        self._open_ladle()
        for occasion, span in (("early", (0.78, 0.88)), ("midway", (0.45, 0.55))):
            yield from self._teem_to(dice.uniform(*span))
            yield from self.dip("tundish_temperature_c", occasion)
        yield from self._teem_to(_SLOWS_WITH)
        slowed_s = min(self.dispatch.next_ladle_late_s(), _MOST_SLOWED_S)
        self._flow_t_per_s = self._left_t / (self._left_t / self._flow_t_per_s + slowed_s)
        if dice.random() < _SHARE_THIRD_PROBE:
            yield from self._teem_to(dice.uniform(0.1, 0.2))
            yield from self.dip("tundish_temperature_c", "late")
        yield from self._teem_to(0.0)
        self._flow_t_per_s, self._emptied = 0.0, self.timeline.now
        self.panel.enter(Phase.FINISHED)
        yield from self.book_out()
        return self._outcome()

    def _open_ladle(self) -> None:
        if self._emptied is not None:
            self._tundish.drain(self.timeline.now - self._emptied)
        self._tundish.cover(self.heat)
        self._trace = Trace(self.timeline, self._tundish.temperature_c)
        self._flow_t_per_s = self.heat.steel_t / self.heat.design.casting_s
        self.panel.enter(Phase.CASTING)

    def _teem_to(self, share_left: float) -> Work[None]:
        poured_t = self._left_t - share_left * self.heat.steel_t
        return self._teem(round(poured_t / self._flow_t_per_s))

    def _teem(self, duration_s: float) -> Work[None]:
        steel, tundish = self.steel, self._tundish
        for seconds in slices(duration_s, 60):
            poured_t, before_c = self._flow_t_per_s * seconds, tundish.temperature_c
            steel.advance(seconds, self.exposure, self._left_t / self.heat.steel_t)
            tundish.fill(seconds, poured_t, steel.temperature_c)
            if self._emptied is None and not self._cast_s:
                # A fresh tundish had no temperature before this steel.
                before_c = tundish.temperature_c
                self._trace = Trace(self.timeline, before_c)
            self._left_t -= poured_t
            self._cast_s += seconds
            self._tundish_c_s += seconds * (before_c + tundish.temperature_c) / 2
            self._trace.reach(seconds, tundish.temperature_c)
            yield seconds

    def _outcome(self) -> Outcome:
        heat = self.heat
        return Outcome(
            heat=heat.id,
            grade=heat.grade.name,
            route=tuple(self.dispatch.panels[stage].station for stage in heat.stages),
            arrival_c=self._arrival_c,
            superheat_k=self._tundish_c_s / self._cast_s - heat.liquidus_c,
            aim_superheat_k=heat.grade.aim_superheat_k,
            steel_t=heat.steel_t,
            energy_kwh_per_t=heat.energy_kwh / heat.steel_t,
            aluminium_kg=heat.aluminium_kg,
            held_up_min=heat.held_up_min,
            ends=tuple(heat.ends),
            liquidus_c=heat.liquidus_c,
            sequence_position=self._position,
            reblown=heat.reblown,
            tap_temperature_c=heat.tap_temperature_c,
            tap_carbon_pct=heat.tap_carbon_pct,
            aim_carbon_pct=heat.grade.aim_carbon_pct,
        )
