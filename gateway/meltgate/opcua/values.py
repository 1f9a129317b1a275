"""Writing estimates to their nodes, in an order that is safe for a PLC that ignores status."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua

from meltgate.api import Cause, Estimate, Output, Shape, Verdict
from meltgate.opcua.nodes import node_id, variables

_Codes = ua.StatusCodes
_GOOD = ua.StatusCode()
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


class Values:
    def __init__(self, server: Server, outputs: Mapping[str, Output]) -> None:
        self._write = server.iserver.aspace.write_attribute_value
        self._outputs = outputs
        self._nodes = {v.tag: (node_id(v.tag), v.type) for v in variables(outputs.values())}
        self._shown: dict[str, tuple[Any, int]] = {}
        self._changes: Counter[str] = Counter()

    async def show(self, estimates: Iterable[Estimate]) -> None:
        now = datetime.now(UTC)
        for estimate in estimates:
            stamp = datetime.fromtimestamp(estimate.time, UTC) if estimate.time else now
            for tag, value, status in self._writes(estimate):
                if self._shown.get(tag) == (value, status.value):
                    continue
                self._shown[tag] = value, status.value
                node, kind = self._nodes[tag]
                variant = ua.Variant() if value is None else ua.Variant(value, kind)
                data = ua.DataValue(variant, status, SourceTimestamp=stamp, ServerTimestamp=now)
                (await self._write(node, ua.AttributeIds.Value, data)).check()

    def _writes(self, estimate: Estimate) -> Iterator[tuple[str, Any, ua.StatusCode]]:
        tag, verdict = estimate.tag, estimate.verdict
        status, shape = status_of(verdict), self._outputs[tag].shape
        if shape is not Shape.ESTIMATE:
            yield tag, estimate.value, status
            return
        if not verdict.good or self._shown.get(f"{tag}.HeatId") != (estimate.heat, _GOOD.value):
            yield f"{tag}.Valid", False, _GOOD
        yield tag, estimate.value, status
        for name, end in (("Low", estimate.low), ("High", estimate.high)):
            absent = end is None and not verdict.bad
            yield f"{tag}.{name}", end, ua.StatusCode(_Codes.BadNoData) if absent else status
        self._changes[tag] += 1
        yield f"{tag}.HeatId", estimate.heat, _GOOD
        yield f"{tag}.Reason", verdict.reason, _GOOD
        yield f"{tag}.ReasonCode", int(verdict.cause), _GOOD
        yield f"{tag}.Sequence", self._changes[tag] % 2**32, _GOOD
        yield f"{tag}.Valid", verdict.good, _GOOD
