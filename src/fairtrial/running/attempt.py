"""One attempt from start to end: setup, the body, cleanup, and what is stored."""

import asyncio

from fairtrial.authoring.context import Context
from fairtrial.authoring.ledger import Ledger, RequirementFailed, current_ledger
from fairtrial.authoring.plain_asserts import record_failed_assert
from fairtrial.core.calling import Lane, call, current_lane
from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Logged, Stream
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.values import fresh
from fairtrial.planning.plan import Job
from fairtrial.planning.tracking import on_behalf_of
from fairtrial.records.format import Problem
from fairtrial.running.clock import TICK, Clock, current_clock
from fairtrial.running.driver import Driver
from fairtrial.running.ending import Ending
from fairtrial.running.events import CleanupFailed, Finished, Sink
from fairtrial.running.lease import Lease
from fairtrial.running.streams import Lines, current_lines
from fairtrial.running.timeline import Timeline
from fairtrial.running.workbench import Workbench

SIGNAL_GRACE = 2.0
"""For an agent to see its signal and stop by itself, and again to unwind once it is cancelled."""
CLEANUP_SECONDS = 60.0
STALL_SECONDS = 180.0

abandoned: set[asyncio.Task[None]] = set()
"""Work that ignored its cancellation. Nothing waits for it."""


class RunningAttempt:
    def __init__(self, job: Job, bench: Workbench, sink: Sink) -> None:
        self._job, self._evaluation, self._root = job, job.cell.evaluation, bench.root
        timeline = self._timeline = Timeline(job, sink)
        self._clock = Clock(job.cell.timeout)
        self._ending = Ending(bench.root, bench.loop, timeline, self._clock)
        self._lease = Lease(job.cell, bench, timeline, self._clock, self._ending, sink.may_spend)
        self._driver = Driver(job, self._lease, timeline, self._clock, self._ending)
        self._lane = Lane()
        self._began = self._body_ended = self._was_stalled = False

        def printed(stream: Stream, line: str) -> None:
            timeline.emit(Logged(stream, line))

        self._lines = Lines(printed)

    async def run(self, run_id: str) -> Finished:
        driver, fold = self._driver, self._timeline.fold
        try:
            work = asyncio.Task(self._work(), loop=self._ending.loop, name="attempt")
            await self._ending.interrupted
            seconds = self._clock.used
            if not work.done():
                await self._wind_down(work)
            await driver.turns.finish(self._body_ended)
            if self._began and self._evaluation.cleanup:
                await self._clean_up()
        finally:
            self._lane.close()
            await self._lease.close()
        self._lines.flush()
        outcome = fold.outcome()
        driver.finish_step(outcome)
        if work.done():
            driver.let_go()
            self._ending.forget_error()
        return fold.finished(f"{run_id}/{self._job.number}", outcome, seconds)

    def cancel(self) -> None:
        """Safe to call from a signal handler, even while the agent blocks the event loop."""
        if not self._ending.interrupted.done():
            self._ending.settle("cancelled")
            self._ending.interrupt()

    # The body

    def _claim_task(self, clock: Clock) -> None:
        """From here on, what this task prints, reads and blocks on is this attempt's."""
        current_lines.set(self._lines)
        current_clock.set(clock)
        current_lane.set(self._lane)
        on_behalf_of.set(f"file:{self._evaluation.file}")

    async def _work(self) -> None:
        ledger, problem = Ledger(str(self._root), self._timeline.emit, self._ending.settle_on), None
        self._claim_task(self._clock)
        try:
            if self._ending.settled is None:
                self._began = True
                problem = await self._run_body(ledger)
        except BaseException as error:
            problem = self._body_raised(error, ledger)
        finally:
            if self._clock.expired:
                self._time_out()
            self._body_ended = self._ending.settled is None
            self._ending.settle("fail" if problem else "pass", problem)
            self._ending.stop_waiting()

    async def _run_body(self, ledger: Ledger) -> Problem | None:
        body, problem = self._evaluation.body, None
        assert body
        if self._evaluation.setup:
            await self._set_up()
            self._timeline.enter("checking")
        current_ledger.set(ledger)
        if self._job.case is None:
            await body(Context(self._driver))
        else:
            await body(Context(self._driver), fresh(self._job.case))
        if self._driver.turns.under_way:
            raise RuntimeError("The body ended in the middle of a turn. Is an `await` missing?")
        for matcher, label, place, why in ledger.loose_ends():
            ledger.add(matcher, label, place, None, why)
            problem = Problem("unchecked", f"A line did not run: {why}.", place.shown_from(self._root))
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
        if not self._clock.expired:
            self._was_stalled = False
        elif not self._ending.interrupted.done() and not self._may_yet_be_the_providers():
            # The route's thread may have given time back since.
            if self._clock.expired:
                self._time_out()

    def _may_yet_be_the_providers(self) -> bool:
        """A call that was silent when the time ran out still is. Should it fail, its time is given back."""
        silence = self._silence()
        self._was_stalled |= silence > self._longest_silence()
        return self._clock.overrun < silence <= min(self._job.cell.timeout, STALL_SECONDS)

    def _silence(self) -> float:
        route = self._lease.started_route
        return max(route.silent_for(), self._driver.turns.silent_for()) if route else 0

    def _longest_silence(self) -> float:
        return min(self._job.cell.timeout / 2, STALL_SECONDS)

    def _time_out(self) -> None:
        timeout = f"the timeout of {spell(self._job.cell.timeout)}"
        if error := self._others_delay(timeout):
            self._ending.settle_on(error)
        else:
            who = "The agent" if self._driver.turns.under_way else "The attempt"
            at = self._evaluation.place.shown_from(self._root)
            self._ending.settle("fail", Problem("timeout", f"{who} used up {timeout}.", at))
        self._ending.interrupt()

    def _others_delay(self, timeout: str) -> InfraError | None:
        if self._timeline.phase == "setup":
            return InfraError(f"The setup used up {timeout}.", cause="setup")
        if self._driver.judges_asked:
            return InfraError(f"The judge had not answered at {timeout}.", cause="judge")
        if self._was_stalled or self._silence() > self._longest_silence():
            return InfraError(f"The provider was still silent at {timeout}.", cause="provider")
        return self._driver.turns.provider_error()

    # The end

    async def _wind_down(self, work: asyncio.Task[None]) -> None:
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
