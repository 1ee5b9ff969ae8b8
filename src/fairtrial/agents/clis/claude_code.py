"""Claude Code."""

import json
from collections.abc import Sequence
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, STREAM_RETRIES, CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.efforts import claude_levels
from fairtrial.agents.clis.readers.claude_code import ClaudeCodeReader
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import InfraError
from fairtrial.core.turns import Reply

_SERVERS = ".claude/mcp.json"


def claude_code(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real Claude Code CLI. Its key is ANTHROPIC_API_KEY."""
    return ClaudeCode(model, settings)


class ClaudeCode(CliAgent):
    name = "claude-code"
    package = "@anthropic-ai/claude-code"
    pinned = "2.1.358"
    program = "@anthropic-ai/claude-code-{system}-{cpu}/claude"
    provider_name = "anthropic"
    rules_file = ".claude/CLAUDE.md"
    skills_folder = ".claude/skills"
    reader = ClaudeCodeReader

    def efforts(self) -> Sequence[str]:
        return claude_levels(self.provider.model)

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        env = {
            "ANTHROPIC_BASE_URL": wiring.url,
            "ANTHROPIC_API_KEY": wiring.key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            # Without it, it refuses to skip its questions as root.
            "IS_SANDBOX": "1",
            "CLAUDE_CODE_MAX_RETRIES": str(STREAM_RETRIES),
            # The gateway can keep a waiting call alive only if it is a stream.
            "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
            "API_TIMEOUT_MS": str(MODEL_WAIT_MS),
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(MODEL_WAIT_MS),
            "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": str(MODEL_WAIT_MS),
        }
        return env, {_SERVERS: json.dumps({"mcpServers": wiring.servers})} if wiring.servers else {}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = ["-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"]
        arguments += ["--model", self.provider.model]
        if self.effort:
            arguments += ["--effort", self.effort]
        if session:
            arguments += ["--resume", session]
        return arguments

    async def _run(self, prompt: str, conversation: Conversation, *options: str) -> Reply:
        if conversation.ctx.environment.mcp:
            # It waits for the servers named here, and not for those in its own settings.
            options += ("--mcp-config", f"{(await conversation.box()).home}/{_SERVERS}")
        return await super()._run(prompt, conversation, *options)

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        """A prompt such as "/status returns 500" is for the model. After a space, it is not taken for a command."""
        if not prompt.startswith("/"):
            return await self._run(prompt, conversation)
        # Only the CLI knows which names are skills, so it gets a first try. /model would use that to call a model.
        if prompt.split()[0] != "/model":
            session = conversation.memory.get("session")
            try:
                return await self._run(prompt, conversation, "--fork-session")
            except InfraError:
                if conversation.evidence.traffic.turn.last:
                    raise
            conversation.memory["session"] = session
        return await self._run(f" {prompt}", conversation)
