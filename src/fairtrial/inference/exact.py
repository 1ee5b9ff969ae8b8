"""Exact one-sided tests that the variant passes more often. Importing this loads NumPy."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy

from fairtrial.inference.estimates import SMALLEST_TAIL
from fairtrial.inference.samples import Floats

# Chances below this are dropped, which keeps a sum over n strata about as wide as the root of n.
NEGLIGIBLE = 1e-40


class Table(NamedTuple):
    """One stratum's passes and attempts, on each side."""

    control_passed: int
    control_counted: int
    variant_passed: int
    variant_counted: int


class _Distribution(NamedTuple):
    """Of a count, from `first` on."""

    first: int
    chances: Floats


@lru_cache(maxsize=4096)
def boschloo_tail(table: Table) -> float:
    """The chance of a Fisher's p as small as this table's, at the common pass rate that makes it the most likely."""
    control, variant = table.control_counted, table.variant_counted
    attempts = control + variant
    observed = _tail(
        _hypergeometric(table.control_passed + table.variant_passed, control, variant), table.variant_passed
    )
    # For each total of passes, the number of ways to get it with a table at least as extreme.
    ways = numpy.zeros(attempts + 1)
    for passed in range(attempts + 1):
        tails = _hypergeometric(passed, control, variant).chances[::-1].cumsum()
        ways[passed] = tails[tails <= observed * (1 + 1e-10)].max(initial=0) * math.comb(attempts, passed)

    passes = numpy.arange(attempts + 1)
    low, high = 0.0, 1.0
    for points in (501, 41):
        rates = numpy.linspace(low, high, points)
        chances = (rates[:, None] ** passes * (1 - rates[:, None]) ** (attempts - passes)) @ ways
        peak = int(chances.argmax())
        low, high = rates[max(0, peak - 1)], rates[min(points - 1, peak + 1)]
    return max(SMALLEST_TAIL, float(chances.max()))


def stratified_tail(tables: Mapping[Table, int]) -> float:
    """The chance of so many variant passes, if each stratum's passes fell on the two sides at random.

    Each table comes with its number of copies.
    With one attempt a stratum this is the exact McNemar test, and with one stratum Fisher's.
    """
    total, observed = _Distribution(0, numpy.ones(1)), 0
    margins: Counter[tuple[int, int, int]] = Counter()
    for table, copies in tables.items():
        margins[table.control_passed + table.variant_passed, table.control_counted, table.variant_counted] += copies
        observed += table.variant_passed * copies
    for margin, copies in margins.items():
        # Adding by repeated doubling keeps the time linear in the strata.
        doubled = _hypergeometric(*margin)
        while copies:
            if copies % 2:
                total = _add(total, doubled)
            copies //= 2
            if copies:
                doubled = _add(doubled, doubled)
    return max(SMALLEST_TAIL, _tail(total, observed))


def _hypergeometric(passed: int, control: int, variant: int) -> _Distribution:
    """Of the variant's share of `passed`."""
    first, last = max(0, passed - control), min(passed, variant)
    shares = numpy.arange(first, last, dtype=float)
    ratios = (variant - shares) * (passed - shares) / ((shares + 1) * (control - passed + shares + 1))
    logs = numpy.concatenate(([0.0], numpy.log(ratios).cumsum()))
    chances = numpy.exp(logs - logs.max())
    return _trimmed(first, chances / chances.sum())


def _add(one: _Distribution, other: _Distribution) -> _Distribution:
    return _trimmed(one.first + other.first, numpy.convolve(one.chances, other.chances))


def _trimmed(first: int, chances: Floats) -> _Distribution:
    kept = numpy.flatnonzero(chances >= NEGLIGIBLE)
    return _Distribution(first + int(kept[0]), chances[kept[0] : kept[-1] + 1])


def _tail(distribution: _Distribution, observed: int) -> float:
    return float(distribution.chances[max(0, observed - distribution.first) :].sum())
