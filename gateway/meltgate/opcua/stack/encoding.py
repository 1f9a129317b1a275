"""The binary form (OPC UA part 6) of what is sent in bulk: notifications and history.

asyncua builds and encodes an object for each value and each subscriber. Here a value is encoded
once, and messages are joined from such pieces.
"""

import struct
import time
from bisect import bisect_right
from collections.abc import Collection, Iterable
from itertools import accumulate
from typing import Any

from asyncua import ua
from asyncua.ua.ua_binary import (
    Primitives,
    create_uatype_serializer,
    nodeid_to_binary,
    struct_to_binary,
    variant_to_binary,
)

_Ids, _Stamps = ua.ObjectIds, ua.TimestampsToReturn
_DATA_CHANGES = nodeid_to_binary(ua.NodeId(_Ids.DataChangeNotification_Encoding_DefaultBinary))
_EVENTS = nodeid_to_binary(ua.NodeId(_Ids.EventNotificationList_Encoding_DefaultBinary))
_RESPONSE = nodeid_to_binary(ua.NodeId(_Ids.PublishResponse_Encoding_DefaultBinary))
_HISTORY = ua.NodeId(_Ids.HistoryData_Encoding_DefaultBinary)
_GOOD_HEADER = struct.Struct("<qI12x")
"""The time and the request's handle. Zeros say Good, with no diagnostics, strings or additions."""
_MESSAGE_HEADER = struct.Struct("<Iqi")
_LIST_HEADER = struct.Struct("<?ii")
_TRUE, _NULL = variant_to_binary(ua.Variant(True)), variant_to_binary(ua.Variant())
_HAS_VALUE, _HAS_STATUS, _HAS_SOURCE_TIME, _HAS_SERVER_TIME = 1, 2, 4, 8
_OVERFLOW = 0x480
_TOO_LARGE = ua.StatusCode(ua.StatusCodes.BadEncodingLimitsExceeded)
_TICKS_TO_1970 = 116_444_736_000_000_000
ENVELOPE_BYTES = 256
"""More than all that surrounds the values in a response to Publish or HistoryRead."""

uint32, _int64 = Primitives.UInt32.pack, Primitives.Int64.pack
_NO_DIAGNOSTICS = uint32(0)


def require_valid(stamps: ua.TimestampsToReturn) -> None:
    if stamps == _Stamps.Invalid:
        raise ua.UaStatusCodeError(ua.StatusCodes.BadTimestampsToReturnInvalid)


def with_stamps(data: ua.DataValue, stamps: ua.TimestampsToReturn) -> ua.DataValue:
    """The value with only the timestamps that the client asked for."""
    source = data.SourceTimestamp if stamps in (_Stamps.Source, _Stamps.Both) else None
    server = data.ServerTimestamp if stamps in (_Stamps.Server, _Stamps.Both) else None
    return ua.DataValue(data.Value, data.StatusCode, source, server)


def value(data: ua.DataValue, stamps: ua.TimestampsToReturn) -> bytes:
    encoded: bytes = struct_to_binary(with_stamps(data, stamps))
    return encoded


def how_many_fit(pieces: list[bytes], room_bytes: int) -> int:
    """Counted from the first."""
    if sum(map(len, pieces)) <= room_bytes:
        return len(pieces)
    return bisect_right(list(accumulate(map(len, pieces))), room_bytes)


def too_large_change(change: bytes) -> bytes:
    """In place of one that no message to its client could hold."""
    return change[:4] + value(ua.DataValue(StatusCode=_TOO_LARGE), _Stamps.Neither)


def too_large_event(encoded: bytes) -> bytes:
    return encoded[:4] + event([ua.Variant(_TOO_LARGE)] * int.from_bytes(encoded[4:8], "little"))


def is_true(value: bytes) -> bool:
    return value.startswith(_TRUE, 1)


def overflowed(value: bytes) -> bytes:
    """The value, with a status that says that its neighbours in the queue were lost."""
    end = len(value) - 8 * (value[0] & (_HAS_SOURCE_TIME | _HAS_SERVER_TIME)).bit_count()
    status = int.from_bytes(value[end - 4 : end], "little") | _OVERFLOW
    return b"".join([value[: end - 4], uint32(status), value[end:]])


def event(fields: list[ua.Variant]) -> bytes:
    return b"".join([uint32(len(fields)), *map(variant_to_binary, fields)])


def message(number: int, changes: list[bytes], events: list[bytes]) -> bytes:
    """A NotificationMessage. Each change and each event begins with its item's handle."""
    lists = []
    if changes:
        lists.append(_list(_DATA_CHANGES, changes, _NO_DIAGNOSTICS))
    if events:
        lists.append(_list(_EVENTS, events, b""))
    return _MESSAGE_HEADER.pack(number, _now(), len(lists)) + b"".join(lists)


def timed_out(number: int) -> bytes:
    """The NotificationMessage that tells of a subscription's expiry."""
    change = ua.StatusChangeNotification(ua.StatusCode(ua.StatusCodes.BadTimeout))
    encoded: bytes = struct_to_binary(ua.NotificationMessage(number, NotificationData=[change]))
    return encoded


def publish_result(subscription: int, kept: Collection[int], more: bool, message: bytes) -> bytes:
    """`kept` are the numbers of the messages that can be sent again."""
    return struct.pack(f"<Ii{len(kept)}I?", subscription, len(kept), *kept, more) + message


def publish_response(handle: int, result: bytes, acknowledged: list[ua.StatusCode]) -> bytes:
    parts = [_RESPONSE, _GOOD_HEADER.pack(_now(), handle), result, uint32(len(acknowledged))]
    parts += [uint32(status.value) for status in acknowledged]
    return b"".join([*parts, _NO_DIAGNOSTICS])


def past_values(kind: ua.VariantType, rows: Iterable[tuple[Any, int, float]]) -> list[bytes]:
    """DataValues, from each row's value, status and POSIX time. A Good status goes unsaid."""
    pack, typed = create_uatype_serializer(kind), bytes([kind.value])
    good = bytes([_HAS_VALUE | _HAS_SOURCE_TIME])
    other = bytes([_HAS_VALUE | _HAS_STATUS | _HAS_SOURCE_TIME])
    values = []
    for value, status, at in rows:
        variant = _NULL if value is None else typed + pack(value)
        # Rounded as a datetime is, so that it equals the stamp that the live value had.
        stamp = _int64(_TICKS_TO_1970 + int(at // 1) * 10_000_000 + round(at % 1 * 1e6) * 10)
        head = other + variant + uint32(status) if status else good + variant
        values.append(head + stamp)
    return values


def history(values: list[bytes]) -> ua.ExtensionObject:
    """HistoryData."""
    return ua.ExtensionObject(_HISTORY, uint32(len(values)) + b"".join(values))


def _list(kind: bytes, entries: list[bytes], tail: bytes) -> bytes:
    body = b"".join(entries) + tail
    return kind + _LIST_HEADER.pack(True, 4 + len(body), len(entries)) + body


def _now() -> int:
    return time.time_ns() // 100 + _TICKS_TO_1970
