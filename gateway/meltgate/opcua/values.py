"""Writing estimates to their nodes, in an order that is safe for a PLC that ignores status."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import ua

from meltgate.api import Cause, Estimate, Output, Shape, Verdict, bad
from meltgate.opcua.nodes import node_id, variables
from meltgate.opcua.stack import Server

_Codes = ua.StatusCodes
_GOOD, _NO_DATA = ua.StatusCode(), ua.StatusCode(_Codes.BadNoData)
_LARGEST_FLOAT = 3.4e38
_TOO_LARGE = bad(Cause.IMPLAUSIBLE, "the value is too large for a Float")
_BAD = {
    Cause.STARTING: _Codes.BadWaitingForInitialData,
    Cause.NO_HEAT: _Codes.BadNoData,
    Cause.NO_MODEL: _Codes.BadConfigurationError,
    Cause.STALE_INPUT: _Codes.BadNoCommunication,
    Cause.BAD_INPUT: _Codes.BadSensorFailure,
    Cause.NO_FLAME: _Codes.BadSensorFailure,
    Cause.IMPLAUSIBLE: _Codes.BadOutOfRange,
    Cause.EXPIRED: _Codes.BadOutOfService,
    Cause.PLUGIN_FAULT: _Codes.BadInternalError,
}
_UNCERTAIN = {
    Cause.STALE_INPUT: _Codes.UncertainLastUsableValue,
    Cause.BAD_INPUT: _Codes.UncertainSensorNotAccurate,
    Cause.OUTSIDE_TRAINING: _Codes.UncertainEngineeringUnitsExceeded,
}


def status_of(verdict: Verdict) -> ua.StatusCode:
    if verdict.good:
        return _GOOD
    if verdict.bad:
        return ua.StatusCode(_BAD.get(verdict.cause, _Codes.BadNoData))
    return ua.StatusCode(_UNCERTAIN.get(verdict.cause, _Codes.UncertainSubNormal))


def _end(end: float | None, verdict: Verdict) -> tuple[Any, ua.StatusCode]:
    return end, _NO_DATA if end is None and not verdict.bad else status_of(verdict)


SHOWN: dict[str, Callable[[Estimate], tuple[Any, ua.StatusCode]]] = {
    "": lambda estimate: (estimate.value, status_of(estimate.verdict)),
    "Low": lambda estimate: _end(estimate.low, estimate.verdict),
    "High": lambda estimate: _end(estimate.high, estimate.verdict),
    "HeatId": lambda estimate: (estimate.heat, _GOOD),
    "Reason": lambda estimate: (estimate.verdict.reason, _GOOD),
    "ReasonCode": lambda estimate: (estimate.verdict.cause, _GOOD),
    "Valid": lambda estimate: (estimate.verdict.good, _GOOD),
}
"""The value and status of a tag and of each of its children, live and in history."""


def variant(value: Any, kind: ua.VariantType) -> ua.Variant:
    """A value that cannot be encoded would fail each message that held it, so it fails here."""
    return ua.Variant() if value is None else ua.Variant(_CASTS[kind](value), kind)


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def _single(value: float) -> float:
    if not abs(value) < _LARGEST_FLOAT:
        raise ValueError(value)
    return float(value)


_CASTS: dict[ua.VariantType, Callable[[Any], Any]] = {
    ua.VariantType.Float: _single,
    ua.VariantType.Double: float,
    ua.VariantType.UInt32: lambda value: int(value) % 2**32,
    ua.VariantType.Int16: int,
    ua.VariantType.String: _text,
    ua.VariantType.Boolean: bool,
}


def as_served(value: Any, status: ua.StatusCode, kind: ua.VariantType) -> tuple[Any, ua.StatusCode]:
    """A value that does not fit its type is served as Bad."""
    try:
        return None if value is None else _CASTS[kind](value), status
    except (ValueError, TypeError, OverflowError):
        return None, ua.StatusCode(_Codes.BadOutOfRange)


def _data_value(
    value: Any, status: ua.StatusCode, kind: ua.VariantType, *stamps: datetime
) -> ua.DataValue:
    value, status = as_served(value, status, kind)
    return ua.DataValue(ua.Variant() if value is None else ua.Variant(value, kind), status, *stamps)


class ValueWriter:
    def __init__(self, server: Server, outputs: Mapping[str, Output]) -> None:
        self._server, self._outputs = server, outputs
        self._nodes = {v.tag: (node_id(v.tag), v.type) for v in variables(outputs.values())}
        self._shown: dict[str, tuple[Any, int]] = {}
        self._changes: Counter[str] = Counter()

    async def show(self, estimates: Iterable[Estimate]) -> None:
        """This never yields to the event loop, so no request sees half of a change."""
        now = datetime.now(UTC)
        for estimate in map(self._servable, estimates):
            stamp = datetime.fromtimestamp(estimate.time, UTC) if estimate.time else now
            for tag, value, status in self._writes(estimate):
                if self._shown.get(tag) != (value, status.value):
                    self._shown[tag] = value, status.value
                    node, kind = self._nodes[tag]
                    await self._server.put(node, _data_value(value, status, kind, stamp, now))

    def _servable(self, estimate: Estimate) -> Estimate:
        """`.Valid` must not be true beside a value that is served as Bad."""
        if isinstance(estimate.value, float) and not abs(estimate.value) < _LARGEST_FLOAT:
            return Estimate.none(estimate.tag, estimate.time, _TOO_LARGE, estimate.heat)
        return estimate

    def _writes(self, estimate: Estimate) -> Iterator[tuple[str, Any, ua.StatusCode]]:
        tag = estimate.tag
        if self._outputs[tag].shape is not Shape.ESTIMATE:
            yield tag, *SHOWN[""](estimate)
            return
        if not estimate.verdict.good or self._shown.get(f"{tag}.HeatId") != (estimate.heat, 0):
            yield f"{tag}.Valid", False, _GOOD
        self._changes[tag] += 1
        for child, shown in SHOWN.items():
            if child == "Valid":
                yield f"{tag}.Sequence", self._changes[tag], _GOOD
            yield f"{tag}.{child}" if child else tag, *shown(estimate)
