"""Starts attempts while there is room and budget, and journals each as it ends."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from fairtrial.core.events import Metered
from fairtrial.core.signals import EXIT_CODES
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.turns import Usage
from fairtrial.planning.plan import Cell, Job
from fairtrial.records.format import Attempt, Ended, Entry, Problem, Spent, StopReason
from fairtrial.records.journal import Finished, Journal
from fairtrial.records.record import Record
from fairtrial.records.sittings import add_sightings
from fairtrial.reuse.present import Present
from fairtrial.running.budget import Totals
from fairtrial.running.events import Executor, LiveEvent, Reporter
from fairtrial.running.ordering import Queue


class Shown(Reporter, Protocol):
    def withdrawn(self, job: Job) -> None:
        """In place of `finished`, for a replay that is not kept."""

    def owed_again(self) -> None:
        """One that had finished will be executed too."""


class Scheduler:
    def __init__(self, present: Present, record: Record, journal: Journal, sitting: int, reporter: Shown) -> None:
        self._present, self._journal, self._sitting, self._reporter = present, journal, sitting, reporter
        self.record = record
        """Kept in step with the journal, which a large run would take long to read again."""
        self._run_id, self._size = record.plan.id, record.plan.size
        self._writing = threading.RLock()
        self._totals = Totals(present.plan.limits, sum(record.spent.values(), Usage()))
        is_regrade = record.plan.request.kind == "regrade"
        self._ended = {number: attempt for number, attempt in record.attempts.items() if attempt.counted or is_regrade}
        self._executor: Executor | None = None
        self._next: Callable[[], Job | None] = lambda: None
        self._keeps: Callable[[Job, Attempt], bool] | None = None
        """Set while the attempts are replays."""
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._running = 0
        self._finished: list[tuple[Job, Callable[[], Finished]]] = []
        self._will_record = False
        self._idle = asyncio.Event()
        self._stop: tuple[StopReason, str] | None = None
        self.errors: list[str] = []

    @property
    def settled(self) -> set[int]:
        """The attempts that this sitting will not run, or not run again."""
        return set(self._ended)

    async def replay(self, executor: Executor, jobs: Sequence[Job], keeps: Callable[[Job, Attempt], bool]) -> None:
        """One that is not kept is still owed."""
        waiting = iter(jobs)
        self._next, self._keeps = lambda: next(waiting, None), keeps
        await self._run(executor)

    async def execute(self, executor: Executor, reruns: Sequence[int], cells: Collection[Cell]) -> None:
        """All that is still owed in these cells."""
        self._next, self._keeps = Queue(self._present.plan, self._ended, self._skip, reruns, cells).next, None
        await self._run(executor)

    async def _run(self, executor: Executor) -> None:
        self._executor = executor
        self._idle.clear()
        ticker = self._loop.create_task(self._tick())
        self._start_attempts()
        await self._idle.wait()
        ticker.cancel()
        self._executor = None

    async def _tick(self) -> None:
        """Time can run out, and a cluster can grow, while every attempt is in the middle of its work."""
        while not self._totals.out_of_time():
            await asyncio.sleep(0.1)
            self._start_attempts()
        self.stop("budget", self._totals.out_of_time() or "")

    def stop(self, reason: StopReason, note: str = "", *, cancel: bool = True) -> None:
        """Start nothing more. Safe to call from a signal handler."""
        if self._stop is None or reason in EXIT_CODES:
            self._stop = reason, note
        if cancel and self._executor:
            self._executor.cancel()

    @property
    def is_stopped(self) -> bool:
        return self._stop is not None

    def end(self) -> None:
        with suppress(OSError):
            self._write_sightings()
        self.write(self._ending())
        # The disk works while the verdict is worked out.
        self._journal.sync_soon()
        # On a full disk the ending is in no journal, and it is still to be told.
        self.record.ended = self._ending()

    def _ending(self) -> Ended:
        reason, note = self._stop or ("finished", "")
        return Ended(time.time(), reason, note, self.errors)

    def emit(self, job: Job, event: LiveEvent) -> None:
        if type(event) is Metered:
            with self._writing:
                self._totals.usage += event.usage
                self.write(Spent(event.usage, event.by))
        else:
            self._reporter.show_event(job, event)

    def may_spend(self) -> bool:
        # The time too, since an agent that waits for its model may be blocking the loop on which we tick.
        return not (self._totals.out_of_money() or self._totals.out_of_time())

    def write(self, entry: Entry) -> None:
        try:
            self._journal.append(entry)
            self.record.add(entry)
        except OSError as error:
            self._cannot_write(error)

    def _cannot_write(self, error: OSError) -> None:
        # An attempt that cannot be recorded is money thrown away.
        self.fail(f"The record cannot be written: {error.strerror}. Make room for {self._journal.folder}.")

    def fail(self, message: str) -> None:
        if message not in self.errors:
            self.errors.append(message)
        self.stop("error")

    def _start_attempts(self) -> None:
        executor = self._executor
        while executor and not self._stop and self._running < (executor.capacity or 1) and (job := self._next()):
            # A replay pays for no agent, so it is no attempt to the budget.
            if refusal := self._totals.out_of_money() if self._keeps else self._totals.refusal():
                self.stop("budget", refusal, cancel=False)
                break
            executor.start(job, self._run_id, self)
            self._totals.attempts += not self._keeps
            self._running += 1
            self._reporter.started(job)
        if not self._running:
            self._idle.set()

    def finish(self, job: Job, result: Callable[[], Finished]) -> None:
        """Attempts that end in one turn of the loop are folded and recorded together, with one write.

        The same code run back to back is much quicker than in turn with other code.
        """
        self._finished.append((job, result))
        if not self._will_record:
            self._record_soon()

    def _record_soon(self) -> None:
        self._will_record = True
        self._loop.call_soon(self._record_and_go_on, context=self._context)

    def lose(self, job: Job, error: Exception) -> None:
        self._running -= 1
        self.fail(f"{job.cell.evaluation.id} could not be run: {summary_of(error)}")
        self._start_attempts()

    def _record_and_go_on(self) -> None:
        ended, self._finished, self._will_record = self._finished, [], False
        if not ended:
            return
        batch = []
        for job, result in ended:
            try:
                batch.append((job, result()))
            except Exception as error:
                self.lose(job, error)
        self._running -= len(batch)
        try:
            self._record(self._kept(batch) if self._keeps else batch)
            self._start_attempts()
            # Queued after their first steps, so those that end at once are recorded in the same turn of the loop.
            self._record_soon()
        except Exception as error:
            self.fail(f"The run could not go on: {summary_of(error)}")
            self._start_attempts()

    def _kept(self, replays: list[tuple[Job, Finished]]) -> list[tuple[Job, Finished]]:
        assert self._keeps
        kept = []
        for job, finished in replays:
            if self._keeps(job, finished.attempt):
                kept.append((job, finished))
            else:
                self._reporter.withdrawn(job)
        return kept

    def _write_sightings(self) -> None:
        self._present.report_sightings(lambda new: add_sightings(self._journal.folder, self._sitting, new))

    def _record(self, batch: list[tuple[Job, Finished]]) -> None:
        try:
            # Before the attempts, or a kill could leave a result that seems to depend on less than it does.
            self._write_sightings()
            for job, finished in batch:
                attempt = finished.attempt
                attempt.sitting, attempt.sightings = self._sitting, self._present.reported
                if job.number > self._size:
                    attempt.rerun_of = f"{self._run_id}/{job.number - self._size}"
            self._journal.add_attempts([finished for _, finished in batch])
        except OSError as error:
            if len(batch) == 1:
                return self._cannot_write(error)
            # There may be room for some of them.
            for each in batch:
                self._record([each])
            return
        for job, finished in batch:
            attempt = finished.attempt
            self.record.add_attempt(job.number, attempt)
            self._ended[job.number] = attempt
            self._reporter.finished(job, attempt)
            if attempt.outcome == "cancelled":
                self.stop("budget", self._totals.out_of_money() or self._totals.out_of_time() or "", cancel=False)
            elif finished.stops_run and attempt.error:
                self.stop("error", f"No later attempt could succeed: {attempt.error.message}", cancel=False)

    def withdraw(self, job: Job, why: Problem) -> None:
        """A recorded regrade is owed again. Its line says so, for a later run too."""
        regraded = self._ended.pop(job.number)
        aside = Attempt.empty(regraded.id, regraded.case, regraded.n, "skipped", why)
        self.write(replace(aside, regraded_from=regraded.regraded_from, sitting=self._sitting))
        self._reporter.owed_again()

    def _skip(self, job: Job) -> None:
        why = Problem("decided", "The comparison was already decided.")
        skipped = Attempt.empty(f"{self._run_id}/{job.number}", job.case_key, job.n, "skipped", why)
        self._record([(job, Finished(skipped, {}))])
