"""The plan of `regrade`, and what becomes of each attempt in it. No agent runs, whatever has changed."""

from collections.abc import Iterator

from msgspec.structs import replace

from fairtrial.planning.plan import Cell, Plan, numbered
from fairtrial.records.format import Attempt, Request, StoredCell, StoredPlan
from fairtrial.records.record import Record
from fairtrial.results.verdict import attempts_of
from fairtrial.reuse.actions import Action, Work
from fairtrial.reuse.alignment import cut_to
from fairtrial.reuse.changes import Change, Changes, named
from fairtrial.reuse.choosing import has_whole_work, verdicts_that_hold, work_of
from fairtrial.reuse.history import Records, Stored
from fairtrial.reuse.present import Present
from fairtrial.reuse.refusals import Refusal


def as_regrade(plan: Plan, stored: StoredPlan) -> tuple[Plan, list[str]]:
    """Today's plan, cut to what was recorded, and a line for each evaluation that is gone."""
    cut, gone = cut_to(plan, stored, _as_recorded)
    lines = [f"{name} is refused: it no longer has the cells or cases that were recorded." for name in gone]
    # The selection stays on record, since a regrade of a --failed run is as biased as that run.
    asked = plan.request
    request = Request(
        "regrade",
        regrades=stored.id,
        suite=asked.suite,
        profile=asked.profile,
        cases=asked.cases,
        where=asked.where,
        failed=asked.failed,
    )
    return numbered(replace(cut, request=request, experiments=())), lines


def _as_recorded(cell: Cell, stored: StoredCell) -> Cell | None:
    if bool(cell.cases) != bool(stored.cases):
        return None
    cases = [case for case in cell.cases or () if str(case["key"]) in (stored.cases or ())]
    if stored.cases and not cases:
        return None
    return replace(cell, runs=stored.runs, sequential=stored.sequential, cases=cases or None)


def regrade_actions(present: Present, record: Record, newest: Record) -> dict[int, Action]:
    """`newest` is the run itself, or a regrade of it whose judge may have answered more."""
    changes, records, actions = Changes(present), Records(present, record, newest), {}
    own, later = (dict(_attempts(each)) for each in (record, newest))
    for cell in present.plan.cells:
        for job in cell.jobs():
            key = (cell.evaluation.id, cell.label, job.case_key, job.n)
            graded = own[key]
            worked = records.work_behind(graded) or graded
            work = work_of(present.code.of(cell), worked, changes)
            if standing := _standing(work, changes.since(cell, *worked)):
                actions[job.number] = Action("adopt", "", replace(standing, regraded_from=worked.attempt.id))
                continue
            for each in (worked, graded, later.get(key, graded)):
                work.verdicts |= verdicts_that_hold(each.attempt, changes.since(cell, *each))
            actions[job.number] = Action("regrade", "", works=[work])
    return actions


def _attempts(record: Record) -> Iterator[tuple[tuple[str, str, str | None, int], Stored]]:
    for evaluation in record.plan.evaluations:
        for cell in evaluation.cells:
            for attempt in attempts_of(record, cell):
                yield (evaluation.id, cell.label, attempt.case, attempt.n), Stored(record, cell, attempt)


def _standing(work: Work, changes: list[Change]) -> Attempt | None:
    """What to record in place of a replay, when there can be none."""
    attempt, refusal = work.attempt, work.refusal
    # Such an attempt has no verdict only because it failed, which today's checks may not.
    was_in_doubt = attempt.error is not None and attempt.error.cause == "route"
    if not has_whole_work(attempt) and not (was_in_doubt and all(turn.finished for turn in attempt.turns)):
        # No assertion can mend an agent that never got to the end of its turn.
        return replace(attempt, carried_from=None, judge_usage=None)
    if changed := [change for change in changes if change.part == "environment"]:
        refusal = Refusal(f"its {named(changed)} changed")
    if refusal is None:
        return None
    return Attempt.empty("", attempt.case, attempt.n, "infra error", refusal.as_problem(attempt))
