"""Filling a backlog from the server's history."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import dropwhile
from typing import Any

from asyncua import ua

from meltgate.shaping import Sample
from meltgate_plugins.level2.backlog import MOST_CHANGES, Backlog
from meltgate_plugins.level2.link import Link
from meltgate_plugins.level2.samples import sample_of, status_of, typed_like
from meltgate_plugins.level2.structures import Structures
from meltgate_plugins.level2.timing import SLACK_S

_PATIENCE_S, _AGAIN_S = 2.0, 0.2
_ROUNDING_S = 0.002
"""A historian's stamp may differ from the one that the subscription gave."""
_NO_DATA = status_of(ua.StatusCodes.BadNoData)
_MADE_UP = 0x3
"""The status bits of a value that was calculated or interpolated."""


class History:
    def __init__(self, link: Link, uris: dict[str, str], backlog: Backlog) -> None:
        self._link, self._uris, self._backlog = link, uris, backlog
        self._structures = Structures(link)
        self._start = backlog.place.stamp - SLACK_S

    async def tell(self, held: Mapping[str, Sample]) -> None:
        """Find the changes of the untold tags. `held` is what the engine last had of some."""
        backlog = self._backlog
        for tag, now in list(backlog.untold.items()):
            if self._stood_still(now, held.get(tag)):
                backlog.add(tag, [], before=now)
        with suppress(TimeoutError, ua.UaStatusCodeError):
            async with asyncio.timeout(_PATIENCE_S):
                nodes = await self._with_history(list(backlog.untold))
                while nodes:
                    for tag, stored in (await self._read(nodes)).items():
                        self._take(tag, stored, held.get(tag))
                    # A historian may be a moment behind.
                    nodes = {tag: nodes[tag] for tag in nodes.keys() & backlog.untold}
                    await asyncio.sleep(_AGAIN_S if nodes else 0)

    def _stood_still(self, now: Sample, held: Sample | None) -> bool:
        if held is None:
            return 0 < now.when <= self._backlog.place.stamp
        # A tag that the server lacks has no stamp.
        return now.equals(held) and now.when == held.when and (now.bad or now.when > 0)

    def _take(self, tag: str, stored: Sequence[Sample], held: Sample | None) -> None:
        """Only if it leads, with no hole, to the present value. Else it is late or thinned."""
        now, place = self._backlog.untold[tag], self._backlog.place.stamp
        stored = [typed_like(s, now) for s in stored if s.when <= now.when + _ROUNDING_S]
        if held is None:
            changes = [s for s in stored if s.when > place]
            before = next((s for s in reversed(stored) if s.when <= place and not s.bad), None)
        else:
            later = (s for s in stored if s.when > max(held.when, self._start))
            had = max(held.when, place) + _ROUNDING_S
            changes = list(dropwhile(lambda s: s.when <= had and s.equals(held), later))
            before = held
        last = changes[-1] if changes else before
        if last and last.equals(now) and all(s.status != _NO_DATA for s in changes):
            self._backlog.add(tag, changes, before)
            self._backlog.from_history.add(tag)

    async def _with_history(self, tags: Sequence[str]) -> dict[str, ua.NodeId]:
        """Some servers hang up when asked for one that they lack."""
        nodes = {t: node for t in tags if (node := self._link.resolve(t, self._uris))}
        levels = await self._link.read(list(nodes.values()), ua.AttributeIds.AccessLevel)
        bits = (sample_of(level).raw or 0 for level in levels)
        mask = ua.AccessLevel.HistoryRead.mask
        return {t: nodes[t] for t, level in zip(nodes, bits, strict=True) if level & mask}

    async def _read(self, nodes: Mapping[str, ua.NodeId]) -> dict[str, list[Sample]]:
        span = (datetime.fromtimestamp(stamp, UTC) for stamp in (self._start, self._backlog.end))
        details = ua.ReadRawModifiedDetails(False, *span, 0, ReturnBounds=True)

        async def ask(some: list[Any]) -> Any:
            request, stamps = ua.HistoryReadRequest(), ua.TimestampsToReturn.Source
            request.Parameters = ua.HistoryReadParameters(details, stamps, False, some)
            return (await self._link.ask(request)).Results

        wanted = {tag: ua.HistoryReadValueId(node) for tag, node in nodes.items()}
        found: dict[str, list[Sample]] = {tag: [] for tag in wanted}
        while wanted and sum(map(len, found.values())) <= MOST_CHANGES:
            results = await self._link.in_batches(ask, list(wanted.values()))
            for tag, result in zip(list(wanted), results, strict=True):
                if result.StatusCode.is_good():
                    found[tag] += await self._structures.samples(
                        (nodes[tag], value) for value in _recorded(result)
                    )
                else:
                    del found[tag]
                wanted[tag].ContinuationPoint = result.ContinuationPoint
                if tag not in found or not result.ContinuationPoint:
                    del wanted[tag]
        return {tag: stored for tag, stored in found.items() if tag not in wanted}


def _recorded(result: Any) -> list[ua.DataValue]:
    """Less the bounds that the server has made up, or could not give."""
    values = getattr(result.HistoryData, "DataValues", None) or ()
    return [
        value
        for value in values
        if not (code := value.StatusCode)
        or not (code.value & _MADE_UP or status_of(code.value).reason.startswith("is BadBound"))
    ]
