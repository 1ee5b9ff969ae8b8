"""`fairtrial compare`: one run against another."""

from typing import Literal

from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Data
from fairtrial.records.format import Attempt
from fairtrial.results.comparisons import Arm, Pair, compare_pairs, pooled
from fairtrial.results.shapes import UNDECIDED, CellResult, Comparison, Counts, EvaluationResult, RunResult


class Flip(Data):
    case: str | None
    direction: Literal["fixed", "broke"]
    base: Counts
    head: Counts


class Row(Data):
    evaluation: str
    name: str
    comparison: Comparison
    flips: list[Flip]


class RunComparison(Data):
    schema_version: int
    base: str
    head: str
    regressed: bool
    overall: Comparison
    rows: list[Row]
    only_in_base: list[str]
    only_in_head: list[str]
    shared_attempts: int
    """Attempts that one run adopted from the other, or both from a third. They are left out."""


def compare_runs(base: RunResult, head: RunResult) -> RunComparison:
    if base.id == head.id:
        raise UsageError(f"BASE and HEAD are the same run, {base.id}.")
    before, after = ({each.id: each for each in run.evaluations if each.cells} for run in (base, head))
    matched = [
        (evaluation, old, new)
        for evaluation in after.values()
        if evaluation.id in before
        for old, new in _matching_cells(before[evaluation.id], evaluation)
    ]
    if not matched:
        raise UsageError(f"The runs {base.id} and {head.id} have no evaluation and cell in common.")
    pairs, shared = [], 0
    for _, old, new in matched:
        same = set(map(_sample, old.attempts)) & set(map(_sample, new.attempts))
        cases = {attempt.case for attempt in old.attempts} & {attempt.case for attempt in new.attempts}
        shared += len(same)
        old_arm, new_arm = (
            Arm.of(cell.label, (each for each in cell.attempts if each.case in cases and _sample(each) not in same))
            for cell in (old, new)
        )
        pairs.append(Pair(old_arm, new_arm))
    rows = [
        Row(evaluation.id, evaluation.name, comparison, _flips(*pair))
        for (evaluation, _, _), pair, comparison in zip(
            matched, pairs, compare_pairs(pairs, scores_count=True), strict=True
        )
    ]
    [overall] = compare_pairs([pooled(base.id, head.id, pairs)], scores_count=True)
    if base.failed_in or head.failed_in:
        for comparison in (overall, *(row.comparison for row in rows)):
            _withhold_effect(comparison)
    # Each of the two families errs in this one direction at most 2.5% of the time.
    regressed = any(each.shows_harm for each in (overall, *(row.comparison for row in rows)))
    compared = {id(cell) for _, old, new in matched for cell in (old, new)}
    unmatched = (
        [f"{each.id} ({cell.label})" for each in run.evaluations for cell in each.cells if id(cell) not in compared]
        for run in (base, head)
    )
    return RunComparison(1, base.id, head.id, regressed, overall, rows, next(unmatched), next(unmatched), shared)


def _withhold_effect(comparison: Comparison) -> None:
    """What is picked for having failed does better the next time by chance alone. The counts and flips still hold."""
    comparison.effect = UNDECIDED
    comparison.lift = None
    comparison.interval = (-1, 1)
    comparison.p = None
    comparison.metrics = []
    comparison.attempts_to_settle = None
    comparison.note = "a --failed run holds only what had failed, so no effect is called. Compare two full runs"


def _sample(attempt: Attempt) -> str:
    return attempt.carried_from or attempt.id


def _matching_cells(base: EvaluationResult, head: EvaluationResult) -> list[tuple[CellResult, CellResult]]:
    """By label, or else by what is left of it after the experiment, the agent or the environment changed."""
    old, new, pairs = list(base.cells), list(head.cells), []
    for part in ("label", "key", "environment", "agent", None):
        for cell in list(new):
            alike = [
                [each for each in side if not part or getattr(each, part) == getattr(cell, part)] for side in (old, new)
            ]
            if len(alike[0]) == len(alike[1]) == 1:
                pairs.append((alike[0][0], cell))
                old.remove(alike[0][0])
                new.remove(cell)
    return pairs


def _flips(base: Arm, head: Arm) -> list[Flip]:
    """Cases that passed every counted attempt on one side, and did not on the other."""
    flips = []
    for case, attempts in head.cases.items():
        old, new = Counts.of(base.cases.get(case, ())), Counts.of(attempts)
        if old.counted and new.counted and bool(old.failed) != bool(new.failed):
            flips.append(Flip(case, "broke" if new.failed else "fixed", old, new))
    return flips
