"""The contract of a predictor, checked through the gateway's own engine."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from meltgate.api import (
    SIGNALS,
    Cause,
    Estimate,
    Frame,
    Kind,
    Output,
    Predictor,
    Reading,
    Scan,
    Shape,
    Step,
    bad,
    tick,
)
from meltgate.engine import Engine
from meltgate.service.guard import VALUE_TYPES
from meltgate.testing._heats import made_up_scans
from meltgate.testing._plugins import PluginContract

Tags = Mapping[str, Estimate]
_NAME = "under test"
_RESTARTS = 25
_STALE = bad(Cause.STALE_INPUT, "the source is lost")
_IDENTIFIERS = ("heat", "grade", "ladle")


class PredictorContract(PluginContract):
    """Set `plugin`. Change `settings`, `site`, `upstream` and `scans` as it needs."""

    upstream: Sequence[tuple[Any, Mapping[str, Any]]] = ()
    """The predictors that run before it: each one's class and settings."""
    outlast_inputs: Collection[str] = ()
    """Estimates that may stay Good with every source lost, such as a figure on past heats."""
    outages = 6
    """At how many moments inputs are lost. Each builds the predictor twice for each signal."""
    tolerance = 1e-6
    """Two numbers this close, as a share of their size, count as the same."""

    def scans(self) -> Iterable[Scan]:
        """The heats to try it on, the same at each call. It must give Good values on them."""
        return made_up_scans(self.site)

    def test_tags_are_declared_soundly(self) -> None:
        outputs = self._witness(self._engine()).outputs
        assert outputs, "it declares no tag"
        assert len({output.tag for output in outputs}) == len(outputs), "a tag is declared twice"
        for o in outputs:
            assert o.description, f"{o.tag} has no description"
            assert o.follows in (None, *self.site.stations), f"{o.tag} follows no station"
            assert o.scored_by in (None, *SIGNALS), f"{o.tag} is scored by no probe"
            assert o.span is None or o.span[0] < o.span[1], f"{o.tag} has an empty span"

    def test_estimates_are_of_declared_tags_and_of_their_types(self) -> None:
        # The witness looks at every estimate, in this check and in all the others.
        good = [e for tags in self._run(self._ticked()) for e in tags.values() if e.verdict.good]
        assert good, "nothing was ever Good, so little is checked: give it scans that suit it"

    def test_a_tick_renews_every_tag(self) -> None:
        engine = self._engine()
        witness = self._witness(engine)
        for scan in self._ticked():
            engine.step(scan)
            engine.step([tick(engine.shop.now)])
            missed = {output.tag for output in witness.outputs} - witness.renewed
            assert not missed, f"a tick did not renew {sorted(missed)}, which would expire"

    def test_results_do_not_depend_on_the_spacing_of_ticks(self) -> None:
        engine, scans = self._engine(), self._ticked()
        for scan, wanted in zip(scans, self._run(scans), strict=True):
            then, now = engine.shop.now, _time_of(scan)
            for share in (0.3, 0.35, 0.9) if 0 < then < now else ():
                engine.step([tick(then + share * (now - then))])
            self._require_same(wanted, self._step(engine, scan), "with more ticks")

    def test_a_restart_in_the_middle_of_a_heat_changes_nothing(self) -> None:
        engine, scans = self._engine(), self._ticked()
        restarts = _spread(range(len(scans)), _RESTARTS)
        for index, wanted in enumerate(self._run(scans)):
            if index in restarts:
                engine = self._restored(_saved(engine))
            self._require_same(wanted, self._step(engine, scans[index]), "after save and restore")

    def test_no_estimate_is_good_once_every_source_is_lost(self) -> None:
        for engine in self._outages():
            twin, now = self._restored(_saved(engine)), engine.shop.now
            lost = [_stale(reading, now) for reading in _heard(engine)]
            for tag, estimate in self._step(twin, [tick(now), *lost]).items():
                if engine.outputs[tag].shape is Shape.ESTIMATE and tag not in self.outlast_inputs:
                    assert not estimate.verdict.good, f"{tag} is Good with every source lost"

    def test_no_good_estimate_rests_on_one_stale_input(self) -> None:
        """Twins differ only in an input's last value before it is lost, so Good ones must agree."""
        for engine in self._outages():
            state = _saved(engine)
            for reading in filter(_is_measure, _heard(engine)):
                one, other = (self._lose(state, reading, factor) for factor in (1.01, 1.05))
                good = {tag: e for tag, e in one.items() if e.verdict.good}
                good = {tag: e for tag, e in good.items() if other[tag].verdict.good}
                why = f"and Good, by the last value of the stale {reading.station} {reading.signal}"
                self._require_same(good, other, why)

    def _engine(self) -> Engine:
        predictors: dict[str, Predictor] = {}
        declared: dict[str, Output] = {}
        for place, (plugin, settings) in enumerate([*self.upstream, (self.plugin, self.settings)]):
            site = replace(self.site, upstream=dict(declared))
            built = plugin(plugin.Settings.model_validate(settings), site)
            declared |= {output.tag: output for output in built.outputs}
            last = place == len(self.upstream)
            predictors[_NAME if last else str(place)] = _Witness(built) if last else built
        return Engine(self.site.stations, predictors)

    def _restored(self, state: str) -> Engine:
        twin = self._engine()
        twin.restore(json.loads(state))
        return twin

    def _ticked(self) -> list[Scan]:
        """With a tick in each scan, every tag can be compared after each."""
        return [[tick(_time_of(scan)), *scan] for scan in self.scans() if scan]

    def _run(self, scans: Iterable[Scan]) -> list[Tags]:
        engine = self._engine()
        return [self._step(engine, scan) for scan in scans]

    def _outages(self) -> Iterator[Engine]:
        """The engine at some of the moments when an estimate of the predictor's is Good."""
        engine, scans = self._engine(), self._ticked()
        with_good = [
            index
            for index, tags in enumerate(self._run(scans))
            if any(e.verdict.good and isinstance(e.value, float) for e in tags.values())
        ]
        chosen = _spread(with_good or range(len(scans)), self.outages)
        for index, scan in enumerate(scans):
            engine.step(scan)
            if index in chosen:
                yield engine

    def _lose(self, state: str, reading: Reading, factor: float) -> Tags:
        assert isinstance(reading.value, float)
        twin = self._restored(state)
        now = twin.shop.now + 1
        twin.step([tick(now), reading._replace(value=reading.value * factor, time=now)])
        twin.step([_stale(reading, now)])
        return self._step(twin, [tick(now + 1)])

    def _require_same(self, wanted: Tags, found: Tags, when: str) -> None:
        for tag, old in wanted.items():
            new = found[tag]
            numbers = zip(
                (old.value, old.low, old.high), (new.value, new.low, new.high), strict=True
            )
            same = (old.heat, old.verdict[:2]) == (new.heat, new.verdict[:2]) and all(
                math.isclose(a, b, rel_tol=self.tolerance, abs_tol=1e-9)
                if isinstance(a, float) and isinstance(b, float)
                else a == b
                for a, b in numbers
            )
            assert same, f"{tag} differs {when}:\n  {old}\n  {new}"

    @staticmethod
    def _step(engine: Engine, scan: Scan) -> Tags:
        engine.step(scan)
        if any(isinstance(item, Frame) for item in scan):
            # Frames come so often that a predictor may leave its slower tags to the next tick.
            engine.step([tick(engine.shop.now)])
        return dict(engine.latest[_NAME])

    @staticmethod
    def _witness(engine: Engine) -> "_Witness":
        witness = engine.predictors[_NAME]
        assert isinstance(witness, _Witness)
        return witness


class _Witness(Predictor):
    """Sees what the predictor says before the engine has put any of it right."""

    def __init__(self, inner: Predictor) -> None:
        self._inner, self.outputs = inner, inner.outputs
        self._shapes = {output.tag: output.shape for output in inner.outputs}
        self.renewed: set[str] = set()

    def update(self, step: Step) -> list[Estimate]:
        estimates = list(self._inner.update(step))
        self.renewed = {estimate.tag for estimate in estimates}
        for e in estimates:
            assert e.tag in self._shapes, f"{e.tag} is not among its outputs"
            assert e.verdict.good or e.verdict.reason, f"{e.tag} is not Good, and gives no reason"
            if e.value is not None or not e.verdict.bad:
                wanted = VALUE_TYPES[self._shapes[e.tag]]
                assert isinstance(e.value, wanted), f"{e.tag} cannot hold {e.value!r}"
            if e.number is not None and e.low is not None and e.high is not None:
                assert e.low <= e.number <= e.high, f"{e.tag} lies outside its own interval: {e}"
        return estimates

    def save(self) -> Any:
        return self._inner.save()

    def restore(self, state: Any) -> None:
        self._inner.restore(state)


def _saved(engine: Engine) -> str:
    return json.dumps(engine.save())


def _time_of(scan: Scan) -> float:
    return max(item.time for item in scan)


def _spread(indexes: Sequence[int], count: int) -> set[int]:
    """Steps of the golden ratio never fall in time with the heats, as even ones might."""
    return {indexes[int(len(indexes) * (n * 0.618034 % 1))] for n in range(1, count + 1)}


def _heard(engine: Engine) -> list[Reading]:
    return [tag for station in engine.shop.stations.values() for tag in station.tags.values()]


def _is_measure(reading: Reading) -> bool:
    """An event that is in hand stays true when its link fails, and a zero can't be scaled."""
    scalable = isinstance(reading.value, float) and reading.value != 0
    return scalable and reading.kind is not Kind.EVENT and reading.signal not in _IDENTIFIERS


def _stale(reading: Reading, now: float) -> Reading:
    return reading._replace(value=None, time=now, verdict=_STALE, heat=None)
