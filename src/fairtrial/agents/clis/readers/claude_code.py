"""Reads the events of claude_code."""

import re

from fairtrial.agents.clis.readers.base import Event, EventReader, text_of


class ClaudeCodeReader(EventReader):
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
