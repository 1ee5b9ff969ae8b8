"""Claude Code."""

import json
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.readers.claude_code import ClaudeCodeReader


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

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        env = {
            "ANTHROPIC_BASE_URL": wiring.url,
            "ANTHROPIC_API_KEY": wiring.key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",
            "DISABLE_AUTOUPDATER": "1",
        }
        return env, {".claude/mcp.json": json.dumps({"mcpServers": wiring.servers})}

    def arguments(self, session: str | None, home: str) -> list[str]:
        return [
            # It waits for the servers named here, and not for those in its own settings.
            *["-p", "--mcp-config", f"{home}/.claude/mcp.json", "--model", self.provider.model],
            *["--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"],
            *(["--effort", self.effort] if self.effort else []),
            *(["--resume", session] if session else []),
        ]
