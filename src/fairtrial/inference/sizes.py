"""How many attempts a lift needs, and what lift a number of attempts can show."""

import math

from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.inference.evidence import Evidence
from fairtrial.inference.intervals import reach
from fairtrial.inference.normal import lowest, z_for
from fairtrial.inference.thresholds import first_look, normal_threshold

# A statistic exceeds its mean less this many standard deviations four times in five.
Z_POWER = 0.8416


def detectable_lift(strata: int, runs: int, family: int, is_sequential: bool) -> float | None:
    """The smallest lift in pass rate that is found about four times in five. None if even 100 points is not.

    It takes the two rates of each stratum to lie either side of 50%, where a lift is hardest to see. For a score,
    multiply it by twice the standard deviation within a stratum.
    """
    attempts = strata * runs
    if attempts < FEWEST_TO_COMPARE:
        return None
    if is_sequential:
        z = normal_threshold(first_look(strata), runs, family)
        # An earlier look may cross where the last would not.
        z -= (z - z_for(family)) / 4
    else:
        z = z_for(family)
    # An exact test within strata loses about one attempt to its discreteness. The others lose less.
    continuity = 1.0 if strata > 1 and not is_sequential else 0.25

    def is_found(lift: float) -> bool:
        variance = (1 - lift * lift) / 2
        null_variance = 0.5 if strata == 1 else (runs - variance) / (2 * runs - 1)
        noise = (z * math.sqrt(null_variance) + Z_POWER * math.sqrt(variance)) / math.sqrt(attempts)
        return lift >= noise + continuity / attempts

    return lowest(is_found, 0, 1) if is_found(1) else None


def attempts_to_settle(evidence: Evidence, z: float, margin: float | None, fewest_for_equivalence: int) -> int | None:
    """The size of a side that would show the lift seen so far, or that it is within the margin, four times in five.

    A lift is taken to be ten points at least, or a fifth of a standard deviation for a score. None when there are
    enough attempts for that already, since more would settle nothing without a margin.
    """
    seen, counted, unit = evidence.seen, evidence.counted, evidence.scale.unit
    variance = seen.null_error**2 * counted
    if evidence.is_pass_fail:
        # As if one more pair had differed, or full agreement would promise too much.
        variance = (variance * counted + 0.5) / (counted + 1)
        smallest = 0.1
    else:
        variance = variance or 1 / counted
        smallest = 0.2 * math.sqrt(variance / 2)
    # Drawn towards no effect, since a lift seen in few attempts is mostly luck.
    lift = abs(seen.lift) * counted / (counted + 1)
    needed = variance * ((z + Z_POWER) / max(lift, smallest)) ** 2

    if margin is None and lift < smallest and needed <= counted:
        return None
    if margin is not None and lift < margin / unit / 2:
        room = margin / unit - lift
        # Both ends must clear the margin, so each may miss only one time in ten.
        ratio = (z + 1.2816) / room
        for_equivalence = max(variance * ratio * ratio + z * z * reach(evidence) / room, fewest_for_equivalence)
        needed = min(for_equivalence, 1e12) if lift < smallest else min(needed, for_equivalence)
    return _round_up(max(math.ceil(needed), counted + 1, FEWEST_TO_COMPARE))


def _round_up(number: int) -> int:
    """To two significant digits."""
    step: int = 10 ** max(0, len(str(number)) - 2)
    return math.ceil(number / step) * step
