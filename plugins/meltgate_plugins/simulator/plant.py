"""The simulated shop as its PLCs show it, with the truth alongside for scoring."""

import itertools
from collections.abc import Iterator

from meltgate.api import SIGNALS, Reading, Stage, StationSettings, UserError, tick
from meltgate_plugins.simulator.converter import Bath
from meltgate_plugins.simulator.design import draw_design
from meltgate_plugins.simulator.heats import CALM, Heat, Outcome, Upset
from meltgate_plugins.simulator.line import LADLES, Line
from meltgate_plugins.simulator.policy import Policy
from meltgate_plugins.simulator.sequences import programme
from meltgate_plugins.simulator.timeline import LONGEST_STEP_S, Timeline

START = 1_767_225_600.0
"""The first of January 2026, UTC."""
_FIRST_CHARGE_S, _STAGGER_S = 20.0, 120.0
_SUBLANCE = ("probe_temperature_c", "probe_carbon_pct")


class Plant:
    """A seeded shop. The same arguments give the same scans; the step only samples the shop.

    `design` draws the plant's constants, and `seed` draws its heats.
    `heats` is how many to charge (None: no end). `start` is the plant time of the first scan.
    With `busy`, the shop has by then been running, and the first line has a heat at each station.
    A plant without `sublance`, `offgas` or `planned_totals` lacks those tags.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        design: int = 0,
        heats: int | None = None,
        step_s: float = LONGEST_STEP_S,
        converters: int = 1,
        start: float = START,
        busy: bool = False,
        policy: Policy | None = None,
        sublance: bool = True,
        offgas: bool = True,
        planned_totals: bool = True,
    ) -> None:
        if not 0 < step_s <= LONGEST_STEP_S:
            raise UserError(f"the step must be above 0 and at most {LONGEST_STEP_S:g} s")
        if converters < 1:
            raise UserError("the shop needs at least one converter")
        self.seed, self.step_s = seed, step_s
        self.design = draw_design(design)
        """The true constants, for scoring."""
        self.outcomes: list[Outcome] = []
        """The truth about each heat that has been cast, in the order that the casts ended."""
        self.ladles = range(1, converters * LADLES + 1)
        self._timeline = Timeline()
        self._upset, self._scanned = CALM, 0
        self._last_serial = None if busy else heats
        self._next_serial = 0
        lines = [
            Line(i + 1, seed, self.design, sublance, self._timeline, self.outcomes)
            for i in range(converters)
        ]
        self._lines = {line.dispatch.panels[Stage.BOF].station: line for line in lines}
        self._panels = [panel for line in lines for panel in line.dispatch.panels.values()]
        self._unwired = {
            (panel.station, feed.signal)
            for panel in self._panels
            for feed in panel.feeds
            if (not sublance and panel.stage is Stage.BOF and feed.signal in _SUBLANCE)
            or (not offgas and feed.signal.startswith("offgas_"))
            or (not planned_totals and _is_planned_total(feed.signal))
        }
        feeds = (feed for panel in self._panels for feed in panel.feeds)
        self.feeds = [feed for feed in feeds if (feed.station, feed.signal) not in self._unwired]
        self.stations = {p.station: StationSettings(stage=p.stage) for p in self._panels}
        for i, line in enumerate(lines):
            schedule = self._schedule(i, converters)
            self._timeline.start(line.produce(schedule, _FIRST_CHARGE_S + i * _STAGGER_S))
        if busy:
            self._run_until_busy(lines[0])
            self._last_serial = None if heats is None else self._next_serial + heats
        self._began = self._timeline.now
        self._epoch = start - self._began
        if policy:
            for line in lines:
                line.dispatch.policy = policy

    @property
    def now(self) -> float:
        """The plant time of the latest scan."""
        return self._epoch + self._timeline.now

    def scan(self) -> list[Reading]:
        """Run for one step; return a tick and what has changed. The first scan holds every tag."""
        self._timeline.run_until(self._began + self._scanned * self.step_s)
        readings, first = [tick(self.now)], not self._scanned
        for panel in self._panels:
            readings += panel.changes(self._epoch, first)
        self._scanned += 1
        if self._unwired:
            return [r for r in readings if (r.station, r.signal) not in self._unwired]
        return readings

    def pace(self, step_s: float) -> None:
        """Carry on from the latest scan with a shorter step."""
        self._began, self._scanned = self._timeline.now, min(self._scanned, 1)
        self.step_s = min(step_s, self.step_s)

    def scans(self) -> Iterator[list[Reading]]:
        """Scans until the last heat has been cast."""
        while not self._timeline.over:
            yield self.scan()

    def run(self) -> list[Outcome]:
        """Make all the heats without sending a scan, for a policy that reads none."""
        self.require_end()
        while not self._timeline.over:
            self._timeline.run_until(self._timeline.now + 3600)
        return self.outcomes

    def require_end(self) -> None:
        if self._last_serial is None:
            raise UserError("give the plant a number of heats, or it will never finish")

    def bath(self, converter: str = "BOF1") -> Bath:
        """A converter's true state at the latest scan."""
        blow = self._lines[converter].blow
        return blow.bath if blow else Bath()

    def temperatures_c(self) -> dict[str, float]:
        """The true temperature of each heat in the shop at the latest scan."""
        found: dict[str, float] = {}
        for line in self._lines.values():
            found |= {heat: steel.trace.present()[0] for heat, steel in line.under_way.items()}
            if blow := line.blow:
                tapped = blow.steel
                found[blow.heat.id] = (
                    tapped.trace.present()[0] if tapped else blow.bath.temperature_c
                )
        return found

    def tundish_temperatures_c(self) -> dict[str, float]:
        """The true temperature in the tundish at the latest scan, for each heat being cast."""
        casts = (line.cast for line in self._lines.values() if line.cast)
        return {cast.heat.id: true_c for cast in casts if (true_c := cast.tundish_c) is not None}

    def upset(self, change: Upset | None = None) -> None:
        """Switch on a sudden drift, by default a strong one, for heats charged from now on."""
        self._upset = change or Upset()

    def _schedule(self, first: int, every: int) -> Iterator[Heat]:
        bookings = programme(self.seed, first)
        for serial in itertools.count(first, every):
            if self._last_serial is not None and serial >= self._last_serial:
                return
            self._next_serial = max(self._next_serial, serial + 1)
            yield Heat(self.seed, serial, self._upset, self.design, next(bookings))

    def _run_until_busy(self, line: Line) -> None:
        """Stop early in a blow, with a heat at each of the line's other stations."""
        panels = line.dispatch.panels
        while not (all(p.heat for p in panels.values()) and 0 < self.bath().blow_s <= 60):
            self._timeline.run_until(self._timeline.now + LONGEST_STEP_S)
        self.outcomes.clear()


def _is_planned_total(signal: str) -> bool:
    """The route and its timetable are documented signals. All other plans are of amounts."""
    return signal.startswith("planned_") and signal not in SIGNALS
