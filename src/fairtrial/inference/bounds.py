"""How far the uncounted attempts could move a lift."""

import math
from collections.abc import Sequence

from fairtrial.inference.estimates import Stratum
from fairtrial.inference.scales import Scale


def lift_bounds(strata: Sequence[Stratum]) -> tuple[float, float] | None:
    """The lift at the worst and at the best. None if no stratum has an attempt on both sides."""
    strata = [stratum for stratum in strata if stratum.control and stratum.variant]
    if not strata:
        return None
    values = [value for stratum in strata for side in stratum for value in side]
    known = [value for value in values if value is not None]
    scale = Scale.of(min(known, default=0), max(known, default=0), has_unknown=len(known) < len(values))

    def mean(side: Sequence[float | None], fill: float) -> float:
        return math.fsum([fill if value is None else value / scale.unit for value in side]) / len(side)

    def lift(control_fill: float, variant_fill: float) -> float:
        total = math.fsum(mean(variant, variant_fill) - mean(control, control_fill) for control, variant in strata)
        return scale.restore(total / len(strata))

    worst = lift(scale.high, scale.low)
    if len(known) == len(values):
        return worst, worst
    return worst, lift(scale.low, scale.high)
