"""The standard normal distribution, without the time that SciPy takes to load."""

import math
from collections.abc import Callable
from functools import cache

from fairtrial.inference.estimates import ALPHA


def density(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def t_tail(t: float, degrees: float) -> float:
    """Student's, for a t that is not negative, by Wallace's approximation."""
    return tail((8 * degrees + 1) / (8 * degrees + 3) * math.sqrt(degrees * math.log1p(t * t / degrees)))


def lowest(holds: Callable[[float], bool], low: float, high: float) -> float:
    """The point from which a condition holds, by bisection."""
    for _ in range(36):
        middle = (low + high) / 2
        if holds(middle):
            high = middle
        else:
            low = middle
    return high


@cache
def z_for(family: int) -> float:
    """The two-sided critical value, when a family shares ALPHA equally."""
    return lowest(lambda z: 2 * tail(z) <= ALPHA / family, 0, 10)
