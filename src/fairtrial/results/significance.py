"""Exact tests of a difference in pass rates. SciPy loads only when one is run."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from fairtrial.results.rates import wilson

ALPHA = 0.05
# Boschloo's test takes time and memory with the square of this. Past it Fisher's is as good.
LARGEST_FOR_BOSCHLOO = 100


class Table(NamedTuple):
    """One case's passes and counted attempts, on each side."""

    control_passed: int
    control_counted: int
    variant_passed: int
    variant_counted: int

    @property
    def lift(self) -> float:
        return self.variant_passed / self.variant_counted - self.control_passed / self.control_counted


def lift_of(tables: Sequence[Table]) -> float:
    return round(math.fsum(table.lift for table in tables) / len(tables), 12)


def method_of(tables: Sequence[Table]) -> str:
    if len(tables) > 1:
        return "exact, paired by case"
    small = all(max(table.control_counted, table.variant_counted) <= LARGEST_FOR_BOSCHLOO for table in tables)
    return "Boschloo" if small else "Fisher"


def p_value(tables: Sequence[Table], direction: int) -> float:
    """Two-sided, as twice the tail in the direction of the claim: 1 for better, -1 for worse."""
    if direction < 0:
        tables = [Table(*table[2:], *table[:2]) for table in tables]
    if lift_of(tables) <= 0:
        return 1.0
    tail = _boschloo(tables[0]) if method_of(tables) == "Boschloo" else _stratified(tables)
    return min(1.0, 2 * tail)


@cache
def _boschloo(table: Table) -> float:
    from scipy.stats import boschloo_exact

    failed = [table.control_counted - table.control_passed, table.variant_counted - table.variant_passed]
    return float(boschloo_exact([[table.control_passed, table.variant_passed], failed], "less").pvalue)


def _stratified(tables: Sequence[Table]) -> float:
    """The chance of so many variant passes, if each case's passes fell on the two sides at random.

    With one attempt a case this is the exact McNemar test, and with one case Fisher's.
    """
    import numpy

    chances, observed = numpy.ones(1), 0
    for control_passed, control_counted, variant_passed, variant_counted in tables:
        passed = control_passed + variant_passed
        if 0 < passed < control_counted + variant_counted:
            chances = numpy.convolve(chances, _hypergeometric(passed, control_counted, variant_counted))
            observed += variant_passed
    return float(chances[observed:].sum())


@cache
def _hypergeometric(passed: int, control_counted: int, variant_counted: int) -> list[float]:
    from scipy.stats import hypergeom

    shares = range(min(passed, variant_counted) + 1)
    return list(hypergeom.pmf(shares, control_counted + variant_counted, passed, variant_counted))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[position] = min(1.0, max(highest, p_values[position] * (len(p_values) - rank)))
    return adjusted


def z_for(family: int) -> float:
    from statistics import NormalDist

    return NormalDist().inv_cdf(1 - ALPHA / 2 / family)


def interval(tables: Sequence[Table], z: float, called: bool) -> tuple[float, float]:
    """Around the lift. The exact test alone decides whether zero is inside, so the two cannot disagree."""
    lift = lift_of(tables)
    if len(tables) == 1:
        control, variant = tables[0][:2], tables[0][2:]
        (c_low, c_high), (v_low, v_high) = wilson(*control, z), wilson(*variant, z)
        c_rate, v_rate = control[0] / control[1], variant[0] / variant[1]
        low = lift - math.hypot(v_rate - v_low, c_high - c_rate)
        high = lift + math.hypot(v_high - v_rate, c_rate - c_low)
    else:
        half = z * _paired_error(tables)
        low, high = lift - half, lift + half
    sliver = min(0.001, abs(lift)) if called else 0.001
    if not called:
        low, high = min(low, -sliver), max(high, sliver)
    elif lift > 0:
        low = max(low, sliver)
    else:
        high = min(high, -sliver)
    return max(-1.0, low), min(1.0, high)


def _paired_error(tables: Sequence[Table]) -> float:
    variance, attempts = 0.0, 0.0
    for control_passed, control_counted, variant_passed, variant_counted in tables:
        total = control_counted + variant_counted
        rate = (control_passed + variant_passed) / total
        variance += rate * (1 - rate) * total / (total - 1) * (1 / control_counted + 1 / variant_counted)
        attempts += total / 2
    # As if one more pair had gone each way, or full agreement would claim full certainty.
    return math.sqrt(variance / len(tables) ** 2 + 2 / attempts**2)


def attempts_to_settle(tables: Sequence[Table], z: float) -> int:
    """The size of a side that would show the lift seen so far, or one of ten points, four times in five."""
    counted = sum(table.control_counted + table.variant_counted for table in tables) / 2
    # Drawn towards no effect, since a lift seen in few attempts is mostly luck.
    lift = max(0.1, abs(lift_of(tables)) * counted / (counted + 1))
    if len(tables) > 1:
        variance = _paired_error(tables) ** 2 * counted
    else:
        rate = (tables[0].control_passed + tables[0].variant_passed + 1) / (2 * counted + 2)
        variance = 2 * rate * (1 - rate)
    needed = max(math.ceil(variance * ((z + 0.84) / lift) ** 2), int(counted) + 1, 4)
    step: int = 10 ** max(0, len(str(needed)) - 2)
    return math.ceil(needed / step) * step
