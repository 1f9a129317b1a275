"""How a value and its interval are written, on every page and in the terminal."""

_WHOLE_UNITS = frozenset({"°C", "K", "kg", "kWh", "Nm³"})


def figure(value: float, unit: str) -> str:
    return _written(value, _decimals(value, unit))


def interval(value: float, low: float | None, high: float | None, unit: str) -> str:
    """`±7` if the interval is even about the value, else its ends: `(0 to 1799)`."""
    if low is None or high is None:
        return ""
    decimals = _decimals(value, unit)
    below, above = value - low, high - value
    if abs(above - below) < 10**-decimals and not value - above < 0 <= low:
        return f"±{_written(max(below, above), decimals)}"
    return f"({_written(low, decimals)} to {_written(high, decimals)})"


def _decimals(value: float, unit: str) -> int:
    if unit in _WHOLE_UNITS or abs(value) >= 100:
        return 0
    if unit == "min":
        return 1 if abs(value) < 10 else 0
    return 3 if abs(value) < 1 else 2 if abs(value) < 10 else 1


def _written(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−")
