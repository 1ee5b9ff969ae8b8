"""Agents that stand in for another: a recorded attempt, or a reference with one file taken back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.diffs import FileChange
from fairtrial.core.turns import Reply, Unknown
from fairtrial.records.format import Attempt, StoredVerdict, TurnRecord
from fairtrial.reuse.refusals import Refusal


class Recorded(NamedTuple):
    attempt: Attempt
    verdicts: Mapping[str, StoredVerdict]
    """Those that today's judge need not be asked for again."""


class Replay(Agent):
    """Stands for the recorded attempts of a cell, by case key and n. `ReplayedTurns` takes its turns."""

    is_live = False

    def __init__(self, original: Agent, recorded: Mapping[tuple[str | None, int], Recorded], root: Path) -> None:
        self.id, self.model, self.trusted = original.id, original.model, original.trusted
        self.dialect = original.dialect
        self.recorded, self.root = recorded, root
        self.refusals: dict[str, Refusal] = {}
        """By the id of the recorded attempt."""
        self._original = original

    def describe(self) -> dict[str, Any]:
        return {**self._original.describe(), "replay": True}

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        raise NotImplementedError

    def unknown_without_a_trace(self, record: TurnRecord) -> Unknown:
        """A run in format 1 has only what the agent chose to print."""
        why, dialect = "the attempt was stored without a trace", self.dialect
        if not self._original.needs_sandbox:
            return {}
        if dialect is None or any(call.name in dialect.delegations for call in record.tool_calls):
            return {"calls": why, "skills": why}
        return {"skills": why}


def doubt_in(attempt: Attempt) -> str:
    """An older record has it only as the attempt's error."""
    if attempt.error and attempt.error.cause == "route":
        return attempt.doubt or attempt.error.message
    return attempt.doubt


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
        executable = await box.exec(["test", "-x", self.path], env=box.helper_env)
        reply = await conversation.reference.turn(prompt, conversation)
        status: Any = "deleted" if before is None else "modified"
        await box.apply([FileChange(self.path, status, "file", 0o755 if executable else 0o644, before)])
        return reply
