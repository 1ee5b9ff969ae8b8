"""What got worse between two sets of runs, and how much worse the uncounted attempts could make it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fairtrial.core.measures import PASS
from fairtrial.core.turns import Data
from fairtrial.records.format import Attempt
from fairtrial.results.comparisons import Arm, Pair
from fairtrial.results.gates import owed, was_not_needed
from fairtrial.results.measures import Measure, score_names
from fairtrial.results.shapes import Comparison


class Regression(Data):
    evaluation: str | None
    cell: str | None
    """Both are None for the effect over all evaluations. For that over their controls, the cell is `controls`,
    and for that over an application suite it is `cases of NAME`."""
    on: str
    """`pass`, or the name of a score."""
    base: float
    head: float


def regressions_in(comparison: Comparison, evaluation: str | None, cell: str | None) -> Iterator[Regression]:
    if comparison.effect == "made it worse" and comparison.means:
        yield Regression(evaluation, cell, PASS, *comparison.means)
    for metric in comparison.metrics:
        if metric.is_worse:
            yield Regression(evaluation, cell, metric.name, metric.control, metric.variant)


def count_uncounted(pairs: Sequence[Pair]) -> tuple[int, int]:
    """In the base, and in the head."""
    base, head = (sum(len(owed(pair[side].attempts())) for pair in pairs) for side in (0, 1))
    return base, head


def at_its_worst(pair: Pair) -> Pair:
    """As if each uncounted attempt had gone as well as any in the base, and as badly as any in the head."""
    if count_uncounted([pair]) == (0, 0):
        return pair
    measures = [pair.measure(name) for name in score_names(each for arm in pair for each in arm.attempts())]
    lower_is_better = tuple(measure.name for measure in measures if measure.better == "lower")
    best, worst = Attempt.empty("", None, 1, "pass"), Attempt.empty("", None, 1, "fail")
    best = replace(best, scores={each.name: _best(each) for each in measures}, lower_is_better=lower_is_better)
    worst = replace(worst, scores={each.name: each.worst for each in measures}, lower_is_better=lower_is_better)
    return Pair(_filled(pair.control, best), _filled(pair.variant, worst))


def _best(measure: Measure) -> float:
    """Most scores go up to 1, though the counted attempts may all have done badly."""
    return max(measure.highest, 1) if measure.better == "higher" else measure.lowest


def _filled(arm: Arm, stand_in: Attempt) -> Arm:
    cases = dict(arm.cases)
    for case, attempts in arm.cases.items():
        if owed(attempts):
            cases[case] = [each if each.counted or was_not_needed(each) else stand_in for each in attempts]
    return Arm(arm.label, cases)
