"""How an attempt ends. The first cause to arrive stands, even if the body catches it, unless the attempt is voided."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import msgspec

from fairtrial.agents.context import Signal
from fairtrial.core.errors import AgentError, InfraError
from fairtrial.core.text import clip
from fairtrial.core.tracebacks import place_of, trace_of
from fairtrial.frontends.base import Retry
from fairtrial.records.format import Outcome, Problem
from fairtrial.running.clock import Clock
from fairtrial.running.events import Settled
from fairtrial.running.timeline import Timeline


class Ending(msgspec.Struct, eq=False):
    """Any thread may settle or interrupt it, and so may a signal handler."""

    loop: asyncio.AbstractEventLoop
    _root: Path
    _timeline: Timeline
    _clock: Clock
    _stop_waiting: Callable[[], None] | None
    settled: Settled | None = None
    signal: Signal = msgspec.field(default_factory=Signal)
    retry: Retry | None = None
    """Set when this try is to be put aside for another."""
    _error: InfraError | AgentError | None = None

    def settle(self, outcome: Outcome, problem: Problem | None = None, stops_run: bool = False) -> None:
        if self.settled is None:
            self.settled = Settled(outcome, problem, stops_run)
            self._timeline.emit(self.settled)

    def settle_on(self, error: InfraError | AgentError, recorded: Problem | None = None) -> None:
        """`recorded` is how an agent's error was stored, when it is replayed."""
        if self.settled:
            return
        self._error = error
        if isinstance(error, AgentError):
            self.settle("fail", recorded or self.problem("agent", str(error), error.__cause__))
        else:
            source = error if error.cause == "reported" else error.__cause__
            self.settle("infra error", self.problem(error.cause, error.message, source), error.stops_run)

    def void(self, error: InfraError) -> None:
        """For what shows only afterwards that the agent had no fair attempt."""
        settled = self.settled
        cause = settled and settled.problem and settled.problem.cause
        if settled and (settled.outcome in ("pass", "fail") or cause in ("agent", "evidence")):
            self.settled = None
        self.settle_on(error)

    def overrule(self, error: InfraError) -> None:
        """Whatever had been settled."""
        self.settled = None
        self.settle_on(error)

    def give_up(self, error: InfraError) -> None:
        self.settle_on(error)
        self.interrupt()

    def start_over(self, retry: Retry) -> None:
        if self.settled is None:
            self.retry = retry
            self.settle("cancelled")
            self.interrupt()

    def interrupt(self) -> None:
        """Stop waiting for the body, and tell the agent to stop."""
        self.signal.set()
        self._clock.end()
        if stop_waiting := self._stop_waiting:
            self.loop.call_soon_threadsafe(stop_waiting)

    def is_agents_error(self) -> bool:
        return isinstance(self._error, AgentError)

    def refuse_more_work(self) -> None:
        if self.settled:
            raise self._error or asyncio.CancelledError

    def problem(self, cause: str, message: str, error: BaseException | None) -> Problem:
        problem = Problem(cause, clip(message, 8000))
        if error and (place := place_of(error)):
            problem.at, problem.trace = place.shown_from(self._root), trace_of(error, self._root)
        return problem

    def let_go(self) -> None:
        """Both refer back to the attempt, which would otherwise wait for a garbage collection."""
        self._error = self._stop_waiting = None
