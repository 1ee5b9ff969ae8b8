"""Chooses and runs the test of one comparison with a fixed number of attempts. Importing this loads NumPy."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from fairtrial.inference import normal
from fairtrial.inference.estimates import FEWEST_TO_COMPARE, Stratum
from fairtrial.inference.evidence import Evidence
from fairtrial.inference.exact import Table, boschloo_tail, stratified_tail
from fairtrial.inference.permutation import permutation_tail
from fairtrial.inference.samples import Floats, Sample
from fairtrial.inference.scales import ROUNDING, Scale, direction_of

# Boschloo's test takes time with the square of this. Past it Fisher's is as good.
LARGEST_FOR_BOSCHLOO = 100

BOSCHLOO = "Boschloo"
FISHER = "Fisher"
STRATIFIED = "exact, paired by case"
PERMUTATION = "permutation"
STRATIFIED_PERMUTATION = "permutation, paired by case"


class Significance(NamedTuple):
    method: str
    evidence: Evidence | None = None
    p: float | None = None
    """With the uncounted attempts against the lift."""
    counted_p: float | None = None
    """Of the counted attempts alone."""


def examine(strata: Sequence[Stratum]) -> Significance:
    sample = Sample.of(strata)
    known = sample.values[~numpy.isnan(sample.values)]
    if not known.size:
        return Significance(method="")
    has_unknown = known.size < sample.values.size
    is_pass_fail = bool(((known == 0) | (known == 1)).all())
    scale = Scale.of(float(known.min()), float(known.max()), has_unknown)
    sample = counted = worst = best = Sample(sample.values / scale.unit, sample.sizes)
    method = _method(sample, is_pass_fail)
    if has_unknown:
        counted = sample.counted()
        worst = sample.filled(scale.high, scale.low)
        best = sample.filled(scale.low, scale.high)
    if not counted.values.size:
        return Significance(method)
    evidence = Evidence(
        scale=scale,
        is_pass_fail=is_pass_fail,
        counted=int(counted.sizes.sum(axis=0).min()),
        seen=counted.summary,
        worst=worst.summary,
        best=best.summary,
        noise_range=counted.noise_range(),
        tied_share=1 - _distinct(known) / known.size,
    )
    if evidence.counted < FEWEST_TO_COMPARE:
        return Significance(method, evidence)

    direction = direction_of(evidence.seen.lift)
    p = counted_p = _p_value(counted, direction, is_pass_fail)
    if has_unknown:
        against = worst if direction > 0 else best
        discount = 1.0
        if not is_pass_fail and against.summary.null_error:
            # A score far out on the helpful side can add more to the noise than to the lift.
            discount = against.summary.null_error / sample.largest_null_error(scale.low, scale.high)
        p = max(p, _p_value(against, direction, is_pass_fail, discount))
    return Significance(method, evidence, p, counted_p)


def _distinct(values: Floats) -> int:
    ordered = numpy.sort(values)
    return 1 + int((ordered[1:] != ordered[:-1]).sum())


def _method(sample: Sample, is_pass_fail: bool) -> str:
    if len(sample.sizes) > 1:
        # The exact test counts passes, which is the lift only if a pass weighs the same in every stratum.
        if is_pass_fail and numpy.ptp(sample.weights) == 0:
            return STRATIFIED
        return STRATIFIED_PERMUTATION
    if not is_pass_fail:
        return PERMUTATION
    return BOSCHLOO if sample.sizes.max() <= LARGEST_FOR_BOSCHLOO else FISHER


def _p_value(sample: Sample, direction: int, is_pass_fail: bool, discount: float = 1.0) -> float:
    """Two-sided, as twice the tail in the direction of the claim."""
    summary = sample.summary
    if direction == 0 or direction_of(summary.lift) != direction:
        return 1.0
    method = _method(sample, is_pass_fail)
    if method == BOSCHLOO:
        [table] = _tables(sample, direction)
        tail = boschloo_tail(table)
    elif method in (FISHER, STRATIFIED):
        tail = stratified_tail(_tables(sample, direction))
    else:
        tail = permutation_tail(sample, direction, discount)
    if method not in (BOSCHLOO, FISHER) and (not is_pass_fail or numpy.ptp(sample.sizes)):
        tail = max(tail, _welch_tail(sample, is_pass_fail))
    return min(1.0, 2 * tail)


def _welch_tail(sample: Sample, is_pass_fail: bool) -> float:
    """Dealing values anew takes the sides to be alike in spread. Welch's t does not, so a lift must pass it too."""
    summary = sample.summary
    # With unequal sizes the noise rests on the fewest attempts, so allow for values that those may have missed.
    imbalance = max(0.0, 1 / summary.attempts - 2 / sample.values.size)
    reach = 1.0 if is_pass_fail else sample.noise_range()
    error = math.sqrt(summary.error**2 + abs(summary.lift) * reach / 2 * imbalance)
    if error < ROUNDING:
        return 0.0
    t = abs(summary.lift) / error
    if summary.error < ROUNDING:
        return normal.tail(t)
    # The added variance is not an estimate, so it adds degrees of freedom in proportion.
    return normal.t_tail(t, sample.degrees_of_freedom() * (error / summary.error) ** 2)


def _tables(sample: Sample, direction: int) -> dict[Table, int]:
    """How many strata have each table. The sides are exchanged for a claim that the variant is worse."""
    passed = sample.side_sums(sample.values).astype(int)
    one, other = (0, 1) if direction > 0 else (1, 0)
    columns = (passed[:, one], sample.sizes[:, one], passed[:, other], sample.sizes[:, other])
    tables = Counter(zip(*(column.tolist() for column in columns), strict=True))
    return {Table(*table): copies for table, copies in tables.items()}
