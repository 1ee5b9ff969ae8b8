"""Claude Code."""

import json
import re
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.events import Event, EventReader, text_of


def claude_code(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real Claude Code CLI. Its key is ANTHROPIC_API_KEY."""
    return ClaudeCode(model, settings)


class _Reader(EventReader):
    tools = (
        ("shell", "Bash"),
        ("edit", "Write Edit NotebookEdit"),
        ("read", "Read Glob Grep"),
        ("skill", "Skill"),
    )
    mcp_name = "mcp__{server}__"

    def read(self, event: Event) -> None:
        self.session = self.session or event.get("session_id")
        if event["type"] == "result":
            self.finished = True
            if event.get("is_error"):
                self.error = str(event.get("result") or event.get("errors") or event.get("subtype"))
        elif event["type"] in ("assistant", "user") and isinstance(event["message"]["content"], list):
            for block in event["message"]["content"]:
                self._read_block(block, spoken=event["type"] == "assistant" and not event.get("parent_tool_use_id"))

    def _read_block(self, block: Event, spoken: bool) -> None:
        if block["type"] == "text" and spoken:
            self.say(block["text"])
        elif block["type"] == "thinking":
            self.say(block["thinking"], "reasoning")
        elif block["type"] == "tool_use":
            self.call(block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            output, failed = text_of(block.get("content")), bool(block.get("is_error"))
            code = re.match(r"Exit code (\d+)", output) if failed else None
            self.result(block["tool_use_id"], output, failed, int(code[1]) if code else None)


class ClaudeCode(CliAgent):
    name = "claude-code"
    package = "@anthropic-ai/claude-code"
    pinned = "2.1.358"
    program = "@anthropic-ai/claude-code-{system}-{cpu}/claude"
    provider_name = "anthropic"
    rules_file = ".claude/CLAUDE.md"
    skills_folder = ".claude/skills"
    reader = _Reader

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
