"""`fairtrial compare`: the results of a head against those of its base. Either side may be several runs."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Data
from fairtrial.records.format import Attempt
from fairtrial.results.collapses import collapses, fall_over_all, falls_hidden_by_scores
from fairtrial.results.comparisons import Arm, Pair, compare_pairs, pooled
from fairtrial.results.gaps import Gaps
from fairtrial.results.gates import was_not_needed
from fairtrial.results.leads import leading_measure
from fairtrial.results.pairing import Match, Paired, paired_cells
from fairtrial.results.regressions import Regression, at_its_worst, count_uncounted, regressions_in
from fairtrial.results.shapes import UNDECIDED, Comparison, Counts, RunResult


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
    suite: str | None


class SuiteRow(Data):
    suite: str
    comparison: Comparison
    leads_with: str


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
    suites: list[SuiteRow]
    """Each application suite, when there is more than that suite to compare."""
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
    drift: list[str] = []
    """How the checkout differs from what the two sides ran."""

    @property
    def is_unchanged(self) -> bool:
        """The head adopted every attempt that there is to compare."""
        return bool(self.shared_attempts) and not self.overall.variant_counts.total


class _Pool(NamedTuple):
    name: str | None
    suite: str | None = None


_ALL = _Pool(None)


def compare_runs(base: RunResult, head: RunResult) -> RunComparison:
    if base.id == head.id:
        raise UsageError(f"BASE and HEAD are the same run, {base.id}.")
    before = {each.id: each for each in base.evaluations}
    matches = []
    for evaluation in head.evaluations:
        old = before.pop(evaluation.id, None)
        matches.append(Match(evaluation, old.cells if old else [], evaluation.cells, base.suite))
    matches += [Match(evaluation, evaluation.cells, [], base.suite) for evaluation in before.values()]
    result = compare_matches([base], [head], matches, (base.id, head.id), may_be_missing=None)
    if not result.rows:
        raise UsageError(f"The runs {base.id} and {head.id} have no evaluation and cell in common.")
    return result


def compare_matches(
    base: Sequence[RunResult],
    head: Sequence[RunResult],
    matches: Sequence[Match],
    labels: tuple[str, str],
    may_be_missing: Sequence[str] | None,
) -> RunComparison:
    """`labels` are what the effect over all evaluations calls the base and the head."""
    gaps = Gaps(may_be_missing)
    paired = _paired_and_checked(head, matches, gaps)
    pools, comparisons = _effects(paired, labels)
    if any(run.failed_in for run in (*base, *head)):
        for comparison in (*pools.values(), *comparisons):
            _withhold_effect(comparison)
    rows: list[Row] = []
    regressions: list[Regression] = []
    for each, comparison in zip(paired, comparisons, strict=True):
        evaluation = each.match.evaluation
        lead = leading_measure(comparison, [evaluation])
        rows.append(Row(evaluation.id, evaluation.name, comparison, _flips(*each.pair), lead, each.match.suite))
        regressions += regressions_in(comparison, evaluation.id, comparison.variant)
        gaps.check_scores(f"in {evaluation.id}", comparison)
    evaluations, suites = [each.match.evaluation for each in paired], []
    for pool, comparison in pools.items() if len(rows) > 1 else ():
        regressions += regressions_in(comparison, None, pool.name)
        gaps.check_scores(f"over all {pool.name or 'evaluations'}", comparison)
        if pool.suite:
            suites.append(SuiteRow(pool.suite, comparison, leading_measure(comparison, evaluations)))
    overall = pools[_ALL]
    stopped_early = any(was_not_needed(attempt) for each in paired for arm in each.pair for attempt in arm.attempts())
    if not regressions and not gaps.found:
        gaps.check_size(overall, stopped_early)
        gaps.found += _hidden_by_uncounted(paired, labels)
        gaps.found = gaps.found or _large_falls(paired, overall, is_a_gate=may_be_missing is not None)
    return RunComparison(
        schema_version=1,
        base=max(run.id for run in base),
        head=max(run.id for run in head),
        regressed=bool(regressions),
        overall=overall,
        leads_with=leading_measure(overall, evaluations),
        rows=rows,
        suites=suites,
        only_in_base=gaps.only_in_base,
        only_in_head=gaps.only_in_head,
        shared_attempts=sum(each.shared for each in paired),
        regressions=regressions,
        gaps=list(dict.fromkeys(gaps.found)),
        base_runs=list(map(_compared_run, base)),
        head_runs=list(map(_compared_run, head)),
        stopped_early=stopped_early,
    )


def _paired_and_checked(head: Sequence[RunResult], matches: Sequence[Match], gaps: Gaps) -> list[Paired]:
    for run in head:
        gaps.check_run(run)
    paired: list[Paired] = []
    suites: dict[str, list[Match]] = {}
    for match in matches:
        cells = paired_cells(match)
        gaps.check_match(match, cells)
        paired += cells
        if match.suite:
            suites.setdefault(match.suite, []).append(match)
    for cases in suites.values():
        gaps.check_suite(cases)
    gaps.check_anything_compared(paired)
    return paired


def _compared_run(run: RunResult) -> ComparedRun:
    return ComparedRun(id=run.id, suite=run.suite, commit=run.commit, branch=run.branch, dirty=run.dirty)


def _effects(paired: Sequence[Paired], labels: tuple[str, str]) -> tuple[dict[_Pool, Comparison], list[Comparison]]:
    """Of the pools, and of each pair. Each of the two families errs towards harm at most 2.5% of the time."""
    each = compare_pairs([one.pair for one in paired], scores_count=True)
    if len(each) == 1:
        return {_ALL: replace(each[0], control=labels[0], variant=labels[1])}, each
    pools = _pools(paired)
    effects = compare_pairs([pooled(*labels, pairs) for pairs in pools.values()], scores_count=True)
    return dict(zip(pools, effects, strict=True)), each


def _pools(paired: Sequence[Paired]) -> dict[_Pool, list[Pair]]:
    """The controls of a `Compare` would dilute the variants, and a large suite would hide a small one."""
    pools: dict[_Pool, list[Pair]] = {_ALL: []}
    has_variants = not all(each.head.is_control for each in paired)
    has_several_suites = len({each.match.suite for each in paired}) > 1
    for each in paired:
        pool = _Pool("controls") if each.head.is_control and has_variants else _ALL
        pools.setdefault(pool, []).append(each.pair)
        if has_several_suites and (suite := each.match.suite):
            pools.setdefault(_Pool(f"cases of {suite}", suite), []).append(each.pair)
    return pools


def _large_falls(paired: Sequence[Paired], overall: Comparison, is_a_gate: bool) -> list[str]:
    """Each rule speaks only if those before it are silent, since they would name the same fall."""
    cells = {f"in {each.name} ({each.head.label})": each.pair for each in paired}
    rules = []
    if is_a_gate or overall.scores:
        whole = {"over all evaluations": pooled(overall.control, overall.variant, _pools(paired)[_ALL])}
        if is_a_gate:
            rules += [fall_over_all(overall), collapses(cells), collapses(whole)]
        if overall.scores:
            rules += [falls_hidden_by_scores(cells), falls_hidden_by_scores(whole)]
    return next(filter(None, map(list, rules)), [])


def _hidden_by_uncounted(paired: Sequence[Paired], labels: tuple[str, str]) -> list[str]:
    # A cell that was broken in the base is a gap of its own, or has been allowed.
    paired = [each for each in paired if each.base.counts.counted or each.match.suite]
    in_base, in_head = count_uncounted([each.pair for each in paired])
    if not in_base and not in_head:
        return []
    pools, comparisons = _effects([each._replace(pair=at_its_worst(each.pair)) for each in paired], labels)
    if any(each.shows_harm for each in (*pools.values(), *comparisons)):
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
