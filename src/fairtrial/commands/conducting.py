"""One sitting of a run, from the first check to the last line of the journal."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing, suppress
from types import MappingProxyType

from msgspec.structs import replace

from fairtrial.commands.interrupts import SignalName
from fairtrial.commands.session import Session
from fairtrial.commands.setups import Setups, by_setup
from fairtrial.core.collector import keep_all_so_far
from fairtrial.core.errors import RunError, UsageError
from fairtrial.planning.case_fields import case_fields
from fairtrial.planning.estimates import forecast
from fairtrial.planning.plan import Cell
from fairtrial.planning.readiness import check_settings
from fairtrial.records.format import Began, Repeated
from fairtrial.records.journal import Journal
from fairtrial.records.record import Record, read_record
from fairtrial.records.sittings import add_sitting
from fairtrial.reporting.markdown import summary
from fairtrial.reporting.preview import plan_lines, reuse_text
from fairtrial.results.index import read_index
from fairtrial.results.shapes import RunResult
from fairtrial.results.verdict import verdict_of
from fairtrial.reuse.actions import Action
from fairtrial.reuse.present import Present
from fairtrial.reuse.reruns import owed_reruns
from fairtrial.running.clock import watching_for_stalls
from fairtrial.running.events import Executor
from fairtrial.running.local import LocalExecutor
from fairtrial.running.scheduler import Scheduler


async def conduct(
    session: Session,
    present: Present,
    actions: Mapping[int, Action] = MappingProxyType({}),
    resumed: tuple[Journal, Record] | None = None,
    is_last: bool = True,
) -> RunResult:
    """An attempt with no action is executed, unless the resumed run has it.

    A run that is not the command's last leaves the config's setup in place for the next.
    """
    async with AsyncExitStack() as stack:
        stack.enter_context(session.interrupts.caught())
        return await _Sitting(session, present, actions, resumed, stack).run(is_last)


class _Sitting:
    def __init__(
        self,
        session: Session,
        present: Present,
        actions: Mapping[int, Action],
        resumed: tuple[Journal, Record] | None,
        stack: AsyncExitStack,
    ) -> None:
        self._session, self._present, self._plan, self._stack = session, present, present.plan, stack
        self._journal = resumed[0] if resumed else None
        self._record = resumed[1] if resumed else None
        self._actions = actions
        self._adopted = {number: action.adopted for number, action in actions.items() if action.adopted}
        self._works = {number: action.works for number, action in actions.items() if action.works}
        own = self._record.attempts if self._record else {}
        self._done = {*self._adopted, *(number for number, attempt in own.items() if attempt.counted)}
        self._reruns = owed_reruns(self._plan, {**own, **self._adopted})

    async def run(self, is_last: bool) -> RunResult:
        plan, record, session = self._plan, self._record, self._session
        cells = self._cells_with_work(plan.cells, self._done | self._works.keys(), self._reruns)
        check_settings(plan, cells, before_setup=True)
        if record and record.ended and record.ended.reason == "finished" and not cells and not self._works:
            # Nothing will run, so nothing mends them.
            session.errors += record.ended.errors
        executor = self._executor()
        try:
            # Until the regrades are over it is not known whether an agent is needed at all.
            if not self._works:
                await self._prepare(executor, cells)
            scheduler, raised = self._begin(executor)
            await self._work(scheduler, executor, cells, is_last)
        finally:
            await executor.close()
        return await self._conclude(scheduler, raised)

    def _cells_with_work(self, cells: Sequence[Cell], done: set[int], reruns: Sequence[int]) -> list[Cell]:
        done = done - {number - self._plan.size for number in reruns} if reruns else done
        return [cell for cell in cells if not done.issuperset(cell.numbers)]

    def _executor(self) -> Executor:
        if self._plan.request.executor == "ray":
            from fairtrial.running.ray_executor import RayExecutor

            return RayExecutor(self._present, self._session.progress.note)
        return LocalExecutor(self._plan, self._session.progress.note)

    async def _prepare(self, executor: Executor, cells: Sequence[Cell]) -> None:
        if cells:
            await self._session.unless_interrupted(executor.prepare(cells))
        if self._session.interrupts.received and self._journal is None:
            raise KeyboardInterrupt(self._session.interrupts.received)

    # The record

    def _begin(self, executor: Executor) -> tuple[Scheduler, set[str]]:
        """Also returns the remarks that other runs have raised."""
        plan, session, own = self._plan, self._session, self._record.plan.id if self._record else ""
        remarks = "SELECT DISTINCT key FROM remarks WHERE run != ?"
        estimate, raised = read_index(
            plan.root,
            lambda index: (
                forecast(plan, index, self._done | self._works.keys()),
                {key for [key] in index.execute(remarks, [own])},
            ),
            write=False,
        )
        journal = self._journal = self._journal or self._stack.enter_context(closing(self._new_journal()))
        run = journal.folder.name
        try:
            sitting = add_sitting(journal.folder, self._present.snapshot)
            journal.append(Began(time.time(), plan.request.limits, executor.capacity))
            for number, attempt in self._adopted.items():
                journal.append(replace(attempt, id=f"{run}/{number}", ended=0, sitting=sitting))
        except OSError as error:
            raise RunError(f"The record cannot be written: {error.strerror}. Make room for {journal.folder}.") from None
        self._present.files.memo.save()
        session.interrupts.resume_hint = f"Resume with: {session.command} --resume {run}"
        if plan.request.kind != "check":
            already = reuse_text(plan, self._actions, done=len(self._done) - len(self._adopted))
            session.terminal.show(plan_lines(plan, f"run {run}", estimate, already))
        return Scheduler(self._present, read_record(journal.folder), journal, sitting, session.progress), raised

    def _new_journal(self) -> Journal:
        # A check is no result, so it stays out of `show` and of the history.
        parent = self._plan.root / ".fairtrial" / ("checks" if self._plan.request.kind == "check" else "runs")
        self._present.note_images()
        fields = case_fields(self._plan)
        self._present.stored.origin = self._session.origin.result()
        self._present.stored.env_files = list(self._session.env_files)
        try:
            return Journal.create(parent, self._present.stored, fields)
        except OSError as error:
            raise RunError(f"The run cannot be recorded in {parent}: {error.strerror}. Nothing ran.") from None

    # The attempts

    async def _work(self, scheduler: Scheduler, executor: Executor, cells: Sequence[Cell], is_last: bool) -> None:
        plan, session, loop = self._plan, self._session, asyncio.get_running_loop()

        def stop(name: SignalName) -> None:
            scheduler.stop(name)
            note = "Stopping: attempts are cleaning up. Press Ctrl-C again to quit at once."
            loop.call_soon_threadsafe(session.terminal.write, [note], "stderr")

        session.interrupts.on_first = stop
        if session.interrupts.received:
            stop(session.interrupts.received)
        several = any(len(planned.cells) > 1 for planned in plan.evaluations)
        remaining = plan.size - sum(number <= plan.size for number in self._done) + len(self._reruns)
        # The user's modules and the plan.
        keep_all_so_far()
        with session.progress.showing(remaining, several, plan.request.kind), watching_for_stalls():
            setups = Setups(session, self._present, scheduler, executor)
            try:
                if cells or self._works:
                    await setups.set_up_run()
                if plan.config.setup and not scheduler.is_stopped:
                    check_settings(plan, cells)
                for group in by_setup(plan.cells):
                    await self._regrade(scheduler, setups, group)
                    await self._execute(scheduler, executor, setups, group)
            except UsageError as error:
                scheduler.fail(str(error))
            finally:
                await setups.tear_down_experiments()
                has_failed = session.run_hooks and session.run_hooks.failure
                if is_last or has_failed or session.interrupts.received:
                    await session.tear_down_run()

    async def _regrade(self, scheduler: Scheduler, setups: Setups, group: Sequence[Cell]) -> None:
        numbers = (number for cell in group for number in cell.numbers) if self._works else ()
        if works := {number: self._works[number] for number in numbers if number in self._works}:
            from fairtrial.running.regrading import Regrading

            regrading = Regrading(self._present, works, scheduler)
            await setups.switch_to(regrading.cells_that_need_setup())
            await regrading.run(self._session.progress.note)

    async def _execute(self, scheduler: Scheduler, executor: Executor, setups: Setups, group: Sequence[Cell]) -> None:
        reruns = self._reruns_in(group, owed_reruns(self._plan, scheduler.record.attempts))
        self._session.progress.total += len(reruns) - len(self._reruns_in(group, self._reruns))
        cells = self._cells_with_work(group, scheduler.settled, reruns)
        if not cells:
            return
        if self._works and not scheduler.is_stopped:
            check_settings(self._plan, cells)
            await self._prepare(executor, cells)
        await setups.switch_to(cells)
        await scheduler.execute(executor, reruns, cells)

    def _reruns_in(self, group: Sequence[Cell], reruns: Sequence[int]) -> list[int]:
        cells = set(group)
        return [number for number in reruns if self._plan.job(number).cell in cells]

    # The end

    async def _conclude(self, scheduler: Scheduler, raised: set[str]) -> RunResult:
        plan, session = self._plan, self._session
        self._present.note_moved_files()
        scheduler.errors += session.errors
        session.errors = []
        scheduler.end()
        record = scheduler.record
        result = verdict_of(record)
        if repeated := [remark.key for remark in result.remarks if remark.key in raised]:
            scheduler.write(Repeated(repeated))
            record.repeated = repeated
            result = verdict_of(record)
        model = plan.config.analysis
        if model and plan.request.kind != "check" and result.stopped_by == "finished" and scheduler.may_spend():
            from fairtrial.commands.analysis import analyse

            analysing = analyse(model, record, result, scheduler.write, scheduler.may_spend)
            await session.unless_interrupted(analysing)
            result = verdict_of(record)
        keep_summary(record, result)
        session.finished.append((plan, result))
        if session.owns_process:
            # The process is about to end. In a cycle, a large run is not first freed piece by piece.
            session.kept = (session, record, result)
        return result


def keep_summary(record: Record, result: RunResult) -> None:
    """Both can be made again from the journal, so a full disk loses nothing here."""
    with suppress(OSError):
        (record.folder / "summary.md").write_text(summary(result), encoding="utf-8")
    read_index(record.root, lambda index: None, newest=(record, result))
