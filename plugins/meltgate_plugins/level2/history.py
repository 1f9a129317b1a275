"""Filling a backlog from the server's history."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from asyncua import ua

from meltgate_plugins.level2.backlog import MOST_CHANGES, Backlog, Incomplete
from meltgate_plugins.level2.link import Link
from meltgate_plugins.level2.signals import Sample
from meltgate_plugins.level2.subscription import Watch
from meltgate_plugins.level2.timing import SLACK_S, Timing

_PATIENCE_S = 3.0
_NO_SAMPLE = {"BadBoundNotFound", "BadBoundNotSupported", "BadNoData"}


class History:
    def __init__(self, link: Link, pinned: dict[str, str]) -> None:
        self._link, self._pinned = link, pinned

    async def fill(
        self,
        backlog: Backlog,
        present: Mapping[Watch, Sample],
        held: Mapping[Watch, Sample],
        timing: Timing,
    ) -> None:
        """`held` is what the engine has had of the events' tags, none of which may come twice."""
        place = backlog.place
        had = {
            watch: held[watch].stamp or 0.0 if watch in held else place.stamp for watch in present
        }
        changed = []
        for watch, now in present.items():
            if (now.stamp or place.stamp + 1) > had[watch] and not _still_bad(now, held.get(watch)):
                changed.append(watch)
            elif watch not in held:
                backlog.before[watch] = now
        end = max(present[watch].stamp or 0.0 for watch in present)
        found = await self._read(changed, place.stamp - SLACK_S, end + 1)
        for watch in changed:
            now, kept = present[watch], found.get(watch)
            known = [s for s in kept or () if (s.stamp or 0.0) <= (now.stamp or 0.0)]
            earlier = [held[watch]] if watch in held else [s for s in known if _by(s, had[watch])]
            changes = [s for s in known if not _by(s, had[watch])]
            # A history that does not lead to the present value is late, thinned or not kept.
            if kept is None or not any(now.equals(last) for last in (earlier + changes)[-1:]):
                backlog.untold[watch] = now
                continue
            if earlier and watch not in held:
                backlog.before[watch] = earlier[-1]
            backlog.add(watch, changes, timing)

    async def _read(
        self, watches: Sequence[Watch], start: float, end: float
    ) -> dict[Watch, list[Sample]]:
        """Of those that have a history. Some servers hang up when asked for one that they lack."""
        nodes = {w: node for w in watches if (node := self._link.resolve(w.node, self._pinned))}
        details = ua.ReadRawModifiedDetails(False, _at(start), _at(end), 0, ReturnBounds=True)
        try:
            async with asyncio.timeout(_PATIENCE_S):
                levels = await self._link.read([*nodes.values()], ua.AttributeIds.AccessLevel)
                kept = zip(nodes.items(), map(_has_history, levels), strict=True)
                wanted = {w: ua.HistoryReadValueId(node) for (w, node), has in kept if has}
                if watches and not wanted:
                    raise Incomplete("the server keeps no history")
                return await self._pages(wanted, details)
        except TimeoutError:
            raise Incomplete(f"the history took over {_PATIENCE_S:g} s to read") from None
        except ua.UaStatusCodeError as error:
            name = ua.StatusCode(error.code).name
            raise Incomplete(f"the server refused its history with {name}") from None

    async def _pages(self, wanted: dict[Watch, Any], details: Any) -> dict[Watch, list[Sample]]:
        async def ask(nodes: list[Any]) -> Any:
            request = ua.HistoryReadRequest()
            request.Parameters = ua.HistoryReadParameters(
                details, ua.TimestampsToReturn.Source, False, nodes
            )
            return (await self._link.ask(request)).Results

        found: dict[Watch, list[Sample]] = {watch: [] for watch in wanted}
        while wanted:
            results = await self._link.in_batches(ask, list(wanted.values()))
            for watch, result in zip(list(wanted), results, strict=True):
                if result.StatusCode.is_good():
                    samples = map(Sample.of, getattr(result.HistoryData, "DataValues", None) or ())
                    found[watch] += (s for s in samples if s.status_name not in _NO_SAMPLE)
                else:
                    del found[watch]
                wanted[watch].ContinuationPoint = result.ContinuationPoint
                if watch not in found or not result.ContinuationPoint:
                    del wanted[watch]
            if sum(map(len, found.values())) > MOST_CHANGES:
                raise Incomplete(f"it holds over {MOST_CHANGES:,} changes")
        return found


def _by(sample: Sample, stamp: float) -> bool:
    return (sample.stamp or 0.0) <= stamp


def _still_bad(now: Sample, held: Sample | None) -> bool:
    """As when a tag is missing from the server, which then has no stamp to give."""
    return held is not None and now.bad and now.stamp is None and now.equals(held)


def _has_history(level: ua.DataValue) -> bool:
    return bool(((level.Value and level.Value.Value) or 0) & ua.AccessLevel.HistoryRead.mask)


def _at(stamp: float) -> datetime:
    return datetime.fromtimestamp(stamp, UTC)
