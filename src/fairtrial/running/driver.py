"""Carries out what a body asks for: turns, the sandbox, the judge. It keeps what happened."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from fairtrial.agents.base import Conversation
from fairtrial.agents.context import AgentContext
from fairtrial.agents.transcripts import turn_of
from fairtrial.authoring.ledger import Ledger, current_ledger
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.secrets import mask
from fairtrial.core.text import clip
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.trees import digest, tree_digest
from fairtrial.core.turns import ExecResult, FileChange, Message, Reply, ToolCall, Turn, Usage
from fairtrial.core.values import fresh, plain
from fairtrial.gateway.gate import Gate
from fairtrial.judging.judge import JudgeRequest, Verdict
from fairtrial.planning import tracking
from fairtrial.planning.plan import Job
from fairtrial.records.artifacts import TakenTurn, brief_value, take_down
from fairtrial.records.format import StepRecord
from fairtrial.running.clock import Clock
from fairtrial.running.events import Purse, Reporter
from fairtrial.running.signs import unreachable_line
from fairtrial.running.workbench import Workbench
from fairtrial.sandboxes.box import Box

MOST_OBSERVATIONS = 200


class Driver:
    def __init__(
        self, job: Job, bench: Workbench, reporter: Reporter, purse: Purse, clock: Clock, abort: Callable[[], None]
    ) -> None:
        self.job, self.cell = job, job.cell
        self._bench, self._reporter, self._purse, self._clock, self._abort = bench, reporter, purse, clock, abort
        self.ledger = Ledger(bench.root)
        self.ctx = AgentContext(self, fresh(job.case), job.n, fresh(job.cell.flags), job.cell.environment)
        self.conversation = Conversation(self.ctx, self.box, self._log, reference=job.cell.reference)
        self.phase = ""
        self.turns: list[TakenTurn] = []
        self.steps: list[StepRecord] = []
        self.observations: dict[str, Any] = {}
        self.usage, self.judge_usage = Usage(), Usage()
        self.unreachable: str | None = None
        self.gate: Gate | None = None
        self.trouble: InfraError | None = None
        """The first infra error. It stands even if the body catches it."""
        self.judges_asked = 0
        self.out_of_budget = False
        self._closed = False
        self._starting: asyncio.Task[Box] | None = None
        self._prompt: str | None = None
        """Set while a turn is under way."""
        self._turn_usage = Usage()
        self._step: str | None = None

    def enter_phase(self, phase: str) -> None:
        if phase != self.phase:
            self.phase = phase
            self._reporter.phase(self.job, phase)

    @contextmanager
    def _during(self, phase: str) -> Iterator[None]:
        before = "checking" if self.phase == phase else self.phase
        self.enter_phase(phase)
        try:
            yield
        except InfraError as error:
            self.note_trouble(error)
            raise
        if not self.ledger.sealed:
            self.enter_phase(before)

    def note_trouble(self, error: InfraError) -> None:
        if self.trouble is None and not self.ledger.sealed:
            self.trouble = error
            # What is asserted from here on speaks of the trouble, and not of the agent.
            self.ledger.sealed = True

    def _log(self, line: str) -> None:
        self._reporter.log(self.job, "agent", line)

    # The sandbox

    async def box(self) -> Box:
        if self._closed:
            raise InfraError("The attempt is over, and its sandbox is gone.", cause="sandbox")
        self._starting = self._starting or asyncio.create_task(self._start_box())
        return self._starting.result() if self._starting.done() else await asyncio.shield(self._starting)

    @property
    def started_box(self) -> Box | None:
        task = self._starting
        return task.result() if task and task.done() and not task.cancelled() and not task.exception() else None

    async def _start_box(self) -> Box:
        cell, hooks = self.cell, (self._may_spend, self._spend, self._provider_gave_up, self._provider_is_busy)
        with self._during("setup"), self._clock.paused():
            self.gate = Gate(cell.egress, self._bench.upstream.client, cell.agent.provider, *hooks)
            self.conversation.placeholder_key = self.gate.placeholder_key
            self.conversation.mounts = self._bench.mounts(cell)
            return await self._bench.start(cell, self.gate)

    def saw_command(self, result: ExecResult, by_agent: bool) -> None:
        self.unreachable = self.unreachable or unreachable_line(result.stdout, result.stderr)
        if by_agent and self._prompt is not None and not self._closed:
            output = clip(result.stdout + result.stderr, 2**16)
            call = ToolCall(
                "exec", {"command": result.command}, output, not result, "shell", result.command, result.exit_code
            )
            self.conversation.partial.append(Message("tool", tool_call=call))
        elif not self.turns and not self._closed:
            # Before the first turn, a command prepares the workspace as a written file does.
            self.conversation.given = digest(f"{self.conversation.given} {mask(result.command)}")

    def saw_write(self, path: str, content: bytes | Path, by_agent: bool) -> None:
        for tracker in tracking.active if isinstance(content, Path) else ():
            tracker.guarded(tracker.note_upload)(content)
        if not by_agent and not self._closed:
            written = tree_digest(content) if isinstance(content, Path) else digest(content)
            self.conversation.given = digest(" ".join([self.conversation.given, path, written]))

    async def close(self) -> None:
        self._closed = self.ledger.sealed = True
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
            if box := self.started_box:
                await box.close()
        if self.gate:
            await self.gate.close()

    # The provider

    def _spend(self, usage: Usage) -> None:
        if usage:
            self.usage += usage
            self._turn_usage += usage
            self._purse.spend(usage, "agent")

    def _may_spend(self) -> bool:
        if not self._purse.may_spend():
            self.out_of_budget = True
            self._abort()
        return not self.out_of_budget

    def _provider_gave_up(self, error: InfraError) -> None:
        self.note_trouble(error)
        self._abort()

    def _provider_is_busy(self, seconds: float, why: str) -> None:
        self._clock.give_back(seconds)
        self._log(f"{why}; trying again in {seconds:.1f}s")

    # Turns

    async def take_turn(self, given: Any, resuming: bool) -> Turn:
        self._refuse_when_over()
        if self._prompt is not None:
            raise UsageError("The agent is still on its last turn. Await one c.send() before the next.")
        prompt = given if isinstance(given, str) else json.dumps(plain(given), ensure_ascii=False)
        self.conversation.resuming, self.ctx.resume = resuming, given if resuming else None
        self.conversation.partial, self._turn_usage, self._prompt = [], Usage(), prompt
        with self._during("workflow" if self._step else "agent"):
            reply = await self._agents_reply(prompt)
            box = self.started_box
            turn = self._keep_turn(reply, await box.changes() if box else [], finished=True)
        self.ctx.history.append(turn)
        return turn

    @property
    def in_turn(self) -> bool:
        return self._prompt is not None

    def _refuse_when_over(self) -> None:
        if self.trouble:
            raise self.trouble
        if self.ledger.sealed:
            raise asyncio.CancelledError

    async def _agents_reply(self, prompt: str) -> Reply:
        agent, token = self.cell.agent, current_ledger.set(None)
        try:
            if self._starting:
                await (await self.box()).mark()
            elif agent.needs_sandbox:
                await self.box()
            if not self.turns:
                await agent.begin(self.conversation)
            reply = await agent.turn(prompt, self.conversation)
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if self.ledger.sealed or self._clock.overdue or (task and task.cancelling()):
                raise
            raise InfraError("The agent raised CancelledError.", cause="agent") from error
        except InfraError as error:
            raise await self._provider_failure() or error from error.__cause__
        except BaseException as error:
            raise InfraError(summary_of(error), cause="agent") from error
        finally:
            current_ledger.reset(token)
        if failure := await self._provider_failure():
            raise failure
        if agent.provider is None and reply.usage:
            if agent.spends:
                self._spend(reply.usage)
            self._turn_usage = reply.usage
        return reply

    async def _provider_failure(self) -> InfraError | None:
        """Whatever the agent printed, and whatever its exit code."""
        if self.gate:
            await self.gate.settle()
        return self.gate.last_failure if self.gate else None

    def _keep_turn(self, reply: Reply, changes: list[FileChange], finished: bool) -> Turn:
        assert self._prompt is not None
        turn = turn_of(self._prompt, reply, self.conversation.partial, changes, self._turn_usage)
        for call in turn.tool_calls:
            self.unreachable = self.unreachable or unreachable_line(call.output if call.command else "")
        self.turns.append(take_down(turn, changes, self.conversation.given, finished))
        self._prompt = None
        return turn

    async def keep_unfinished_turn(self) -> None:
        """What an agent did before it timed out or crashed is the best clue to why."""
        if self._prompt is not None:
            changes: list[FileChange] = []
            if box := self.started_box:
                with suppress(InfraError, OSError):
                    changes = await asyncio.wait_for(box.changes(), 10)
            if self._prompt is not None:
                self._keep_turn(Reply(), changes, finished=False)

    # The judge, observations and steps

    async def ask_judge(self, request: JudgeRequest) -> Verdict:
        self._refuse_when_over()

        def spend(usage: Usage) -> None:
            if usage:
                self.judge_usage += usage
                self._purse.spend(usage, "judge")

        token = current_ledger.set(None)
        self.judges_asked += 1
        try:
            with self._during("judging"):
                if self.cell.judge is None:
                    raise InfraError("c.judge() needs a judge. Set judge= on the evaluation.", cause="judge")
                return await self.cell.judge.decide(request, spend)
        finally:
            self.judges_asked -= 1
            current_ledger.reset(token)

    def observe(self, name: str, value: object) -> None:
        if len(self.observations) >= MOST_OBSERVATIONS and name not in self.observations:
            raise UsageError(f"An attempt keeps at most {MOST_OBSERVATIONS} observations.")
        self.observations[clip(str(name), 200)] = brief_value(plain(value), 2**16)

    def start_step(self, name: str) -> None:
        self._step = clip(name, 200)

    def finish_step(self, outcome: Literal["pass", "fail", "infra error", "cancelled", "skipped"]) -> None:
        if self._step:
            self.steps.append(StepRecord(self._step, outcome))
            self._step = None
            self._reporter.step(self.job, self.steps[-1])
