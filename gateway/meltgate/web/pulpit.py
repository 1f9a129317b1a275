"""What to tell a station's operator: one sentence, or why there is none and what to do then.

The sentence rests only on Good tags about the heat that is at the station.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from meltgate.api import Cause, Phase, Quality, Stage
from meltgate.web.cures import CURES
from meltgate.web.levers import ALUMINIUM, COOLANT, ENERGY, OXYGEN, SCRAP, Lever
from meltgate.web.live import Live, Tag


class Doubt(NamedTuple):
    about: str
    quality: str
    cause: str
    cure: str


class Instruction(NamedTuple):
    sentence: str | None = None
    doubt: Doubt | None = None
    """In the sentence's place or, if there is one, about a part that it leaves out."""
    if_early: str | None = None
    if_late: str | None = None
    """The sentence for leaving five minutes earlier, and later."""


def view(live: Live, station: str) -> dict[str, Any]:
    prefix = f"{station}."
    tags = {
        name.removeprefix(prefix): tag
        for name, tag in live["tags"].items()
        if name.startswith(prefix)
    }
    told = instruction(live["stations"][station], tags)
    return {
        "stage": live["stations"][station],
        "tags": tags,
        "instruction": told._asdict() | {"doubt": told.doubt and told.doubt._asdict()},
    }


def instruction(stage: Stage, tags: dict[str, Tag]) -> Instruction:
    heat = tags["HeatId"]
    if heat["quality"] != "good":
        return Instruction(doubt=_doubt("The heat", heat))
    if stage is Stage.CASTER:
        return _at_caster(tags)
    if not heat["value"]:
        return Instruction("No heat is here.")
    tags = {part: _about(heat["value"], tag) for part, tag in tags.items()}
    if stage is Stage.BOF:
        return _at_converter(tags)
    told = _give((ENERGY, ALUMINIUM, COOLANT), tags)
    if told.sentence is None:
        return told
    arc = tags.get("ArcMinutesToTarget")
    if arc and _wanted(arc) and _wanted(_amount(ENERGY, tags)):
        told = told._replace(sentence=f"{told.sentence[:-1]}: {arc['figure']}\u00a0min of arc.")
    early, late = (_if_leaving(when, tags) for when in ("IfEarly.", "IfLate."))
    return told._replace(if_early=early, if_late=late)


def _if_leaving(prefix: str, tags: dict[str, Tag]) -> str | None:
    then = {part.removeprefix(prefix): tag for part, tag in tags.items() if part.startswith(prefix)}
    if all(tag["quality"] != "good" for tag in then.values()):
        return None
    return _give((ENERGY, ALUMINIUM, COOLANT), then).sentence


def _at_converter(tags: dict[str, Tag]) -> Instruction:
    action = tags.get("Action")
    if action is None or action["cause"] == "wrong_phase" or action["value"] == "":
        if tags["Phase"]["value"] == Phase.CHARGING:
            return _give((SCRAP,), tags)
        return _give((OXYGEN, COOLANT), tags)
    if action["quality"] != "good":
        return Instruction(doubt=_doubt("Tap or reblow", action))
    if action["value"] == "tap":
        return Instruction("Tap.")
    word, lever = ("Reblow", OXYGEN) if action["value"] == "reblow" else ("Cool", COOLANT)
    amount = _amount(lever, tags)
    if amount and _wanted(amount):
        return Instruction(f"{word}: {_order(lever, amount)}.")
    doubted = amount and amount["quality"] != "good"
    return Instruction(f"{word}.", _doubt(lever.name, amount) if amount and doubted else None)


def _at_caster(tags: dict[str, Tag]) -> Instruction:
    """A caster has no lever. Its operator needs to know what is coming."""
    for side in ("Cold", "Hot"):
        alarm = tags.get(f"Incoming.Too{side}")
        if alarm and alarm["quality"] == "good" and alarm["value"]:
            return Instruction(f"Tell the shift leader: a ladle will be too {side.lower()}.")
    coming = tags.get("Incoming.Superheat")
    if coming is None:
        return Instruction(doubt=_NO_ADVICE)
    if coming["cause"] == "no_heat":
        return Instruction("No ladle is on its way.")
    if coming["quality"] != "good":
        return Instruction(doubt=_doubt("The next ladle", coming))
    return Instruction(f"The next ladle will arrive {coming['figure']} K above its liquidus.")


def _give(levers: Sequence[Lever], tags: dict[str, Tag]) -> Instruction:
    served = {lever: amount for lever in levers if (amount := _amount(lever, tags))}
    if not served:
        return Instruction(doubt=_NO_ADVICE)
    possible = {lever: tag for lever, tag in served.items() if tag["cause"] != "wrong_phase"}
    if not possible:
        return Instruction("There is no advice in this phase.")
    wanted = {lever: tag for lever, tag in possible.items() if _wanted(tag)}
    doubts = (
        _doubt(lever.name, tag) for lever, tag in possible.items() if tag["quality"] != "good"
    )
    doubt = next(doubts, None)
    if COOLANT in wanted and wanted.keys() & {ENERGY, ALUMINIUM}:
        return Instruction(doubt=_CONTRADICTION)
    # In a blow the oxygen comes first: coolant alone would read as "stop blowing".
    if doubt and (not wanted or doubt.about == OXYGEN.name):
        return Instruction(doubt=doubt)
    orders = [_order(lever, tag) for lever, tag in wanted.items()]
    if OXYGEN in possible and OXYGEN not in wanted:
        orders.insert(0, "blow no more")
    sentence = ", and ".join(orders) or "add nothing"
    return Instruction(f"{sentence[0].upper()}{sentence[1:]}.", doubt)


def _amount(lever: Lever, tags: dict[str, Tag]) -> Tag | None:
    """The lever's worst tag or, of Good ones, the largest."""
    found = (tags[part] for part in lever.tags if part in tags)
    return max(found, key=lambda t: (Quality[t["quality"].upper()], t["value"] or 0), default=None)


def _wanted(amount: Tag | None) -> bool:
    """It is Good, and does not round to nothing."""
    return (
        amount is not None
        and amount["quality"] == "good"
        and float(amount["figure"].replace("−", "-")) > 0
    )


def _order(lever: Lever, amount: Tag) -> str:
    return lever.order.format(f"{amount['figure']}\u00a0{amount['unit']}".strip())


def _about(heat: str, tag: Tag) -> Tag:
    """A tag that is still about the last heat says nothing of this one."""
    if tag["heat"] == heat or tag["quality"] == "bad":
        return tag
    reason = "there is no value for this heat yet"
    return tag | {"value": None, "quality": "bad", "cause": "starting", "reason": reason}


def _doubt(about: str, tag: Tag) -> Doubt:
    return Doubt(about, tag["quality"], tag["reason"], CURES[Cause[tag["cause"].upper()]])


_NO_ADVICE = Doubt("Advice", "bad", "none is served for this station", CURES[Cause.NO_MODEL])
_CONTRADICTION = Doubt(
    "Advice", "bad", "heating and cooling are both advised", CURES[Cause.PLUGIN_FAULT]
)
