"""Reads the events of codex."""

import shlex

from fairtrial.agents.clis.readers.base import Event, EventReader, text_of


class CodexReader(EventReader):
    tools = (("shell", "exec_command"), ("edit", "apply_patch"))
    mcp_name = "{server}."

    def read(self, event: Event) -> None:
        if event["type"] == "thread.started":
            self.session = event["thread_id"]
        elif event["type"] == "turn.completed":
            self.finished = True
        elif event["type"] == "turn.failed":
            self.error = event["error"]["message"]
        elif event["type"] in ("item.started", "item.completed"):
            self._read_item(event["item"], done=event["type"] == "item.completed")

    def _read_item(self, item: Event, done: bool) -> None:
        if item["type"] in ("agent_message", "reasoning"):
            if done:
                self.say(item["text"], "reasoning" if item["type"] == "reasoning" else "assistant")
            return
        output = ""
        if item["type"] == "command_execution":
            name, arguments = "exec_command", {"command": _unwrapped(item["command"])}
            output = item.get("aggregated_output") or ""
        elif item["type"] == "file_change":
            name, arguments = "apply_patch", {"changes": item["changes"]}
        elif item["type"] == "mcp_tool_call":
            name, arguments = f"{item['server']}.{item['tool']}", item.get("arguments") or {}
            output = text_of((item.get("result") or {}).get("content") or item.get("error"))
        elif item["type"] == "error":
            return
        else:
            name, arguments = item["type"], item
        if item["id"] not in self.calls:
            self.call(item["id"], name, arguments)
        if done:
            self.result(item["id"], output, item.get("status") in ("failed", "declined"), item.get("exit_code"))


def _unwrapped(command: str) -> str:
    """The script in `/bin/bash -lc 'script'`."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else command
