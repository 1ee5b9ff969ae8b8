"""What a body and an agent may ask of their attempt. Each request becomes events, or goes to the part that owns it."""

import asyncio
import sys
import time
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.agents.context import AgentContext, Command, ModelAccess
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.merging import OWN_COMMAND
from fairtrial.authoring.ledger import current_ledger
from fairtrial.authoring.scoring import add_score
from fairtrial.core.answers import note_hidden
from fairtrial.core.audits import UPLOAD
from fairtrial.core.callers import relative
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.events import Executed, Judged
from fairtrial.core.measures import Better
from fairtrial.core.secrets import mask
from fairtrial.core.text import clip
from fairtrial.core.trees import digest, tree_digest
from fairtrial.core.turns import ExecResult, Message, ToolCall, Turn
from fairtrial.core.values import fresh, plain
from fairtrial.frontends.base import Closing, Retry
from fairtrial.grading import PUT_BACK
from fairtrial.judging.judge import JudgeRequest, Verdict
from fairtrial.planning.plan import Job
from fairtrial.records.artifacts import brief_value
from fairtrial.records.format import Outcome, StepRecord
from fairtrial.route.provider import Provider
from fairtrial.running.clock import Clock, current_clock
from fairtrial.running.delivery import has_parts_to_deliver
from fairtrial.running.ending import Ending
from fairtrial.running.events import Decided, JudgeFailed, Observed, Replaying, Stepped, UsedCase, UsedFile
from fairtrial.running.lease import Lease
from fairtrial.running.timeline import Timeline
from fairtrial.running.turns import Turns
from fairtrial.running.verdicts import Verdicts, as_stored
from fairtrial.sandboxes.box import Box

if TYPE_CHECKING:
    from fairtrial.frontends.stage import Stage
    from fairtrial.grading.given import Prepared
    from fairtrial.grading.request import TestRequest
    from fairtrial.grading.results import TestResults

MOST_OBSERVATIONS = 200
TRACED_TEXT = 4000


class Driver:
    def __init__(self, job: Job, lease: Lease, timeline: Timeline, clock: Clock, ending: Ending) -> None:
        cell = job.cell
        self._clock = clock
        self.retry: Retry | None = None
        self.remote: Closing | None = None
        self.loop = ending.loop
        self.ctx = AgentContext(
            self, job.case, job.n, fresh(cell.flags) if cell.experiment else {}, cell.environment, ending.signal
        )
        self._conversation = Conversation(cell.agent, self.ctx, lease, timeline.emit, cell.reference)
        has_parts = has_parts_to_deliver(cell.agent, self._conversation)
        self.judges_asked = 0
        self._judge, self._lease, self._timeline, self._ending = cell.judge, lease, timeline, ending
        self._cell = cell
        self._step: str | None = None
        self._writes: dict[str, tuple[bytes | Path, int]] = {}
        self._has_preparing_commands = self._has_later_commands = False
        self._prepared: Prepared | None = None
        self._verdicts: Verdicts | None = None
        if cell.agent.is_live:
            history = self.ctx.history
            self.turns = Turns(cell.agent, self._conversation, lease, timeline, clock, ending, history, has_parts)
        else:
            self.turns = self._replayed_turns(job)

    def _replayed_turns(self, job: Job) -> Turns:
        from fairtrial.running.replay import Replay
        from fairtrial.running.replayed_turns import ReplayedTurns

        replay = job.cell.agent
        assert isinstance(replay, Replay)
        original, verdicts = replay.recorded[job.case_key, job.n]
        self._verdicts = Verdicts(verdicts)
        self._timeline.emit(Replaying(original))
        return ReplayedTurns(
            _agent=replay,
            _conversation=self._conversation,
            _lease=self._lease,
            _timeline=self._timeline,
            _clock=self._clock,
            _ending=self._ending,
            _history=self.ctx.history,
            _checks_delivery=False,
            _replay=replay,
            _original=original,
        )

    def take_turn(self, given: Any, resuming: bool) -> Coroutine[Any, Any, Turn]:
        phase = "workflow" if self._step else "agent"
        if self._has_preparing_commands and not self.ctx.history:
            return self._take_prepared_turn(given, resuming, phase)
        return self.turns.take(given, resuming, phase)

    async def _take_prepared_turn(self, given: Any, resuming: bool, phase: str) -> Turn:
        from fairtrial.grading.given import Prepared

        with self._clock.paused():
            self._prepared = await Prepared.of(await self.box())
        return await self.turns.take(given, resuming, phase)

    async def box(self) -> Box:
        box = await self._lease.box()
        return self.turns.guarded(box)

    async def model_access(self, provider: Provider) -> ModelAccess:
        return await self._lease.model_access(provider)

    def saw_command(self, command: Command, result: ExecResult, started: float, by_agent: bool) -> None:
        if by_agent and self.turns.is_preparing:
            self._trace_command(result, started)
            return
        if by_agent and self.turns.under_way:
            call = ToolCall(
                name=OWN_COMMAND,
                input={"command": result.command},
                output=clip(result.stdout + result.stderr, 2**16),
                failed=not result,
                kind="shell",
                command=result.command,
                exit_code=result.exit_code,
            )
            self._conversation.notes.seen.append(Message("tool", tool_call=call, at=started))
            return
        self._trace_command(result, started)
        self.turns.deeds().ran(command, result)
        if not self.ctx.history:
            # Before the first turn, a command prepares the workspace as a written file does.
            self._note_given(mask(result.command))
            self._has_preparing_commands = True
        else:
            self._has_later_commands = True

    def _trace_command(self, result: ExecResult, started: float) -> None:
        executed = Executed(
            at=started,
            command=clip(result.command, TRACED_TEXT),
            exit_code=result.exit_code,
            output=clip(result.stdout + result.stderr, TRACED_TEXT),
            seconds=round(time.monotonic() - started, 4),
            timed_out=result.timed_out,
        )
        self._timeline.emit(executed)

    def saw_read(self, content: bytes | None, by_agent: bool) -> None:
        if not (by_agent and self.turns.under_way):
            self.turns.deeds().saw(content)

    def saw_case_read(self) -> None:
        self._timeline.emit(UsedCase())

    def saw_write(self, path: str, content: bytes | Path, by_agent: bool) -> None:
        if by_agent and isinstance(content, Path):
            sys.audit(UPLOAD, content)
        if not (by_agent and self.turns.under_way):
            self.turns.deeds()
            self._writes.pop(path, None)
            self._writes[path] = (content, len(self.ctx.history))
        if not by_agent:
            written = tree_digest(content) if isinstance(content, Path) else digest(content)
            self._note_given(f"{path} {written}")
            if isinstance(content, Path):
                self._note_used(content, written)

    def _note_used(self, source: Path, content: str) -> None:
        self._timeline.emit(UsedFile(relative(str(source), self._lease.root), content))

    def _note_given(self, what: str) -> None:
        self._conversation.given = digest(f"{self._conversation.given} {what}")

    async def run_tests(self, request: "TestRequest") -> "TestResults":
        from fairtrial.grading.given import Given
        from fairtrial.grading.grader import Grader
        from fairtrial.grading.task import Task

        self._ending.refuse_more_work()
        cell = self._cell
        try:
            with self._clock.paused():
                sources = [source for source in request.files.values() if isinstance(source, Path)]
                for source in sources:
                    note_hidden(source)
                for source in sources:
                    # The grader says what is wrong with one that cannot be read.
                    with suppress(OSError):
                        self._note_used(source, await asyncio.to_thread(tree_digest, source))
                box = await self.box()
                await box.guard.note_tests(len(self.ctx.history))
                rules = cell.environment.rules if cell.environment else ""
                prompts = "\n".join(turn.prompt for turn in self.ctx.history)
                grader = Grader(
                    request=request,
                    timeout=request.timeout or cell.timeout,
                    agents_box=box,
                    fresh_box=self._lease.fresh_box,
                    services=self._cell.environment.services,
                    environment_key=(self.loop, cell.sandbox, cell.environment, repr([cell.env, cell.egress])),
                    given=Given(self._writes, len(self.ctx.history), self._prepared, box),
                    task=Task(text=f"{prompts}\n{rules}", prompts=prompts),
                    turn_diffs=[turn.diff for turn in self.ctx.history] if self._has_later_commands else None,
                    saw_command=self._trace_command,
                )
                results = await grader.grade()
        except InfraError as error:
            self.give_no_verdict(error)
            raise
        self._timeline.emit(results.as_event())
        if results.put_back:
            self._timeline.emit(Observed(PUT_BACK, [clip(path, 200) for path in results.put_back[:50]]))
        return results

    def stage(self) -> "Stage":
        from fairtrial.running.staging import Staging

        return Staging(
            sandbox=self._cell.sandbox,
            timeout=self._cell.timeout,
            _trace=self._trace_command,
            _observe=self.observe,
            _lease=self._lease,
            _turns=self.turns,
            _clock=self._clock,
            _timeline=self._timeline,
        )

    def give_no_verdict(self, error: InfraError) -> None:
        self._ending.settle_on(error)

    @property
    def cases(self) -> Sequence[Mapping[str, Any]] | None:
        return self._cell.settings.cases

    def current_clock(self) -> Clock:
        return current_clock.get() or self._clock

    def give_up(self, error: InfraError) -> None:
        self._ending.give_up(error)

    def start_over(self, retry: Retry) -> None:
        self._ending.start_over(retry)

    async def ask_judge(self, request: JudgeRequest) -> Verdict:
        self._ending.refuse_more_work()
        token = current_ledger.set(None)
        self.judges_asked += 1
        self._timeline.enter("judging")
        try:
            if self._judge is None:
                raise InfraError("c.judge() needs a judge. Set judge= on the evaluation.", cause="judge")
            self._verdicts = self._verdicts or Verdicts({})
            key = self._verdicts.next_key(request)
            verdict = self._verdicts.recorded(key, request)
            if verdict is None:
                verdict = await self._judge.decide(request, self._lease.route)
        except InfraError as error:
            self._timeline.emit(JudgeFailed())
            self._ending.settle_on(error)
            raise
        finally:
            self.judges_asked -= 1
            current_ledger.reset(token)
        self._timeline.emit(Decided(key, as_stored(verdict)))
        question, reason = clip(request.question, TRACED_TEXT), clip(verdict.reason, TRACED_TEXT)
        self._timeline.emit(Judged(question, verdict.passed, reason, verdict.score))
        self._timeline.enter("agent" if self.turns.under_way else "checking")
        return verdict

    def score(self, name: str, value: float, better: Better) -> None:
        add_score(name, value, better)

    def observe(self, name: str, value: object) -> None:
        observed = self._timeline.fold.observations
        if len(observed) >= MOST_OBSERVATIONS and name not in observed:
            raise UsageError(f"An attempt keeps at most {MOST_OBSERVATIONS} observations.")
        self._timeline.emit(Observed(clip(str(name), 200), brief_value(plain(value), 2**16)))

    def enter_phase(self, phase: str) -> None:
        self._timeline.enter(phase)

    def start_step(self, name: str) -> None:
        self._step = clip(name, 200)

    def finish_step(self, outcome: Outcome) -> None:
        if self._step:
            self._timeline.emit(Stepped(StepRecord(self._step, outcome)))
            self._step = None

    def let_go(self) -> None:
        """These refer back to us. Without them, megabytes of output are freed now and not at some later collection."""
        del self.ctx, self._conversation, self.turns
