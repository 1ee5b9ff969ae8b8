"""Folds the events of an attempt into what is stored of it."""

import os
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from fairtrial.core.durations import rounded
from fairtrial.core.events import (
    Asserted,
    Assertion,
    Connected,
    Doing,
    Event,
    Executed,
    Judged,
    Logged,
    Metered,
    ModelCall,
    Phase,
    Scored,
    Spender,
    Tested,
    TraceEvent,
)
from fairtrial.core.secrets import mask, mask_bytes
from fairtrial.core.text import BoundedOutput
from fairtrial.core.turns import NO_USAGE, EgressDecision, Usage
from fairtrial.planning.plan import Job
from fairtrial.records.artifacts import LOG_LIMIT, TakenTurn, store_turns
from fairtrial.records.format import Attempt, Outcome, Problem, StepRecord
from fairtrial.records.journal import Finished
from fairtrial.records.traces import TRACE_FILE, Packer, short_form
from fairtrial.running.events import (
    CleanupFailed,
    Decided,
    Delivered,
    Doubted,
    JudgeFailed,
    Kept,
    Observed,
    Replaying,
    ReuseEvent,
    Settled,
    Stepped,
    TurnEnded,
    UsedCase,
    UsedFile,
)
from fairtrial.running.replay import doubt_in
from fairtrial.running.signs import runner_config, unreachable_line

MOST_DESTINATIONS = 200
MOST_OF_A_TYPE = 2000
"""Of printed lines, commands and connections in a trace. A loop can make millions."""
VOIDING_CAUSES = ("service", "environment", "route", "reported", "replay")
"""With these, even an assertion that had already failed says nothing of the agent.

A refused replay is executed again. If it kept its fails and only its passes were drawn anew, rates would be too low.
"""


class Fold(msgspec.Struct):
    job: Job
    observations: dict[str, Any] = {}
    metered: list[Metered] = []
    _trace: list[TraceEvent] = []
    _assertions: list[Assertion] = []
    _turns: list[TakenTurn] = []
    _steps: tuple[StepRecord, ...] = ()
    _scores: dict[str, Scored] | None = None
    _has_failed: bool = False
    _unpacked: list[ModelCall] = []
    _packer: Packer | None = None
    _settled: Settled | None = None
    _cleanup_error: Problem | None = None
    _delivered: Delivered | None = None
    _log: BoundedOutput | None = None
    _egress: dict[tuple[str, int, bool], EgressDecision] = {}
    _unreachable: str | None = None
    _counts: Counter[type[Event]] | None = None
    _files: dict[str, bytes] | None = None
    _for_reuse: tuple[ReuseEvent, ...] = ()

    def _add_to_trace(self, event: TraceEvent) -> None:
        self._trace.append(event)

    def _add_model_call(self, event: ModelCall) -> None:
        self._unpacked.append(event)
        self._trace.append(event)

    def _add_assertion(self, event: Asserted) -> None:
        if self._settled is None:
            self._has_failed |= event.assertion.status == "failed"
            self._assertions.append(event.assertion)
            self._trace.append(event)

    def _add_score(self, event: Scored) -> None:
        if self._settled is None:
            self._scores = {**(self._scores or {}), event.name: event}
            self._trace.append(event)

    def _add_turn(self, event: TurnEnded) -> None:
        self._turns.append(event.turn)

    def _add_ending(self, event: Settled) -> None:
        self._settled = event

    def _add_usage(self, event: Metered) -> None:
        self.metered.append(event)

    def _add_observation(self, event: Observed) -> None:
        self.observations[event.name] = event.value

    def _add_step(self, event: Stepped) -> None:
        self._steps += (event.step,)

    def _add_file(self, event: Kept) -> None:
        self._files = self._files or {}
        self._files[mask(os.path.normpath(event.name))] = mask_bytes(event.content)

    def _add_delivery(self, event: Delivered) -> None:
        self._delivered = event

    def _add_for_reuse(self, event: ReuseEvent) -> None:
        self._for_reuse += (event,)

    def _add_cleanup_error(self, event: CleanupFailed) -> None:
        self._cleanup_error = event.problem

    def _add_command(self, event: Executed) -> None:
        self._unreachable = self._unreachable or unreachable_line(event.output)
        self._add_within_limit(event)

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

    def pack_ahead(self) -> None:
        """On the attempts' loop, so that less is left to do between this attempt and the next."""
        while self._unpacked:
            self._packer = self._packer or Packer()
            self._packer.add_ahead(self._unpacked.pop(0))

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
        return "fail" if self._has_failed else outcome

    def finished(self, attempt_id: str, outcome: Outcome, seconds: float) -> Finished:
        """Call it once. It lets go of the output and the model calls, which may be megabytes."""
        assert self._settled
        job, case = self.job, self.job.case_key
        trace, taken, log = self._trace, self._turns, self._log
        self._trace, self._turns, self._log = [], [], None

        files, self._files = self._files or {}, None
        has_model_calls = self._unpacked or self._packer
        short_trace = b"" if has_model_calls else short_form(trace)
        if not short_trace:
            files[TRACE_FILE] = (self._packer or Packer()).finish(trace)
            self._packer, self._unpacked = None, []
        attempt = Attempt(
            id=attempt_id,
            case=case,
            n=job.n,
            outcome=outcome,
            carried_from=None,
            assertions=self._assertions,
            turns=store_turns(taken, log.text() if log else "", files, always=outcome != "pass"),
            observations=self.observations.copy(),
            usage=NO_USAGE,
            seconds=rounded(seconds) if seconds > 0 else 0,
            ended=time.time(),
            error=self._settled.problem,
            cleanup_error=self._cleanup_error,
            steps=self._steps,
            scores={},
        )
        if self._scores:
            attempt.scores = {name: each.value for name, each in self._scores.items()}
            attempt.lower_is_better = tuple(name for name, each in self._scores.items() if each.better == "lower")
        if self.metered:
            attempt.usage, attempt.judge_usage = self.usage("agent"), self.usage("judge") or None
        if self._egress:
            attempt.egress = tuple(self._egress.values())
        if self._delivered:
            attempt.delivery = self._delivered.parts or None
            attempt.mcp_start_seconds = self._delivered.mcp_start_seconds or None
            attempt.mcp_listings = self._delivered.mcp_listings or None
        for event in self._for_reuse:
            _note_for_reuse(attempt, event)
        # Only an attempt that has files has more than words.
        if files or self._unreachable:
            self._add_signs(attempt, taken)
        for turn in taken:
            attempt.tool_calls += len(turn.record.tool_calls)
            attempt.built = turn.built
        return Finished(attempt, files, short_trace, self._settled.stops_run)

    def _add_signs(self, attempt: Attempt, taken: list[TakenTurn]) -> None:
        cell = self.job.cell
        if cell.sandbox.isolated:
            outputs = [call.output for turn in taken for call in turn.record.tool_calls if call.command]
            attempt.unreachable = self._unreachable or unreachable_line(*outputs)
        if not cell.agent.trusted:
            attempt.runner_config = runner_config(change for turn in taken for change in turn.diff.changes)


def _note_for_reuse(attempt: Attempt, event: ReuseEvent) -> None:
    match event:
        case UsedCase():
            attempt.used_case = True
        case UsedFile():
            attempt.used_files = {**(attempt.used_files or {}), event.path: event.digest}
        case Decided():
            attempt.verdicts = {**(attempt.verdicts or {}), event.key: event.verdict}
        case JudgeFailed():
            attempt.judge_failed = True
        case Doubted():
            attempt.doubt = event.why
        case Replaying():
            _take_over(attempt, event.original)


def _take_over(attempt: Attempt, original: Attempt) -> None:
    """What a replay has from the agent's work besides its turns."""
    attempt.regraded_from, attempt.used_case = original.id, original.used_case
    if not attempt.turns:
        return
    attempt.usage = original.usage
    if len(attempt.turns) < len(original.turns):
        attempt.usage = sum((turn.usage for turn in attempt.turns), Usage())
    attempt.delivery, attempt.mcp_start_seconds = original.delivery, original.mcp_start_seconds
    attempt.mcp_listings = original.mcp_listings
    attempt.doubt = doubt_in(original)
    egress = {(each.host, each.port, each.allowed): each for each in (*attempt.egress, *original.egress)}
    attempt.egress = tuple(egress.values())


FOLDS: dict[type[Event], Callable[[Fold, Any], None]] = {
    Phase: Fold._add_to_trace,
    Judged: Fold._add_to_trace,
    Tested: Fold._add_to_trace,
    ModelCall: Fold._add_model_call,
    Asserted: Fold._add_assertion,
    Scored: Fold._add_score,
    Logged: Fold._add_line,
    Executed: Fold._add_command,
    Connected: Fold._add_connection,
    Metered: Fold._add_usage,
    Doing: lambda fold, event: None,
    TurnEnded: Fold._add_turn,
    Kept: Fold._add_file,
    Stepped: Fold._add_step,
    Observed: Fold._add_observation,
    Delivered: Fold._add_delivery,
    Replaying: Fold._add_for_reuse,
    UsedCase: Fold._add_for_reuse,
    UsedFile: Fold._add_for_reuse,
    Decided: Fold._add_for_reuse,
    JudgeFailed: Fold._add_for_reuse,
    Doubted: Fold._add_for_reuse,
    Settled: Fold._add_ending,
    CleanupFailed: Fold._add_cleanup_error,
}
"""What each type of event adds."""
