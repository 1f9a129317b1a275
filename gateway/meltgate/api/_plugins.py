"""The three kinds of plugin. Each is found by an entry point and built from its settings.

A constructor checks its settings and raises `UserError`; it opens nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from meltgate.api._estimates import Estimate, Method, Output
from meltgate.api._readings import Kind, Missed, Scan
from meltgate.api._shop import Step
from meltgate.api._site import Section, Site
from meltgate.bundles import Bundle


class Plugin(ABC):
    Settings: ClassVar[type[Section]] = Section

    @abstractmethod
    def __init__(self, settings: Any, site: Site) -> None: ...


class Clock(Protocol):
    """Plant time, in seconds since 1970. It never steps with the computer's clock."""

    @property
    def follows_source(self) -> bool:
        """True in playback and the demo: source timestamps are plant time, however they jump.

        A source that knows the time then yields a `tick` as it passes. Otherwise plant time is
        the gateway's own, and a source shifts its timestamps onto it.
        """

    def now(self) -> float: ...


class Feed(NamedTuple):
    """A signal that a source supplies."""

    station: str
    signal: str
    kind: Kind


Bookmark = Mapping[str, Any]
"""Where a source stands, as data for `json.dumps`. Only the values that change are stored again."""


class Finding(NamedTuple):
    """Something for `meltgate check` to tell the engineer, with its cure."""

    text: str
    fatal: bool = False


class Source(Plugin):
    """Yields readings. The host retries, logs, and marks the feeds stale while it is lost."""

    feeds: Sequence[Feed]
    watches: str | None = None
    """The station whose frames it supplies."""
    dropped_frames: int = 0
    """How many frames it has let newer ones replace."""
    silence_s: float = 3.0
    """With no scan for this long, the source counts as lost. An empty scan shows life."""
    patience_s: float = 20.0
    """With no scan for this long, the host closes the generator and starts another."""
    bookmark: Bookmark | None = None
    """A source that can `resume` replaces this before it yields each scan."""

    @abstractmethod
    def scans(self, clock: Clock) -> AsyncGenerator[Scan, None]:
        """Connect afresh, yield every feed's present value as one scan, then each change.

        Raise on any fault, with a message for the engineer, and let go of everything on close.
        """

    def resume(self, clock: Clock, bookmark: Bookmark) -> AsyncGenerator[Scan | Missed, None]:
        """Like `scans`, given the bookmark of the last scan that the engine took, in any run.

        If it can tell what it missed, it yields that in place of the present values. The host then
        takes the engine back to before the loss, and the result is as if there had been none.
        """
        return self.scans(clock)

    async def findings(self) -> Sequence[Finding]:
        """What is amiss that no reading shows. `check --connect` asks after its first scans."""
        return ()


class Predictor(Plugin):
    """Turns steps into estimates. It does no I/O and reads no clock, so replay equals live."""

    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of bundle that it uses, of which the first outranks the others at a station.
    If empty, the kind that has the predictor's own name."""
    outputs: Sequence[Output]
    methods: Sequence[Method] = ()

    @abstractmethod
    def update(self, step: Step) -> Iterable[Estimate]:
        """Learn from `step.events`, then estimate each tag of the stations in `step.due`.

        A tag that is not renewed keeps its estimate until its lifetime is over. Results must not
        depend on how often ticks come.
        """

    def save(self) -> Any:
        """Whatever `restore` needs to carry on, as data for `json.dumps`."""
        return None

    def restore(self, state: Any) -> None:
        """Carry on from `save`, perhaps with other settings, stations or bundles."""

    def call(self, method: str, step: Step, arguments: Sequence[Any]) -> Sequence[Any]:
        """Answer one of `methods`, or raise `UserError`."""
        raise NotImplementedError(method)


class Recorder(Plugin):
    """Stores what passes, on a thread of its own. It is not shown the journal's replay."""

    @abstractmethod
    def record(self, step: Step) -> None:
        """Store `step.events`. By now the stays that they name may have moved on."""

    @abstractmethod
    def close(self) -> None: ...


class ModelKind(Protocol):
    """A module behind `meltgate predict` and `meltgate evaluate` for one kind of bundle."""

    def predict(self, bundle: Bundle, records: Path, out: Path, options: Any) -> None: ...

    def evaluate(self, bundle: Bundle, records: Path, report: Path, options: Any) -> str:
        """Write the report and return its verdict and scores as text."""
