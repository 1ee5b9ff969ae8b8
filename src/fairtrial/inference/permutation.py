"""A permutation test of the lift, which deals each stratum's values to its two sides anew. It loads NumPy."""

import itertools
import math
import zlib

import numpy

from fairtrial.inference import normal
from fairtrial.inference.estimates import SMALLEST_TAIL
from fairtrial.inference.samples import Floats, Sample

MOST_TO_ENUMERATE = 20_000
"""Ways to deal the values. Eight attempts a side have 12,870."""
MOST_TO_RESAMPLE = 1000
"""Values, in the strata whose values are not all equal."""
BATCHES, BATCH = 10, 1000
# With this many deals as extreme as the data, the remaining batches could not bring p down to ALPHA.
ENOUGH_HITS = 300

Group = tuple[Floats, int]
"""Strata of one shape, a row each, and how many values of a row are the variant's."""


def permutation_tail(sample: Sample, direction: int, discount: float = 1.0) -> float:
    """The chance of a lift as far in that direction as `discount` times the one seen."""
    # Scaled so that the variant's terms sum to the lift, in standard deviations.
    terms = sample.deviations() * numpy.repeat(sample.weights, sample.totals) * direction / sample.summary.null_error
    # Less a little, so that rounding does not break a tie.
    observed = float(terms[sample.is_variant].sum()) * discount - 1e-9
    groups = _groups(sample, terms)
    if sum(rows.size for rows, _ in groups) > MOST_TO_RESAMPLE:
        return _approximated(groups, observed)
    if math.prod(math.comb(rows.shape[1], taken) ** len(rows) for rows, taken in groups) <= MOST_TO_ENUMERATE:
        return _enumerated(groups, observed)
    return _resampled(groups, observed)


def _groups(sample: Sample, terms: Floats) -> list[Group]:
    varies = numpy.add.reduceat(abs(terms), sample.starts) > 0
    base = int(sample.totals.max())
    shapes = sample.totals * base + sample.sizes[:, 1]
    groups = []
    for shape in sorted(set(shapes[varies].tolist())):
        total, taken = divmod(shape, base)
        starts = sample.starts[varies & (shapes == shape)]
        groups.append((terms[starts[:, None] + numpy.arange(total)], taken))
    return groups


def _enumerated(groups: list[Group], observed: float) -> float:
    sums = numpy.zeros(1)
    for rows, taken in groups:
        size = rows.shape[1]
        # The smaller side is the quicker to list, and the other side has the rest.
        deals = numpy.array(list(itertools.combinations(range(size), min(taken, size - taken))))
        for row in rows:
            shares = row[deals].sum(axis=1)
            if taken > size - taken:
                shares = row.sum() - shares
            sums = numpy.add.outer(sums, shares).ravel()
    return float((sums >= observed).mean())


def _resampled(groups: list[Group], observed: float) -> float:
    # Seeded by the data, so that they always give the same answer and yet no one seed's luck is in every answer.
    generator = numpy.random.default_rng(zlib.crc32(groups[0][0].astype(numpy.float32).tobytes()))
    hits, deals = 0, 0
    while deals < BATCHES * BATCH and hits < ENOUGH_HITS:
        sums = numpy.zeros(BATCH)
        for rows, taken in groups:
            wanted = numpy.full((BATCH, len(rows)), taken)
            for position, column in enumerate(rows.T):
                is_taken = generator.random(wanted.shape) * (rows.shape[1] - position) < wanted
                wanted -= is_taken
                sums += is_taken @ column
        hits += int((sums >= observed).sum())
        deals += BATCH
    tail = (hits + 1) / (deals + 1)
    # A large family needs a smaller p than resampling can give.
    return tail if hits else min(tail, _approximated(groups, observed))


def _approximated(groups: list[Group], observed: float) -> float:
    """A normal tail, made larger where a few values carry the variance or where unequal sides skew the lift."""
    step, skewness = 0.0, 0.0
    for rows, taken in groups:
        size = rows.shape[1]
        share = taken / size
        # A continuity correction needs the size of a step. For pairs that are 0 or 1 this is exactly it.
        step += share * (1 - share) * (size / (size - 1)) ** 2 * float((abs(rows) ** 3).sum())
        if size > 2:
            skewness += share * (1 - share) * (1 - 2 * share) * size**2 / (size - 1) / (size - 2) * (rows**3).sum()
    z = observed - step / 2
    if skewness > 1e-6 and z > 1:
        # Cornish and Fisher's expansion, solved for the normal quantile.
        bend = skewness / 6
        z = (math.sqrt(1 + 4 * bend * (z + bend)) - 1) / (2 * bend)
    return max(normal.tail(z), SMALLEST_TAIL)
