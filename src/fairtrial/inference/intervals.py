"""The interval around a lift.

Like Wilson's, each end uses the variance that the data would have if the lift lay there. That variance includes values
that are too rare to have been seen, so attempts that all agree never claim certainty.
"""

import math

from fairtrial.inference.evidence import Evidence, Summary

# Continuity corrections, in attempts. Enumeration shows that with less, the coverage of pass rates dips below 94%.
GROWTH_CONTINUITY = 0.1
CEILING_CONTINUITY = 0.6


def positive_root(a: float, b: float, c: float) -> float:
    """The x at which a x² = b x + c."""
    return (b + math.sqrt(b * b + 4 * a * c)) / (2 * a)


def reach(evidence: Evidence) -> float:
    """How far from its side's mean an unseen value is allowed to lie."""
    span = evidence.scale.span
    if evidence.scale.is_bounded or evidence.worst != evidence.best:
        return span
    # Ties are the mark of a few levels, and then either side may yet take a level that only the other has shown.
    return max(evidence.noise_range, span * evidence.tied_share) or span


def lift_interval(evidence: Evidence, z: float) -> tuple[float, float] | None:
    """In the score's own terms. None for a score with no known limits that has shown one value only."""
    scale = evidence.scale
    if not scale.span:
        return None
    low = min(_end(evidence, evidence.worst, -1, z), evidence.seen.lift)
    high = max(_end(evidence, evidence.best, 1, z), evidence.seen.lift)
    return scale.restore(low), scale.restore(high)


def _end(evidence: Evidence, summary: Summary, side: int, z: float) -> float:
    if evidence.scale.is_bounded:
        span = evidence.scale.span
        return side * span * _bounded_end(side * summary.lift / span, summary.error / span, summary.attempts, z)
    # Unseen values at a distance r, that move the mean by h, add h r to the variance of an attempt.
    return summary.lift + side * positive_root(1, z * z * reach(evidence) / summary.attempts, (z * summary.error) ** 2)


def _bounded_end(lift: float, error: float, attempts: float, z: float) -> float:
    """The upper end for values from 0 to 1, by the tighter of two limits on the variance of a pair of attempts."""
    weight = z * z / (2 * attempts)
    # Moving the lift by h adds at most h - h²/2 to the variance that was seen.
    by_growth = lift + GROWTH_CONTINUITY / attempts + positive_root(1 + weight, 2 * weight, (z * error) ** 2)
    # At a lift of d, the variance is at most (1 - d²)/2.
    start = min(1.0, lift + CEILING_CONTINUITY / attempts)
    by_ceiling = start + positive_root(1 + weight, -2 * weight * start, weight * (1 - start * start))
    return min(1.0, by_growth, by_ceiling)


def agree(interval: tuple[float, float], lift: float, direction: int) -> tuple[float, float]:
    """The test alone decides whether zero is inside, so that the word and the interval cannot disagree."""
    low, high = interval
    sliver = high / 1000 - low / 1000
    if direction > 0 and low <= 0:
        low = min(sliver, lift)
    elif direction < 0 and high >= 0:
        high = max(-sliver, lift)
    elif direction == 0 and low >= 0:
        low = -sliver
    elif direction == 0 and high <= 0:
        high = sliver
    return low, high
