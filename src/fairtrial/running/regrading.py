"""Runs today's bodies on earlier work. What does not fit is left for the agent to do again."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from fairtrial.planning.plan import Job
from fairtrial.planning.readiness import check_settings, machine_problem
from fairtrial.records.format import Attempt, Problem
from fairtrial.reuse.actions import Work
from fairtrial.reuse.present import Present
from fairtrial.running.local import LocalExecutor
from fairtrial.running.replay import Recorded, Replay
from fairtrial.running.scheduler import Scheduler


async def regrade(
    present: Present, works: Mapping[int, Sequence[Work]], scheduler: Scheduler, note: Callable[[str], None]
) -> None:
    """On this machine, which has the records. Each round tries the next work of the attempts that are left."""
    plan, refusals = present.plan, dict[int, str]()
    may_execute = plan.request.kind != "regrade"
    left = {number: list(each) for number, each in works.items()}

    def keeps(job: Job, attempt: Attempt) -> bool:
        work = left[job.number].pop(0)
        _refuse_if_it_read_the_agents_file(attempt, work, present.watch.checked_by.get(job.cell.evaluation.id, set()))
        if attempt.regraded_from == attempt.id:
            # A resume has checked the run's own work again.
            attempt.regraded_from = None
        if may_execute and attempt.error and attempt.error.cause == "replay":
            refusals[job.number] = attempt.error.message.partition(" cannot be replayed: ")[2].removesuffix(".")
            return False
        left[job.number] = []
        refusals.pop(job.number, None)
        return not (may_execute and attempt.outcome == "cancelled")

    executor = LocalExecutor(plan, note)
    try:
        while not scheduler.is_stopped and (jobs := _next_round(present, left)):
            cells = list(dict.fromkeys(job.cell for job in jobs))
            check_settings(plan, cells)
            await executor.prepare(cells)
            await scheduler.replay(executor, jobs, keeps)
    finally:
        await executor.close()
    if refusals and not scheduler.is_stopped:
        reasons = list(dict.fromkeys(refusals.values()))
        note(f"{len(refusals):,} of {len(works):,} cannot be regraded, and will be executed: {'; '.join(reasons[:3])}")


def _next_round(present: Present, left: Mapping[int, Sequence[Work]]) -> list[Job]:
    jobs = []
    for cell in present.plan.cells:
        own = [job for job in cell.jobs() if left.get(job.number)]
        # The cluster may have a sandbox that this machine lacks.
        if not own or (present.plan.request.executor == "ray" and machine_problem(cell)):
            continue
        recorded = {}
        for job in own:
            work = left[job.number][0]
            recorded[job.case_key, job.n] = Recorded(work.attempt, work.verdicts)
        replaying = replace(cell, agent=Replay(cell.agent, recorded, present.plan.root))
        jobs += [replace(job, cell=replaying) for job in own]
    return jobs


def _refuse_if_it_read_the_agents_file(attempt: Attempt, work: Work, read: set[str]) -> None:
    if attempt.outcome != "cancelled" and (both := read & work.written):
        why = f"the body reads {min(both)}, which the earlier run wrote"
        attempt.outcome, attempt.error = (
            "infra error",
            Problem("replay", f"{work.attempt.id} cannot be replayed: {why}."),
        )
