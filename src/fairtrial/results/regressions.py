"""What got worse between two sets of runs, and what is lacking to say that nothing did."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fairtrial.core.measures import PASS
from fairtrial.core.text import plural
from fairtrial.core.turns import Data
from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.records.format import Attempt
from fairtrial.results.comparisons import Arm, Pair, never_gives
from fairtrial.results.gates import owed, was_not_needed
from fairtrial.results.measures import Measure, score_names
from fairtrial.results.shapes import CellResult, Comparison, RunResult

MOST_UNCOUNTED = 0.1
"""The share of a cell's attempts that the head may lack."""
SUSPECT = 0.2
"""The p of a fall that calls for the attempts which an early stop has saved."""


class Regression(Data):
    evaluation: str | None
    cell: str | None
    """Both are None for the effect over all evaluations. For that over their controls, the cell is `controls`."""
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


def gaps_in_run(head: RunResult) -> Iterator[str]:
    if head.stopped_by != "finished":
        why = {"unfinished": "it was killed, or is still running", "budget": "its budget ran out"}
        reason = why.get(head.stopped_by, f"it was stopped by {head.stopped_by.replace('error', 'an error')}")
        yield f"The run {head.id} did not finish: {reason}."
    if head.errors:
        yield f"The run {head.id} has {plural(len(head.errors), 'run error')}: {head.errors[0]}"


def gaps_in_cell(evaluation: str, head: CellResult) -> Iterator[str]:
    lacking = len(owed(head.attempts))
    needed = lacking + head.counts.counted
    if lacking > MOST_UNCOUNTED * needed:
        yield f"{evaluation} ({head.label}) has {lacking:,} of {plural(needed, 'attempt')} uncounted in the head."


def gaps_in_pair(evaluation: str, pair: Pair) -> Iterator[str]:
    in_base = list(pair.control.attempts())
    if owed(in_base) and not any(attempt.counted for attempt in in_base):
        yield f"{evaluation} ({pair.control.label}) has no counted attempt in the base."
    yield from _gaps_in_scores(evaluation, pair)


def gaps_in_size(overall: Comparison, stopped_early: bool) -> Iterator[str]:
    """A small run must not take the place of one that could have shown a regression."""
    base, head = overall.control_counts.counted, overall.variant_counts.counted
    falls = [overall.p] if (overall.lift or 0) < 0 else []
    for metric in overall.metrics:
        if metric.better and (metric.variant - metric.control) * (1 if metric.better == "higher" else -1) < 0:
            falls.append(metric.p)
    if falls and 0 < min(base, head) < FEWEST_TO_COMPARE <= max(base, head):
        side = "base" if base < head else "head"
        yield f"The head looks worse, and the {side} has {plural(min(base, head), 'attempt')}, too few for any test."
    elif stopped_early and any(p is not None and p <= SUSPECT for p in falls):
        yield "The head looks worse, and until_decided left too few attempts to tell."


def _gaps_in_scores(evaluation: str, pair: Pair) -> Iterator[str]:
    where = f"{evaluation} ({pair.variant.label})"
    for name in score_names(attempt for arm in pair for attempt in arm.attempts()):
        measure = pair.measure(name)
        if measure.is_mixed:
            yield f"In {where}, the two sides disagree on whether a higher or a lower {name} is better."
        elif not measure.has_floor and not never_gives(pair.variant, name):
            if missing := measure.missing(pair.variant.attempts()):
                yield f"{where} lacks the score {name} in {plural(missing, 'attempt')}, which could hide a regression."


def scores_of_one_side(evaluation: str, pair: Pair, side: Arm) -> list[str]:
    other = pair.variant if side is pair.control else pair.control
    return [f"the score {name} of {evaluation}" for name in score_names(side.attempts()) if never_gives(other, name)]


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
