"""From OPC UA's values and statuses to the shaping's plain samples."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from asyncua import ua

from meltgate.api import GOOD, Cause, Verdict, bad, uncertain
from meltgate.shaping import Sample, Unusable, as_name, at_single_precision

Changes = list[tuple[str, Sample]]
"""Samples with their nodes."""
Decoders = Mapping[ua.NodeId, Callable[[bytes], tuple[Any, Any]]]
"""For each structure's encoding, what turns its bytes into its members and their widths."""

_T = ua.VariantType
_BITS = {_T.Boolean: 1, _T.Float: 32, _T.Double: 64, _T.Byte: 8, _T.SByte: 8} | {
    _T[f"{sign}Int{bits}"]: bits for sign in ("", "U") for bits in (16, 32, 64)
}
_DTL_BYTES = 12
_OUT_OF_REACH = {
    "BadCommunicationError",
    "BadNoCommunication",
    "BadNotConnected",
    "BadWaitingForInitialData",
    "UncertainLastUsableValue",
    "UncertainNoCommunicationLastUsableValue",
}


@functools.lru_cache(maxsize=256)
def status_of(code: int) -> Verdict:
    if code >> 30 == 0:
        return GOOD
    name = ua.StatusCode(code & 0xFFFF0000).name
    cause = Cause.STALE_INPUT if name in _OUT_OF_REACH else Cause.BAD_INPUT
    fault = "is not on the server" if name == "BadNodeIdUnknown" else f"is {name}"
    return (bad if code >> 31 else uncertain)(cause, fault)


UNSENT = Sample(None, status=status_of(ua.StatusCodes.BadWaitingForInitialData))


def sample_of(value: ua.DataValue, decoders: Decoders | None = None) -> Sample:
    variant, moment = value.Value, value.SourceTimestamp or value.ServerTimestamp
    stamp = moment.timestamp() if moment and moment.year > 1601 else None
    status, raw, bits = status_of(value.StatusCode.value) if value.StatusCode else GOOD, None, 0
    if variant is not None:
        try:
            raw, bits = plain(variant.Value, variant.VariantType, decoders or {})
        except Unusable as fault:
            status = bad(Cause.BAD_INPUT, str(fault))
    return Sample(raw, 0.0, status, bits, stamp)


def plain(value: Any, kind: Any, decoders: Decoders) -> tuple[Any, Any]:
    """A value in Python's own types, and how many bits wide it is."""
    if isinstance(value, list):
        elements = [plain(each, kind, decoders) for each in value]
        # A matrix is counted row by row.
        flat = [x for raw, _ in elements for x in (raw if isinstance(raw, list) else [raw])]
        return flat, elements[0][1] if elements else 0
    if kind in _BITS:
        return at_single_precision(value) if kind is _T.Float and value else value, _BITS[kind]
    if kind is _T.String:
        return as_name(value or ""), 0
    if kind is _T.ByteString:
        return value or b"", 8
    if isinstance(value, ua.LocalizedText):
        return as_name(value.Text or ""), 0
    if isinstance(value, ua.Variant):
        return plain(value.Value, value.VariantType, decoders)
    if isinstance(value, ua.ExtensionObject):
        return _undecoded(value, decoders)
    if kind is _T.ExtensionObject and dataclasses.is_dataclass(value):
        # A structure that asyncua knows, such as the standard's own.
        members = {
            field.name: plain(getattr(value, field.name), _member_kind(field), decoders)
            for field in dataclasses.fields(value)
        }
        return {name: raw for name, (raw, _) in members.items()}, {
            name: bits for name, (_, bits) in members.items()
        }
    return value, 0


def _member_kind(field: "dataclasses.Field[Any]") -> Any:
    name = getattr(field.type, "__name__", str(field.type)).strip("']").rpartition(".")[2]
    return _T.__members__.get(name, _T.ExtensionObject)


def _undecoded(value: ua.ExtensionObject, decoders: Decoders) -> tuple[Any, Any]:
    if value.Body is None:
        return None, 0
    if decode := decoders.get(value.TypeId):
        return decode(value.Body)
    if len(value.Body) == _DTL_BYTES:
        return value.Body, 8
    raise Unusable("is a structure that the server does not define: wire its members' own nodes")


def typed_like(stored: Sample, present: Sample) -> Sample:
    """Many historians store every number as a Double."""
    raw = stored.raw
    if isinstance(raw, float) and isinstance(present.raw, int) and raw.is_integer():
        return stored._replace(raw=type(present.raw)(raw), bits=present.bits)
    if isinstance(raw, float) and isinstance(present.raw, float) and present.bits == 32:
        return stored._replace(raw=at_single_precision(raw), bits=32)
    return stored
