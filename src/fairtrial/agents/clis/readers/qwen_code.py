"""Qwen Code's tools and updates."""

import json
import re

from fairtrial.agents.acp_client.reader import AcpReader
from fairtrial.agents.clis.readers.base import Event
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, exited, never_ran, opening_of
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request

_OF_THE_MAIN_AGENT = ("enter_plan_mode", "exit_plan_mode", "ask_user_question", "list_agents", "get_goal")
"""No sub-agent is offered one of these tools."""
_RESULT = re.compile(r"(?s)\ACommand: .*?\nOutput: (.*)\nError: [^\n]*\nExit Code: (\S+)\nSignal: (\S+)\n")
_TURNED_DOWN = ("params", "Blocked: ")


class QwenCodeDialect(Dialect):
    is_known = True
    skill_demands = SkillDemands(fields=("description", "name"))
    kinds = {
        "run_shell_command": "shell",
        "monitor": "shell",
        "write_file": "edit",
        "edit": "edit",
        "notebook_edit": "edit",
        "read_file": "read",
        "glob": "read",
        "grep_search": "read",
        "list_directory": "read",
        "skill": "skill",
    }
    delegations = {"agent": Delegation("prompt", ("subagent_type",))}

    def sub_agent(self, request: Request) -> str | None:
        assert request.fields
        tools = [tool["name"] for tool in request.wire.tools(request.fields)]
        if not tools or any(name in tools for name in _OF_THE_MAIN_AGENT):
            return None
        return json.dumps(opening_of(request))

    def asked(self, call: ToolCall) -> None:
        if call.name == "tool_call" and isinstance(call.input, dict) and isinstance(call.input.get("name"), str):
            # The model reaches the tools that it is not offered, such as MCP's, through this one.
            call.name, call.input = call.input["name"], call.input.get("arguments") or {}
        super().asked(call)

    def answered(self, call: ToolCall) -> None:
        if call.kind != "shell":
            return
        if call.output.startswith(_TURNED_DOWN):
            never_ran(call)
        elif result := _RESULT.match(call.output):
            call.output = "" if result[1] == "(empty)" else result[1]
            if result[3] in ("(none)", "0") and result[2].isdecimal():
                exited(call, int(result[2]))
            else:
                call.end("failed")


class QwenCodeReader(AcpReader):
    dialect = QwenCodeDialect()
    # Its sub-agents work in the background unless they are told otherwise, and the main agent goes on when they report.
    greeting = {"qwen.daemon.activeWorkHeartbeat": {"v": 1, "categories": ["agent", "notification", "workflow"]}}

    def read(self, event: Event) -> None:
        if event["method"].endswith("qwen/notify/channel/active-work"):
            self.is_busy = any(session["holds"] for session in event["params"]["sessions"])
        super().read(event)
