"""Gemini CLI's tools and events."""

import json
import re

from fairtrial.agents.clis.readers.base import Event, EventReader
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, exited, never_ran
from fairtrial.agents.evidence.traffic import TurnTraffic
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request

_LAST_TOOL = "complete_task"
"""Only a sub-agent is offered it."""
_IN_BACKGROUND = ("Command moved to background", "Command is running in background")
_WRAPPED = re.compile(r"\A<untrusted_context>\n(.*)\n</untrusted_context>\Z", re.DOTALL)
_ENDING = re.compile(r"(?:\n(?:Exit Code: (-?\d+)|(?:Signal|Background PIDs|Process Group PGID): [^\n]*))+\Z")


class GeminiCliDialect(Dialect):
    is_known = True
    lacks_the_tool = 'Tool "{}" not found'
    project_skills = (".gemini/skills", ".agents/skills")
    skill_demands = SkillDemands(fields=("description", "name"))
    kinds = {
        "run_shell_command": "shell",
        "write_file": "edit",
        "replace": "edit",
        "read_file": "read",
        "read_many_files": "read",
        "glob": "read",
        "grep_search": "read",
        "list_directory": "read",
        "activate_skill": "skill",
    }
    delegations = {"invoke_agent": Delegation("prompt", ("agent_name",))}

    def sub_agent(self, request: Request) -> str | None:
        assert request.fields
        if any(tool["name"] == _LAST_TOOL for tool in request.wire.tools(request.fields)):
            return json.dumps(request.fields["contents"][0])
        return None

    def is_side_job(self, request: Request) -> bool:
        """Such as the choice of a model, which comes before the conversation's first request."""
        return ":generateContent" in request.path

    def asked(self, call: ToolCall) -> None:
        super().asked(call)
        if call.name == _LAST_TOOL:
            call.end("done")

    def answered(self, call: ToolCall) -> None:
        call.output = _WRAPPED.sub(r"\1", call.output)
        if call.failed and ("denied by policy" in call.output or call.output.startswith("Tool execution blocked")):
            call.end("denied")
        elif call.kind == "shell" and call.failed and call.output.startswith("params"):
            never_ran(call)
        elif call.kind == "shell" and not call.failed and not call.output.startswith(_IN_BACKGROUND):
            # The last lines are the CLI's own, and name an exit code only when it is not 0.
            ending = _ENDING.search(call.output[-500:])
            call.output = call.output.removesuffix(ending[0] if ending else "").removeprefix("Output: ")
            if ending and ending[1]:
                exited(call, int(ending[1]))
            elif ending and "\nSignal: " in ending[0]:
                call.end("failed")
            else:
                exited(call, 0)


class GeminiCliReader(EventReader):
    dialect = GeminiCliDialect()
    writes_to_file = True

    def read(self, event: Event) -> None:
        if event["type"] == "init":
            self.session = event["session_id"]
        elif event["type"] == "error" and re.search("Loop detected|Maximum session turns", event["message"]):
            self.error = event["message"]
        elif event["type"] == "result" and event.get("error"):
            # With no error it has only had empty replies, which are an answer like any other.
            self.error = json.dumps(event["error"])

    def complete(self, turn: TurnTraffic) -> None:
        super().complete(turn)
        # What a sub-agent asks for in its last reply is run, though no request ever carries the result.
        last_replies = {each.at for each in turn.messages if each.tool_call and each.tool_call.name == _LAST_TOOL}
        for message in turn.messages:
            if message.at in last_replies and message.tool_call and message.tool_call.unconfirmed:
                message.tool_call.end("done")
        if turn.stop == "tool_use" and not self.error:
            # It reports success when it finds that the next request would not fit.
            self.error = "It stopped before it gave the model a tool's result, as it does when the context is full."
