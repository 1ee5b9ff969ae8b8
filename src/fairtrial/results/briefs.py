"""What the index keeps of a run's verdict, so that a reader of many runs, or of a large one, need not read attempts."""

from msgspec.structs import replace

from fairtrial.core.turns import Data, Usage
from fairtrial.records.format import Attempt, Request
from fairtrial.records.record import Record
from fairtrial.results.shapes import CellResult, Counts, Effect, RunResult, Status

MOST_NAMES = 3


class Brief(Data):
    """Its size does not grow with the run's."""

    id: str
    created: str
    request: Request
    status: Status
    is_finished: bool
    counts: Counts
    waiting: int
    seconds: float
    usage: Usage
    judge_usage: Usage
    commit: str | None
    branch: str | None
    dirty: bool
    names: list[str]
    """Of the first evaluations."""
    evaluations: int
    agents: list[str]
    """The first of them."""
    more_agents: int
    effects: list[Effect]
    """Each kind that it found, over a suite if it has one."""
    damaged_lines: int


def brief_of(record: Record, result: RunResult) -> Brief:
    request = record.plan.request
    if request.failed:
        request = replace(request, failed=replace(request.failed, cells={}))
    ran = [each for each in result.evaluations if each.cells] or result.evaluations
    names = [each.name for each in ran[:MOST_NAMES]]
    if len(set(names)) < len(names):
        names = [each.id for each in ran[:MOST_NAMES]]
    agents = list(dict.fromkeys(cell.agent for each in ran for cell in each.cells))
    comparisons = result.comparisons or [comparison for each in ran for comparison in each.comparisons]
    return Brief(
        id=record.folder.name,
        created=result.created,
        request=request,
        status=result.status,
        is_finished=record.ended is not None,
        counts=result.counts,
        waiting=sum(_waiting_in(cell) for each in ran for cell in each.cells),
        seconds=result.seconds,
        usage=result.usage,
        judge_usage=result.judge_usage,
        commit=result.commit,
        branch=result.branch,
        dirty=result.dirty,
        names=names,
        evaluations=len(ran),
        agents=agents[:MOST_NAMES],
        more_agents=len(agents[MOST_NAMES:]),
        effects=list(dict.fromkeys(each.effect for each in comparisons)),
        damaged_lines=len(record.damaged_lines),
    )


class CellFacts(Data, omit_defaults=True):
    """What only a cell's attempts tell."""

    adopted: int = 0
    regraded: int = 0
    waiting: int = 0
    reruns: Counts | None = None


class BriefVerdict(Data):
    result: RunResult
    """Without its attempts."""
    facts: dict[str, dict[str, CellFacts]]
    """By the evaluation's id and the cell's label."""


def brief_verdict(result: RunResult) -> BriefVerdict:
    evaluations, facts = [], {}
    for evaluation in result.evaluations:
        cells = [replace(cell, attempts=[], reruns=[], sandbox={}) for cell in evaluation.cells]
        evaluations.append(replace(evaluation, cells=cells))
        facts[evaluation.id] = {cell.label: _facts_of(cell) for cell in evaluation.cells}
    return BriefVerdict(replace(result, evaluations=evaluations), facts)


def _facts_of(cell: CellResult) -> CellFacts:
    copies = [attempt for attempt in cell.attempts if attempt.carried_from or attempt.regraded_from]
    adopted = sum(attempt.carried_from is not None for attempt in copies)
    return CellFacts(
        adopted=adopted,
        regraded=len(copies) - adopted,
        waiting=_waiting_in(cell),
        reruns=Counts.of(cell.reruns) if cell.reruns else None,
    )


def _waiting_in(cell: CellResult) -> int:
    return sum(map(is_waiting, cell.attempts)) if cell.counts.skipped else 0


def is_waiting(attempt: Attempt) -> bool:
    """The journal has no line for it."""
    return attempt.outcome == "skipped" and attempt.error is None
