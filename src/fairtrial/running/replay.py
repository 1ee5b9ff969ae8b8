"""Agents that stand in for another: a recorded attempt, or a reference with one file taken back."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairtrial.agents.base import Agent, Conversation
from fairtrial.core.errors import InfraError
from fairtrial.core.text import OUTPUT_LIMIT, clip
from fairtrial.core.turns import FileChange, Reply
from fairtrial.records.artifacts import load_changes, load_turns
from fairtrial.records.format import Attempt

Recorded = Mapping[tuple[str | None, int], Attempt]


def _case_of(conversation: Conversation) -> str | None:
    return None if conversation.ctx.case is None else str(conversation.ctx.case["key"])


class Replay(Agent):
    """Gives the recorded answers and makes the recorded changes. It calls no model."""

    spends = False

    def __init__(self, original: Agent, recorded: Recorded, root: Path) -> None:
        self.id, self.model, self.trusted = original.id, original.model, original.trusted
        self._original, self._recorded, self._root = original, recorded, root

    def describe(self) -> dict[str, Any]:
        return {**self._original.describe(), "replay": True}

    async def begin(self, conversation: Conversation) -> None:
        attempt = self._recorded[_case_of(conversation), conversation.ctx.n]
        try:
            turns = await asyncio.to_thread(load_turns, self._root, attempt)
            conversation.memory["turns"] = list(zip(turns, load_changes(self._root, attempt), strict=True))
        except OSError as error:
            raise InfraError(f"{attempt.id} cannot be replayed: {error.filename} is gone.", cause="replay") from None
        conversation.memory["id"] = attempt.id

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        number, turns = len(conversation.ctx.history), conversation.memory["turns"]
        turn, changes = turns[number] if number < len(turns) else (None, [])
        if turn is None or turn.prompt != clip(prompt, OUTPUT_LIMIT):
            problem = f"the prompt of turn {number + 1} has changed"
        elif turn.given != conversation.given:
            problem = f"what the body does to the sandbox before turn {number + 1} has changed"
        elif not turn.inexact:
            if changes:
                await (await conversation.box()).apply(changes)
            return Reply(turn.text, turn.output, turn.interrupt, turn.tool_calls, turn.usage, turn.transcript)
        else:
            problem = turn.inexact
        raise InfraError(f"{conversation.memory['id']} cannot be replayed: {problem}.", cause="replay")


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
