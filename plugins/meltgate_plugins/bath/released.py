"""Bundles of the first format, as the parts of a bath model. Their networks are used unchanged."""

from typing import Any

from meltgate.bundles import Card, Input
from meltgate_plugins.bath import features
from meltgate_plugins.bath.balance import MINUTES, Balance, Way
from meltgate_plugins.bath.belief import CARBON, TEMPERATURE, Z90
from meltgate_plugins.bath.card import Details, Limit, Practice, Records
from meltgate_plugins.bath.encoding import Encoding, Scale
from meltgate_plugins.bath.filter import Noise
from meltgate_plugins.bath.history import ARC_ON
from meltgate_plugins.bath.sensors import (
    ALWAYS,
    CHANGEOVER,
    LOSSES,
    NEXT_PROBE,
    ONWARD,
    UNMEASURED,
    Calibration,
    early_from_final,
    spread_over_stay,
    usual,
    without,
)
from meltgate_plugins.bath.units import Steel, Unit, unit_of

_AGREEMENT_K = (35.0, 20.0)
"""For an end-point network beside the textbook's balance, with no record of how they differ."""
_TRACKER_DOUBTS = (
    ALWAYS,
    "arrival",
    "anchor",
    "gained",
    "minutes_squared",
    "one_probe",
    "surprise_squared",
)
_TRACKER_BOUND_K = 25.0
_PROBE_SPREAD_K = 3.0


def upgraded(card: Card) -> Details:
    upgrade = {"endpoint": _endpoint, "tracker": _tracker, "balance": _balance}[card.kind]
    return upgrade(card, unit_of(card.stage), card.details)


def _endpoint(card: Card, unit: Unit, old: dict[str, Any]) -> Details:
    least = old.get("least_amounts", {})
    limits = {
        each.name: _limit(each, least.get(each.name), each.name in old["optional"])
        for each in card.inputs
    }
    late, sensors = [each.name for each in card.inputs if each.known == "end"], {}
    balance = _textbook_for(card, unit, old["targets"].get(TEMPERATURE.final))
    for name, target in old["targets"].items():
        final = sensors[name] = _end_point(name, target)
        interval, spread = target["interval"], target["encoding"]["target"]["spread"]
        early = max(interval["early"].values(), default=0.0) * spread
        early /= target["median"] if final.logs else 1
        sensors[usual(name)] = early_from_final(
            name, final, late, early, "start" in target["skilled"]
        )
    return Details(
        balance=balance,
        practice=_practice_for(card, balance),
        sensors=sensors,
        baselines={name: _end_point(name, each) for name, each in old["baselines"].items()},
        agreement_k=_AGREEMENT_K if balance else None,
        limits=limits,
        records=Records(
            table=old["table"],
            zero_means_missing=old["zero_means_missing"],
            empty_means_zero=old["empty_means_zero"],
        ),
        medians={
            n: each["median"] for name, each in old["targets"].items() for n in (name, usual(name))
        },
        trained_on=old["trained_on"],
    )


def _end_point(name: str, old: dict[str, Any]) -> Calibration:
    encoding = Encoding(**{key: value for key, value in old["encoding"].items() if key != "name"})
    logs, interval = name == CARBON.final and not encoding.logarithmic, old["interval"]
    spread = encoding.target.spread / ((old["median"] or 0.06) if logs else 1)
    parts = {
        ALWAYS: interval["base"],
        CHANGEOVER: interval["changeover"],
        UNMEASURED: interval["unmeasured"],
    }
    parts |= {without(signal): part for signal, part in interval["missing"].items()}
    return Calibration(
        encoding=encoding,
        doubts={doubt: (part * spread) ** 2 for doubt, part in parts.items()},
        noise=old["noise"] * spread,
        agility=old["agility"],
        sloped=True,
        logs=logs,
        skilled="end" in old["skilled"],
        settings=old["settings"],
    )


def _textbook_for(card: Card, unit: Unit, target: dict[str, Any] | None) -> Balance | None:
    """The textbook's balance, with losses that take the card's typical heat to its usual end."""
    typical = {each.name: each.typical for each in card.inputs if isinstance(each.typical, float)}
    heater = next((lever.signals[0] for lever in unit.levers if lever.heats), "")
    if not (target and {"start_temperature_c", "treatment_min", heater} <= typical.keys()):
        return None
    amounts = {signal: typical[signal] for signal in unit.reads if signal in typical}
    minutes, textbook = typical["treatment_min"], Balance.from_textbook(unit)
    steel = Steel(typical.get("steel_t", textbook.steel_t))
    rise_k = target["median"] - typical["start_temperature_c"]
    lost_k = textbook.change_k(amounts, minutes, steel) - rise_k
    holding = textbook.coefficients["holding"] + lost_k / max(minutes, 1.0)
    power = typical[heater] / typical["heating_min"] if typical.get("heating_min") else None
    return Balance(
        stage=unit.stage,
        coefficients=textbook.coefficients | {"holding": holding},
        signals=dict.fromkeys([*amounts, *({"steel_t"} & typical.keys())], 0.0),
        usual=amounts | {MINUTES: minutes},
        energy=textbook.energy,
        power_per_min=power,
        steel_t=steel.mass_t,
        knows_ladles=False,
    )


def _practice_for(card: Card, balance: Balance | None) -> Practice:
    first = next((each for each in card.inputs if each.name == "start_temperature_c"), None)
    if not (balance and first and first.low and first.high and isinstance(first.typical, float)):
        return Practice()
    # The hot end of the range is not stretched by false dips.
    return Practice(arrival_c=first.typical, arrival_spread_k=(first.high - first.typical) / 3.1)


def _tracker(card: Card, unit: Unit, old: dict[str, Any]) -> Details:
    fit, paper = old["fit"], card.method == "paper"
    if fit["revision"] != 1:
        raise KeyError("revision")
    ledger, scaling, watched = fit["ledger"], fit["scaling"], fit["watched"]
    typical = {each.name: float(each.typical) for each in card.inputs if each.name != ARC_ON}
    balance = Balance(**ledger, usual=typical | {MINUTES: unit.usual[MINUTES]}, knows_ladles=False)
    names = features.paper_names(watched) if paper else features.names_between_probes(watched)[:-1]
    scales = zip(names, *(scaling[key] for key in Scale.model_fields), strict=True)
    numbers = {
        name: Scale(centre=c, spread=s, low=low, high=high) for name, c, s, low, high in scales
    }
    answer = Scale(
        centre=scaling["answer_centre"], spread=scaling["answer_spread"], low=-1e4, high=1e4
    )
    bare = Calibration(
        doubts=dict(zip(_TRACKER_DOUBTS, fit["doubt_weights"], strict=True)),
        noise=scaling["answer_spread"],
        skilled=fit["skilled"],
    )
    encoding = Encoding(
        numbers=numbers, typical={n: s.centre for n, s in numbers.items()}, target=answer
    )
    network = {
        "encoding": encoding,
        "absolute": paper,
        "bound": None if paper else _TRACKER_BOUND_K,
    }
    heating_k = 0.0
    if balance.heater:
        heating_k = balance.gain(balance.heater, {}, Steel(balance.steel_t)) * typical.get(
            balance.heater, 0
        )
    arrival_c, variance = fit["arrival"]
    return Details(
        balance=balance,
        noise=Noise(**fit["noise"]),
        watched=watched,
        practice=Practice(
            arrival_c=arrival_c,
            arrival_spread_k=variance**0.5,
            steering_k=(0.0, heating_k, 2 * heating_k),
            spread_k=unit.spread_k,
            heated_share=ledger["signals"].get(balance.heater, 0.0),
            unmeasured=tuple(balance.levers.keys() - ledger["signals"].keys()),
        ),
        sensors={NEXT_PROBE: bare.but(**network), LOSSES: bare},
        limits={
            e.name: _limit(e, None, True, late=e.name != "steel_t")
            for e in card.inputs
            if e.name in ledger["signals"]
        },
        records=Records(table=old.get("table", {}), log=True),
    )


def _balance(card: Card, unit: Unit, old: dict[str, Any]) -> Details:
    fit, onward = old["stage"], old.get("onward")
    means, ranges, spread_k = fit["usual"], fit["ranges"], fit["spread_k"]
    signals = [signal for signal in (*unit.reads, "steel_t") if signal in ranges]
    balance = Balance(
        stage=unit.stage,
        coefficients=fit["coefficients"],
        signals={signal: float(ranges[signal][0] > 0) for signal in signals},
        usual=means,
        energy=Balance.from_textbook(unit).energy,
        steel_t=means.get("steel_t", old.get("steel_t") or Steel().mass_t),
    )
    steel, levers = Steel(balance.steel_t), {} if unit.blows else balance.levers
    steered_k = sum(balance.gain(s, means, steel) * means.get(s, 0.0) for s in levers)
    scatter_k = Z90 * max(fit["ahead_spread_k"] ** 2 - fit["steered_spread_k"] ** 2, 0.0) ** 0.5
    bare = spread_over_stay(spread_k, balance.usual_min, unit.blows)
    sensors = {name: each.but(skilled=fit["skilled"]) for name, each in bare.items()}
    way = None
    if onward:
        variance = max(
            onward["spread_k"] ** 2 - 2 * _PROBE_SPREAD_K**2, onward["spread_k"] ** 2 / 4
        )
        sensors[ONWARD] = Calibration(
            doubts={"way": Z90**2 * variance}, noise=onward["spread_k"], skilled=onward["skilled"]
        )
        way = Way(
            coefficients=onward["coefficients"],
            usual_min=onward["usual"][MINUTES],
            longest_min=onward["ranges"][MINUTES][1],
            usual_alloy_kg=onward["usual"].get("alloy_kg", 0.0),
            alloy_spread_k=_beyond(onward),
            destinations=onward["destinations"],
        )
    return Details(
        balance=balance,
        practice=Practice(
            steering_k=(steered_k - scatter_k, steered_k, steered_k + scatter_k),
            spread_k=spread_k,
            additions_k=_beyond(fit),
            unmeasured=tuple(
                s for s, lever in balance.levers.items() if lever.coefficient not in fit["measured"]
            ),
        ),
        onward=way,
        sensors=sensors,
        limits={
            s: Limit(
                low=ranges[s][0],
                high=ranges[s][1],
                late=not s.startswith(("hot", "steel")),
                optional=True,
            )
            for s in signals
        },
        records=Records(table=old["table"], stations=old.get("stations", {})),
    )


def _beyond(fit: dict[str, Any]) -> float:
    """What unknown additions add to a balance's spread."""
    return float(max(fit["steered_spread_k"] ** 2 - fit["spread_k"] ** 2, 0.0) ** 0.5)


def _limit(each: Input, least: float | None, optional: bool, late: bool = False) -> Limit:
    low, high = each.low or 0.0, each.high or 0.0
    return Limit(
        low=low,
        high=high,
        least=least or max(low, 0.0),
        late=late or each.known == "end",
        optional=optional,
    )
