"""All that a replay needs of a stored attempt, read at once, since the replay may then be stored in its place."""

import copy
import math
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fairtrial.core.diffs import Diff
from fairtrial.core.durations import rounded
from fairtrial.core.events import Connected, Logged, ModelCall, TraceEvent
from fairtrial.core.turns import Message, Turn, calls_in
from fairtrial.records.artifacts import load_steps, load_turns
from fairtrial.records.changes import Step
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.traces import load_trace_file, model_calls_by_turn
from fairtrial.records.typed_values import decoded


class RecordedTurn(NamedTuple):
    record: TurnRecord
    before: list[Step]
    """What the body did to the sandbox since the turn before."""
    step: Step
    model_calls: list[ModelCall]
    events: list[TraceEvent]
    """The agent's part of the trace."""

    def as_turn(self, prompt: str, diff: Diff) -> Turn:
        """Raises NotExact. It shares nothing with the record, which is stored again whatever the body does."""
        record = copy.deepcopy(self.record)
        output, interrupt = decoded(record.typed) if record.typed else (record.output, record.interrupt)
        messages = _with_awaiting_calls(record)
        return Turn(
            prompt=prompt,
            text=record.text,
            output=output,
            interrupt=interrupt,
            tool_calls=calls_in(messages),
            transcript=[Message("user", prompt), *messages],
            diff=diff,
            usage=record.usage,
            stop=record.stop,
            seconds=record.seconds or 0,
            model_calls=self.model_calls,
            skills=record.skills,
            unknown=record.unknown or {},
            guardrail=record.guardrail,
            written_keys=record.written_keys,
        )

    def moved_to(self, at: float) -> tuple[TurnRecord, list[TraceEvent]]:
        """Its record and its events, as if it had begun this long after the start of the attempt."""
        record = self.record
        shift = at - record.at
        transcript = [replace(each, at=each.at and rounded(each.at + shift)) for each in record.transcript]
        if record.text and record.transcript == [Message("assistant", record.text)]:
            transcript = []
        ended_at = math.ceil((record.ended_at + shift) * 1e6) / 1e6
        moved = replace(record, at=rounded(at), ended_at=ended_at, transcript=transcript)
        return moved, [replace(event, at=event.at + shift) for event in self.events]


def load_recording(root: Path, attempt: Attempt) -> list[RecordedTurn]:
    """Raises OSError when its files are gone, and one of DAMAGE or ValueError when they are damaged."""
    records, trace = load_turns(root, attempt), load_trace_file(root, attempt) or []
    steps: list[tuple[list[Step], Step]] = []
    before: list[Step] = []
    for step in load_steps(root, attempt):
        if step.by_agent:
            steps.append((before, step))
            before = []
        else:
            before.append(step)
    turns: list[RecordedTurn] = []
    for record, (before, step), calls in zip(records, steps, model_calls_by_turn(records, trace), strict=True):
        turns.append(RecordedTurn(record, before, step, calls, events=[]))
    for event in trace:
        begun = [turn for turn in turns if turn.record.at <= event.at]
        if begun and _is_the_agents(event, is_in_a_turn=event.at <= begun[-1].record.ended_at):
            begun[-1].events.append(event)
    return turns


def _is_the_agents(event: TraceEvent, is_in_a_turn: bool) -> bool:
    if isinstance(event, ModelCall):
        return event.agent != "judge"
    return is_in_a_turn and isinstance(event, Connected | Logged)


def _with_awaiting_calls(record: TurnRecord) -> list[Message]:
    """The record lists them in the later turn that answered them."""
    messages = list(record.transcript)
    if record.awaiting_at:
        for call, position in reversed(list(zip(record.awaiting, record.awaiting_at, strict=True))):
            messages.insert(position, Message("tool", tool_call=call))
        return messages
    answer = len(messages)
    while answer and messages[answer - 1].role == "assistant":
        answer -= 1
    messages[answer:answer] = [Message("tool", tool_call=call) for call in record.awaiting]
    return messages
