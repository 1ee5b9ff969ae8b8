"""The one threshold that a z statistic must cross at any of several looks."""

import math
from functools import cache

from fairtrial.inference.estimates import ALPHA, FEWEST_TO_COMPARE
from fairtrial.inference.normal import density, lowest, tail

# Counting every path takes time with the cube of the rounds.
MOST_TO_ENUMERATE = 200
# The normal crossing chance is an approximation, so it is raised by this factor to err on the safe side.
SAFETY = 1.1


def first_look(strata: int) -> int:
    return math.ceil(FEWEST_TO_COMPARE / strata)


def normal_crossing(z: float, first: int, most: int) -> float:
    """The chance that a normal random walk's z is ever beyond ±z, from look `first` to look `most`.

    This is Siegmund's approximation for repeated significance tests.
    """
    outside = 2 * tail(z)
    if outside > 0.999:
        return 1.0
    steps = 24
    width = math.log(max(most, first) / first) / steps
    looks = (first * math.exp((step + 0.5) * width) for step in range(steps))
    crossings = z * density(z) * width * sum(_overshoot(z / math.sqrt(look)) for look in looks)
    # The divisor matters only for a small z, where the approximation would count too few crossings.
    later = -math.expm1(-crossings / (1 - outside) ** 3)
    return min(1.0, SAFETY * (outside + (1 - outside) * later))


def _overshoot(x: float) -> float:
    """The share of a continuous path's crossings that separate looks still see: Siegmund's nu."""
    below = 1 - tail(x / 2)
    return (2 / x) * (below - 0.5) / (x / 2 * below + density(x / 2))


@cache
def normal_threshold(first: int, most: int, family: int) -> float:
    return lowest(lambda z: normal_crossing(z, first, most) <= ALPHA / family, 1, 10)


@cache
def exact_crossing(z: float, most: int) -> float:
    """The chance that the pooled z of two equal pass rates ever crosses, at the worst rate. Every path is counted."""
    import numpy

    # The chance is the same at p and at 1 - p.
    rates = numpy.linspace(0.02, 0.5, 25)[:, None, None]
    alive, crossed = numpy.ones((len(rates), 1, 1)), numpy.zeros(len(rates))
    for n in range(1, most + 1):
        for _ in range(2):
            grown = numpy.zeros((len(rates), alive.shape[1] + 1, alive.shape[2]))
            grown[:, :-1] = alive * (1 - rates)
            grown[:, 1:] += alive * rates
            alive = grown.swapaxes(1, 2)
        if n >= FEWEST_TO_COMPARE:
            control, variant = numpy.ogrid[: n + 1, : n + 1]
            spread = numpy.sqrt((control + variant) * (2 * n - control - variant) / (2 * n))
            over = (abs(variant - control) >= (z - 1e-9) * spread) & (variant != control)
            crossed += alive[:, over].sum(axis=1)
            alive[:, over] = 0
    return float(crossed.max())


@cache
def exact_threshold(most: int, family: int) -> float:
    """The lowest, to two decimals and from 1.9, that keeps false calls over all looks and variants within ALPHA."""

    def is_safe(hundredths: int) -> bool:
        return exact_crossing(hundredths / 100, most) <= ALPHA / family

    # The normal threshold is close, and each step from it is a whole enumeration.
    hundredths = round(100 * normal_threshold(FEWEST_TO_COMPARE, most, family))
    while not is_safe(hundredths):
        hundredths += 1
    while hundredths > 190 and is_safe(hundredths - 1):
        hundredths -= 1
    return hundredths / 100
