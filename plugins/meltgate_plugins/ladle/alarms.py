"""Warning that a ladle will reach the caster too cold or too hot, whatever is still done."""

from collections.abc import Iterable

from meltgate.api import GOOD, Cause, Estimate, Verdict, worst
from meltgate_plugins.ladle.advice import unavoidable_miss
from meltgate_plugins.ladle.forecast import Outlook
from meltgate_plugins.ladle.settings import LadleSettings

_DEADBAND_K = 2.0


class Alarms:
    def __init__(self, settings: LadleSettings) -> None:
        self.raised: dict[str, str] = {}
        """The heat that each raised alarm is about, by tag."""
        self._sides = {"Cold": (-1, settings.too_cold_k), "Hot": (1, settings.too_hot_k)}

    def at(
        self, caster: str, outlooks: Iterable[Outlook], link: Verdict, now: float
    ) -> list[Estimate]:
        """A heat in the converter raises none, since oxygen can still heat it."""
        misses = [
            (outlook.heat.id, miss)
            for outlook in outlooks
            if outlook.caster and outlook.caster.station == caster and not outlook.heat.in_converter
            if (miss := unavoidable_miss(outlook)).verdict.cause is not Cause.NO_AIM
        ]
        estimates = []
        for side, (sign, limit_k) in self._sides.items():
            tag = f"{caster}.Incoming.Too{side}"
            standing = self.raised.pop(tag, None)
            beyond = [
                (sign * miss.c, heat, miss.verdict)
                for heat, miss in misses
                if not miss.verdict.bad
                and sign * miss.c > limit_k - (_DEADBAND_K if heat == standing else 0)
            ]
            if not beyond:
                quiet = worst(GOOD, link, *(miss.verdict for _, miss in misses))
                estimates.append(Estimate(tag, "", now, False, verdict=quiet))
                continue
            miss_k, heat, verdict = max(beyond)
            self.raised[tag] = heat
            message = f"heat {heat} will reach {caster} {miss_k:.0f} K too {side.lower()}"
            message += f" (uncertain: {verdict.reason})" if verdict.reason else ""
            estimates.append(
                Estimate(tag, heat, now, True, verdict=verdict._replace(reason=message))
            )
        return estimates
