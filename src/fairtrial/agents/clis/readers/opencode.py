"""OpenCode's tools, events and database."""

import json

from fairtrial.agents.clis.readers.base import Event, EventReader, JsonLines, Outcome, outcome_of
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request
from fairtrial.sandboxes.box import Box

_PRINT_TOOL_PARTS = """\
import glob, os, sqlite3
for file in glob.glob(os.path.expanduser("~/.local/share/opencode/*.db")):
    for [data] in sqlite3.connect(file).execute("SELECT data FROM part WHERE data LIKE '%callID%'"):
        print(data)
"""


class OpenCodeDialect(Dialect):
    is_known = True
    skill_demands = SkillDemands(fields=("description", "name"), yaml="but for colons")
    kinds = {
        "bash": "shell",
        "write": "edit",
        "edit": "edit",
        "apply_patch": "edit",
        "read": "read",
        "glob": "read",
        "grep": "read",
        "skill": "skill",
    }
    delegations = {"task": Delegation("prompt", ("subagent_type",))}

    def sub_agent(self, request: Request) -> str | None:
        if "x-parent-session-id" in request.headers or "x-opencode-parent-session-id" in request.headers:
            return request.headers.get("x-opencode-session-id") or request.headers.get("x-session-affinity", "")
        return None


class OpenCodeReader(EventReader):
    dialect = OpenCodeDialect()

    def read(self, event: Event) -> None:
        self.session = self.session or event.get("sessionID")
        if event["type"] == "tool_use":
            self._read_tool_part(event["part"])
        elif event["type"] == "error":
            self.error = json.dumps(event["error"])

    async def read_files(self, box: Box, calls: list[ToolCall]) -> None:
        """Neither the model nor the events are told how a sub-agent's calls ended."""
        if any(call.id not in self.outcomes for call in calls):
            parts = JsonLines(self._read_tool_part)
            await box.exec([box.python, "-I", "-S", "-X", "utf8", "-c", _PRINT_TOOL_PARTS], on_stdout=parts.feed)

    def _read_tool_part(self, part: Event) -> None:
        state = part["state"]
        error = state.get("error") or ""
        if state["status"] == "error" and ("prevents you from using" in error or "rejected permission" in error):
            self.outcomes[part["callID"]] = Outcome("denied", output=error)
        elif state["status"] in ("completed", "error"):
            # A command that fails is still "completed", and so is a call of a tool that does not exist.
            failed = state["status"] == "error" or part["tool"] == "invalid"
            code = (state.get("metadata") or {}).get("exit")
            self.outcomes[part["callID"]] = outcome_of(failed, code, state.get("output") or error)
