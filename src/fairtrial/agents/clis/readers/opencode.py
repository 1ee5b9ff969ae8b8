"""Reads the events of opencode."""

import json

from fairtrial.agents.clis.readers.base import Event, EventReader


class OpenCodeReader(EventReader):
    tools = (
        ("shell", "bash"),
        ("edit", "write edit apply_patch"),
        ("read", "read glob grep"),
        ("skill", "skill"),
    )
    mcp_name = "{server}_"

    def read(self, event: Event) -> None:
        self.session = self.session or event.get("sessionID")
        part = event.get("part", {})
        if event["type"] in ("text", "reasoning"):
            self.say(part["text"], "reasoning" if event["type"] == "reasoning" else "assistant")
        elif event["type"] == "tool_use":
            state, call_id = part["state"], part["id"]
            self.call(call_id, part["tool"], state.get("input"))
            # A command that fails is still "completed".
            code = (state.get("metadata") or {}).get("exit")
            self.result(call_id, state.get("output") or state.get("error") or "", state["status"] == "error", code)
        elif event["type"] == "step_finish":
            self.finished = True
        elif event["type"] == "error":
            self.error = json.dumps(event["error"])
