"""Folds the events of an attempt into what is stored of it."""

import time
from collections import Counter
from typing import Any

from fairtrial.core.events import (
    Asserted,
    Assertion,
    Connected,
    Event,
    Executed,
    Judged,
    Logged,
    Metered,
    ModelCall,
    Phase,
    Spender,
    TraceEvent,
)
from fairtrial.core.text import BoundedOutput
from fairtrial.core.turns import EgressDecision, Usage
from fairtrial.planning.plan import Job
from fairtrial.records.artifacts import TakenTurn, each_call_once, store_turns
from fairtrial.records.format import Attempt, Outcome, Problem, StepRecord
from fairtrial.records.traces import TRACE_FILE, packed, short_form
from fairtrial.running.events import CleanupFailed, Delivered, Finished, Observed, Settled, Stepped, TurnEnded
from fairtrial.running.signs import runner_config, unreachable_line

LOG_LIMIT = 2**20
MOST_DESTINATIONS = 200
MOST_OF_A_TYPE = 2000
"""Of printed lines, commands and connections in a trace. A loop can make millions."""
VOIDING_CAUSES = ("environment", "reported")
"""With these, even an assertion that had already failed says nothing of the agent."""


class Fold:
    def __init__(self, job: Job) -> None:
        self.observations: dict[str, Any] = {}
        self.metered: list[Metered] = []
        self._job = job
        self._trace: list[TraceEvent] = []
        self._assertions: list[Assertion] = []
        self._turns: list[TakenTurn] = []
        self._steps: list[StepRecord] = []
        self._settled: Settled | None = None
        self._cleanup_error: Problem | None = None
        self._delivered: Delivered | None = None
        self._log: BoundedOutput | None = None
        self._egress: dict[tuple[str, int, bool], EgressDecision] = {}
        self._unreachable: str | None = None
        self._counts: Counter[type[Event]] | None = None

    def add(self, event: Event) -> None:
        match event:
            case Phase() | ModelCall() | Judged():
                self._trace.append(event)
            case Asserted() if self._settled is None:
                self._assertions.append(event.assertion)
                self._trace.append(event)
            case TurnEnded():
                self._turns.append(event.turn)
            case Settled():
                self._settled = event
            case Metered():
                self.metered.append(event)
            case Logged():
                self._add_line(event)
            case Executed():
                self._unreachable = self._unreachable or unreachable_line(event.output)
                self._add_within_limit(event)
            case Connected():
                self._add_connection(event)
            case Observed():
                self.observations[event.name] = event.value
            case Stepped():
                self._steps.append(event.step)
            case Delivered():
                self._delivered = event
            case CleanupFailed():
                self._cleanup_error = event.problem

    def _add_line(self, event: Logged) -> None:
        if event.stream != "agent":
            self._log = self._log or BoundedOutput(LOG_LIMIT)
            self._log.add(f"{event.text}\n".encode())
        self._add_within_limit(event)

    def _add_connection(self, event: Connected) -> None:
        key = (event.host, event.port, event.allowed)
        if key not in self._egress and len(self._egress) >= MOST_DESTINATIONS:
            key = ("(others)", 0, event.allowed)
        self._egress.setdefault(key, EgressDecision(*key, reason=event.reason, count=0)).count += 1
        self._add_within_limit(event)

    def _add_within_limit(self, event: Logged | Executed | Connected) -> None:
        if self._counts is None:
            self._counts = Counter()
        self._counts[type(event)] += 1
        count = self._counts[type(event)]
        if count <= MOST_OF_A_TYPE:
            self._trace.append(event)
        elif count == MOST_OF_A_TYPE + 1:
            name = event.__struct_config__.tag
            self._trace.append(Logged("agent", f"[cut: {name} events past the first {MOST_OF_A_TYPE:,}]", at=event.at))

    def usage(self, by: Spender, start: int = 0) -> Usage:
        """`start` is a position in `metered`."""
        total = Usage()
        for each in self.metered[start:]:
            if each.by == by:
                total += each.usage
        return total

    def outcome(self) -> Outcome:
        assert self._settled
        outcome, problem = self._settled.outcome, self._settled.problem
        if outcome == "cancelled" or (problem and problem.cause in VOIDING_CAUSES):
            return outcome
        # It failed before whatever ended the attempt, so that the failure is the agent's in any case.
        for assertion in self._assertions:
            if assertion.status == "failed":
                return "fail"
        return outcome

    def finished(self, attempt_id: str, seconds: float) -> Finished:
        """Call it once. It lets go of the output and the model calls, which may be megabytes."""
        assert self._settled
        job, outcome = self._job, self.outcome()
        trace, taken, log = self._trace, each_call_once(self._turns), self._log
        self._trace, self._turns, self._log = [], [], None

        files = {}
        short_trace = short_form(trace)
        if not short_trace:
            files[TRACE_FILE] = packed(trace)
        turns = store_turns(taken, log.text() if log else "", files, always=outcome != "pass")
        attempt = Attempt(
            id=attempt_id,
            case=job.case_key,
            n=job.n,
            outcome=outcome,
            carried_from=None,
            assertions=self._assertions,
            turns=turns,
            observations=self.observations,
            usage=self.usage("agent"),
            seconds=round(max(seconds, 0), 4),
            ended=time.time(),
            error=self._settled.problem,
            cleanup_error=self._cleanup_error,
            judge_usage=self.usage("judge") or None,
            tool_calls=sum([len(each.record.tool_calls) for each in taken]),
            steps=tuple(self._steps),
            egress=tuple(self._egress.values()),
            regraded_from=job.cell.replays.get((job.case_key, job.n)),
        )
        if self._delivered:
            attempt.delivery = self._delivered.parts or None
            attempt.mcp_start_seconds = self._delivered.mcp_start_seconds or None
        self._add_signs(attempt, taken)
        return Finished(attempt, files, short_trace, self._settled.stops_run)

    def _add_signs(self, attempt: Attempt, taken: list[TakenTurn]) -> None:
        cell = self._job.cell
        outputs = [call.output for turn in taken for call in turn.record.tool_calls if call.command]
        if (self._unreachable or outputs) and cell.sandbox.isolated:
            attempt.unreachable = self._unreachable or unreachable_line(*outputs)
        changes = [change for turn in taken for change in turn.changes]
        if changes and not cell.agent.trusted:
            attempt.runner_config = runner_config(changes)
