"""The range that a score is taken to have, and a unit in which its squares neither overflow nor vanish."""

import math
import sys
from typing import NamedTuple

# A lift this small, in units, is the rounding error of a sum.
ROUNDING = 1e-13


class Scale(NamedTuple):
    low: float
    """In units, as `high` is. An uncounted attempt may have been anything between the two."""
    high: float
    unit: float
    is_bounded: bool
    """Every value lies from 0 to 1, so these are taken to be the score's limits."""

    @classmethod
    def of(cls, smallest: float, largest: float, has_unknown: bool) -> "Scale":
        is_bounded = smallest >= 0 and largest <= 1
        magnitude = max(abs(smallest), abs(largest), 1e-300)
        is_zero = smallest == largest == 0
        if is_bounded:
            smallest, largest = 0.0, 1.0
            if has_unknown or is_zero:
                magnitude = 1.0
        # Dividing by a power of two loses no digits.
        unit = math.ldexp(0.5, math.frexp(magnitude)[1])
        return cls(smallest / unit, largest / unit, unit, is_bounded)

    @property
    def span(self) -> float:
        return self.high - self.low

    def restore(self, units: float) -> float:
        """In the score's own terms, and rounded so that 0.7 less 0.5 reaches 0.2."""
        if abs(units) < ROUNDING:
            return 0.0
        value = float(f"{units * self.unit:.12g}")
        return max(-sys.float_info.max, min(sys.float_info.max, value))


def direction_of(lift: float) -> int:
    if abs(lift) < ROUNDING:
        return 0
    return 1 if lift > 0 else -1
