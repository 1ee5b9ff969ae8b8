"""Any other program as an agent."""

import json
import os
from collections.abc import Sequence
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.placement import place
from fairtrial.core.errors import AgentError, InfraError, UsageError
from fairtrial.core.text import clip
from fairtrial.core.turns import ExecResult, Reply
from fairtrial.route.provider import any_model_of

_COULD_NOT_START = (126, 127)


def command(
    argv: str | Sequence[str],
    *,
    provider: str | None = None,
    id: str | None = None,
    version: str | None = None,
) -> Agent:
    """A program in the sandbox, run once a turn: the prompt on stdin, the answer on stdout.

    With `provider`, that provider's usual base URL and key variables lead to the attempt's model route.
    """
    if not argv or not isinstance(argv, str | list | tuple) or not all(isinstance(word, str) for word in argv):
        raise UsageError(f"command() takes a list of strings or a shell line, not {argv!r}.")
    return Command(argv, provider, id, version)


class Command(Agent):
    needs_sandbox = True
    typical_seconds = 180.0

    def __init__(self, argv: str | Sequence[str], provider: str | None, id: str | None, version: str | None) -> None:
        self.id = id or os.path.basename(argv.split()[0] if isinstance(argv, str) else argv[0])
        if provider is not None:
            self.provider = any_model_of(provider)
        self._argv = argv
        self._version = version

    def describe(self) -> dict[str, Any]:
        settings = {"agent": self._argv, "version": self._version}
        if self.provider:
            settings |= {"provider": self.provider.name, "base URL": self.provider.base_url}
        return settings

    async def begin(self, conversation: Conversation) -> None:
        if servers := await place(conversation, ".agents/AGENTS.md", ".agents/skills"):
            box = await conversation.box()
            await box.write_bytes(f"{box.home}/.agents/mcp.json", json.dumps({"mcpServers": servers}).encode())

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        box, env = await conversation.box(), {}
        if self.provider:
            env = self.provider.client_variables(box.gateway_url, conversation.resources.placeholder_key)
            conversation.resources.route().upstream.warm_up()
        result = await box.exec(self._argv, env=env, stdin=prompt)
        if result.exit_code:
            raise self._failure(result)
        self._note_what_is_unseen(conversation)
        return Reply(result.stdout.removesuffix("\n"))

    def _failure(self, result: ExecResult) -> Exception:
        said = clip((result.stderr or result.stdout).strip(), 2000)
        message = f"{self.id} exited with {result.exit_code}. {said}".strip()
        if result.exit_code in _COULD_NOT_START:
            return InfraError(message, cause="agent")
        if "No space left on device" in said:
            return InfraError(message, cause="disk")
        return AgentError(message)

    def _note_what_is_unseen(self, conversation: Conversation) -> None:
        """A program can do anything. Only what it has its model do is seen."""
        unknown = conversation.notes.unknown
        if self.provider is None:
            why = f"the model calls of {self.id} are not seen. Give command() a provider="
            unknown |= {"calls": why, "skills": why}
        elif not conversation.evidence.traffic.read().model_calls:
            why = f"{self.id} made no model call through the route in this turn"
            unknown |= {"calls": why, "skills": why}
        elif not conversation.evidence.offered_a_shell():
            unknown["commands"] = f"{self.id} offers its model no shell tool by a usual name, such as bash"
