"""What every command that runs attempts shares, from the first check to the last line of the journal."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from msgspec.structs import replace

from fairtrial.commands.interrupts import Interrupts, SignalName
from fairtrial.core.calling import call
from fairtrial.core.collector import keep_all_so_far
from fairtrial.core.errors import RunError
from fairtrial.core.tracebacks import place_of, summary_of
from fairtrial.planning.estimates import serial_seconds
from fairtrial.planning.fingerprints import stored_plan
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.readiness import check_settings
from fairtrial.planning.tracking import Edge
from fairtrial.records.format import Attempt, Began, Repeated
from fairtrial.records.journal import Journal
from fairtrial.records.record import Record, read_record
from fairtrial.reporting.markdown import summary
from fairtrial.reporting.preview import plan_line
from fairtrial.reporting.progress import Progress
from fairtrial.reporting.terminal import Terminal
from fairtrial.results.index import open_index
from fairtrial.results.shapes import RunResult
from fairtrial.results.verdict import verdict_of
from fairtrial.running.clock import watching_for_stalls
from fairtrial.running.events import Executor
from fairtrial.running.local import LocalExecutor
from fairtrial.running.scheduler import Scheduler


@dataclass
class Session:
    root: Path
    terminal: Terminal
    reads: list[Edge] = field(default_factory=list)
    """What the user's code has imported and read, and no journal has yet."""
    command: str = "fairtrial run"
    """How to call `run` again from the same place, with the same environment files."""
    owns_process: bool = False
    """False under `evals.run()`, whose caller gets its own signal handlers back."""

    def __post_init__(self) -> None:
        self.interrupts = Interrupts(self.terminal, lasting=self.owns_process)
        self.progress = Progress(self.terminal)
        self.errors: list[str] = []
        """Run errors that were found before the run began."""
        self._loaded: list[Edge] = []
        self._kept: object = None

    async def conduct(
        self, plan: Plan, *, given: Mapping[int, Attempt] = MappingProxyType({}), resumed: Journal | None = None
    ) -> RunResult:
        """`given` are attempts to record without running them. `resumed` is the run to go on with."""
        record = read_record(resumed.folder) if resumed else None
        done = {*given, *(number for number, each in (record.attempts if record else {}).items() if each.counted)}
        cells = [cell for cell in plan.cells if not done.issuperset(range(cell.first, cell.first + cell.size))]
        check_settings(plan, cells)
        if record and record.ended and record.ended.reason == "finished" and not cells:
            # Nothing will run, so nothing mends them.
            self.errors += record.ended.errors
        executor = self._executor(plan)
        with ExitStack() as stack:
            stack.enter_context(self.interrupts.caught())
            try:
                await self._prepare(executor, cells)
                with open_index(self.root, write=False) as index:
                    estimate = serial_seconds(plan, index, done)
                    mine = record.plan.id if record else ""
                    raised = {key for [key] in index.execute("SELECT DISTINCT key FROM remarks WHERE run != ?", [mine])}
                journal = resumed or stack.enter_context(closing(self._new_journal(plan)))
                scheduler = self._scheduler(plan, journal, executor, given)
                if plan.request.kind != "check":
                    already = f"{len(done):,} {'done' if resumed else 'adopted' if plan.experiments else 'kept'}"
                    self.terminal.show([plan_line(plan, f"run {journal.folder.name}", estimate, already * bool(done))])
                await self._run(plan, scheduler, cells, plan.size - len(done))
            finally:
                await executor.close()
            return await self._conclude(plan, scheduler, journal, raised)

    def _executor(self, plan: Plan) -> Executor:
        if plan.request.executor == "ray":
            from fairtrial.running.ray_executor import RayExecutor

            return RayExecutor(plan, self.progress.note, self.reads)
        return LocalExecutor(plan, self.progress.note)

    async def _prepare(self, executor: Executor, cells: Sequence[Cell]) -> None:
        if cells:
            await self.unless_interrupted(asyncio.ensure_future(executor.prepare(cells)))
        if self.interrupts.received:
            raise KeyboardInterrupt(self.interrupts.received)

    async def unless_interrupted(self, task: asyncio.Future[None]) -> None:
        loop, before = asyncio.get_running_loop(), self.interrupts.on_first
        self.interrupts.on_first = lambda name: (before(name), loop.call_soon_threadsafe(task.cancel))
        try:
            await task
        except asyncio.CancelledError:
            if not self.interrupts.received:
                raise
        finally:
            self.interrupts.on_first = before

    def _new_journal(self, plan: Plan) -> Journal:
        self._loaded = self._loaded or self.reads[:]
        del self.reads[:]
        # A check is no result, so it stays out of `show` and of the history.
        parent = self.root / ".fairtrial" / ("checks" if plan.request.kind == "check" else "runs")
        try:
            return Journal.create(parent, lambda run_id: stored_plan(plan, run_id, self._loaded))
        except OSError as error:
            raise RunError(f"The run cannot be recorded in {parent}: {error.strerror}. Nothing ran.") from None

    def _scheduler(self, plan: Plan, journal: Journal, executor: Executor, given: Mapping[int, Attempt]) -> Scheduler:
        try:
            journal.append(Began(time.time(), plan.request.limits, executor.capacity))
            for number, attempt in given.items():
                journal.append(replace(attempt, id=f"{journal.folder.name}/{number}", ended=0))
        except OSError as error:
            raise RunError(f"The record cannot be written: {error.strerror}. Make room for {journal.folder}.") from None
        self.interrupts.resume_hint = f"Resume with: {self.command} --resume {journal.folder.name}"
        return Scheduler(plan, read_record(journal.folder), journal, executor, self.progress, self.reads)

    async def _run(self, plan: Plan, scheduler: Scheduler, cells: Sequence[Cell], remaining: int) -> None:
        loop = asyncio.get_running_loop()

        def stop(name: SignalName) -> None:
            scheduler.stop(name)
            note = "Stopping: attempts are cleaning up. Press Ctrl-C again to quit at once."
            loop.call_soon_threadsafe(self.terminal.write, [note], "stderr")

        self.interrupts.on_first = stop
        if self.interrupts.received:
            stop(self.interrupts.received)
        several = any(len(planned.cells) > 1 for planned in plan.evaluations)
        experiments = list(dict.fromkeys(cell.experiment for cell in cells if cell.experiment))
        begun = []
        # The user's modules and the plan.
        keep_all_so_far()
        with self.progress.showing(remaining, several, plan.request.kind), watching_for_stalls():
            for experiment in experiments:
                if not scheduler.is_stopped:
                    begun.append(experiment)
                    setup = self._hook(scheduler.fail, f"The setup of {experiment.id}", experiment.setup)
                    await self.unless_interrupted(asyncio.ensure_future(setup))
            await scheduler.run()
            for experiment in reversed(begun):
                await self._hook(self.errors.append, f"The teardown of {experiment.id}", experiment.teardown)

    async def _hook(self, on_error: Callable[[str], None], name: str, hook: object) -> None:
        try:
            if callable(hook):
                await call(hook)
        except (Exception, SystemExit) as error:
            place = place_of(error)
            on_error(f"{name} failed{f' at {place.shown_from(self.root)}' if place else ''}: {summary_of(error)}")

    async def _conclude(self, plan: Plan, scheduler: Scheduler, journal: Journal, raised: set[str]) -> RunResult:
        scheduler.errors += self.errors
        scheduler.write(scheduler.ending())
        # The disk works while the verdict is worked out.
        journal.sync_soon()
        record = scheduler.record
        # On a full disk the ending is in no journal, and it is still to be told.
        record.ended = scheduler.ending()
        result = verdict_of(record)
        if repeated := [remark.key for remark in result.remarks if remark.key in raised]:
            scheduler.write(Repeated(repeated))
            record.repeated = repeated
            result = verdict_of(record)
        model = plan.config.analysis
        if model and plan.request.kind != "check" and result.stopped_by == "finished" and scheduler.may_spend():
            from fairtrial.commands.analysis import analyse

            analysing = analyse(model.provider, record, result, scheduler.write, scheduler.may_spend)
            await self.unless_interrupted(asyncio.ensure_future(analysing))
            result = verdict_of(record)
        keep_summary(record, result)
        if self.owns_process:
            # The process is about to end. In a cycle, a large run is not first freed piece by piece.
            self._kept = (self, record, result)
        return result


def keep_summary(record: Record, result: RunResult) -> None:
    """Both can be made again from the journal, so a full disk loses nothing here."""
    with suppress(OSError):
        (record.folder / "summary.md").write_text(summary(result), encoding="utf-8")
    with open_index(record.root, newest=(record, result)):
        pass
