"""Agents that stand in for another: a recorded attempt, or a reference with one file taken back."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.diffs import Diff, FileChange
from fairtrial.core.errors import InfraError
from fairtrial.core.events import ModelCall
from fairtrial.core.text import OUTPUT_LIMIT, clip
from fairtrial.core.turns import Reply, Turn, Unknown
from fairtrial.records.artifacts import load_steps, load_turns
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.traces import DAMAGE, load_trace_file, model_calls_by_turn

Recorded = Mapping[tuple[str | None, int], Attempt]


class _RecordedTurn(NamedTuple):
    record: TurnRecord
    diff: Diff
    model_calls: list[ModelCall]


def _case_of(conversation: Conversation) -> str | None:
    return None if conversation.ctx.case is None else str(conversation.ctx.case["key"])


class Replay(Agent):
    """Gives the recorded answers and makes the recorded changes. It calls no model."""

    is_live = False

    def __init__(self, original: Agent, recorded: Recorded, root: Path) -> None:
        self.id, self.model, self.trusted = original.id, original.model, original.trusted
        self.dialect = original.dialect
        self._original, self._recorded, self._root = original, recorded, root

    def describe(self) -> dict[str, Any]:
        return {**self._original.describe(), "replay": True}

    async def begin(self, conversation: Conversation) -> None:
        attempt = self._recorded[_case_of(conversation), conversation.ctx.n]
        try:
            conversation.memory["turns"] = await asyncio.to_thread(self._load, attempt)
        except OSError as error:
            raise InfraError(f"{attempt.id} cannot be replayed: {error.filename} is gone.", cause="replay") from None
        except DAMAGE:
            raise InfraError(f"{attempt.id} cannot be replayed: its files are damaged.", cause="replay") from None
        conversation.memory["id"] = attempt.id
        conversation.memory["lacking"] = {}

    def _load(self, attempt: Attempt) -> list[_RecordedTurn]:
        records = load_turns(self._root, attempt)
        diffs = [step.diff for step in load_steps(self._root, attempt) if step.by_agent]
        model_calls = model_calls_by_turn(records, load_trace_file(self._root, attempt) or [])
        return [_RecordedTurn(*parts) for parts in zip(records, diffs, model_calls, strict=True)]

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        number, turns = len(conversation.ctx.history), conversation.memory["turns"]
        if problem := _why_not(turns, number, prompt, conversation.given):
            raise InfraError(f"{conversation.memory['id']} cannot be replayed: {problem}.", cause="replay")
        record, diff, _ = turns[number]
        if not diff.is_blank:
            await (await conversation.box()).tracker.restore(diff)
        for left_out in diff.left_out:
            if left_out.remains:
                conversation.memory["lacking"][left_out.folder] = left_out
            else:
                conversation.memory["lacking"].pop(left_out.folder, None)
        return Reply(
            text=record.text,
            output=record.output,
            interrupt=record.interrupt,
            tool_calls=[*record.tool_calls, *record.awaiting],
            usage=record.usage,
            transcript=record.transcript,
            stop=record.stop,
        )

    def complete(self, turn: Turn, conversation: Conversation) -> None:
        number, turns = len(conversation.ctx.history), conversation.memory.get("turns", ())
        if number >= len(turns):
            return
        record, diff, turn.model_calls = turns[number]
        turn.usage = record.usage
        if diff.left_out:
            turn.diff = Diff(turn.diff.recorded, diff.left_out, turn.diff.unseen)
        if record.seconds is None:
            turn.unknown = self._unknown_without_a_trace(record)
        else:
            turn.seconds, turn.skills, turn.unknown = record.seconds, record.skills, dict(record.unknown or {})

    def _unknown_without_a_trace(self, record: TurnRecord) -> Unknown:
        """A run in format 1 has only what the agent chose to print."""
        why, dialect = "the attempt was stored without a trace", self.dialect
        if not self._original.needs_sandbox:
            return {}
        if dialect is None or any(call.name in dialect.delegations for call in record.tool_calls):
            return {"calls": why, "skills": why}
        return {"skills": why}


def _why_not(turns: list[_RecordedTurn], number: int, prompt: str, given: str) -> str:
    if number >= len(turns) or turns[number].record.prompt != clip(prompt, OUTPUT_LIMIT):
        return f"the prompt of turn {number + 1} has changed"
    if turns[number].record.given != given:
        return f"what the body does to the sandbox before turn {number + 1} has changed"
    return turns[number].record.inexact


class WithoutFile(Agent):
    """The reference, but after each turn one file is put back as it was."""

    trusted = True

    def __init__(self, path: str) -> None:
        self.id = f"reference without {path}"
        self.path = path

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        assert conversation.reference
        box = await conversation.box()
        before = await box.read_bytes(self.path)
        executable = await box.exec(["test", "-x", self.path])
        reply = await conversation.reference.turn(prompt, conversation)
        status: Any = "deleted" if before is None else "modified"
        await box.apply([FileChange(self.path, status, "file", 0o755 if executable else 0o644, before)])
        return reply
