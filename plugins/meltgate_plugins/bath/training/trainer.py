"""From records to bundles.

Settings are chosen inside the first three quarters of the heats. Models fitted to those are scored
once on the last quarter, as the gateway would have served them. What ships is then fitted to all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from meltgate.api import SIGNALS, Site, Stage, heat_key
from meltgate.bundles import Bundle, Card, Input, Target
from meltgate.learning.network import Array
from meltgate.learning.scores import score
from meltgate.learning.tflite import Quantisation, export
from meltgate_plugins.bath.balance import Way
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE
from meltgate_plugins.bath.card import Details, baseline_network, levers_of
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.history import ARC_ON
from meltgate_plugins.bath.model import Model, Part
from meltgate_plugins.bath.offline.playback import Case, Playback
from meltgate_plugins.bath.offline.records import HeatTable, StationLog, stay_print
from meltgate_plugins.bath.offline.scoring import Trial, followable, trials_of
from meltgate_plugins.bath.sensors import NEXT_PROBE, ONWARD, OXYGEN_DEMAND, usual
from meltgate_plugins.bath.settings import BathSettings, LadleSettings
from meltgate_plugins.bath.shop import MeltShop
from meltgate_plugins.bath.training.coefficients import fit_coefficients
from meltgate_plugins.bath.training.kinetics import spread_of
from meltgate_plugins.bath.training.sensors import Trained, calibrate_balance
from meltgate_plugins.bath.training.station import Recipe, StationFit
from meltgate_plugins.bath.training.stays import stays_of
from meltgate_plugins.bath.units import transfer, unit_of

FITTED_SHARE = 0.75
_FEWEST_WAYS, _FEWEST_TO_A_DESTINATION = 25, 12


@dataclass(frozen=True)
class Course:
    """What one bundle is to learn from."""

    recipe: Recipe
    stations: Sequence[str] = ()
    """Its stations in the event log."""
    table: HeatTable | None = None


@dataclass(frozen=True)
class Packing:
    kind: str
    origin: Literal["plant", "simulated"] = "plant"
    quantisation: Quantisation = "residual"


class Taught(NamedTuple):
    bundle: Bundle
    rehearsal: Bundle
    """Fitted without the last quarter."""
    cases: list[Case]
    """That quarter's stays."""
    trials: dict[str, Trial]


@dataclass
class Training:
    courses: Mapping[str, Course]
    packing: Packing
    log: StationLog | None = None
    logged: Sequence[Heat] = ()
    """The log's stays."""
    progress: Callable[[], None] = field(default=lambda: None)
    """Called twice for each course."""

    def run(self) -> dict[str, Taught]:
        tabled = {
            n: stays_of(c.table, LadleSettings()) if c.table else []
            for n, c in self.courses.items()
        }
        began = sorted(
            {heat_key(s.id): s.journey[0].stay.began for s in reversed(self.logged)}.items(),
            key=lambda each: each[1],
        )
        later = {key for key, _ in began[int(FITTED_SHARE * len(began)) :]}
        earlier = [stay for stay in self.logged if heat_key(stay.id) not in later]
        cuts = {n: len(tabled[n]) if c.stations else _cut(c.table) for n, c in self.courses.items()}
        recipes = {name: course.recipe for name, course in self.courses.items()}
        first = self._fit(earlier, {name: tabled[name][: cuts[name]] for name in tabled}, recipes)
        rehearsals = {name: self._bundle(name, fit, {}) for name, fit in first.items()}
        cases = self._try(rehearsals, later, cuts)
        trials = {
            name: trials_of(cases[name], fit.medians, levers_of(fit.details))
            for name, fit in first.items()
        }
        for name, fit in first.items():
            settings = {sensor: each.calibration.settings for sensor, each in fit.trained.items()}
            recipes[name] = replace(recipes[name], settings=settings)
        return {
            name: Taught(
                self._bundle(name, fit, trials[name], judged=True),
                rehearsals[name],
                cases[name],
                trials[name],
            )
            for name, fit in self._fit(self.logged, tabled, recipes).items()
        }

    def _fit(
        self,
        logged: Sequence[Heat],
        tabled: Mapping[str, Sequence[Heat]],
        recipes: Mapping[str, Recipe],
    ) -> dict[str, StationFit]:
        fits = {}
        for name, course in self.courses.items():
            own = [stay for stay in logged if stay.last.stay.station in course.stations]
            fits[name] = StationFit(own, tabled[name], recipes[name])
            self.progress()
        if self.log:
            self._fit_ways(logged, fits)
        return fits

    def _fit_ways(self, logged: Sequence[Heat], fits: Mapping[str, StationFit]) -> None:
        """A way is measured by the stations' probes, which their balances carry to the doors."""
        assert self.log is not None
        owners = {
            station: name for name, course in self.courses.items() for station in course.stations
        }
        models = {
            station: Model.of(
                station, unit_of(stage), [fits[owners[station]].part] if station in owners else []
            )
            for station, stage in self.log.stages.items()
        }
        shop = MeltShop(Site(self.log.stations), BathSettings(), models)
        for name, course in self.courses.items():
            arrivals = [
                s
                for s in logged
                if len(s.journey) > 1 and s.journey[-2].stay.station in course.stations
            ]
            if fitted := _fit_way(shop, arrivals):
                fits[name].trained[ONWARD] = fitted[1]
                fits[name].change(
                    onward=fitted[0],
                    sensors=fits[name].details.sensors | {ONWARD: fitted[1].calibration},
                )

    def _try(
        self, bundles: Mapping[str, Bundle], later: set[str], cuts: Mapping[str, int]
    ) -> dict[str, list[Case]]:
        """Through the interpreter, so that the scores hold what quantisation costs."""
        parts, cases = (
            {
                name: Part.of(bundle)._replace(ceiling=Part._field_defaults["ceiling"])
                for name, bundle in bundles.items()
            },
            {},
        )
        logged: list[Case] = []
        if self.log and later:
            log = self.log.only(
                {r.heat for r in self.log.log.readings if heat_key(r.heat or "") in later}
            )
            logged = Playback(
                log, {s: parts[n] for n, course in self.courses.items() for s in course.stations}
            ).run()
        for name, course in self.courses.items():
            if course.stations or course.table is None:
                cases[name] = [case for case in logged if case.station in course.stations]
            else:
                table = course.table.only(range(cuts[name], len(course.table.heats)))
                cases[name] = Playback(table, dict.fromkeys(table.stations, parts[name])).run()
        return cases

    def _bundle(
        self, name: str, fit: StationFit, trials: Mapping[str, Trial], judged: bool = False
    ) -> Bundle:
        course, packing = self.courses[name], self.packing
        networks, moved = {}, {}
        for sensor, trained in (
            *fit.trained.items(),
            *((baseline_network(n), t) for n, t in fit.baselines.items()),
        ):
            if trained.network:
                networks[sensor], moved[sensor] = _exported(sensor, trained, packing.quantisation)
        details = _judged(fit, trials) if judged else fit.details
        details = details.but(
            medians=fit.medians, trained_on=course.table.fingerprints() if course.table else ""
        )
        if course.stations:
            details = details.but(logged=tuple(stay_print(heat.last.stay) for heat in fit.stays))
        quantities = {q.final: q for q in QUANTITIES} | {NEXT_PROBE: TEMPERATURE}
        records = self.log if course.stations else course.table
        assert records is not None
        card = Card(
            kind=packing.kind,
            stage=Stage(fit.unit.stage),
            method=course.recipe.method,
            origin=packing.origin,
            heats=len(fit.stays),
            period=records.period,
            inputs=tuple(_inputs(fit)),
            targets=tuple(
                Target(
                    name=sensor,
                    unit=q.unit,
                    scores=_scores(sensor, trials),
                    quantisation_error=moved.get(sensor, 0.0),
                )
                for sensor, q in quantities.items()
                if sensor in networks or (sensor == NEXT_PROBE and sensor in trials)
            ),
            details=details.model_dump(mode="json", exclude_defaults=True),
        )
        return Bundle.of(card, networks)


def _cut(table: HeatTable | None) -> int:
    """The place before which three quarters of the heats with a result lie."""
    assert table is not None
    measured = [
        n
        for n, heat in enumerate(table.heats)
        if any(q.possible(heat.values.get(q.final)) for q in QUANTITIES)
    ]
    return measured[int(FITTED_SHARE * len(measured))]


def _fit_way(shop: MeltShop, arrivals: Sequence[Heat]) -> tuple[Way, Trained] | None:
    steps, asked, ways = [], [], []
    for heat in arrivals:
        if crossed := shop.crossing(heat):
            before, minutes, leaving, arrived_c = crossed
            left = before.last.trace.left or 0.0
            alloy_kg = (
                before.last.total(transfer.TAP_ALLOY, left + 60 * minutes) * before.unit.blows
            )
            ways.append((before, before.last.stay.station, heat.unit, left, minutes, alloy_kg))
            steps.append((shop.way_terms(*ways[-1]), arrived_c - leaving.mean))
            asked.append(leaving.variance)
    if len(steps) < _FEWEST_WAYS:
        return None
    minutes, alloys_kg = np.transpose([way[4:] for way in ways])
    coefficients = fit_coefficients(steps, transfer.coefficients(ways[0][0].unit))
    alloy_k = np.array(
        [coefficients.get("alloy", 0.0) * terms.get("alloy", 0.0) for terms, _ in steps]
    )
    stages = [way[2].stage for way in ways]
    way = Way(
        coefficients=coefficients,
        usual_min=float(minutes.mean()),
        longest_min=float(np.quantile(minutes, 0.995)),
        usual_alloy_kg=float(alloys_kg.mean()),
        alloy_spread_k=spread_of(alloy_k - alloy_k.mean()),
        destinations=tuple(
            s for s in dict.fromkeys(stages) if stages.count(s) >= _FEWEST_TO_A_DESTINATION
        ),
    )
    for station in {each[1] for each in ways}:
        shop.models[station].onward = way
    questions = (
        shop.way_question(*each)._replace(variance=v) for each, v in zip(ways, asked, strict=True)
    )
    return way, calibrate_balance(
        [[(q, change_k)] for q, (_, change_k) in zip(questions, steps, strict=True)]
    )


def _judged(fit: StationFit, trials: Mapping[str, Trial]) -> Details:
    """What did not beat guessing on the last quarter is never Good."""
    sensors, levers = dict(fit.details.sensors), levers_of(fit.details)
    for name in sensors.keys() & trials.keys():
        sensors[name] = sensors[name].but(skilled=trials[name].skilled)
    followed = followable(trials)
    unskilled = tuple(lever for lever in levers if lever in trials and lever not in followed)
    practice = fit.details.practice.but(unskilled=unskilled)
    return fit.details.but(sensors=sensors, practice=practice)


def _exported(sensor: str, trained: Trained, quantisation: Quantisation) -> tuple[bytes, float]:
    encoding = trained.calibration.encoding
    assert encoding is not None
    assert trained.network is not None
    target = encoding.target

    def in_units(outputs: Array) -> Array:
        # A cubic metre of oxygen is worth about a twentieth of a kelvin.
        plain = (outputs * target.spread + target.centre) * (0.05 if sensor == OXYGEN_DEMAND else 1)
        return np.exp(plain) if encoding.logarithmic else plain

    unit = CARBON.unit if CARBON.final in sensor else TEMPERATURE.unit
    return export(
        trained.network,
        trained.rows,
        in_units,
        unit,
        "residual" if sensor.startswith("paper") else quantisation,
    )


def _inputs(fit: StationFit) -> list[Input]:
    found = []
    for name, typical in fit.typical.items():
        limit, unit = fit.details.limits[name], SIGNALS[name].unit if name in SIGNALS else ""
        if isinstance(typical, str):
            found.append(Input(name=name, typical=typical))
        else:
            known: Literal["start", "end"] = "end" if limit.late else "start"
            found.append(
                Input(
                    name=name,
                    unit=unit,
                    low=limit.low,
                    high=limit.high,
                    typical=typical,
                    known=known,
                )
            )
    if fit.details.balance and ARC_ON in (fit.details.balance.signals or ()):
        found.append(Input(name=ARC_ON, low=0.0, high=1.0, typical=0.0, known="end"))
    return found


def _scores(sensor: str, trials: Mapping[str, Trial]) -> dict[str, dict[str, float]]:
    occasions = {"end": trials.get(sensor), "start": trials.get(usual(sensor))}
    found = {
        name: score(t.actual, t.value, t.unit, t.low, t.high) for name, t in occasions.items() if t
    }
    if trial := occasions["end"] or occasions["start"]:
        found["naive"], found["running_median"] = (
            score(trial.actual, g, trial.unit) for g in trial.guesses
        )
    return found
