"""HistoryRead of raw values (OPC UA part 11), answered from the journal."""

import asyncio
import math
import sqlite3
import struct
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from asyncua import ua

from meltgate.api import Estimate, Output, UserError
from meltgate.journal import JournalReader
from meltgate.opcua.limits import VALUES_PER_HISTORY_READ
from meltgate.opcua.nodes import Variable, node_id, variables
from meltgate.opcua.stack import encoding
from meltgate.opcua.values import SHOWN, as_served

_Codes = ua.StatusCodes
_SLACK_S = 6e-7
"""The journal's times are finer than the microseconds in which a client hands them back."""
_POINT = struct.Struct("<d")
"""A continuation point is the time of the next value, so the server keeps nothing for it."""
_AHEAD_S = 0.5
"""What was read ahead longer ago than this may lack the latest values."""
_RESULT_BYTES = 32
"""What surrounds one node's values."""


class _Share(NamedTuple):
    """Each node's part of one response."""

    values: int
    bytes: int


class _Span(NamedTuple):
    """From `first`, which is included, to `last`, which is not."""

    first: datetime
    last: datetime | None
    direction: int


class _ReadAhead(NamedTuple):
    """The next part of a long read, made while the client decodes the last."""

    params: ua.HistoryReadParameters
    room_bytes: int
    began: float
    results: asyncio.Future[list[ua.HistoryReadResult]]

    def answers(self, params: ua.HistoryReadParameters, room_bytes: int) -> bool:
        fresh = time.monotonic() - self.began < _AHEAD_S
        return fresh and (params, room_bytes) == (self.params, self.room_bytes)


class HistoryService:
    def __init__(self, state: Path, outputs: Iterable[Output]) -> None:
        self._state = state
        self._variables = {node_id(v.tag): v for v in variables(outputs)}
        self._one_at_a_time = asyncio.Lock()
        self._ahead: _ReadAhead | None = None

    async def read(
        self, params: ua.HistoryReadParameters, room_bytes: int
    ) -> list[ua.HistoryReadResult]:
        """One at a time, since each reading thread takes processor time from the tags."""
        if params.ReleaseContinuationPoints:
            return [ua.HistoryReadResult() for _ in params.NodesToRead]
        async with self._one_at_a_time:
            ahead, self._ahead = self._ahead, None
            if ahead:
                await asyncio.wait([ahead.results])
            if ahead and ahead.answers(params, room_bytes):
                results = ahead.results.result()
            else:
                results = await asyncio.to_thread(self._read, params, room_bytes)
            if following := _following(params, results):
                reading = asyncio.create_task(self._read_soon(following, room_bytes))
                self._ahead = _ReadAhead(following, room_bytes, time.monotonic(), reading)
            return results

    async def _read_soon(
        self, params: ua.HistoryReadParameters, room_bytes: int
    ) -> list[ua.HistoryReadResult]:
        """Not at once, or the thread would hold up the sending of the last part."""
        await asyncio.sleep(0.002)
        return await asyncio.to_thread(self._read, params, room_bytes)

    def _read(
        self, params: ua.HistoryReadParameters, room_bytes: int
    ) -> list[ua.HistoryReadResult]:
        nodes = len(params.NodesToRead)
        share = _Share(
            VALUES_PER_HISTORY_READ // nodes,
            (room_bytes - encoding.ENVELOPE_BYTES) // nodes - _RESULT_BYTES,
        )
        try:
            with JournalReader(self._state) as journal:
                return [
                    self._result(journal, asked, params.HistoryReadDetails, share)
                    for asked in params.NodesToRead
                ]
        except (sqlite3.Error, UserError):
            return [_refusal(_Codes.BadDataUnavailable) for _ in params.NodesToRead]

    def _result(
        self, journal: JournalReader, asked: ua.HistoryReadValueId, details: Any, share: _Share
    ) -> ua.HistoryReadResult:
        variable, point = self._variables.get(asked.NodeId), asked.ContinuationPoint
        if variable is None:
            return _refusal(_Codes.BadNodeIdUnknown)
        raw = isinstance(details, ua.ReadRawModifiedDetails) and not details.IsReadModified
        if not (raw and variable.has_history) or asked.IndexRange:
            return _refusal(_Codes.BadHistoryOperationUnsupported)
        if point and len(point) != _POINT.size:
            return _refusal(_Codes.BadContinuationPointInvalid)
        if (span := _span(details)) is None:
            return _refusal(_Codes.BadHistoryOperationInvalid)
        most = min(details.NumValuesPerNode or share.values, share.values)
        resume = _POINT.unpack(point)[0] if point else None
        rows = _rows(journal, variable.output, span, resume, details.ReturnBounds, most + 1)
        # Encoded here, since the event loop would otherwise do it.
        values = encoding.past_values(variable.type, _values(variable, rows[:most]))
        most = max(1, encoding.how_many_fit(values, share.bytes))
        following = _POINT.pack(_time_of(rows[most])) if len(rows) > most else None
        encoded = encoding.history(values[:most])
        status = ua.StatusCode(_Codes.Good if rows else _Codes.GoodNoData)
        return ua.HistoryReadResult(status, following, encoded)


def _following(
    params: ua.HistoryReadParameters, results: list[ua.HistoryReadResult]
) -> ua.HistoryReadParameters | None:
    """What a client asks next if it was given all that fits. One that set a count may not ask."""
    nodes = [
        replace(asked, ContinuationPoint=result.ContinuationPoint)
        for asked, result in zip(params.NodesToRead, results, strict=True)
        if result.ContinuationPoint
    ]
    wants_all = nodes and not params.HistoryReadDetails.NumValuesPerNode
    return replace(params, NodesToRead=nodes) if wants_all else None


def _span(details: ua.ReadRawModifiedDetails) -> _Span | None:
    """Two of start, end and count must be given. With no start, time runs back from the end."""
    start, end = (
        given if given and given > ua.get_win_epoch() else None
        for given in (details.StartTime, details.EndTime)
    )
    if start and end:
        return _Span(start, end, 1 if start <= end else -1)
    if details.NumValuesPerNode and (first := start or end):
        return _Span(first, None, 1 if start else -1)
    return None


def _rows(
    journal: JournalReader, tag: str, span: _Span, resume: float | None, bounds: bool, limit: int
) -> list[Estimate | datetime]:
    """A bare time stands for a bound that does not exist."""
    ahead = span.direction

    def between(near: float, far: float, count: int) -> list[Estimate | datetime]:
        start, end = sorted((near, far))
        return [*journal.history(tag, start, end, count, newest_first=near > far)]

    first = span.first.timestamp() - ahead * _SLACK_S
    last = span.last.timestamp() - ahead * _SLACK_S if span.last else ahead * math.inf
    if span.first == span.last:
        last += 2 * _SLACK_S
    near = first if resume is None else resume
    rows: list[Estimate | datetime] = []
    if ahead * near < ahead * last:
        rows += between(near, last, limit)
    if bounds and resume is None and not (rows and abs(_time_of(rows[0]) - first) < 2 * _SLACK_S):
        rows[:0] = between(first, -ahead * math.inf, 1) or [span.first]
    if bounds and span.last and len(rows) < limit:
        rows += between(last, ahead * math.inf, 1) or [span.last]
    return rows


def _time_of(row: Estimate | datetime) -> float:
    return row.timestamp() if isinstance(row, datetime) else row.time


def _values(
    variable: Variable, rows: list[Estimate | datetime]
) -> Iterator[tuple[Any, int, float]]:
    shown, kind = SHOWN[variable.child], variable.type
    for row in rows:
        if isinstance(row, datetime):
            yield None, _Codes.BadBoundNotFound, row.timestamp()
        else:
            value, status = shown(row)
            value, status = as_served(value, status, kind)
            yield value, status.value, row.time


def _refusal(status: int) -> ua.HistoryReadResult:
    return ua.HistoryReadResult(ua.StatusCode(status))
