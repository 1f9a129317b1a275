"""Which heat each `Ladle<N>` shows."""

from collections.abc import Iterable, Sequence

from meltgate.api import GOOD, Cause, Verdict, uncertain
from meltgate_plugins.ladle.forecast import Outlook
from meltgate_plugins.ladle.heat import Heat

_SHARED = uncertain(Cause.IMPLAUSIBLE, "two heats under way name this ladle")


class Numbering:
    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = numbers
        self.lent: dict[str, int] = {}
        """In a shop with no `ladle` tags, the free number that each heat was given."""

    def assign(
        self, outlooks: Iterable[Outlook], tagged: bool
    ) -> dict[int, tuple[Outlook, Verdict]]:
        """A full ladle shows its own heat, not the one in a converter that it will take next."""
        shown: dict[int, tuple[Outlook, Verdict]] = {}
        by_heat = {outlook.heat.id: outlook for outlook in outlooks}
        self.lent = {heat: n for heat, n in self.lent.items() if heat in by_heat and not tagged}
        for outlook in sorted(by_heat.values(), key=_last_filled):
            if (found := self._number(outlook.heat, tagged)) is None:
                continue
            number, verdict = found
            if number in shown and _at_a_station(shown[number][0].heat) and verdict.good:
                verdict = _SHARED
            shown[number] = outlook, verdict
        return shown

    def _number(self, heat: Heat, tagged: bool) -> tuple[int, Verdict] | None:
        if tagged:
            return heat.ladle_number
        if heat.id not in self.lent:
            free = next((n for n in self._numbers if n not in self.lent.values()), None)
            if free is None:
                return None
            self.lent[heat.id] = free
        return self.lent[heat.id], GOOD


def _last_filled(outlook: Outlook) -> tuple[bool, float]:
    return not outlook.heat.in_converter, outlook.heat.journey[0].stay.began


def _at_a_station(heat: Heat) -> bool:
    return heat.last.here and not heat.in_converter
