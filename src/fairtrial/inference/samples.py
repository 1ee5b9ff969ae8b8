"""The strata of a fixed design, as arrays. Importing this loads NumPy."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy
from numpy.typing import NDArray

from fairtrial.inference.estimates import Stratum
from fairtrial.inference.evidence import Summary

Floats = NDArray[numpy.float64]
Integers = NDArray[numpy.int64]


class Sample:
    """`values` holds each stratum's control and then its variant, with NaN for an uncounted attempt.

    `sizes` has a row for each stratum and a column for each side. No side is empty.
    """

    def __init__(self, values: Floats, sizes: Integers) -> None:
        self.values = values
        self.sizes = sizes
        self.totals: Integers = sizes.sum(axis=1)
        self.starts: Integers = self.totals.cumsum() - self.totals
        self._side_sizes = sizes.ravel()
        self._side_starts = self._side_sizes.cumsum() - self._side_sizes

    @classmethod
    def of(cls, strata: Sequence[Stratum]) -> "Sample":
        sides = [side for stratum in strata if stratum.control and stratum.variant for side in stratum]
        values = numpy.array([value for side in sides for value in side], dtype=float)
        sizes = numpy.array([len(side) for side in sides], dtype=numpy.int64)
        return cls(values, sizes.reshape(-1, 2))

    @cached_property
    def is_variant(self) -> NDArray[numpy.bool_]:
        return numpy.repeat(numpy.arange(self.sizes.size) % 2 == 1, self._side_sizes)

    @cached_property
    def weights(self) -> Floats:
        """How much the lift gains, in each stratum, when a value of 1 changes sides with a value of 0."""
        weights: Floats = (1 / self.sizes).sum(axis=1) / len(self.sizes)
        return weights

    def side_sums(self, values: Floats) -> Floats:
        return numpy.add.reduceat(values, self._side_starts).reshape(-1, 2)

    def counted(self) -> "Sample":
        """Without the uncounted attempts, and without the strata in which that leaves a side empty."""
        known = ~numpy.isnan(self.values)
        sizes = self.side_sums(known.astype(float)).astype(numpy.int64)
        is_paired = sizes.all(axis=1)
        return Sample(self.values[known & numpy.repeat(is_paired, self.totals)], sizes[is_paired])

    def filled(self, control_fill: float, variant_fill: float) -> "Sample":
        fills = numpy.where(self.is_variant, variant_fill, control_fill)
        return Sample(numpy.where(numpy.isnan(self.values), fills, self.values), self.sizes)

    def deviations(self) -> Floats:
        """Of each value from the mean of its whole stratum."""
        # Measured from the stratum's first value, so that equal values give exactly 0.
        shifted = self.values - numpy.repeat(self.values[self.starts], self.totals)
        deviations: Floats = shifted - numpy.repeat(numpy.add.reduceat(shifted, self.starts) / self.totals, self.totals)
        return deviations

    @cached_property
    def _means(self) -> Floats:
        return self.side_sums(self.values) / self.sizes

    @cached_property
    def _variances_of_means(self) -> Floats:
        squares = self.side_sums((self.values - numpy.repeat(self._means.ravel(), self._side_sizes)) ** 2)
        variances: Floats = squares / numpy.maximum(1, self.sizes - 1) / self.sizes
        return variances

    @cached_property
    def _differences(self) -> Floats:
        return self._means[:, 1] - self._means[:, 0]

    @cached_property
    def _variances_of_differences(self) -> Floats:
        strata = len(self.sizes)
        within = self._variances_of_means.sum(axis=1)
        # A single attempt shows no variance of its own. That between strata is at least as large.
        between = (self._differences - self._differences.mean()) ** 2 * strata / max(1, strata - 1)
        variances: Floats = numpy.where(self.sizes.min(axis=1) > 1, within, numpy.maximum(within, between))
        return variances

    @cached_property
    def summary(self) -> Summary:
        strata = len(self.sizes)
        smaller = self.sizes.min(axis=1)
        return Summary(
            lift=float(self._differences.mean()),
            error=math.sqrt(self._variances_of_differences.sum()) / strata,
            null_error=self._null_error(self.deviations() ** 2),
            # Weighted towards the small strata, where an unseen value would move the lift the most.
            attempts=float(strata * (1 / smaller).sum() / (1 / smaller**2).sum()),
        )

    def degrees_of_freedom(self) -> float:
        """Satterthwaite's, for the summary's `error`, which must not be 0."""
        total = self._variances_of_differences.sum()
        is_single = self.sizes.min(axis=1) == 1
        shares = self._variances_of_means[~is_single] / total
        # The strata with single attempts estimate one variance between them.
        singles_share = self._variances_of_differences[is_single].sum() / total
        inverse = (shares**2 / (self.sizes[~is_single] - 1)).sum() + singles_share**2 / max(1, is_single.sum() - 1)
        return float(1 / inverse)

    def noise_range(self) -> float:
        highs = numpy.maximum.reduceat(self.values, self._side_starts)
        lows = numpy.minimum.reduceat(self.values, self._side_starts)
        widest = float((highs - lows).max())
        if self.sizes.min() > 1:
            return widest
        return max(widest, float(numpy.ptp(self._differences)))

    def largest_null_error(self, low: float, high: float) -> float:
        """No values of the uncounted attempts, from `low` to `high`, give a larger `null_error`."""
        unknown = numpy.isnan(self.values)
        counts = numpy.add.reduceat((~unknown).astype(float), self.starts)
        sums = numpy.add.reduceat(numpy.nan_to_num(self.values), self.starts)
        centres = numpy.repeat(numpy.where(counts, sums / numpy.maximum(1, counts), (low + high) / 2), self.totals)
        furthest = numpy.maximum(high - centres, centres - low)
        return self._null_error(numpy.where(unknown, furthest, self.values - centres) ** 2)

    def _null_error(self, squared_deviations: Floats) -> float:
        variances = numpy.add.reduceat(squared_deviations, self.starts) / (self.totals - 1)
        return math.sqrt((variances * self.weights).sum() / len(self.sizes))
