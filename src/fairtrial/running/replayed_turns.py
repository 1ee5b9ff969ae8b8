"""The turns of a replay. Each is exactly the recorded one, or the replay is refused."""

import asyncio
import os
import time
from typing import Any, NoReturn, cast

import msgspec

from fairtrial.core.diffs import NO_DIFF, Diff, FileChange
from fairtrial.core.errors import AgentError, InfraError
from fairtrial.core.secrets import MASK
from fairtrial.core.text import OUTPUT_LIMIT, clip
from fairtrial.core.turns import Turn
from fairtrial.records.artifacts import TakenTurn
from fairtrial.records.changes import Step
from fairtrial.records.format import Attempt, Preparation, TurnRecord
from fairtrial.records.recordings import RecordedTurn, load_recording
from fairtrial.records.traces import DAMAGE
from fairtrial.records.typed_values import NotExact
from fairtrial.reuse.refusals import Refusal
from fairtrial.running.events import TurnEnded
from fairtrial.running.given import sent_digest
from fairtrial.running.partial_box import Lacks, PartialBox
from fairtrial.running.replay import Replay, doubt_in
from fairtrial.running.turns import Turns
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.effects import is_git_index
from fairtrial.sandboxes.restoring import Restorer

_NOTHING = Preparation(effect="", course="")


class ReplayedTurns(Turns, kw_only=True):
    _replay: Replay
    _original: Attempt
    _recording: list[RecordedTurn] | None = None
    _lacks: Lacks = msgspec.field(default_factory=Lacks)
    _restorer: Restorer | None = None
    _has_had_commands: bool = False

    async def take(self, given: Any, resuming: bool, phase: str) -> Turn:
        prompt, number = self._start_turn(given, resuming, phase), len(self._history)
        try:
            with self._clock.paused():
                recorded = await self._recorded_turn(number, prompt)
                await self._prepare_as_recorded(number, recorded)
                turn = await self._remake(prompt, recorded) if recorded.record.finished else None
        except InfraError as error:
            self._ending.settle_on(error)
            raise
        except NotExact as why:
            self._refuse(f"its output or interrupt {why}")
        except (OSError, *DAMAGE) as error:
            self._refuse(f"the changes of turn {number + 1} could not be made again ({error})")
        if turn is None:
            self._check_failure(number, recorded.record)
        self._keep(recorded)
        await self._take_its_time(recorded.record)
        if turn is None:
            self._crash()
        self.under_way = None
        if turn.tool_calls:
            self._forget_answered_calls(turn)
        self._history.append(turn)
        self._timeline.enter("checking")
        return turn

    def guarded(self, box: Box) -> Box:
        return cast(Box, PartialBox(box, self._lacks, self._refuse_request)) if self._lacks else box

    def has_more_to_do(self) -> bool:
        return True

    async def finish(self, body_ended: bool) -> None:
        doubt = doubt_in(self._original)
        if doubt and self._timeline.fold.outcome() == "fail":
            self._ending.overrule(self._refusal(f"it fails, and its model calls are in doubt. {doubt}".rstrip(".")))
        elif self._overlapped and self._timeline.fold.outcome() in ("pass", "fail"):
            self._ending.overrule(self._refusal("the body uses the sandbox during a turn"))

    # Refusing

    def _refusal(self, why: str, is_given_otherwise: bool = False) -> InfraError:
        refusal = Refusal(why, is_of_the_evaluation=is_given_otherwise)
        self._replay.refusals.setdefault(self._original.id, refusal)
        return InfraError(refusal.as_problem(self._original).message, cause="replay")

    def _refuse(self, why: str, is_given_otherwise: bool = False) -> NoReturn:
        """The attempt is settled first, so it changes nothing if the body catches this."""
        error = self._refusal(why, is_given_otherwise)
        self._ending.settle_on(error)
        raise error from None

    def _refuse_request(self, why: str) -> None:
        """A cleanup may do what it likes, since the verdict is in."""
        if not self._ending.settled:
            self._refuse(why)

    # What the agent is given

    async def _recorded_turn(self, number: int, prompt: str) -> RecordedTurn:
        if self._recording is None:
            self._recording = await self._load()
        record = self._recording[number].record if number < len(self._recording) else None
        if record is None or record.prompt != clip(prompt, OUTPUT_LIMIT):
            self._refuse(f"the prompt of turn {number + 1} has changed", is_given_otherwise=True)
        if record.sent and record.sent != sent_digest(prompt, self._conversation):
            self._refuse(
                f"the prompt of turn {number + 1} has changed, or whether it answers the interrupt",
                is_given_otherwise=True,
            )
        if record.given != self._conversation.given:
            self._refuse_preparation(number)
        if record.inexact and record.finished:
            self._refuse(record.inexact)
        return self._recording[number]

    async def _load(self) -> list[RecordedTurn]:
        original = self._original
        states = set((original.delivery or {}).values())
        # A program of the user's may tell its model of a part in any turn, so only a whole attempt can show that.
        is_open = "unknown" in states and not original.counted and self._replay.dialect is None
        if "missing" in states or is_open:
            self._refuse("its environment is not known to have reached the model")
        if original.error and original.error.cause == "reported" and not original.judge_failed:
            self._refuse("it ended on an InfraError of your own, so the agent may not have had a fair attempt")
        try:
            return await asyncio.to_thread(load_recording, self._replay.root, original)
        except FileNotFoundError as error:
            self._refuse(f"{error.filename} is gone")
        except (OSError, ValueError, *DAMAGE):
            self._refuse("its files are damaged")

    def _refuse_preparation(self, number: int) -> NoReturn:
        self._refuse(f"what the body does to the sandbox before turn {number + 1} has changed", is_given_otherwise=True)

    async def _prepare_as_recorded(self, number: int, recorded: RecordedTurn) -> None:
        self._has_had_commands |= bool(self._deeds and self._deeds.has_commands)
        self._before = self._prepared = None
        if self._lease.starting_box:
            await self._mark(await self._lease.box())
        assert self._recording
        record = recorded.record
        given_before = self._recording[number - 1].record.given if number else ""
        if record.prepared is None and record.given != given_before:
            # It was stored before effects were, and `given` is all that there is to compare.
            return
        then, now = record.prepared or _NOTHING, self._prepared or _NOTHING
        step = recorded.before[-1] if record.prepared else Step(False, NO_DIFF)
        made = self._before or Step(False, NO_DIFF)
        if then.effect != now.effect:
            if then.course != now.course:
                self._refuse_preparation(number)
            await self._put_in_place_of(made, step, number)
        elif step.remains and made.remains:
            (await self._restoring()).match_times(step.remains, made.remains)

    async def _put_in_place_of(self, made: Step, recorded: Step, number: int) -> None:
        """The same commands have made other files, as `git commit` does, and the body has seen no difference."""
        paths = {change.path for change in recorded.diff.recorded}
        surplus = [each for each in made.diff.recorded if each.path not in paths and not is_git_index(each.path)]
        can_be_undone = all(each.status == "added" for each in surplus) and _outside(made) <= _outside(recorded)
        if not (can_be_undone and _is_whole(recorded)):
            self._refuse(f"what the body does to the sandbox before turn {number + 1} comes out differently each time")
        removals = [FileChange(each.path, "deleted") for each in surplus]
        await (await self._restoring()).restore(Diff([*removals, *recorded.diff.recorded]), recorded.remains)
        await (await self._lease.box()).tracker.mark()

    # What the agent did

    async def _restoring(self) -> Restorer:
        self._restorer = self._restorer or Restorer(await self._lease.box())
        return self._restorer

    async def _remake(self, prompt: str, recorded: RecordedTurn) -> Turn:
        record, (_, then, remains) = recorded.record, recorded.step
        diff = NO_DIFF
        if then.recorded or (remains and remains.items):
            if self._has_had_commands and any(change.status == "modified" for change in then.changes):
                # Python trusts its byte code while the source keeps its size and its time, to the second.
                await asyncio.sleep(1 - time.time() % 1)
            await (await self._restoring()).restore(then, remains)
            diff = await (await self._lease.box()).tracker.changes()
            if record.seconds is not None and diff.paths != then.paths:
                self._refuse("its changes come out differently in today's sandbox")
        if then.left_out:
            diff = Diff(diff.recorded, then.left_out, diff.unseen)
        self._lacks.add(recorded.step)
        self._had_process = bool(self._lacks.process)
        turn = recorded.as_turn(prompt, diff)
        if record.seconds is None:
            turn.unknown = self._replay.unknown_without_a_trace(record)
        return turn

    def _keep(self, recorded: RecordedTurn) -> None:
        """This attempt gets the whole record of the turn, so that it stands without the original."""
        now = time.monotonic() - self._timeline.began
        record, events = recorded.moved_to(now)
        if record.seconds is None:
            record.unknown = self._replay.unknown_without_a_trace(record) or None
        self._timeline.insert(events, seconds=max([record.ended_at, *(event.at for event in events)]) - now)
        step = recorded.step
        taken = TakenTurn(record, step.diff, step.remains, recorded.before, built=self._original.built)
        self._timeline.emit(TurnEnded(taken))

    # How the turn ended

    def _check_failure(self, number: int, record: TurnRecord) -> None:
        """An unfinished turn stands only as the agent's own failure, and only if it would fail again."""
        original, limit = self._original, self._clock.limit
        cause = original.error.cause if original.error and original.outcome == "fail" else None
        if cause == "timeout":
            more_time = -self._clock.overrun - (record.seconds or limit)
            if limit > original.seconds + 0.001 or more_time > max(1, limit / 10):
                self._refuse("the agent ran out of time, and would now have more")
            return
        # Older records do not say. There, only a failed assertion can have made a fail of an infra error.
        has_crashed = record.crashed or all(each.status != "failed" for each in original.assertions)
        if cause != "agent" or not has_crashed:
            self._refuse(f"turn {number + 1} was cut short, and not by the agent's own failure")

    async def _take_its_time(self, record: TurnRecord) -> None:
        left, seconds = -self._clock.overrun, record.seconds or 0
        error = self._original.error
        if seconds < left and (record.finished or (error and error.cause != "timeout")):
            self._clock.give_back(-seconds)
            return
        self._clock.give_back(-max(left, 0))
        # The attempt notices, and ends as any does whose agent is out of time.
        await asyncio.Future()

    def _crash(self) -> NoReturn:
        assert self._original.error
        error = AgentError(self._original.error.message)
        self._ending.settle_on(error, self._original.error)
        raise error


def _is_whole(step: Step) -> bool:
    for change in step.diff.recorded:
        if change.lacks_content or MASK.encode() in os.fsencode(change.path) + (change.content or b""):
            return False
    return step.remains is None or all(gap.only_if_named for gap in step.remains.gaps)


def _outside(step: Step) -> set[bytes]:
    return {item.path for item in step.remains.items if not item.path.startswith(b"./")} if step.remains else set()
