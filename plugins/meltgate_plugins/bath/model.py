"""A station's model: one balance and one set of soft sensors, from whichever bundles it has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pydantic import ValidationError

from meltgate.api import GOOD, Site, UserError, Verdict, origin_verdict
from meltgate.bundles import Bundle
from meltgate_plugins.bath import released
from meltgate_plugins.bath.balance import MINUTES, Balance, Way
from meltgate_plugins.bath.belief import QUANTITIES, TEMPERATURE, Z90, Array, Belief
from meltgate_plugins.bath.card import KINDS, Details, Practice
from meltgate_plugins.bath.filter import Noise
from meltgate_plugins.bath.kinetics import Kinetics
from meltgate_plugins.bath.monitor import Learnt
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.sensors import (
    LOSSES,
    NEXT_PROBE,
    ONWARD,
    OXYGEN_DEMAND,
    Calibration,
    Question,
    SoftSensor,
    at_stop,
    spread_over_stay,
    usual,
)
from meltgate_plugins.bath.settings import BathSettings
from meltgate_plugins.bath.units import Steel, Unit, unit_of

_LEAST_EFFECT = 0.02
_END_POINTS = [name for q in QUANTITIES for name in (q.final, usual(q.final))]
_END_POINT_KINDS = ("bath", "endpoint", "tracker", "balance")
_WHAT = {
    NEXT_PROBE: "the temperature at {}",
    LOSSES: "the heat balance of {}",
    ONWARD: "the way from {}",
    OXYGEN_DEMAND: "the oxygen balance of {}",
    **{q.final: f"the end {q.word.lower()} at {{}}" for q in QUANTITIES},
    **{
        usual(q.final): f"the early forecast of the end {q.word.lower()} at {{}}"
        for q in QUANTITIES
    },
}


class Part(NamedTuple):
    """A bundle that has been read, or a model that is still being trained."""

    kind: str
    id: str
    details: Details
    network: Callable[[str], Callable[[Array], Array]]
    ceiling: Verdict = GOOD

    @classmethod
    def of(cls, bundle: Bundle, ceiling: Verdict | None = None) -> "Part":
        ceiling = origin_verdict(bundle) if ceiling is None else ceiling
        part = cls(bundle.card.kind, bundle.id, details_of(bundle), bundle.runner, ceiling)
        return (
            _with_signs_held(part, unit_of(bundle.card.stage)) if bundle.card.format == 1 else part
        )

    def sensor(self, name: str, station: str) -> SoftSensor:
        calibration = self.details.sensors[name]
        network = self.network(calibration.network or name) if calibration.encoding else None
        what = _WHAT.get(name, "the end of the blow at {}").format(station)
        return SoftSensor(what, calibration, network, self.ceiling, self.id)


@dataclass(eq=False)
class Model:
    station: str
    unit: Unit
    own: Part
    """The part that the balance comes from."""
    balance: Balance
    onward: Way
    sensors: dict[str, SoftSensor]
    sources: dict[str, Part] = field(default_factory=dict)
    """The part that each sensor comes from."""
    absent: Verdict = GOOD
    """Why no end point is served, if the station has no bundle at all."""
    refusal: str = ""
    """Why a bundle that was meant for the station is not in use."""
    kinetics: Kinetics | None = None
    """A converter's: fitted to its log, or else to its flames."""
    flame: str = ""
    """The id of its flame bundle."""
    training: bool = False
    """Its networks are yet to be fitted, so it asks questions that none of them answers."""

    @classmethod
    def of(cls, station: str, unit: Unit, parts: Sequence[Part], refusal: str = "") -> "Model":
        ranked = sorted(parts, key=lambda part: KINDS.index(part.kind))
        textbook = _textbook(station, unit, refusal)
        balanced = [part for part in ranked if part.details.balance]
        # An end-point bundle of the first format has only the textbook's balance, set to its heats.
        own = next((p for p in balanced if LOSSES in p.details.sensors), [*balanced, textbook][0])
        onward = next(part for part in (*ranked, textbook) if part.details.onward)
        sources = dict.fromkeys((LOSSES, NEXT_PROBE), textbook) | {ONWARD: onward}
        sources |= {name: own for name in own.details.sensors if name not in (ONWARD, *_END_POINTS)}
        for part in sorted(parts, key=lambda part: -_END_POINT_KINDS.index(part.kind)):
            sources |= {name: part for name in _END_POINTS if name in part.details.sensors}
        sensors = {name: part.sensor(name, station) for name, part in sources.items()}
        for name in [name for name in sensors if name.endswith(at_stop("", False))]:
            sensors[at_stop(name.partition(" ")[0], True)] = own.sensor(name, station)
        assert own.details.balance
        assert onward.details.onward
        balance, way = own.details.balance, onward.details.onward
        return cls(
            station, unit, own, balance, way, sensors, sources, GOOD, refusal, own.details.kinetics
        )

    @cached_property
    def id(self) -> str:
        ids = [*(part.id for part in self.sources.values() if part.kind), self.flame]
        return "+".join(filter(None, dict.fromkeys(ids))) or "textbook"

    @property
    def practice(self) -> Practice:
        return self.own.details.practice

    @property
    def arrival(self) -> Belief:
        return Belief(self.practice.arrival_c, self.practice.arrival_spread_k**2)

    def noise(self, settings: BathSettings) -> Noise:
        return self.own.details.noise or Noise(probe=settings.ladle.probe_spread_k**2)

    def knows_course(self, sensor: str) -> bool:
        """Whether the sensor learnt from probes in the course of a stay, as a log has them."""
        part = self.own if self.training else self.sources.get(sensor)
        trained = self.training or (sensor in self.sensors and self.sensors[sensor].encoding)
        return bool(trained and part and part.details.records.log and not self.unit.tundish)

    @cached_property
    def watched(self) -> list[str]:
        """The totals that were common enough in training for a network to be given them."""
        return list(
            dict.fromkeys(s for p in self.sources.values() for s in p.details.watched)
        ) or list(self.own.details.watched)

    def lever_verdict(self, signal: str) -> Verdict:
        if signal in self.practice.unskilled:
            return Rule.NO_SKILL(what=f"the advice on {signal}")
        return Rule.UNMEASURED_EFFECT(signal=signal) if signal in self.practice.unmeasured else GOOD

    @property
    def balanced(self) -> bool:
        """Whether a bundle has a balance. A table in the plant's own names teaches none."""
        return bool(self.own.kind)

    @property
    def fitted(self) -> Verdict:
        """Whether the balance is this plant's own."""
        return self.own.ceiling if self.unit.tundish else self.sensors[LOSSES].ceiling


def models_of(site: Site, kinds: Sequence[str] = KINDS) -> dict[str, Model]:
    models = {}
    for name, station in site.stations.items():
        unit, parts = unit_of(station.stage), []
        for kind in kinds:
            if bundle := site.bundles.get((name, kind)):
                if bundle.card.stage != station.stage:
                    raise UserError(
                        f"the {kind} model of {name} is for the stage {bundle.card.stage}: "
                        f"train one with --stage {station.stage}"
                    )
                parts.append(Part.of(bundle, site.model_verdict(name, kind)))
        refused = next((kind for kind in kinds if (name, kind) in site.refused), "endpoint")
        models[name] = Model.of(name, unit, parts, site.refused.get((name, refused), ""))
        if not parts:
            models[name].absent = site.model_verdict(name, refused)
    _lend_to_casters(models)
    return models


def details_of(bundle: Bundle) -> Details:
    card = bundle.card
    if card.kind not in KINDS:
        raise UserError(f"{bundle.id} is a {card.kind} model: name one of {', '.join(KINDS)}")
    try:
        return released.upgraded(card) if card.format == 1 else Details.model_validate(card.details)
    except (ValidationError, KeyError, TypeError) as error:
        raise UserError(f"this version cannot use {bundle.id}: train it again") from error


def _with_signs_held(part: Part, unit: Unit) -> Part:
    """A network of format 1 may take scrap to warm a heat. It is then not shown the scrap."""
    sensors = dict(part.details.sensors)
    for name in {TEMPERATURE.final, usual(TEMPERATURE.final)} & sensors.keys():
        sensor, encoding = part.sensor(name, ""), sensors[name].encoding
        assert encoding is not None
        for signal, slope in cooling_slopes(unit, encoding.typical).items():
            scale, typical = encoding.numbers[signal], encoding.typical
            less, more = (
                sensor.ask(Question({**typical, signal: amount}), Learnt()).raw
                for amount in (typical[signal], scale.high)
            )
            if (
                more - less > slope * (scale.high - typical[signal])
                and signal not in encoding.reads
            ):
                encoding = encoding.reading({signal: ""})
                slopes = sensors[name].slopes | {signal: (slope, typical[signal])}
                sensors[name] = sensors[name].but(encoding=encoding, slopes=slopes)
    return part._replace(details=part.details.but(sensors=sensors))


def cooling_slopes(unit: Unit, typical: Mapping[str, float]) -> dict[str, float]:
    """The least that each coolant among these inputs must do to a forecast, in K for each kg.

    Operators make up for most of its real effect, so a forecast of what they achieve shows little.
    """
    basis_t = typical.get("hot_metal_kg", 0.0) / 1000 or typical.get("steel_t") or Steel().mass_t
    return {
        lever.signals[0]: -_LEAST_EFFECT * unit.coefficients[lever.coefficient].textbook / basis_t
        for lever in unit.levers
        if not lever.heats and lever.signals[0] in typical
    }


def _textbook(station: str, unit: Unit, refusal: str) -> Part:
    balance, spread_k = Balance.from_textbook(unit), unit.spread_k
    heating_k = 55.0 * bool(balance.energy)
    details = Details(
        balance=balance,
        practice=Practice(
            steering_k=(0, heating_k, 2 * heating_k), spread_k=spread_k, additions_k=6
        ),
        onward=Way.from_textbook(unit),
        sensors={
            **spread_over_stay(spread_k, balance.usual[MINUTES], unit.blows),
            ONWARD: Calibration(doubts={"way": (Z90 * (14 if unit.blows else 7)) ** 2}),
        },
    )
    ceiling = Rule.TEXTBOOK(what=f"the heat balance of {station}")
    ceiling = ceiling._replace(reason=f"{ceiling.reason}: {refusal}") if refusal else ceiling
    return Part("", "textbook", details, _no_network, ceiling)


def _lend_to_casters(models: Mapping[str, Model]) -> None:
    """A caster with no bundle takes a ladle to cool as it does on a way that has been fitted."""
    ways = [m for m in models.values() if m.sources[ONWARD].kind]
    for model in models.values():
        if model.unit.tundish and not model.own.kind and ways:
            lender = max(ways, key=lambda each: each.unit.place)
            lent = {
                n: lender.onward.coefficients.get(n, c)
                for n, c in model.balance.coefficients.items()
            }
            model.balance = Balance(
                stage=model.unit.stage, coefficients=lent, usual=model.balance.usual
            )
            model.sensors[NEXT_PROBE].ceiling = lender.sensors[ONWARD].ceiling


def _no_network(name: str) -> Callable[[Array], Array]:
    raise KeyError(name)
