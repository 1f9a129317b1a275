"""What a source hands to the shaping: tags' values, and how its time is passing."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from meltgate.api import GOOD, Cause, Verdict, bad
from meltgate.shaping._settings import Address
from meltgate.shaping._values import Unusable


class Sample(NamedTuple):
    """What a tag held. An array is a list, and a structure a dict."""

    raw: Any
    time: float = 0.0
    """In plant time."""
    status: Verdict = GOOD
    """Its reason follows the tag's name: "is not on the server"."""
    bits: int | Mapping[str, Any] = 0
    """How wide the number is, or an array's elements, if known. For a structure, by member."""
    stamp: float | None = None
    """Its timestamp as the equipment gave it."""
    misdated: bool = False
    """Its stamp could not be true, so `time` is when it arrived."""

    @property
    def bad(self) -> bool:
        return self.status.bad

    @property
    def when(self) -> float:
        """Its stamp, or 0 for none."""
        return self.stamp or 0.0

    @property
    def width(self) -> int:
        return self.bits if isinstance(self.bits, int) else 0

    def equals(self, other: "Sample") -> bool:
        """In value and status. NaN differs even from itself, but is no change."""
        return self.status == other.status and repr(self.raw) == repr(other.raw)

    def stands_since(self, earlier: "Sample") -> bool:
        """Whether the tag has not been written at all: even its stamp is the same."""
        return self.equals(earlier) and self.stamp == earlier.stamp

    def verdict(self, name: str) -> Verdict:
        if self.status.good:
            return GOOD
        return self.status._replace(reason=f"{name} {self.status.reason}")

    def part(self, address: Address) -> "Sample":
        """The member, element or bit that an address names; Bad if there is none such."""
        if self.bad or not address.selects:
            return self
        try:
            raw, bits = _selected(self.raw, self.bits, address)
        except Unusable as fault:
            return self._replace(raw=None, status=bad(Cause.BAD_INPUT, str(fault)))
        return self._replace(raw=raw, bits=bits)


Instant = Mapping[str, Sample]
"""The samples that share a time, by node."""


class Pace(NamedTuple):
    """How far a source has got, and how loosely it keeps one PLC scan together."""

    elapsed_s: float
    """Any clock that moves on only as far as every change has been handed over."""
    skew_s: float = 0.0
    """Tags that were written together may be read this far apart: the sampling interval."""
    settle_s: float = 0.5
    """How much later than an event's trigger the PLC may write its other tags."""
    plant_time: Callable[[float], float] = float
    """Turns a time by the PLC's clock into plant time."""

    def since(self, elapsed_s: float, news: Instant) -> float:
        """How long nothing more has come. While there is `news`, more of its lot may follow."""
        return 0.0 if news else abs(self.elapsed_s - elapsed_s)


def _selected(raw: Any, bits: Any, address: Address) -> tuple[Any, Any]:
    """`index` applies to the first array on the way to `field`, and `bit` to the result."""
    index = address.index
    for member in (*(address.field.split(".") if address.field else ()), None):
        if index is not None and isinstance(raw, list | bytes):
            if index >= len(raw):
                raise Unusable(f"has {len(raw)} elements, so index {index} is beyond it")
            raw, bits, index = raw[index], 8 if isinstance(raw, bytes) else bits, None
        if member is None:
            break
        if not isinstance(raw, Mapping):
            raise Unusable(f"is no structure, so it has no field {member}")
        if member not in raw:
            raise Unusable(f"has no field {member}: it has {', '.join(raw)[:200]}")
        raw, bits = raw[member], bits.get(member, 0) if isinstance(bits, Mapping) else 0
    if index is not None:
        raise Unusable("is no array, so it has no index")
    if address.bit is None:
        return raw, bits
    if isinstance(raw, float) and raw.is_integer():
        raw = int(raw)  # Some communication servers serve every word as a Double.
    if type(raw) is not int:
        raise Unusable("is no whole number, so it has no bit")
    if isinstance(bits, int) and 0 < bits <= address.bit:
        raise Unusable(f"has {bits} bits, so bit {address.bit} is beyond it")
    return bool(raw >> address.bit & 1), 1
