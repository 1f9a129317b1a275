"""A channel's state as data for `json.dumps`, and back."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from meltgate.api import Cause, Kind, Quality, Reading, Verdict
from meltgate.shaping import _events, _gates, _latched, _meters, _traces
from meltgate.shaping._pairing import Pairing
from meltgate.shaping._samples import Sample

_RECORDS: dict[str, Any] = {
    "sample": Sample,
    "reading": Reading,
    "verdict": Verdict,
    "pairing": Pairing,
    "event": _events.EventState,
    "latched": _latched.LatchedState,
    "meter": _meters.MeterState,
    "trace": _traces.TraceState,
    "gate": _gates.GateState,
}
_LABELS = {kind: label for label, kind in _RECORDS.items()}
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "time": (datetime, datetime.isoformat, datetime.fromisoformat),
    "kind": (Kind, str, Kind),
    "quality": (Quality, int, Quality),
    "cause": (Cause, int, Cause),
}
_PLAIN = frozenset({str, int, float, bool, type(None)})


def packed(value: Any) -> Any:
    """Anything but a plain value or a list becomes a table whose one key says what it was."""
    if type(value) in _PLAIN:
        return value
    if label := _LABELS.get(type(value)):
        fields = value if isinstance(value, tuple) else vars(value).values()
        return {label: [packed(each) for each in fields]}
    if isinstance(value, list | tuple):
        return [packed(each) for each in value]
    if isinstance(value, dict):
        return {"table": {key: packed(each) for key, each in value.items()}}
    for label, (kind, pack, _) in _SCALARS.items():
        if isinstance(value, kind):
            return {label: pack(value)}
    return None  # No signal can use a value of any other type.


def unpacked(saved: Any) -> Any:
    if isinstance(saved, list):
        return [unpacked(each) for each in saved]
    if not isinstance(saved, dict):
        return saved
    [(label, content)] = saved.items()
    if label == "table":
        return {key: unpacked(each) for key, each in content.items()}
    return _RECORDS[label](*unpacked(content)) if label in _RECORDS else _SCALARS[label][2](content)
