"""`regrade`: today's assertions on a run's recorded turns, as a new run."""

from msgspec.structs import replace

from fairtrial.commands.outputs import Outputs, show_result
from fairtrial.commands.session import Session
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Usage
from fairtrial.planning.fingerprints import inputs_of
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.planner import plan_for
from fairtrial.records.format import Attempt, Problem, Request, StoredCell
from fairtrial.records.record import Record, find_run, read_record, runs_folder
from fairtrial.results.verdict import attempts_of
from fairtrial.running.replay import Recorded, Replay


async def regrade(session: Session, name: str, concurrency: int | None, outputs: Outputs) -> int:
    record = read_record(find_run(session.root, name))
    while source := record.plan.request.regrades:
        record = read_record(runs_folder(session.root) / source)
    plan = plan_for(session.root, replace(record.plan.request, concurrency=concurrency, limits=None, executor=None))
    # The selection stays on record, since a regrade of a --failed run is as biased as that run.
    asked = plan.request
    plan.request = Request(
        "regrade", regrades=record.plan.id, cases=asked.cases, where=asked.where, failed=asked.failed
    )
    pairs = _pair_cells(session, plan, record)
    given: dict[int, Attempt] = {}
    for cell, stored in pairs:
        recorded = {(attempt.case, attempt.n): attempt for attempt in attempts_of(record, stored)}
        inputs = inputs_of(cell, session.root)
        changed = [name for name in inputs if name.startswith("env") and inputs[name] != stored.inputs.get(name)]
        for job in cell.jobs():
            if standing := _standing(recorded[job.case_key, job.n], changed):
                given[job.number] = standing
        replayed = {key: Recorded(attempt, attempt.verdicts or {}) for key, attempt in recorded.items()}
        cell.agent = Replay(cell.agent, replayed, session.root)
        if cell.experiment:
            # Its setup served the agent, and no agent runs.
            cell.experiment.setup = cell.experiment.teardown = None
    plan.experiments = ()
    result = await session.conduct(plan, given=given)
    show_result(session, plan, result)
    return outputs.deliver(session, [result])


def _pair_cells(session: Session, plan: Plan, record: Record) -> list[tuple[Cell, StoredCell]]:
    """Cuts the plan down to what was recorded, and says what is gone."""
    today, gone = {planned.evaluation.id: planned for planned in plan.evaluations}, []
    pairs: list[tuple[Cell, StoredCell]] = []
    plan.evaluations = []
    for evaluation in (each for each in record.plan.evaluations if each.cells):
        planned = today.get(evaluation.id)
        cells = {cell.label: cell for cell in planned.cells} if planned else {}
        matched = [(_as_recorded(cells.get(stored.label), stored), stored) for stored in evaluation.cells]
        if planned and all(cell for cell, _ in matched):
            planned.cells, planned.comparisons = [cell for cell, _ in matched if cell], evaluation.comparisons
            plan.evaluations.append(planned)
            pairs += zip(planned.cells, evaluation.cells, strict=True)
        else:
            gone.append(f"{evaluation.id} is refused: it no longer has the cells or cases that were recorded.")
    if not plan.evaluations:
        raise UsageError("\n".join(gone[:10]) or f"The run {record.plan.id} has no attempt.")
    session.errors += gone
    plan.number_attempts()
    return pairs


def _as_recorded(cell: Cell | None, stored: StoredCell) -> Cell | None:
    if cell is None or bool(cell.cases) != bool(stored.cases):
        return None
    cases = [case for case in cell.cases or () if str(case["key"]) in (stored.cases or ())]
    if stored.cases and not cases:
        return None
    return replace(cell, runs=stored.runs, sequential=stored.sequential, cases=cases or None)


def _standing(attempt: Attempt, changed: list[str]) -> Attempt | None:
    """What to record in place of a replay, when there can be none."""
    # An assertion that gave no verdict may since have been replaced by one that can.
    was_checked = attempt.counted or bool(attempt.turns)
    if was_checked and changed:
        why = Problem("replay", f"{attempt.id} cannot be replayed: its {', '.join(changed)} changed.")
        return replace(Attempt.empty("", attempt.case, attempt.n, "infra error", why), regraded_from=attempt.id)
    if was_checked:
        return None
    # No assertion can mend an agent that timed out or never ran.
    return replace(attempt, regraded_from=attempt.id, carried_from=None, usage=Usage(), judge_usage=None)
