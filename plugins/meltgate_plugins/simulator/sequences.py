"""The casting programme: runs of heats of one grade that go through one tundish."""

import itertools
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from meltgate.api import Stage
from meltgate_plugins.simulator.grades import GRADES, Grade, Route

_HEATS = (2, 7)
_USUAL_MIN = {Stage.LF: 46, Stage.RH: 36}
"""What a station adds to a heat's way, with the journey to it."""
_EVERY_STATION: Route = (Stage.LF, Stage.RH)


class Booking(NamedTuple):
    """A heat's line in the programme."""

    sequence: int
    grade: Grade
    route: Route
    pause_min: float
    """The converter's pause after this heat, so that one on a shorter route won't overtake it."""


def programme(seed: int, line: int) -> Iterator[Booking]:
    """A line's heats. The first sequence passes every station, so even a short run shows them."""
    dice = Random(f"{seed}/programme {line}")
    shares = {
        (index, route): grade.share * share
        for index, grade in enumerate(GRADES)
        for route, share in grade.routes.items()
    }

    def choose(among: list[tuple[int, Route]]) -> tuple[int, Route]:
        return dice.choices(among, [shares[each] for each in among])[0]

    following = choose([each for each in shares if each[1] == _EVERY_STATION])
    for sequence in itertools.count():
        (index, route), following = following, choose(list(shares))
        booking = Booking(sequence, GRADES[index], route, 0)
        yield from itertools.repeat(booking, dice.randint(*_HEATS) - 1)
        yield booking._replace(pause_min=max(0, _minutes(route) - _minutes(following[1])))


def _minutes(route: Route) -> int:
    return sum(_USUAL_MIN[stage] for stage in route)
