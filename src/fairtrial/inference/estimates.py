"""What a comparison is given, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

ALPHA = 0.05

SMALLEST_TAIL = 1e-30
"""A smaller chance is given as this, since it is not computed with any accuracy."""

FEWEST_TO_COMPARE = 4
"""No effect is called on fewer counted attempts a side, over all strata."""


class Stratum(NamedTuple):
    """One task or case, with each side's values in planned order. None is an attempt that was not counted."""

    control: Sequence[float | None]
    variant: Sequence[float | None]


class Estimate(msgspec.Struct, frozen=True, kw_only=True):
    direction: int = 0
    """1 or -1 when the variant is shown to be higher or lower. The interval then excludes 0, and only then."""
    is_equivalent: bool = False
    """The lift is shown to lie within the margin. A small lift can have a direction as well."""
    lift: float | None = None
    """The mean over strata of the difference in means, among the counted attempts."""
    interval: tuple[float, float] | None = None
    """It allows for whatever the uncounted attempts could have been."""
    p: float | None = None
    """Two-sided, corrected for the family and the looks, and with the uncounted attempts against the lift."""
    method: str = ""
    note: str = ""
    attempts_to_settle: int | None = None
    """Counted attempts a side, over all strata."""
    rounds: int | None = None
    """The round at which a sequential test stopped."""
