"""How a plant's value is to be read, as keys of a settings file."""

from typing import Any, Self

from pydantic import model_validator

from meltgate.api import Section, heat_key
from meltgate.shaping._values import as_name, as_number, at_single_precision


class Conversion(Section):
    """What a raw number means. A source's own settings can inherit these keys."""

    scale: float = 1.0
    """The signal is the raw value × `scale` + `offset`."""
    offset: float = 0.0
    """Added after scaling: -273.15 turns kelvins into °C."""
    blank: tuple[float, ...] | None = None
    """For an event: raw values that mean "none". The default is `[0]` for probes, else `[]`."""
    codes: tuple[int | str, ...] | None = None
    """For batches: the materials that add to this signal. The default is all."""

    @model_validator(mode="after")
    def _invertible(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale must not be 0")
        return self

    @property
    def scaled(self) -> bool:
        return self.scale != 1 or self.offset != 0

    def convert(self, raw: Any) -> float:
        """The signal's value. Raises `Unusable` unless `raw` is a finite number."""
        number = as_number(raw)
        # Rounding keeps 15803 × 0.1 from being stored as 1580.3000000000002.
        return float(f"{number * self.scale + self.offset:.15g}" if self.scaled else number)

    def is_blank(self, raw: Any, probe: bool = False) -> bool:
        """Whether a raw value means "none"."""
        blanks = (0.0,) * probe if self.blank is None else self.blank
        return any(raw in (blank, at_single_precision(blank)) for blank in blanks)

    def takes(self, code: Any) -> bool:
        """Whether a batch of this material counts. 12, 12.0, "12" and "0012" are one code."""
        return self.codes is None or any(same_code(code, each) for each in self.codes)


def same_code(one: Any, other: Any) -> bool:
    return heat_key(as_name(one)).casefold() == heat_key(as_name(other)).casefold()
