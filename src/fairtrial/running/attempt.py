"""One attempt from start to end: setup, the body, cleanup, and what is stored."""

import asyncio
from contextlib import suppress

from fairtrial import frontends
from fairtrial.authoring.context import Context
from fairtrial.authoring.ledger import Ledger, RequirementFailed, current_ledger
from fairtrial.authoring.plain_asserts import record_failed_assert
from fairtrial.core.audits import on_behalf_of
from fairtrial.core.calling import Lane, call, current_lane
from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Logged
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.values import fresh
from fairtrial.frontends.base import Retry, current_attempt
from fairtrial.planning.plan import Job
from fairtrial.records.format import Problem
from fairtrial.records.journal import Finished
from fairtrial.running.clock import TICK, Clock, current_clock
from fairtrial.running.driver import Driver
from fairtrial.running.ending import Ending
from fairtrial.running.events import CleanupFailed, Sink
from fairtrial.running.fold import Fold
from fairtrial.running.lease import Lease
from fairtrial.running.streams import Lines, current_lines
from fairtrial.running.timeline import Timeline
from fairtrial.running.timeout import Overrun
from fairtrial.running.workbench import Workbench

SIGNAL_GRACE = 2.0
"""For an agent to see its signal and stop by itself, and again to unwind once it is cancelled."""
CLEANUP_SECONDS = 60.0

abandoned: set[asyncio.Task[None]] = set()
"""Work that ignored its cancellation. Nothing waits for it."""


class RunningAttempt:
    """The body has a task of its own. What must be awaited after it has another, since the body may never return."""

    def __init__(
        self,
        job: Job,
        run_id: str,
        bench: Workbench,
        sink: Sink,
        running: set["RunningAttempt"],
        retry: Retry | None = None,
    ) -> None:
        """It starts at once, and stays in `running` until the sink has its result."""
        self._job, self._evaluation, self._run_id = job, job.cell.evaluation, run_id
        self._bench, self._sink, self._running = bench, sink, running
        self._timeline = Timeline(Fold(job), sink)
        self._clock = Clock(job.cell.timeout)
        self._ending = Ending(bench.loop, bench.root, self._timeline, self._clock, self._stop_waiting)
        self._lease = Lease(job.cell, bench, self._timeline, self._clock, self._ending, sink)
        self._driver = Driver(job, self._lease, self._timeline, self._clock, self._ending)
        if retry:
            self._driver.retry = retry
            self._timeline.emit(Logged("stderr", f"This attempt was started again: {retry.why}"))
        self._lane, self._lines = Lane(), Lines(self._timeline.emit)
        self._overrun: Overrun | None = None
        self._began = self._body_ended = self._is_left_running = False
        self._seconds: float | None = None
        """Set when the body has ended, or is no longer waited for."""
        self._task = bench.start_task(self._work())
        running.add(self)

    def cancel(self) -> None:
        """Safe to call from a signal handler, even while the agent blocks the event loop."""
        self._ending.retry = None
        if self._seconds is None:
            self._ending.settle("cancelled")
            self._ending.interrupt()

    def pack_ahead(self) -> None:
        """Not for an agent in this process, since thousands of those may run, and packing takes memory."""
        if self._job.cell.agent.provider:
            # The same error comes again when the attempt is stored, and is reported then.
            with suppress(Exception):
                self._timeline.fold.pack_ahead()

    # The body

    def _claim_task(self, clock: Clock) -> None:
        """From here on, what this task prints, reads and blocks on is this attempt's."""
        current_lines.set(self._lines)
        current_clock.set(clock)
        current_lane.set(self._lane)
        current_attempt.set(self._driver)
        on_behalf_of.set(self._evaluation.id)

    async def _work(self) -> None:
        ledger, problem = Ledger(self._bench.root_name, self._timeline.emit, self._ending.settle_on), None
        self._claim_task(self._clock)
        try:
            if self._ending.settled is None:
                self._began = True
                problem = await self._run_body(ledger)
        except BaseException as error:
            problem = self._body_raised(error, ledger)
        if self._seconds is not None:
            return
        self._seconds = self._clock.used
        if self._seconds >= self._clock.limit:
            self._time_out()
        self._body_ended = self._ending.settled is None
        self._ending.settle("fail" if problem else "pass", problem)
        # Most attempts in this process leave nothing to wait for, and a second task would cost them a tenth more.
        has_more_to_do = self._evaluation.cleanup or self._ending.retry or self._driver.turns.has_more_to_do()
        if has_more_to_do or not self._lease.close_if_unused():
            self._task = self._bench.start_task(self._wind_up(None))
        else:
            self._sink.finish(self._job, self._result)

    async def _run_body(self, ledger: Ledger) -> Problem | None:
        body, problem = self._evaluation.body, None
        assert body
        if self._job.cell.environment.services:
            await self._lease.box()
        if self._evaluation.setup:
            await self._set_up()
            self._timeline.enter("checking")
        current_ledger.set(ledger)
        if self._job.case is None:
            await body(Context(self._driver))
        else:
            await body(Context(self._driver), fresh(self._job.case))
        for matcher, label, place, why in ledger.loose_ends():
            ledger.add(matcher, label, place, None, why)
            problem = Problem("unchecked", f"A line did not run: {why}.", place.shown_from(self._bench.root))
        if self._driver.turns.under_way and not problem:
            raise RuntimeError("The body ended in the middle of a turn. Is an `await` missing?")
        return problem

    def _body_raised(self, error: BaseException, ledger: Ledger) -> Problem | None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._ending.settled or isinstance(error, RequirementFailed) or self._clock.expired:
            return None
        if isinstance(error, InfraError):
            self._ending.settle_on(error)
            return None
        if isinstance(error, AssertionError):
            record_failed_assert(ledger, error, self._evaluation.place)
            return None
        for front_end in frontends.in_use:
            if mistake := front_end.mistake_in(error, self._evaluation, self._job.case):
                mistake.__cause__ = error
                self._ending.settle_on(mistake)
                return None
        return self._ending.problem("raised", summary_of(error), error)

    async def _set_up(self) -> None:
        setup, ctx = self._evaluation.setup, self._driver.ctx
        assert setup
        self._timeline.enter("setup")
        try:
            state = await call(setup, ctx)
        except InfraError:
            raise
        except (Exception, SystemExit) as error:
            raise InfraError(summary_of(error), cause="setup") from error
        if state is not None:
            ctx.state = state

    # The timeout

    def check_time(self) -> None:
        if self._seconds is not None or not self._clock.expired:
            self._overrun = None
        # The route's thread may give time back at any moment, so the clock is read again.
        elif not self._current_overrun().may_yet_be_the_providers() and self._clock.expired:
            self._time_out()

    def _current_overrun(self) -> Overrun:
        self._overrun = self._overrun or Overrun(self._job.cell.timeout, self._clock, self._lease, self._driver)
        return self._overrun

    def _time_out(self) -> None:
        if error := self._current_overrun().others_delay(self._timeline.phase):
            self._ending.settle_on(error)
        elif self._driver.turns.is_preparing:
            why = f"A function for one of the agent's options took more than {spell(self._job.cell.timeout)}."
            self._ending.settle_on(InfraError(why, cause="setup"))
        elif self._driver.turns.cut_short():
            return
        else:
            who = "The agent" if self._driver.turns.under_way else "The attempt"
            message = f"{who} used up the timeout of {spell(self._job.cell.timeout)}."
            self._ending.settle(
                "fail", Problem("timeout", message, self._evaluation.place.shown_from(self._bench.root))
            )
        self._ending.interrupt()

    # The end

    def _stop_waiting(self) -> None:
        if self._seconds is None:
            self._seconds = self._clock.used
            self._task = self._bench.start_task(self._wind_up(self._task))

    async def _wind_up(self, work: asyncio.Task[None] | None) -> None:
        """`work` is the body's task, if that is still running."""
        try:
            try:
                if work:
                    await self._stop(work)
                await self._driver.turns.finish(self._body_ended)
                if self._began and self._evaluation.cleanup:
                    await self._clean_up()
            finally:
                await self._lease.close()
        except Exception as error:
            self._running.discard(self)
            if self._driver.remote:
                self._driver.remote.close()
            self._sink.lose(self._job, error)
        else:
            self._is_left_running = work in abandoned
            if retry := self._ending.retry:
                self._result()
                RunningAttempt(self._job, self._run_id, self._bench, self._sink, self._running, retry)
            else:
                self._sink.finish(self._job, self._result)

    def _result(self) -> Finished:
        assert self._seconds is not None
        fold = self._timeline.fold
        self._running.discard(self)
        self._lane.close()
        if self._driver.remote:
            self._driver.remote.close()
        self._lines.flush()
        outcome = fold.outcome()
        self._driver.finish_step(outcome)
        finished = fold.finished(f"{self._run_id}/{self._job.number}", outcome, self._seconds)
        self._ending.let_go()
        if not self._is_left_running:
            self._driver.let_go()
        return finished

    async def _stop(self, work: asyncio.Task[None]) -> None:
        threads = set(self._lane.running)
        if self._ending.signal.watched and not threads:
            await asyncio.wait([work], timeout=SIGNAL_GRACE)
        work.cancel()
        await asyncio.wait([work, *threads], timeout=SIGNAL_GRACE)
        if not work.done():
            abandoned.add(work)

    async def _clean_up(self) -> None:
        cleanup, clock = self._evaluation.cleanup, Clock(CLEANUP_SECONDS)
        assert cleanup

        async def clean() -> None:
            self._claim_task(clock)
            try:
                await call(cleanup, self._driver.ctx)
            except BaseException as error:
                if isinstance(error, InfraError) and error.cause == "reported":
                    self._ending.void(error)
                elif not clock.expired:
                    self._timeline.emit(CleanupFailed(self._ending.problem("cleanup", summary_of(error), error)))

        self._timeline.enter("cleanup")
        task = asyncio.create_task(clean())
        while not task.done() and not clock.expired:
            await asyncio.wait([task], timeout=TICK)
        if task.cancel():
            abandoned.add(task)
        if clock.expired:
            late = Problem("cleanup", f"It did not finish within {spell(CLEANUP_SECONDS)}.")
            self._timeline.emit(CleanupFailed(late))
