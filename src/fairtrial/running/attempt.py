"""One attempt from start to end: setup, the body, cleanup, and the outcome."""

import asyncio
import time

from fairtrial.authoring.context import Context
from fairtrial.authoring.ledger import Stop, current_ledger
from fairtrial.authoring.plain_asserts import record_failed_assert
from fairtrial.core.calling import call
from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.text import BoundedOutput, clip
from fairtrial.core.tracebacks import place_of, summary_of, trace_of
from fairtrial.core.values import fresh
from fairtrial.planning.plan import Job
from fairtrial.planning.tracking import on_behalf_of
from fairtrial.records.artifacts import store_turns
from fairtrial.records.format import Attempt, Outcome, Problem
from fairtrial.running.clock import TICK, Clock, current_clock
from fairtrial.running.driver import Driver
from fairtrial.running.events import Finished, Purse, Reporter, Stream
from fairtrial.running.signs import runner_config
from fairtrial.running.streams import Lines, current_lines
from fairtrial.running.workbench import Workbench

SIGNAL_GRACE = 2.0
"""For an agent to see its signal and stop by itself, and again to unwind once it is cancelled."""
CLEANUP_SECONDS = 60.0
STALL_SECONDS = 180.0
LOG_LIMIT = 2**20

abandoned: set[asyncio.Task[None]] = set()
"""Work that ignored its cancellation. Nothing waits for it."""


class RunningAttempt:
    def __init__(self, job: Job, bench: Workbench, reporter: Reporter, purse: Purse) -> None:
        self._job, self._root, self._reporter = job, bench.root, reporter
        self._loop = asyncio.get_running_loop()
        self._over = self._loop.create_future()
        self._clock = Clock(job.cell.timeout)
        self._driver = Driver(job, bench, reporter, purse, self._clock, self._interrupt)
        self._lines = Lines(self._printed)
        self._log: BoundedOutput | None = None
        self._cancelled = self._began = False
        self._timed_out_in: str | None = None
        self._error: Problem | None = None
        self._cleanup_error: Problem | None = None

    async def run(self, run_id: str) -> Finished:
        driver = self._driver
        try:
            work = self._loop.create_task(self._work())
            await self._over
            seconds = self._clock.used
            if not work.done():
                await self._wind_down(work)
            await driver.keep_unfinished_turn()
            if self._began and driver.cell.evaluation.cleanup:
                await self._clean_up()
        finally:
            await driver.close()
        self._lines.flush()
        finished = self._finished(f"{run_id}/{self._job.number}", seconds)
        if work.done():
            # These refer back to us. Without them, megabytes of output are freed now and not at some later collection.
            del self._driver, self._lines, driver.ctx, driver.conversation, driver.turns
        return finished

    def check_time(self) -> None:
        if not self._over.done() and self._clock.expired:
            self._time_out()

    def cancel(self) -> None:
        """Safe to call from a signal handler, even while the agent blocks the event loop."""
        if not self._over.done():
            self._cancelled = self._driver.ledger.sealed = True
            self._driver.ctx.signal.set()
            self._clock.end()
            self._loop.call_soon_threadsafe(self._interrupt)

    def _time_out(self) -> None:
        if trouble := self._trouble_behind_timeout():
            self._driver.note_trouble(trouble)
        if not self._driver.ledger.sealed:
            self._timed_out_in = self._driver.phase
        self._interrupt()

    def _interrupt(self) -> None:
        if not self._over.done():
            self._driver.ledger.sealed = True
            self._driver.ctx.signal.set()
            self._clock.end()
            self._over.set_result(None)

    def _claim_task(self, clock: Clock) -> None:
        """From here on, what this task prints, reads and blocks on is this attempt's."""
        current_lines.set(self._lines)
        current_clock.set(clock)
        on_behalf_of.set(f"file:{self._job.cell.evaluation.file}")

    async def _work(self) -> None:
        driver, evaluation = self._driver, self._job.cell.evaluation
        assert evaluation.body
        self._claim_task(self._clock)
        try:
            if driver.ledger.sealed:
                return
            self._began = True
            if evaluation.setup:
                await self._set_up()
            driver.enter_phase("checking")
            current_ledger.set(driver.ledger)
            case = () if self._job.case is None else (fresh(self._job.case),)
            await evaluation.body(Context(driver), *case)
            if driver.in_turn:
                raise RuntimeError("The body ended in the middle of a turn. Is an `await` missing?")
            for matcher, label, place, why in driver.ledger.loose_ends():
                driver.ledger.add(matcher, label, place, None, why)
                self._error = Problem("unchecked", f"A line did not run: {why}.", place.shown_from(self._root))
        except BaseException as error:
            self._body_raised(error)
        finally:
            self.check_time()
            if not self._over.done():
                self._over.set_result(None)

    def _body_raised(self, error: BaseException) -> None:
        driver = self._driver
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if driver.ledger.sealed or isinstance(error, Stop) or self._clock.expired:
            return
        if isinstance(error, InfraError):
            driver.note_trouble(error)
        elif isinstance(error, AssertionError):
            record_failed_assert(driver.ledger, error, driver.cell.evaluation.place)
        else:
            self._error = self._problem("raised", summary_of(error), error)

    async def _set_up(self) -> None:
        driver, setup = self._driver, self._job.cell.evaluation.setup
        assert setup
        driver.enter_phase("setup")
        try:
            state = await call(setup, driver.ctx, on_start=driver.conversation.threads.append)
        except (Exception, SystemExit) as error:
            raise InfraError(summary_of(error), cause="setup") from error
        if state is not None:
            driver.ctx.state = state

    async def _wind_down(self, work: asyncio.Task[None]) -> None:
        threads = self._driver.conversation.threads
        if self._driver.ctx.signal.watched and not threads:
            await asyncio.wait([work], timeout=SIGNAL_GRACE)
        work.cancel()
        await asyncio.wait([work, *threads], timeout=SIGNAL_GRACE)
        if not work.done():
            abandoned.add(work)

    async def _clean_up(self) -> None:
        driver, cleanup = self._driver, self._job.cell.evaluation.cleanup
        assert cleanup
        late = Problem("cleanup", f"It did not finish within {spell(CLEANUP_SECONDS)}.")

        async def clean() -> None:
            self._claim_task(clock)
            try:
                await call(cleanup, driver.ctx)
            except BaseException as error:
                self._cleanup_error = late if clock.expired else self._problem("cleanup", summary_of(error), error)

        self._reporter.phase(self._job, "cleanup")
        clock = Clock(CLEANUP_SECONDS)
        task = self._loop.create_task(clean())
        while not task.done() and not clock.expired:
            await asyncio.wait([task], timeout=TICK)
        if task.cancel():
            abandoned.add(task)
            self._cleanup_error = late

    def _printed(self, stream: Stream, line: str) -> None:
        self._log = self._log or BoundedOutput(LOG_LIMIT)
        self._log.add(f"{line}\n".encode())
        self._reporter.log(self._job, stream, line)

    def _problem(self, cause: str, message: str, error: BaseException | None) -> Problem:
        place = place_of(error) if error else None
        at = place.shown_from(self._root) if place else None
        return Problem(cause, clip(message, 8000), at, trace_of(error, self._root) if error and place else "")

    def _outcome(self) -> tuple[Outcome, Problem | None]:
        driver = self._driver
        trouble = driver.trouble
        if trouble:
            # The ledger was sealed at the trouble, so a failure in it came first and stands.
            problem = self._problem(trouble.cause, trouble.message, trouble.__cause__)
            return "fail" if driver.ledger.failed else "infra error", problem
        if self._timed_out_in is not None:
            what = "The agent" if self._timed_out_in in ("agent", "workflow") else "The attempt"
            at = driver.cell.evaluation.place.shown_from(self._root)
            return "fail", Problem("timeout", f"{what} used up the timeout of {spell(driver.cell.timeout)}.", at)
        if self._cancelled or driver.out_of_budget:
            return "cancelled", Problem("budget", "The run's budget ran out.") if driver.out_of_budget else None
        return "fail" if self._error or driver.ledger.failed else "pass", self._error

    def _trouble_behind_timeout(self) -> InfraError | None:
        driver, timeout = self._driver, self._job.cell.timeout
        if driver.phase == "setup":
            return InfraError(f"The setup used up the timeout of {spell(timeout)}.", cause="setup")
        if driver.judges_asked:
            return InfraError(f"The judge had not answered at the timeout of {spell(timeout)}.", cause="judge")
        if driver.gate and driver.gate.is_stalled(min(timeout / 2, STALL_SECONDS)):
            return InfraError(f"The provider was still silent at the timeout of {spell(timeout)}.", cause="provider")
        return driver.gate.last_failure if driver.gate else None

    def _finished(self, attempt_id: str, seconds: float) -> Finished:
        driver, job = self._driver, self._job
        outcome, error = self._outcome()
        driver.finish_step(outcome)
        turns, artifacts = store_turns(driver.turns, self._log.text() if self._log else "", always=outcome != "pass")
        changes = (change for taken in driver.turns for change in taken.changes)
        attempt = Attempt(
            attempt_id,
            job.case_key,
            job.n,
            outcome,
            None,
            driver.ledger.assertions,
            turns,
            driver.observations,
            driver.usage,
            seconds=round(max(seconds, 0), 4),
            ended=time.time(),
            error=error,
            cleanup_error=self._cleanup_error,
            judge_usage=driver.judge_usage or None,
            tool_calls=sum(len(taken.record.tool_calls) for taken in driver.turns),
            steps=tuple(driver.steps),
            egress=tuple(driver.gate.decisions.values()) if driver.gate else (),
            mcp_start_seconds=driver.conversation.mcp_start_seconds or None,
            unreachable=driver.unreachable if job.cell.sandbox.isolated else None,
            regraded_from=job.cell.replays.get((job.case_key, job.n)),
            runner_config=runner_config(changes) if driver.gate and not job.cell.agent.trusted else (),
        )
        return Finished(attempt, artifacts, stops_run=bool(driver.trouble and driver.trouble.stops_run))
