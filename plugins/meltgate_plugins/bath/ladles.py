"""The `Ladle<N>` tags, and the alarms for a ladle that nothing can put right."""

from collections.abc import Iterable, Iterator, Sequence

from meltgate.api import GOOD, Cause, Estimate, Verdict, bad, heat_key, worst
from meltgate_plugins.bath.advice import unavoidable_miss
from meltgate_plugins.bath.heat import Heat
from meltgate_plugins.bath.outlook import Outlook
from meltgate_plugins.bath.quality import Rule
from meltgate_plugins.bath.serving import value_of
from meltgate_plugins.bath.settings import LadleSettings

_DEADBAND_K = 2.0
_NOT_TAPPED = Rule.WRONG_PHASE(what="the heat has not been tapped yet")
_NO_CASTER = bad(Cause.NO_HEAT, "the heat is not on its way to a caster")


class Numbering:
    """Which heat each ladle shows."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = numbers
        self.lent: dict[str, int] = {}
        """In a shop with no `ladle` tags, the free number that each heat was given."""

    def assign(
        self, outlooks: Iterable[Outlook], tagged: bool
    ) -> dict[int, tuple[Outlook, Verdict]]:
        """A full ladle shows its own heat, not the one in a converter that it will take next."""
        shown: dict[int, tuple[Outlook, Verdict]] = {}
        by_heat = {heat_key(outlook.heat.id): outlook for outlook in outlooks}
        self.lent = {heat: n for heat, n in self.lent.items() if heat in by_heat and not tagged}
        for outlook in sorted(by_heat.values(), key=_last_filled):
            if (found := outlook.heat.ladle_number if tagged else self._lend(outlook.heat)) is None:
                continue
            number, verdict = found
            other = shown[number][0].heat if number in shown else None
            if other and other.here and not other.in_converter and verdict.good:
                verdict = Rule.SHARED_LADLE()
            shown[number] = outlook, verdict
        return shown

    def _lend(self, heat: Heat) -> tuple[int, Verdict] | None:
        free = next((n for n in self._numbers if n not in self.lent.values()), None)
        if (number := self.lent.get(heat_key(heat.id), free)) is None:
            return None
        self.lent[heat_key(heat.id)] = number
        return number, GOOD


def of_ladle(
    number: int, outlook: Outlook | None, numbering: Verdict, now: float, model: str = ""
) -> list[Estimate]:
    """`numbering` is the verdict on the heat being in this ladle, or on the ladle being empty."""
    tags = [f"Ladle{number}.{tag}" for tag in ("HeatId", "Temperature", "CasterTemperature")]
    if outlook is None:
        empty = bad(Cause.NO_HEAT, f"ladle {number} holds no heat")
        nothing = Estimate(tags[0], "", now, "", verdict=numbering)
        return [nothing, *(Estimate.none(tag, now, empty) for tag in tags[1:])]
    heat = outlook.heat
    current = outlook.now.given(numbering, _NOT_TAPPED if heat.in_converter else GOOD)
    if outlook.caster:
        at_caster = outlook.arrivals[-1].given(numbering)
    else:
        at_caster = current.given(GOOD if heat.unit.tundish else _NO_CASTER)
    return [
        Estimate(tags[0], heat.id, now, heat.id, verdict=worst(numbering, outlook.sight)),
        Estimate(tags[1], heat.id, now, *value_of(current), model),
        Estimate(tags[2], heat.id, now, *value_of(at_caster), model),
    ]


class Alarms:
    def __init__(self, settings: LadleSettings) -> None:
        self.raised: dict[str, str] = {}
        """The heat that each raised alarm is about, by tag."""
        self._sides = {"Cold": (-1, settings.too_cold_k), "Hot": (1, settings.too_hot_k)}

    def at(
        self, caster: str, outlooks: Iterable[Outlook], link: Verdict, now: float
    ) -> Iterator[Estimate]:
        """A heat in the converter raises none, since oxygen can still heat it."""
        misses = [
            (outlook.heat.id, miss)
            for outlook in outlooks
            if outlook.caster and outlook.caster.station == caster and not outlook.heat.in_converter
            if (miss := unavoidable_miss(outlook)).verdict.cause is not Cause.NO_AIM
        ]
        for side, (sign, limit_k) in self._sides.items():
            tag = f"{caster}.Incoming.Too{side}"
            standing = self.raised.pop(tag, None)
            beyond = [
                (sign * miss.mean, heat, miss.verdict)
                for heat, miss in misses
                if not miss.verdict.bad
                and sign * miss.mean > limit_k - (_DEADBAND_K if heat == standing else 0)
            ]
            if not beyond:
                yield Estimate(
                    tag, "", now, False, verdict=worst(GOOD, link, *(m.verdict for _, m in misses))
                )
                continue
            miss_k, self.raised[tag], verdict = max(beyond)
            message = (
                f"heat {self.raised[tag]} will reach {caster} {miss_k:.0f} K too {side.lower()}"
            )
            message += f" (uncertain: {verdict.reason})" if verdict.reason else ""
            yield Estimate(
                tag, self.raised[tag], now, True, verdict=verdict._replace(reason=message)
            )


def _last_filled(outlook: Outlook) -> tuple[bool, float]:
    return not outlook.heat.in_converter, outlook.heat.journey[0].stay.began
