"""Keeping a predictor that raises, hangs or floods from harming any tags but its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

from meltgate.api import (
    Cause,
    Estimate,
    Event,
    Framed,
    Predictor,
    Reset,
    Shape,
    Step,
    UserError,
    Verdict,
    bad,
    uncertain,
    worst,
)
from meltgate.service.tag_table import EXPIRED

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")
_REST_FACTOR = 3
"""After a slow call a predictor rests this many times as long, so that the others keep up."""
VALUE_TYPES: dict[Shape, type | tuple[type, ...]] = {
    Shape.ESTIMATE: (float, int),
    Shape.NUMBER: (float, int),
    Shape.COUNT: int,
    Shape.TEXT: str,
    Shape.FLAG: bool,
    Shape.ALARM: bool,
}


class Abandoned(BaseException):
    """Ends a thread whose predictor came back after another thread had taken over the engine."""


class Guard(Predictor):
    """Calls run on the engine's own thread, which costs nothing until one misses its deadline."""

    def __init__(self, name: str, inner: Predictor, deadline_s: float) -> None:
        self.name, self.inner, self._deadline_s = name, inner, deadline_s
        self.outputs, self.methods = inner.outputs, inner.methods
        self.fault = ""
        self.busy_since: float | None = None
        self.seen: Sequence[Event] = ()
        self._types = {output.tag: VALUE_TYPES[output.shape] for output in inner.outputs}
        self._lifetimes = {output.tag: output.lifetime_s for output in inner.outputs}
        self._expires: dict[str, float] = {}
        self._lock = threading.Lock()
        self._given_up = False
        self._rest_until = 0.0
        self._backlog: list[Event] = []
        self._behind = False
        self._state: Any = None
        self._unsaved: set[str] = set()
        """The heats of which the last saved state lacks something."""
        self._doubted: deque[str] = deque(maxlen=256)

    def update(self, step: Step) -> Iterable[Estimate]:
        self.seen = step.events
        self._unsaved |= _heats(step.events)
        if self._given_up or time.monotonic() < self._rest_until:
            self.miss(step.events)
            return self._all(step, "is too slow")
        if self._behind:
            step = step._replace(events=[*self._backlog, *step.events], due=set(step.stations))
            self._backlog, self._behind = [], False
        try:
            estimates = self._watched(lambda: self._checked(self.inner.update(step)))
        except Exception as error:
            if not self.fault:
                _log.exception("the predictor %s failed", self.name)
            # It may have missed these events, so it is not trusted with their heats again.
            self._doubted.extend(_heats(step.events).difference(self._doubted))
            self._behind = True
            return self._all(step, f"failed ({type(error).__name__})")
        if self.fault:
            _log.info("the predictor %s works again", self.name)
            self.fault = ""
        estimates += self._lapsed(estimates, step)
        if not self._doubted:
            return estimates
        doubt = uncertain(Cause.PLUGIN_FAULT, f"the predictor {self.name} failed during this heat")
        return [_capped(e, doubt) if e.heat in self._doubted else e for e in estimates]

    def miss(self, events: Sequence[Event]) -> None:
        """Keep events for when the predictor can take them. Only frames may be dropped."""
        self._unsaved |= _heats(events)
        self._backlog += (event for event in events if not isinstance(event, Framed))
        self._behind = True

    def give_up(self) -> bool:
        """If a call is past its deadline, disown its thread; the caller must start another."""
        with self._lock:
            since = self.busy_since
            if self._given_up or since is None or time.monotonic() - since < self._deadline_s:
                return False
            self._given_up = True
        _log.error("the predictor %s missed its deadline of %g s", self.name, self._deadline_s)
        return True

    def save(self) -> Any:
        """The last state that could be had, and the heats for which that is not to be trusted."""
        if not self._given_up:
            try:
                self._state = self._watched(self.inner.save)
                self._unsaved = _heats(self._backlog)
            except Exception:
                _log.exception("the predictor %s could not save its state", self.name)
        return {"state": self._state, "doubted": [*self._doubted, *self._unsaved]}

    def restore(self, state: Any) -> None:
        self._doubted.extend(state["doubted"])
        self._state = state["state"]
        try:
            if state["state"] is not None:
                self.inner.restore(state["state"])
        except Exception:
            _log.exception("the predictor %s could not take up its saved state", self.name)

    def call(self, method: str, step: Step, arguments: Sequence[Any]) -> Sequence[Any]:
        if self._given_up:
            raise UserError(f"the predictor {self.name} is not answering")
        return self._watched(lambda: self.inner.call(method, step, arguments))

    def _watched(self, work: Callable[[], _Result]) -> _Result:
        began = self.busy_since = time.monotonic()
        try:
            return work()
        finally:
            with self._lock:
                took = time.monotonic() - began
                if took > self._deadline_s / 2:
                    self._rest_until = time.monotonic() + _REST_FACTOR * min(
                        took, self._deadline_s / 2
                    )
                abandoned, self._given_up, self.busy_since = self._given_up, False, None
            if abandoned:
                raise Abandoned

    def _checked(self, given: Iterable[Estimate]) -> list[Estimate]:
        most = 10 * len(self._types) + 100
        estimates = list(islice(given, most + 1))
        if len(estimates) > most:
            raise ValueError(f"more than {most} estimates from one scan")
        for estimate in estimates:
            wanted = self._types[estimate.tag]
            if estimate.value is not None and not isinstance(estimate.value, wanted):
                raise TypeError(f"{estimate.tag} cannot hold {estimate.value!r}")
        return estimates

    def _lapsed(self, renewed: Sequence[Estimate], step: Step) -> list[Estimate]:
        """The tag table ends a lifetime for clients; this ends it for the predictors downstream."""
        now = time.monotonic()
        self._expires.update((e.tag, now + self._lifetimes[e.tag]) for e in renewed)
        if len(step.due) < len(step.stations):
            return []
        lapsed = [tag for tag, expires in self._expires.items() if expires < now]
        for tag in lapsed:
            del self._expires[tag]
        return [Estimate.none(tag, step.now, EXPIRED) for tag in lapsed]

    def _all(self, step: Step, what: str) -> list[Estimate]:
        self.fault = f"the predictor {self.name} {what}"
        verdict = bad(Cause.PLUGIN_FAULT, self.fault)
        return [Estimate.none(tag, step.now, verdict) for tag in self._types]


def _heats(events: Iterable[Event]) -> set[str]:
    return {event.stay.heat for event in events if not isinstance(event, Reset | Framed)}


def _capped(estimate: Estimate, verdict: Verdict) -> Estimate:
    return estimate._replace(verdict=worst(estimate.verdict, verdict))
