"""`fairtrial compare`: the results of a head against those of its base. Either side may be several runs."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fairtrial.core.errors import UsageError
from fairtrial.core.text import plural
from fairtrial.core.turns import Data
from fairtrial.records.format import Attempt
from fairtrial.results.allowances import how_to_allow, is_allowed
from fairtrial.results.comparisons import Arm, Pair, compare_pairs, pooled
from fairtrial.results.gates import was_not_needed
from fairtrial.results.leads import leading_measure
from fairtrial.results.regressions import (
    Regression,
    at_its_worst,
    count_uncounted,
    gaps_in_cell,
    gaps_in_pair,
    gaps_in_run,
    gaps_in_size,
    regressions_in,
    scores_of_one_side,
)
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
    leads_with: str
    """`pass`, or the name of a score."""


class ComparedRun(Data):
    id: str
    suite: str | None
    commit: str | None
    branch: str | None
    dirty: bool


class RunComparison(Data):
    schema_version: int
    base: str
    head: str
    """The newest run of each side."""
    regressed: bool
    overall: Comparison
    leads_with: str
    rows: list[Row]
    only_in_base: list[str]
    only_in_head: list[str]
    shared_attempts: int
    """Attempts that one run adopted from the other, or both from a third. They are left out."""
    regressions: list[Regression]
    gaps: list[str]
    """Why the results are too incomplete to say that nothing got worse."""
    base_runs: list[ComparedRun]
    head_runs: list[ComparedRun]
    stopped_early: bool
    """`until_decided` left a side with fewer attempts than were planned."""
    against: str | None = None
    """The branch that the base was taken from."""

    @property
    def is_unchanged(self) -> bool:
        """The head adopted every attempt that there is to compare."""
        return bool(self.shared_attempts) and not self.overall.variant_counts.total


class Match(NamedTuple):
    """One evaluation, with the cells of each side that stand for it. A side that lacks it has none."""

    evaluation: EvaluationResult
    base: Sequence[CellResult]
    head: Sequence[CellResult]
    suite: str | None


def compare_runs(base: RunResult, head: RunResult) -> RunComparison:
    """The user has picked these two, so what only one of them has is just listed."""
    if base.id == head.id:
        raise UsageError(f"BASE and HEAD are the same run, {base.id}.")
    before = {each.id: each for each in base.evaluations}
    matches = []
    for evaluation in head.evaluations:
        old = before.pop(evaluation.id, None)
        matches.append(Match(evaluation, old.cells if old else [], evaluation.cells, base.suite))
    matches += [Match(evaluation, evaluation.cells, [], base.suite) for evaluation in before.values()]
    result = compare_matches([base], [head], matches, (base.id, head.id), may_be_missing=["*"])
    if not result.rows:
        raise UsageError(f"The runs {base.id} and {head.id} have no evaluation and cell in common.")
    return result


def compare_matches(
    base: Sequence[RunResult],
    head: Sequence[RunResult],
    matches: Sequence[Match],
    labels: tuple[str, str],
    may_be_missing: Sequence[str],
) -> RunComparison:
    """`labels` are what the effect over all evaluations calls the base and the head.

    Whether the head may lack a whole evaluation is for the caller to say.
    """
    evaluations, pairs, compared, shared = [], [], set(), 0
    are_controls: list[bool] = []
    only_in_base: list[str] = []
    only_in_head: list[str] = []
    dropped: list[str] = []
    gaps = [gap for run in head for gap in gaps_in_run(run)]
    for match in matches:
        for old, new in _matching_cells(match):
            pair, same = _paired(old, new)
            evaluations.append(match.evaluation)
            pairs.append(pair)
            are_controls.append(new.is_control)
            compared |= {id(old), id(new)}
            shared += same
            name = match.evaluation.id
            lost = _cases_of_one_side(name, old, new) + scores_of_one_side(name, pair, pair.control)
            only_in_base += lost
            dropped += _dropped(lost, match, old, may_be_missing)
            only_in_head += _cases_of_one_side(name, new, old) + scores_of_one_side(name, pair, pair.variant)
            gaps += gaps_in_pair(name, pair)
            if not same and not pair.variant.cases:
                gaps.append(f"{name} ({new.label}) has no case in common with the base, so it was not compared.")
    pools, comparisons = _effects(pairs, are_controls, labels)
    overall = pools[0]
    if any(run.failed_in for run in (*base, *head)):
        for comparison in (*pools, *comparisons):
            _withhold_effect(comparison)
    rows: list[Row] = []
    regressions: list[Regression] = []
    for evaluation, pair, comparison in zip(evaluations, pairs, comparisons, strict=True):
        lead = leading_measure(comparison, [evaluation])
        rows.append(Row(evaluation.id, evaluation.name, comparison, _flips(*pair), lead))
        regressions += regressions_in(comparison, evaluation.id, comparison.variant)
    if len(rows) > 1:
        for pool, cell in zip(pools, (None, "controls"), strict=False):
            regressions += regressions_in(pool, None, cell)
    for match in matches:
        evaluation, olds, news = match.evaluation, match.base, match.head
        for old in (cell for cell in olds if id(cell) not in compared):
            only_in_base.append(f"{evaluation.id} ({old.label})")
            if news:
                dropped += _dropped([f"the cell {only_in_base[-1]}"], match, old, may_be_missing)
        only_in_head += [f"{evaluation.id} ({cell.label})" for cell in news if id(cell) not in compared]
        if all(any(id(cell) not in compared for cell in side) for side in (olds, news)):
            gaps.append(f"The cells of {evaluation.id} changed, and it is not clear which follows which.")
        gaps += [gap for cell in news for gap in gaps_in_cell(evaluation.id, cell)]
    gaps += dict.fromkeys(dropped)
    if not shared and not overall.variant_counts.total:
        gaps.append("The base and the head have no case in common, so nothing was compared.")
    stopped_early = any(was_not_needed(each) for pair in pairs for arm in pair for each in arm.attempts())
    if not regressions and not gaps:
        gaps += [*gaps_in_size(overall, stopped_early), *_hidden_by_uncounted(pairs, are_controls, labels)]
    return RunComparison(
        schema_version=1,
        base=max(run.id for run in base),
        head=max(run.id for run in head),
        regressed=bool(regressions),
        overall=overall,
        leads_with=leading_measure(overall, evaluations),
        rows=rows,
        only_in_base=only_in_base,
        only_in_head=only_in_head,
        shared_attempts=shared,
        regressions=regressions,
        gaps=gaps,
        base_runs=list(map(_compared_run, base)),
        head_runs=list(map(_compared_run, head)),
        stopped_early=stopped_early,
    )


def _dropped(lost: Sequence[str], match: Match, base: CellResult, may_be_missing: Sequence[str]) -> list[str]:
    """To stop running what would fail must not be a way to pass."""
    name = match.evaluation.id
    if is_allowed(may_be_missing, match.suite, base.experiment, name):
        return []
    return [f"The head lacks {each}, which the base has. {how_to_allow(name)}" for each in lost]


def _cases_of_one_side(evaluation: str, cell: CellResult, other: CellResult) -> list[str]:
    count = len({each.case for each in cell.attempts} - {each.case for each in other.attempts})
    return [f"{plural(count, 'case')} of {evaluation} ({cell.label})"] if count else []


def _compared_run(run: RunResult) -> ComparedRun:
    return ComparedRun(id=run.id, suite=run.suite, commit=run.commit, branch=run.branch, dirty=run.dirty)


def _paired(old: CellResult, new: CellResult) -> tuple[Pair, int]:
    """On the cases that both have, and without the attempts that they share, which it counts. No rerun is in it."""
    same = set(map(_sample, old.attempts)).intersection(map(_sample, new.attempts))
    cases = {attempt.case for attempt in old.attempts}.intersection(attempt.case for attempt in new.attempts)
    arms = []
    for cell in (old, new):
        own = (each for each in cell.attempts if each.case in cases and _sample(each) not in same)
        arms.append(Arm.of(cell.label, own))
    return Pair(*arms), len(same)


def _effects(
    pairs: Sequence[Pair], are_controls: Sequence[bool], labels: tuple[str, str]
) -> tuple[list[Comparison], list[Comparison]]:
    """Over all pairs, and of each. Each of the two families errs towards harm at most 2.5% of the time.

    The controls of a `Compare` are pooled apart, and come second. They would dilute what happened to the variants.
    """
    each = compare_pairs(pairs, scores_count=True)
    if len(each) == 1:
        return [replace(each[0], control=labels[0], variant=labels[1])], each
    others = [pair for pair, is_control in zip(pairs, are_controls, strict=True) if not is_control]
    controls = list(compress(pairs, are_controls))
    groups = [others, controls] if others and controls else [list(pairs)]
    return compare_pairs([pooled(*labels, group) for group in groups], scores_count=True), each


def _hidden_by_uncounted(pairs: Sequence[Pair], are_controls: Sequence[bool], labels: tuple[str, str]) -> list[str]:
    in_base, in_head = count_uncounted(pairs)
    if not in_base and not in_head:
        return []
    if any(each.shows_harm for each in chain(*_effects(list(map(at_its_worst, pairs)), are_controls, labels))):
        return [
            f"The uncounted attempts, {in_base:,} in the base and {in_head:,} in the head, could hide a regression."
        ]
    return []


def _withhold_effect(comparison: Comparison) -> None:
    """What is picked for having failed does better the next time by chance alone. The counts and flips still hold."""
    comparison.effect = UNDECIDED
    comparison.lift = None
    comparison.interval = (-1, 1)
    comparison.p = None
    comparison.metrics = []
    comparison.scores = []
    comparison.attempts_to_settle = None
    comparison.note = "a --failed run holds only what had failed, so no effect is called. Compare two full runs"


def _sample(attempt: Attempt) -> str:
    return attempt.carried_from or attempt.id


def _matching_cells(match: Match) -> list[tuple[CellResult, CellResult]]:
    """By label, or else by what is left of it after the experiment, the agent or the environment changed."""
    old, new, pairs = list(match.base), list(match.head), []
    for part in ("label", "key", "environment", "agent", None):
        olds, news = _by(part, old), _by(part, new)
        found = [(olds[name][0], each[0]) for name, each in news.items() if len(each) == len(olds.get(name, ())) == 1]
        taken = {id(cell) for pair in found for cell in pair}
        old, new = ([cell for cell in side if id(cell) not in taken] for side in (old, new))
        pairs += found
    return pairs


def _by(part: str | None, cells: Sequence[CellResult]) -> dict[str, list[CellResult]]:
    groups: dict[str, list[CellResult]] = {}
    for cell in cells:
        groups.setdefault(getattr(cell, part) if part else "", []).append(cell)
    return groups


def _flips(base: Arm, head: Arm) -> list[Flip]:
    """Cases that passed every counted attempt on one side, and did not on the other."""
    flips = []
    for case, attempts in head.cases.items():
        earlier = base.cases.get(case, [])
        if _has_failed(earlier) == _has_failed(attempts):
            continue
        old, new = Counts.of(earlier), Counts.of(attempts)
        if old.counted and new.counted:
            flips.append(Flip(case, "broke" if new.failed else "fixed", old, new))
    return flips


def _has_failed(attempts: list[Attempt]) -> bool:
    return any(attempt.outcome == "fail" for attempt in attempts)
