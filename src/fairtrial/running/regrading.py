"""Runs today's bodies on earlier work. What does not fit is left for the agent to do again."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from msgspec.structs import replace

from fairtrial.core.text import plural
from fairtrial.planning.plan import Cell, Job
from fairtrial.planning.readiness import check_settings, machine_problem
from fairtrial.records.format import Attempt
from fairtrial.records.sittings import Sitting
from fairtrial.reuse.actions import Work
from fairtrial.reuse.built import needs_building
from fairtrial.reuse.present import Present
from fairtrial.reuse.redrawing import REDRAWN, to_redraw
from fairtrial.reuse.refusals import Refusal
from fairtrial.running.local import LocalExecutor
from fairtrial.running.replay import Recorded, Replay
from fairtrial.running.scheduler import Scheduler


class Regrading:
    """On this machine, which has the records. Each round tries the next work of the attempts that are left."""

    def __init__(self, present: Present, works: Mapping[int, Sequence[Work]], scheduler: Scheduler) -> None:
        self._present, self._plan, self._scheduler = present, present.plan, scheduler
        self._may_execute = present.plan.request.kind != "regrade"
        self._left = {number: list(takewhile(lambda work: not work.refusal, each)) for number, each in works.items()}
        self._reasons = {number: each[0].refusal.why for number, each in works.items() if each[0].refusal}
        self._by_own_doing = set(self._reasons)
        """Those that were refused for what the agent happened to do, and not for what it is given at the start."""

    def cells_that_need_setup(self) -> list[Cell]:
        """Those whose replay would differ without their experiment's setup."""
        return [cell for cell in self._plan.cells if cell.setup and self._may_see_setup(cell)]

    def _may_see_setup(self, cell: Cell) -> bool:
        code = self._present.code.of(cell)
        works = [work for number in cell.numbers for work in self._left.get(number, ())]
        if works and (code.body.is_open or code.judge.is_open):
            return True
        used: dict[Sitting | None, set[str]] = {}
        for work in works:
            used.setdefault(work.sitting, set()).update(work.attempt.used_files or ())
        return any(
            sitting is None or needs_building(self._present, sitting, cell) or any(map(sitting.may_have_written, files))
            for sitting, files in used.items()
        )

    async def run(self, note: Callable[[str], None]) -> None:
        executor = LocalExecutor(self._plan, note)
        try:
            while not self._scheduler.is_stopped and (jobs := self._next_round()):
                cells = list(dict.fromkeys(job.cell for job in jobs))
                check_settings(self._plan, cells)
                await executor.prepare(cells)
                await self._scheduler.replay(executor, jobs, self._keeps)
        finally:
            await executor.close()
        if self._may_execute:
            self._put_aside(note)

    def _next_round(self) -> list[Job]:
        jobs = []
        for cell in self._plan.cells:
            own = [job for job in cell.jobs() if self._left.get(job.number)]
            # The cluster may have a sandbox that this machine lacks.
            if not own or (self._plan.request.executor == "ray" and machine_problem(cell)):
                continue
            recorded = {}
            for job in own:
                work = self._left[job.number][0]
                recorded[job.case_key, job.n] = Recorded(work.attempt, work.verdicts)
            replaying = replace(cell, agent=Replay(cell.agent, recorded, self._plan.root))
            jobs += [replace(job, cell=replaying) for job in own]
        return jobs

    def _keeps(self, job: Job, attempt: Attempt) -> bool:
        work = self._left[job.number].pop(0)
        if attempt.outcome == "cancelled":
            return not self._may_execute
        assert isinstance(job.cell.agent, Replay)
        refusal = job.cell.agent.refusals.get(work.attempt.id) if attempt.outcome == "infra error" else None
        if name := self._agents_file_that_it_read(job, work):
            refusal = Refusal(f"the body reads {name}, which the earlier run may have written")
            attempt.outcome, attempt.error = "infra error", refusal.as_problem(work.attempt)
        if attempt.regraded_from == attempt.id:
            # A resume has checked the run's own work again.
            attempt.regraded_from, attempt.worked_in = None, work.attempt.worked_in or work.attempt.sitting
        if refusal and self._may_execute:
            self._reasons[job.number] = refusal.why
            if attempt.turns or not refusal.is_of_the_evaluation:
                self._by_own_doing.add(job.number)
                # To go on to older work would pick the kind of work that can be replayed.
                self._left[job.number] = []
            return False
        self._left[job.number] = []
        self._reasons.pop(job.number, None)
        return True

    def _agents_file_that_it_read(self, job: Job, work: Work) -> str | None:
        read = self._present.watch.checked_by.get(job.cell.evaluation.id, ())
        if work.sitting is None or not self._present.code.of(self._plan.job(job.number).cell).on_host:
            return None
        return min(filter(work.sitting.may_have_written, list(read)), default=None)

    def _put_aside(self, note: Callable[[str], None]) -> None:
        attempts, refused = self._scheduler.record.attempts, self._by_own_doing & self._reasons.keys()
        others = list(to_redraw(self._plan, attempts, refused)) if refused else []
        for job in others:
            self._scheduler.withdraw(job, REDRAWN)
        if self._reasons and not self._scheduler.is_stopped:
            reasons = "; ".join(list(dict.fromkeys(self._reasons.values()))[:3])
            note(f"{plural(len(self._reasons), 'attempt')} cannot be regraded, and will be executed: {reasons}")
            if others:
                note(f"So will {len(others):,} beside them, since keeping only those would bias the rate.")
