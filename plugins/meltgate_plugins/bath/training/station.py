"""Fitting one station's model to its stays: first the physics, then the networks for the rest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from meltgate.api import PROBES, SIGNALS
from meltgate.learning.network import Network
from meltgate_plugins.bath import features
from meltgate_plugins.bath.belief import CARBON, QUANTITIES, TEMPERATURE, Belief, Quantity
from meltgate_plugins.bath.blow import Blow
from meltgate_plugins.bath.card import Details, Limit, Records
from meltgate_plugins.bath.forecast import SPACINGS, Forecaster
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.history import INSTANT_S
from meltgate_plugins.bath.memory import Memory
from meltgate_plugins.bath.model import Model, Part, cooling_slopes
from meltgate_plugins.bath.sensors import (
    LOSSES,
    NEXT_PROBE,
    OXYGEN_DEMAND,
    Calibration,
    Question,
    at_stop,
    early_from_final,
    usual,
)
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.training import blows, ladles, paper
from meltgate_plugins.bath.training.networks import Asked, Settings, Task, columns_of
from meltgate_plugins.bath.training.sensors import (
    Trained,
    calibrate_balance,
    train_as_published,
    train_sensor,
)
from meltgate_plugins.bath.training.stays import Inputs, limits_of
from meltgate_plugins.bath.treatment import Treatment
from meltgate_plugins.bath.units import Unit

FEWEST_EXAMPLES = 12
_WATCHED_IN_STAYS = 30
_REDIP_S, _MOST_BETWEEN = 90.0, 800
_CHECKED_STAYS = 2000
_DISAGREEING = (0.004, 0.018)
"""The shares of sound heats doubted for ending warmer, and colder, than the balance allows."""
_OUT_OF_SAMPLE = 1.1
"""The two part further on later heats than on those that both were fitted to."""
_MISSING = 0.02
_LEAST_LIMIT_K = 10.0
_GAPPY = 0.2
_SIGNS = {"energy per tonne": 1, "aluminium per tonne": 1, "scrap ratio": -1}


@dataclass(frozen=True)
class Recipe:
    unit: Unit
    inputs: Inputs
    records: Records
    method: Literal["default", "paper"] = "default"
    steel_t: float | None = None
    seed: int = 0
    settings: Mapping[str, Settings] = field(default_factory=dict)
    """By sensor. Those that are absent are searched for."""


class StationFit:
    """`logged` are the stays whose course is known, and `tabled` earlier ones from a heat table."""

    def __init__(self, logged: Sequence[Heat], tabled: Sequence[Heat], recipe: Recipe) -> None:
        self.recipe, self.unit, self.stays = recipe, recipe.unit, [*tabled, *logged]
        self._measured = self.stays if recipe.unit.blows else list(logged or tabled)
        self._logged = list(logged)
        self.details = Details(records=recipe.records)
        self.trained: dict[str, Trained] = {}
        self.baselines: dict[str, Trained] = {}
        self.medians: dict[str, float] = {}
        """Of each result and each lever's amounts: the naive guesses."""
        rows = [each.row(self._ended(each), final=True) for each in self._forecasters(self.stays)]
        limits, self.typical = limits_of(rows, recipe.inputs)
        if self.unit.blows:
            self._fit_converter()
        else:
            self._fit_ladle()
        self._fit_sensors()
        masses_t = [t for row in rows if isinstance(t := row.get("steel_t"), float)]
        if len(set(masses_t)) == 1 and masses_t[0] and not self.unit.blows:
            # Heats that all weigh the same teach nothing of any other mass.
            limits["steel_t"] = Limit(low=0.9 * masses_t[0], high=1.1 * masses_t[0])
        self.change(limits=limits)
        if self.details.balance:
            self._fit_limits_of_misses()

    @property
    def part(self) -> Part:
        return Part("bath", "in training", self.details, self._network)

    def _network(self, name: str) -> Network:
        network = self.trained[name].network
        assert network is not None
        return network

    def change(self, **parts: Any) -> None:
        self.details = self.details.but(**parts)

    def _forecasters(self, stays: Sequence[Heat], training: bool = True) -> Iterator[Any]:
        """Each stay's, by the model as it stands and with a memory for each vessel."""
        memories: dict[str, Memory] = {}
        for stay in stays:
            if (name := stay.last.stay.station) not in memories:
                model = Model.of(name, self.unit, [self.part])
                if self.details.balance:
                    model.own, model.balance = self.part, self.details.balance
                else:
                    model.own = model.own._replace(
                        details=model.own.details.but(records=self.details.records)
                    )
                model.training = training
                memories[name] = Memory(model)
            kind = Blow if self.unit.blows else Treatment
            forecaster = kind(
                stay.last, memories[name], BathSettings(), self.recipe.records.by_order
            )
            forecaster.setting = stay.setting
            stay.last.trace.recent = memories[name].recent(stay.last.stay.began)
            yield forecaster

    @staticmethod
    def _ended(forecaster: Forecaster) -> float:
        result = forecaster.result()
        return result.time - INSTANT_S if result else np.inf

    def _fit_ladle(self) -> None:
        stays = [
            s
            for s in self._measured
            if len({dip.value for dip in s.last.trace.dips}) > 1 and not s.last.gap_since(0)
        ]
        timed = self._logged or "treatment_min" in self.recipe.inputs.numbers
        if len(stays) < FEWEST_EXAMPLES or not timed:
            return
        balance = ladles.survey(stays, self.unit, self.recipe.steel_t, self.recipe.inputs.early)
        if balance.energy and balance.energy not in (balance.signals or {}) and not self._logged:
            return
        balance = ladles.fit_balance(stays, balance, whole_stays=not self._logged)
        practice = ladles.practice_of(stays, balance)
        common = min(_WATCHED_IN_STAYS / len(stays), 0.5)
        watched = [
            s
            for s, share in (balance.signals or {}).items()
            if share >= common and s in balance.usual
        ]
        self.change(balance=balance, practice=practice, watched=watched if self._logged else ())
        if self._logged:
            arrival = Belief(practice.arrival_c, practice.arrival_spread_k**2)
            self.change(noise=ladles.fit_noise(stays, balance, arrival))

    def _fit_converter(self) -> None:
        stays = [
            stay
            for stay, blow in zip(self.stays, self._forecasters(self.stays), strict=True)
            if blow.result()
            and stay.last.level("hot_metal_kg", np.inf) > 1000
            and "scrap_kg" in stay.last.trace.levels
        ]
        if len(stays) < FEWEST_EXAMPLES:
            return
        self.change(balance=ladles.survey(stays, self.unit, None, self.recipe.inputs.early))
        found: list[Blow] = list(self._forecasters(stays))
        kinetics = blows.fit_kinetics(found)
        assert self.details.balance is not None
        balance, oxygen, practice = blows.fit_balances(found, self.details.balance, kinetics)
        self.change(balance=balance, oxygen=oxygen, practice=practice, kinetics=kinetics)

    def _fit_sensors(self) -> None:
        examples, between = self._examples()
        paper_method, stage, seed = self.recipe.method == "paper", self.unit.stage, self.recipe.seed
        facts = [*self.recipe.inputs.numbers, *self.recipe.inputs.labels]
        for name, heats in examples.items():
            results = [result for asked in heats for _, result in asked[:1] if result is not None]
            quantity = CARBON if CARBON.final in name else TEMPERATURE
            if (
                len(results) < FEWEST_EXAMPLES
                or np.ptp(results) == 0
                or (paper_method and name == usual(quantity.final))
            ):
                continue
            self.medians[name] = quantity.value(float(np.median(results)))
            settings, task = self.recipe.settings.get(name), self._task(name, quantity, heats)
            if task is None:
                self.trained[name] = calibrate_balance(heats)
            elif paper_method and name in (quantity.final, NEXT_PROBE):
                names = (
                    features.paper_names(self.details.watched)
                    if name == NEXT_PROBE
                    else task.numbers
                )
                self.trained[name] = train_as_published(
                    stage, quantity, names, heats, settings, seed
                )
            else:
                self.trained[name] = train_sensor(
                    task, heats, facts, settings, between if name == NEXT_PROBE else ()
                )
                if name == quantity.final and not self._logged:
                    self._fit_baseline(quantity, task, heats)
        sensors = {name: each.calibration for name, each in self.trained.items()}
        for quantity in QUANTITIES if paper_method else ():
            if final := sensors.get(quantity.final):
                results = [
                    r for asked in examples[quantity.final] for _, r in asked if r is not None
                ]
                early = early_from_final(
                    quantity.final,
                    final,
                    sorted(self.recipe.inputs.late),
                    1.645 * float(np.std(results)),
                    True,
                )
                sensors[usual(quantity.final)] = early
        self.change(
            sensors=sensors, baselines={n: each.calibration for n, each in self.baselines.items()}
        )
        if self.unit.blows and LOSSES in sensors:
            self._fit_blow()

    def _examples(self) -> tuple[dict[str, list[Asked]], list[tuple[Question, float]]]:
        """By sensor, for each heat whose inputs are sound; and some moments between probes."""
        examples: dict[str, list[Asked]] = defaultdict(list)
        waits, rng = [], np.random.default_rng(self.recipe.seed)
        course = {stay.last for stay in self._measured}
        for forecaster in self._forecasters(self.stays):
            (outcome, sound), history = forecaster.outcome(), forecaster.history
            sound &= forecaster.memory.stuck_c() is None
            forecaster.memory.note(forecaster.key, outcome)
            for name, asked in forecaster.examples():
                physical = name in (LOSSES, NEXT_PROBE, OXYGEN_DEMAND)
                if (history in course or name in (q.final for q in QUANTITIES)) and (
                    self.details.balance or not physical
                ):
                    examples[name].append(asked if sound else [(q, None) for q, _ in asked[:1]])
            if (
                sound
                and isinstance(forecaster, Treatment)
                and forecaster.model.knows_course(NEXT_PROBE)
                and history in course
            ):
                dips = history.trace.dips
                waits += [
                    (forecaster, count)
                    for count in range(1, len(dips))
                    if dips[count].time - dips[count - 1].time > _REDIP_S
                    and forecaster.track.anchor(count).probes
                ]
        chosen = (waits[place] for place in rng.permutation(len(waits))[:_MOST_BETWEEN])
        return examples, [
            forecaster.between_probes(count, rng.random()) for forecaster, count in chosen
        ]

    def _task(self, name: str, quantity: Quantity, heats: Sequence[Asked]) -> Task | None:
        """What a sensor's network may see, or None if it is to have none."""
        inputs, seed = self.recipe.inputs, self.recipe.seed
        course = bool(self._logged) and not self.unit.blows
        if name == quantity.final:
            numbers = list(inputs.numbers)
        elif self.unit.tundish or (name == NEXT_PROBE and not course):
            return None
        else:
            row = next(asked[0][0].row for asked in reversed(heats) if asked)
            made = [
                key
                for key in row
                if key not in SIGNALS
                and key not in (*inputs.numbers, *inputs.labels)
                and isinstance(row[key], float)
                and (" " in key or key in _COURSE)
            ]
            if name == NEXT_PROBE:
                return Task(
                    [key for key in row if key != "probe"], course=True, remembers=False, seed=seed
                )
            numbers = [n for n in inputs.early if not (course and n in PROBES)] + made
        if name in (LOSSES, OXYGEN_DEMAND):
            numbers = [n for n in numbers if n not in SPACINGS]
            levers = {s for lever in self.unit.levers for s in (*lever.signals, *lever.twins)}
            numbers = [n for n in numbers if n.removeprefix("planned_") not in levers]
        varied = columns_of([asked[0][0] for asked in heats if asked], numbers)
        made_up = [
            n
            for n, c in zip(numbers, varied.T, strict=True)
            if n in inputs.numbers or course or len(set(c[np.isfinite(c)].round(3))) > 1
        ]
        signs, slopes = {}, {}
        if quantity is TEMPERATURE and name not in (LOSSES, OXYGEN_DEMAND):
            signs = _SIGNS | {
                s: 1 if lever.heats else -1 for lever in self.unit.levers for s in lever.signals
            }
            typical = {
                n: v for n, v in self.typical.items() if n in made_up and isinstance(v, float)
            }
            slopes = {
                s: (slope, typical[s]) for s, slope in cooling_slopes(self.unit, typical).items()
            }
        course &= name != quantity.final
        return Task(made_up, inputs.labels, quantity.logarithmic, signs, slopes, course, seed=seed)

    def _fit_baseline(self, quantity: Quantity, task: Task, heats: Sequence[Asked]) -> None:
        """With its published settings. It drops heats with gaps, so it is spared gappy inputs."""
        rows = columns_of([asked[0][0] for asked in heats if asked[0][1] is not None], task.numbers)
        filled = np.isnan(rows).mean(axis=0) < _GAPPY
        if (
            filled.any()
            and paper.screen(rows[: len(rows) * 3 // 4, filled]).sum() >= FEWEST_EXAMPLES
            and self.unit.stage in paper.PUBLISHED
        ):
            names, settings = (
                np.array(task.numbers)[filled].tolist(),
                paper.PUBLISHED[self.unit.stage],
            )
            self.baselines[quantity.final] = train_as_published(
                self.unit.stage, quantity, names, heats, settings, task.seed
            )

    def _taught(self, stays: Sequence[Heat]) -> Iterator[Any]:
        """Each stay's forecaster as in service, which learns from the stay after it is seen."""
        for forecaster in self._forecasters(stays[-_CHECKED_STAYS:], training=False):
            if forecaster.result():
                yield forecaster
            forecaster.learn()

    def _fit_blow(self) -> None:
        if OXYGEN_DEMAND in self.trained:
            misses = [
                [
                    result - blow.ask(name, question).belief.mean
                    for name, ((question, result), *_) in blow.examples()
                    if name in (LOSSES, OXYGEN_DEMAND) and result is not None
                ]
                for blow in self._taught(self.stays)
            ]
            both = np.array([each for each in misses if len(each) == 2]).T
            self.change(demand_correlation=blows.correlation_of(both))
        logged = [
            stay
            for stay in self._logged
            if stay.last.trace.work.times and stay.last.level("hot_metal_kg", np.inf)
        ]
        if self.details.kinetics and (scatter := blows.fit_scatter(list(self._taught(logged)))):
            self.change(scatter=scatter)
            monitors = {
                at_stop(q.name, False): Calibration(
                    doubts={}, noise=(charge + last) ** 0.5 / 1.5, agility=0.3
                )
                for q, charge, last in zip(QUANTITIES, scatter.charge, scatter.last, strict=True)
            }
            self.change(sensors=self.details.sensors | monitors)
            self.change(scatter=scatter.but(stop=blows.usual_stop(list(self._taught(logged)))))

    def _fit_limits_of_misses(self) -> None:
        """How far sound heats stray from the balance, by their probes and by the network."""
        if self.unit.tundish or LOSSES not in self.trained:
            return
        missed_k, apart_k, used = [], [], defaultdict(list)
        for forecaster in self._taught(self._measured):
            if self.unit.blows and forecaster.disagreement_k() is None:
                continue
            if (
                self.unit.blows
                or forecaster.track.anchor(len(forecaster.history.trace.dips)).probes
            ):
                missed_k.append(forecaster.missed_k())
            if (
                TEMPERATURE.final in self.trained
                and (apart := forecaster.disagreement_k()) is not None
            ):
                apart_k.append(apart)
            for time in forecaster.decisions():
                for lever, (_, amount) in forecaster.in_hindsight(time).items():
                    used[lever].append(amount)
        self.medians |= {lever: float(np.median(amounts)) for lever, amounts in used.items()}
        if missed_k:
            low, middle, high = np.quantile(missed_k, [_MISSING, 0.5, 1 - _MISSING]).tolist()
            limits = min(low, middle - _LEAST_LIMIT_K), max(high, middle + _LEAST_LIMIT_K)
            self.change(practice=self.details.practice.but(missed_k=limits))
        below = above = 3 * self.details.practice.spread_k
        if len(apart_k) >= 1 / _DISAGREEING[1]:
            low, high = np.quantile(apart_k, [_DISAGREEING[0], 1 - _DISAGREEING[1]]).tolist()
            below, above = _OUT_OF_SAMPLE * max(-low, high), _OUT_OF_SAMPLE * high
        self.change(agreement_k=(max(below, _LEAST_LIMIT_K), max(above, _LEAST_LIMIT_K)))


_COURSE = frozenset(features.names_between_probes(())) - {"probe"}
