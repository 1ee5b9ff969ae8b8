"""Gives the agent its turns, and makes each from all that tells of it."""

import asyncio
import json
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.merging import messages_of
from fairtrial.agents.pending import pending_in, without_answered
from fairtrial.authoring.ledger import current_ledger
from fairtrial.core.diffs import NO_DIFF, Diff, Unseen
from fairtrial.core.durations import rounded, spell
from fairtrial.core.errors import AgentError, AgentKilled, InfraError, UsageError
from fairtrial.core.events import Metered
from fairtrial.core.remains import NOTHING_FOUND, Found
from fairtrial.core.text import clip
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.turns import Message, Reply, Turn, Usage, calls_in
from fairtrial.core.values import plain
from fairtrial.records.artifacts import TakenTurn, record_of
from fairtrial.records.changes import Step
from fairtrial.records.format import Preparation
from fairtrial.running.clock import Clock
from fairtrial.running.delivery import check_delivery
from fairtrial.running.ending import Ending
from fairtrial.running.events import Doubted, TurnEnded
from fairtrial.running.given import Deeds, sent_digest
from fairtrial.running.lease import Lease
from fairtrial.running.timeline import Timeline
from fairtrial.sandboxes.box import Box

LAST_LOOK_SECONDS = 10
"""For reading a sandbox whose agent has timed out or crashed."""


class _Start(msgspec.Struct):
    prompt: str
    at: float
    seconds_used: float
    metered: int


class Turns(msgspec.Struct, eq=False):
    _agent: Agent
    _conversation: Conversation
    _lease: Lease
    _timeline: Timeline
    _clock: Clock
    _ending: Ending
    _history: list[Turn]
    _checks_delivery: bool
    under_way: _Start | None = None
    is_preparing: bool = False
    """The turn is under way, and what `ctx` is asked for is not yet the agent's doing."""
    _prompts: list[str] = []
    _with_pending_calls: Sequence[int] = ()
    _deeds: Deeds | None = None
    _before: Step | None = None
    _prepared: Preparation | None = None
    """These two tell what the body did before the turn that is under way."""
    _had_process: bool = False
    _is_begun: bool = False
    _to_cut: asyncio.Task[Turn] | None = None
    _overlapped: bool = False
    """The body has used the sandbox during a turn, and no record has the order of who did what."""

    def deeds(self) -> Deeds:
        """For taking note of one more."""
        self._overlapped |= self.under_way is not None and self._ending.settled is None
        self._deeds = self._deeds or Deeds()
        return self._deeds

    def guarded(self, box: Box) -> Box:
        """The sandbox as the body gets it."""
        return box

    def _start_turn(self, given: Any, resuming: bool, phase: str) -> str:
        self._ending.refuse_more_work()
        if self.under_way:
            raise UsageError("The agent is still on its last turn. Await one c.send() before the next.")
        prompt = given if isinstance(given, str) else json.dumps(plain(given), ensure_ascii=False)
        self._prompts.append(prompt)
        self._timeline.enter(phase)
        self._conversation.start_turn(resuming, given if resuming else None)
        self.under_way = _Start(prompt, time.monotonic(), self._clock.used, len(self._timeline.fold.metered))
        return prompt

    async def take(self, given: Any, resuming: bool, phase: str) -> Turn:
        prompt = self._start_turn(given, resuming, phase)
        try:
            reply = await self._reply(prompt)
            box = self._lease.started_box
            found = NOTHING_FOUND
            if box:
                if ledger := current_ledger.get():
                    ledger.workspace = box.workspace
                with self._clock.paused():
                    found = await box.tracker.all_changes()
            if self._checks_delivery or self._lease.started_route:
                await self._read_evidence()
            # An agent that was told to stop may still return something.
            turn = self._end_turn(reply, found, finished=self._ending.settled is None)
            if self._checks_delivery and (missing := self._undelivered(is_done=False)):
                raise missing
        except (AgentError, InfraError) as error:
            if not (self._to_cut and isinstance(error, AgentError | AgentKilled)):
                self._ending.settle_on(error)
            raise
        except OSError as error:
            self._ending.settle_on(InfraError(f"The workspace could not be read: {error}", cause="sandbox"))
            raise
        self._history.append(turn)
        self._timeline.enter("checking")
        return turn

    async def take_whatever_its_end(self, prompt: str, seconds: float) -> str:
        """In a new conversation. If the agent runs out of time or crashes, the attempt goes on, and this says so."""
        self._conversation.memory.clear()
        self._is_begun, self._clock.limit = False, self._clock.used + seconds
        turn = self._to_cut = asyncio.create_task(self.take(prompt, resuming=False, phase="agent"))
        try:
            await turn
            with self._clock.paused():
                await self._agent.end(self._conversation)
            return ""
        except (AgentError, AgentKilled) as error:
            ending = f"The agent crashed: {clip(str(error), 1000)}"
        except asyncio.CancelledError:
            if self._to_cut or self._ending.settled:
                raise
            ending = f"The agent used up its timeout of {spell(seconds)}."
        finally:
            self._to_cut, self._clock.limit = None, math.inf
        await self._agent.end(self._conversation)
        if unfinished := await self._keep_unfinished_turn():
            self._history.append(unfinished)
        self._timeline.enter("checking")
        return ending

    def cut_short(self) -> bool:
        """At the timeout. False when it is the whole attempt that must end."""
        turn, self._to_cut = self._to_cut, None
        if turn:
            self._clock.limit = math.inf
            turn.cancel()
        return turn is not None

    def has_more_to_do(self) -> bool:
        return self._checks_delivery or self.under_way is not None or self._doubt() is not None

    async def _keep_unfinished_turn(self) -> Turn | None:
        """What an agent did before it timed out or crashed is the best clue to why."""
        found = NOTHING_FOUND
        if self._lease.started_box:
            found = Found(Diff(unseen=[Unseen("", "the sandbox did not answer when the turn had been cut short")]))
        with suppress(InfraError, OSError):
            async with asyncio.timeout(LAST_LOOK_SECONDS):
                await self._read_evidence()
                if box := self._lease.started_box:
                    found = await box.tracker.all_changes()
        return self._end_turn(Reply(), found, finished=False) if self.under_way else None

    async def finish(self, body_ended: bool) -> None:
        if self.under_way:
            await self._keep_unfinished_turn()
        if self._checks_delivery and self._prompts and (missing := self._undelivered(is_done=body_ended)):
            self._ending.void(missing)
        if doubt := self._doubt():
            self._timeline.emit(Doubted(clip(doubt.message, 1000)))
            if self._timeline.fold.outcome() == "fail":
                self._ending.void(doubt)

    def _doubt(self) -> InfraError | None:
        route = self._lease.started_route
        return (route.doubt or self._conversation.evidence.doubt) if route else None

    def provider_error(self) -> InfraError | None:
        """For the timeout."""
        from fairtrial.agents.blame import provider_error

        return provider_error(self._conversation) if self.under_way else None

    def silent_for(self) -> float:
        """The longest wait for a provider among the requests of the agent's own client."""
        starts = list(self._conversation.notes.silent_since.values())
        if not starts or not self.under_way:
            return 0
        return time.monotonic() - min(starts)

    async def _reply(self, prompt: str) -> Reply:
        agent, conversation = self._agent, self._conversation
        if agent.prepares_turns:
            await self._prepare(prompt)
        if self._lease.starting_box:
            box = await self._lease.box()
            with self._clock.paused():
                await self._mark(box)
        elif agent.needs_sandbox:
            await self._lease.box()
        token = current_ledger.set(None)
        try:
            if not self._is_begun:
                self._is_begun = True
                await agent.begin(conversation)
            reply = await agent.turn(prompt, conversation)
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if self._ending.settled or self._clock.overdue or (task and task.cancelling()):
                raise
            raise AgentError("The agent raised CancelledError.") from error
        except BaseException as error:
            from fairtrial.agents.blame import behind_error

            failure = behind_error(error, agent, conversation)
            raise failure from failure.__cause__
        finally:
            current_ledger.reset(token)
        if self._lease.started_route or conversation.notes.own_failures:
            from fairtrial.agents.blame import behind_reply

            if unfair := behind_reply(reply.text, agent, conversation):
                raise unfair
        return reply

    async def _prepare(self, prompt: str) -> None:
        """Before the mark, so that its changes are recorded with the body's, and a replay puts them back."""
        token, used = current_ledger.set(None), self._clock.used
        # It stays set if the timeout cuts this short.
        self.is_preparing = True
        try:
            await self._agent.prepare_turn(prompt, self._conversation)
        except InfraError:
            raise
        except (Exception, SystemExit) as error:
            raise InfraError(summary_of(error), cause="setup") from error
        finally:
            current_ledger.reset(token)
        self.is_preparing = False
        self._clock.give_back(self._clock.used - used)

    async def _mark(self, box: Box) -> None:
        deeds, self._deeds = self._deeds, None
        found = await box.tracker.mark()
        if deeds or found.effect:
            self._prepared = (deeds or Deeds()).as_preparation(found, self._had_process)
        if self._prepared or not found.diff.is_blank:
            self._before = Step(by_agent=False, diff=found.diff, remains=found.remains)

    async def _read_evidence(self) -> None:
        await self._lease.route().meter.caught_up()
        await self._conversation.evidence.end_turn(self._lease.started_box if self._agent.needs_sandbox else None)

    def _undelivered(self, is_done: bool) -> InfraError | None:
        return check_delivery(self._agent, self._conversation, self._prompts, is_done)

    def _end_turn(self, reply: Reply, found: Found, finished: bool) -> Turn:
        start, conversation, fold = self.under_way, self._conversation, self._timeline.fold
        assert start
        self.under_way = None
        usage = fold.usage("agent", start.metered) if fold.metered else Usage()
        if conversation.notes.has_unseen_model_call and usage:
            conversation.notes.unknown["usage"] = "one of the agent's model calls was not metered. Use ctx.model()"
        if reply.usage and not usage:
            usage = reply.usage
            self._timeline.emit(Metered(usage, "agent"))
        previous = self._history[-1] if self._history else None
        messages = messages_of(start.prompt, reply, conversation, previous)
        seconds = self._clock.used - start.seconds_used
        turn = Turn(
            prompt=start.prompt,
            text=reply.text,
            output=reply.output,
            interrupt=reply.interrupt,
            tool_calls=calls_in(messages),
            transcript=[Message("user", start.prompt), *messages],
            diff=found.diff,
            usage=usage,
            stop=reply.stop or "end",
            seconds=rounded(seconds) if seconds > 0 else 0,
            model_calls=(),
            skills=(),
            unknown=conversation.notes.unknown,
        )
        if turn.tool_calls or self._lease.started_route:
            conversation.evidence.complete(turn, reply)
        self._agent.complete(turn, conversation)
        if turn.tool_calls:
            self._forget_answered_calls(turn)
        box = self._lease.started_box
        had_secret = box is not None and box.had_secret
        taken = record_of(turn, conversation.given, finished, self._timeline.began, start.at, had_secret)
        if taken.record.prompt != start.prompt or (previous is not None and previous.interrupt is not None):
            taken.record.sent = sent_digest(start.prompt, conversation)
        if not finished:
            taken.record.crashed = self._ending.is_agents_error()
        if box:
            self._add_sandbox(taken, box, found)
        self._timeline.emit(TurnEnded(taken))
        return turn

    def _add_sandbox(self, taken: TakenTurn, box: Box, found: Found) -> None:
        taken.remains, taken.record.prepared = found.remains, self._prepared
        if not box.set_up_again.is_blank:
            taken.given, box.set_up_again = [Step(by_agent=False, diff=box.set_up_again)], NO_DIFF
        if self._before:
            taken.given = [*taken.given, self._before]
        taken.built = box.tracker.base.parent.name if box.tracker.base else ""
        if self._overlapped:
            taken.record.inexact = taken.record.inexact or "the body used the sandbox during a turn"
        self._before = self._prepared = None
        self._had_process = bool(found.remains and found.remains.process)

    def _forget_answered_calls(self, turn: Turn) -> None:
        """A call is listed once, in the last turn that has it. A turn that the body holds stays as it was."""
        for position in self._with_pending_calls:
            earlier = self._history[position]
            messages, moved = without_answered(earlier.transcript, turn.tool_calls)
            if moved:
                self._history[position] = replace(earlier, transcript=messages, tool_calls=calls_in(messages))
        turns = {position: self._history[position] for position in self._with_pending_calls}
        turns[len(self._history)] = turn
        self._with_pending_calls = [at for at, each in turns.items() if pending_in(each.transcript)]
