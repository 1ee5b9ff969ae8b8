"""Reads the events of gemini_cli."""

import json
import re

from fairtrial.agents.clis.readers.base import Event, EventReader
from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.box import Box


class GeminiCliReader(EventReader):
    tools = (
        ("shell", "run_shell_command"),
        ("edit", "write_file replace"),
        ("read", "read_file read_many_files glob grep_search list_directory"),
        ("skill", "activate_skill"),
    )
    mcp_name = "mcp_{server}_"

    def read(self, event: Event) -> None:
        if event["type"] == "init":
            self.session = event["session_id"]
        elif event["type"] == "message" and event["role"] == "assistant":
            continues = self.messages and self.messages[-1].role == "assistant"
            self.say((self.messages.pop().text if continues else "") + event["content"])
        elif event["type"] == "tool_use":
            self.call(event["tool_id"], event["tool_name"], event.get("parameters"))
        elif event["type"] == "tool_result":
            output = event.get("output") or (event.get("error") or {}).get("message", "")
            self.result(event["tool_id"], output, event["status"] != "success")
        elif event["type"] == "result":
            self.finished = True
            if event["status"] != "success":
                self.error = json.dumps(event.get("error"))

    async def complete(self, box: Box) -> None:
        """Its events call every command a success. The exit codes are only in its session file."""
        shells = {call_id: call for call_id, call in self.calls.items() if call.kind == "shell" and not call.failed}
        if not shells:
            return

        class Session(EventReader):
            def read(self, event: Event) -> None:
                for call in event.get("toolCalls") or []:
                    if shell := shells.get(call["id"]):
                        seen.add(call["id"])
                        codes = re.findall(r"\\nExit Code: (\d+)(?=\\n[A-Z<]|\")", json.dumps(call["result"]))
                        shell.exit_code = int(codes[-1]) if codes else 0
                        shell.failed = bool(shell.exit_code)

        seen: set[str] = set()
        await box.exec("cat ~/.gemini/tmp/*/chats/*.jsonl", on_stdout=Session([], print).feed)
        if shells.keys() - seen:
            raise InfraError("gemini-cli's session file does not say how its commands ended.", cause="agent")
