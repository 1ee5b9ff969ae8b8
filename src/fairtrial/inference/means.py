"""The interval around one mean score."""

import math
from collections.abc import Sequence

from fairtrial.inference.intervals import positive_root
from fairtrial.inference.rates import Z95
from fairtrial.inference.scales import Scale

# With no known limits, an unseen value may lie this many times the range of the data from the mean.
REACH = 1.5


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """A 95% interval that allows for values too rare to have been seen, as Wilson's does for a pass rate.

    None for fewer than two values, and for values outside 0 to 1 that are all equal.
    """
    count = len(values)
    if count < 2:
        return None
    scale = Scale.of(min(values), max(values), has_unknown=True)
    if not scale.span:
        return None
    mean = math.fsum(value / scale.unit for value in values) / count
    squares = math.fsum((value / scale.unit - mean) ** 2 for value in values)
    if scale.is_bounded:
        low = mean - _towards_limit(mean, squares / count, count)
        high = mean + _towards_limit(1 - mean, squares / count, count)
        return scale.restore(low), scale.restore(high)
    weight = Z95 * Z95 / count
    half = positive_root(1, weight * REACH * scale.span, weight * squares / (count - 1))
    low, high = mean - half, mean + half
    # A score that has never been negative, as a cost or a count, is taken to have no negative mean.
    if scale.low >= 0:
        low = max(0.0, low)
    return scale.restore(low), scale.restore(high)


def _towards_limit(distance: float, variance: float, count: int) -> float:
    """How far the mean may move towards a limit at that distance, if unseen values lie on the limit.

    For values that are all 0 or 1 this is Wilson's interval with a continuity correction.
    """
    # The correction moves half an attempt to the limit.
    moved = 0.5 / count
    if distance <= moved:
        return distance
    variance = (variance + moved * distance) * (1 - moved / distance)
    left = distance - moved
    weight = Z95 * Z95 / count
    return moved + positive_root(1 + weight, weight * (left - variance / left), weight * variance)
