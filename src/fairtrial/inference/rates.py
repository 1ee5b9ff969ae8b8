"""Pass rates, with their uncertainty."""

import math
from collections.abc import Sequence

Z95 = 1.959964


def wilson(passed: int, counted: int, z: float = Z95) -> tuple[float, float]:
    centre = (passed + z * z / 2) / (counted + z * z)
    half = z * math.sqrt(passed * (counted - passed) / counted + z * z / 4) / (counted + z * z)
    return (centre - half if passed else 0.0), (centre + half if passed < counted else 1.0)


def pass_at(k: int, cases: Sequence[tuple[int, int]]) -> float:
    """The unbiased chance that at least one of k attempts passes, from each case's (passed, counted)."""
    return 1 - pass_hat(k, [(counted - passed, counted) for passed, counted in cases])


def pass_hat(k: int, cases: Sequence[tuple[int, int]]) -> float:
    """The unbiased chance that all of k attempts pass."""
    return math.fsum(math.comb(passed, k) / math.comb(counted, k) for passed, counted in cases) / len(cases)
