"""The test behind `until_decided`: look after every round, and stop at the first clear difference."""

import bisect
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from fairtrial.results.significance import ALPHA, Table, p_value

FEWEST_TO_COMPARE = 4
"""No effect is called on fewer counted attempts a side."""

Round = Sequence[tuple[bool | None, bool | None]]
"""For each case, whether the control and the variant passed. None where that is not known."""


class Decision(NamedTuple):
    rounds: int
    direction: int
    tables: list[Table]
    """With every unknown attempt set against the direction."""


def pooled_z(control_passed: int, variant_passed: int, n: int) -> float:
    passed = control_passed + variant_passed
    return (variant_passed - control_passed) / math.sqrt(passed * (2 * n - passed) / (2 * n) or 1)


@cache
def false_call_rate(threshold: float, most: int) -> float:
    """The chance that identical arms ever cross it, at the worst pass rate. Every path is counted."""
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
            over = (abs(variant - control) >= (threshold - 1e-9) * spread) & (variant != control)
            crossed += alive[:, over].sum(axis=1)
            alive[:, over] = 0
    return float(crossed.max())


@cache
def threshold(most: int, variants: int) -> float:
    """The lowest, to two decimals, that keeps false calls over all looks and variants within ALPHA."""
    hundredths = range(190, 600)
    safe: Callable[[int], bool] = lambda each: false_call_rate(each / 100, most) <= ALPHA / variants  # noqa: E731
    return hundredths[bisect.bisect_left(hundredths, True, key=safe)] / 100


def first_decision(rounds: Sequence[Round], most: int, variants: int) -> Decision | None:
    """Unknown attempts count against each claim, so no decision is one that they could overturn."""
    cases = len(rounds[0]) if rounds else 0
    passed = [[0, 0] for _ in range(cases)]
    unknown = [[0, 0] for _ in range(cases)]
    for n, outcomes in enumerate(rounds, 1):
        for case, pair in enumerate(outcomes):
            for side, outcome in enumerate(pair):
                passed[case][side] += outcome is True
                unknown[case][side] += outcome is None
        if min(n * cases - sum(each[side] for each in unknown) for side in (0, 1)) < FEWEST_TO_COMPARE:
            continue
        for direction in (1, -1):
            tables = [
                Table(known[0] + open_[0] * (direction > 0), n, known[1] + open_[1] * (direction < 0), n)
                for known, open_ in zip(passed, unknown, strict=True)
            ]
            if cases == 1:
                clear = direction * pooled_z(tables[0][0], tables[0][2], n) >= threshold(most, variants)
            else:
                clear = adjusted_p(Decision(n, direction, tables), most, variants) <= ALPHA
            if clear:
                return Decision(n, direction, tables)
    return None


def adjusted_p(decision: Decision, most: int, variants: int) -> float:
    """With cases, each look is an exact paired test with an equal share of ALPHA."""
    n, direction, tables = decision
    if len(tables) > 1:
        return min(1.0, p_value(tables, direction) * most * variants)
    z = direction * pooled_z(tables[0].control_passed, tables[0].variant_passed, n)
    return min(1.0, false_call_rate(math.floor(z * 100) / 100, most) * variants) if z > 0 else 1.0
