"""Lengths of time, as users write and read them."""

import math
import re
from math import floor

from fairtrial.core.errors import UsageError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h)?\s*")


def seconds(value: object, option: str = "timeout") -> float:
    total = 0.0
    if isinstance(value, int | float) and not isinstance(value, bool):
        total = float(value)
    elif isinstance(value, str) and not _PART.sub("", text := value.strip().lower()):
        total = sum(float(number) * _SECONDS[unit or "s"] for number, unit in _PART.findall(text))
    if not 0 < total < math.inf:
        raise UsageError(f'{option} must be seconds above 0, or text like "90s", "30m" or "2h", not {value!r}.')
    return total


def spell(duration: float) -> str:
    if duration < 9.95:
        return f"{duration:.1f}s".replace(".0s", "s")
    minutes, rest = divmod(round(duration), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h {minutes % 60:02}m"


def rounded(seconds: float) -> float:
    """To microseconds. round() with digits goes through a decimal string, and takes four times as long."""
    return floor(seconds * 1e6) / 1e6
