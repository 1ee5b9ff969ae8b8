"""Any other program as an agent."""

import json
import os
from collections.abc import Sequence
from typing import Any

from fairtrial.agents.base import Agent, Conversation
from fairtrial.agents.placement import note_mcp_starts, place
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.text import clip
from fairtrial.core.turns import Reply


def command(argv: str | Sequence[str], *, id: str | None = None, version: str | None = None) -> Agent:
    """A program in the sandbox, run once a turn: the prompt on stdin, the answer on stdout."""
    if not argv or not isinstance(argv, str | list | tuple) or not all(isinstance(word, str) for word in argv):
        raise UsageError(f"command() takes a list of strings or a shell line, not {argv!r}.")
    return Command(argv, id, version)


class Command(Agent):
    needs_sandbox = True
    typical_seconds = 180.0

    def __init__(self, argv: str | Sequence[str], id: str | None, version: str | None) -> None:
        self.id = id or os.path.basename(argv.split()[0] if isinstance(argv, str) else argv[0])
        self._argv = argv
        self._version = version

    def describe(self) -> dict[str, Any]:
        return {"agent": self._argv, "version": self._version}

    async def begin(self, conversation: Conversation) -> None:
        if servers := await place(conversation, ".agents/AGENTS.md", ".agents/skills"):
            box = await conversation.box()
            await box.write_bytes(f"{box.home}/.agents/mcp.json", json.dumps({"mcpServers": servers}).encode())

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        result = await (await conversation.box()).exec(self._argv, stdin=prompt)
        if result.exit_code:
            said = clip((result.stderr or result.stdout).strip(), 2000)
            raise InfraError(f"{self.id} exited with {result.exit_code}. {said}".strip(), cause="agent")
        await note_mcp_starts(conversation)
        return Reply(result.stdout.removesuffix("\n"))
