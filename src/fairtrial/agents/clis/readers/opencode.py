"""OpenCode's tools, events and database."""

import json
from contextlib import suppress

from fairtrial.agents.clis.readers.base import Event, EventReader, JsonLines, Outcome, outcome_of
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, never_ran
from fairtrial.agents.evidence.traffic import TurnTraffic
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
    lacks_the_tool = "The arguments provided to the tool are invalid: Model tried to call unavailable tool '{}'"
    project_skills = (".opencode/skills", ".claude/skills", ".agents/skills")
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

    def asked(self, call: ToolCall) -> None:
        # It runs `bash` for a model that asks for `Bash`.
        if call.name.lower() in (*self.kinds, *self.delegations):
            call.name = call.name.lower()
        super().asked(call)

    def answered(self, call: ToolCall) -> None:
        if call.output.startswith('{"name": '):
            # As it wraps a result for Gemini.
            with suppress(ValueError, LookupError):
                call.output = str(json.loads(call.output)["content"])
        if call.kind == "shell" and call.output.startswith("The bash tool was called with invalid arguments"):
            never_ran(call)


class OpenCodeReader(EventReader):
    dialect = OpenCodeDialect()

    def __init__(self) -> None:
        super().__init__()
        self._parts: dict[str, Event] = {}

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

    def complete(self, turn: TurnTraffic) -> None:
        """Where the model gives a call no id, OpenCode makes one up, so the two are paired by their arguments."""
        parts = sorted(self._parts.values(), key=lambda part: part["state"].get("time", {}).get("start", 0))
        # From the end, since its database also has the calls of earlier turns.
        for call in reversed(turn.calls):
            fitting = [part for part in parts if not call.id and part["state"].get("input") == call.input]
            if fitting:
                call.id = fitting[-1]["callID"]
                parts.remove(fitting[-1])
        super().complete(turn)

    def _read_tool_part(self, part: Event) -> None:
        self._parts[part["callID"]] = part
        state = part["state"]
        error = state.get("error") or ""
        if state["status"] == "error" and ("prevents you from using" in error or "rejected permission" in error):
            self.outcomes[part["callID"]] = Outcome("denied", output=error)
        elif state["status"] in ("completed", "error"):
            # A command that fails is still "completed", and so is a call of a tool that does not exist.
            failed = state["status"] == "error" or part["tool"] == "invalid"
            code = (state.get("metadata") or {}).get("exit")
            self.outcomes[part["callID"]] = outcome_of(failed, code, state.get("output") or error)
