"""Running moments of a sequential test, so that a look costs the same in every round."""

import math
from collections.abc import Sequence

from fairtrial.inference.evidence import Evidence, Summary
from fairtrial.inference.scales import Scale


class _Side:
    """The counted values of one side of one stratum, by Welford's method."""

    __slots__ = ("count", "high", "low", "mean", "squares")

    def __init__(self) -> None:
        self.count = 0
        self.mean = 0.0
        self.squares = 0.0
        self.low = 0.0
        self.high = 0.0

    def add(self, value: float) -> None:
        if not self.count:
            self.low = self.high = value
        elif value < self.low:
            self.low = value
        elif value > self.high:
            self.high = value
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)

    def rescale(self, factor: float) -> None:
        self.mean *= factor
        self.squares = self.squares * factor * factor
        self.low *= factor
        self.high *= factor

    def filled(self, fill: float, rounds: int) -> tuple[float, float]:
        """The mean and the sum of squares about it, with `fill` for each uncounted attempt."""
        share = 1 - self.count / rounds
        gap = fill - self.mean
        return self.mean + gap * share, self.squares + gap * gap * self.count * share


class Tally:
    def __init__(self) -> None:
        self.rounds = 0
        self.is_pass_fail = True
        self._sides: list[tuple[_Side, _Side]] = []
        self._distinct: set[float] = set()
        self._known = 0
        self._extremes: list[float] = []
        self._scale = Scale.of(0, 0, has_unknown=False)

    @property
    def strata(self) -> int:
        return len(self._sides)

    @property
    def _has_unknown(self) -> bool:
        return self._known < 2 * self.strata * self.rounds

    def add(self, pairs: Sequence[tuple[float | None, float | None]]) -> None:
        if not self.rounds:
            self._sides = [(_Side(), _Side()) for _ in pairs]
        if len(pairs) != self.strata:
            raise ValueError(f"a round has {len(pairs)} strata, where the first had {self.strata}")
        values = [value for pair in pairs for value in pair if value is not None]
        self.rounds += 1
        self._known += len(values)
        self._distinct.update(values)
        self.is_pass_fail = self._distinct <= {0, 1}
        if values:
            self._extremes = [min(values + self._extremes), max(values + self._extremes)]
        self._rescale()
        unit = self._scale.unit
        for (control, variant), (before, after) in zip(self._sides, pairs, strict=True):
            if before is not None:
                control.add(before / unit)
            if after is not None:
                variant.add(after / unit)

    def _rescale(self) -> None:
        smallest, largest = self._extremes or (0, 0)
        scale = Scale.of(smallest, largest, self._has_unknown)
        if scale.unit != self._scale.unit:
            for sides in self._sides:
                for side in sides:
                    side.rescale(self._scale.unit / scale.unit)
        self._scale = scale

    def evidence(self) -> Evidence | None:
        """None until some stratum has a counted attempt on both sides."""
        paired = [(control, variant) for control, variant in self._sides if control.count and variant.count]
        if not paired:
            return None
        counted = min(sum(control.count for control, _ in paired), sum(variant.count for _, variant in paired))
        differences = [variant.mean - control.mean for control, variant in paired]
        squares = sum(control.squares + variant.squares for control, variant in paired)
        seen = worst = best = _summarize(differences, squares, counted / len(paired))
        if self._has_unknown:
            worst = self._filled(self._scale.high, self._scale.low)
            best = self._filled(self._scale.low, self._scale.high)
        if self.rounds == 1:
            noise_range = max(differences) - min(differences)
        else:
            noise_range = max(side.high - side.low for sides in paired for side in sides)
        return Evidence(
            scale=self._scale,
            is_pass_fail=self.is_pass_fail,
            counted=counted,
            seen=seen,
            worst=worst,
            best=best,
            noise_range=noise_range,
            tied_share=1 - len(self._distinct) / self._known,
        )

    def _filled(self, control_fill: float, variant_fill: float) -> Summary:
        differences, squares = [], 0.0
        for control, variant in self._sides:
            control_mean, control_squares = control.filled(control_fill, self.rounds)
            variant_mean, variant_squares = variant.filled(variant_fill, self.rounds)
            differences.append(variant_mean - control_mean)
            squares += control_squares + variant_squares
        return _summarize(differences, squares, self.rounds)

    def largest_null_error(self) -> float:
        """No values of the uncounted attempts give a larger `null_error`."""
        low, high = self._scale.low, self._scale.high
        squares = 0.0
        for control, variant in self._sides:
            count = control.count + variant.count
            centre = (low + high) / 2
            if count:
                centre = (control.mean * control.count + variant.mean * variant.count) / count
            for side in (control, variant):
                squares += side.squares + side.count * (side.mean - centre) ** 2
            squares += (2 * self.rounds - count) * max(high - centre, centre - low) ** 2
        return _null_error(squares, self.strata, self.rounds)


def _summarize(differences: Sequence[float], squares: float, runs: float) -> Summary:
    """`squares` sums the squared distances of all values from the mean of their own side of their own stratum."""
    strata = len(differences)
    lift = math.fsum(differences) / strata
    if runs > 1:
        variance = squares / (runs - 1) / runs
    else:
        # Single attempts show no variance of their own. That between strata is at least as large.
        variance = sum((each - lift) ** 2 for each in differences) * strata / max(1, strata - 1)
    pooled_squares = squares + runs / 2 * sum(each * each for each in differences)
    return Summary(
        lift=lift,
        error=math.sqrt(variance) / strata,
        null_error=_null_error(pooled_squares, strata, runs),
        attempts=strata * runs,
    )


def _null_error(pooled_squares: float, strata: int, runs: float) -> float:
    return math.sqrt(pooled_squares / (2 * runs - 1) * 2 / runs) / strata
