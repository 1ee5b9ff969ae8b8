"""Qwen Code's tools and updates."""

import json
import re
from collections.abc import Sequence

from fairtrial.agents.acp_client.reader import AcpReader, asks_for_a_form
from fairtrial.agents.acp_client.reports import Report
from fairtrial.agents.clis.readers.base import Event
from fairtrial.agents.clis.readers.qwen_transcripts import Transcripts
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, exited, never_ran, opening_of
from fairtrial.agents.evidence.traffic import TurnTraffic
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request
from fairtrial.route.wires.base import Result
from fairtrial.sandboxes.box import Box

_TOLD_TO_A_SUB_AGENT = "Important Rules:\n - You operate in non-interactive mode: do not ask the user questions"
_TOLD_TO_A_FORK = "<fork-boilerplate>"
_RESULT = re.compile(r"(?s)\ACommand: .*?\nOutput: (.*)\nError: [^\n]*\nExit Code: (\S+)\nSignal: (\S+)\n")
_LOST_IN_A_COMPACTION = "Tool execution result was not recorded"
_LONG_RESULT = re.compile(r"\nExit Code: (\d+)\nSignal: \(none\)\nProcess Group PGID: \S+\Z")
_TOKEN_LIMIT = "Session token limit exceeded: "
_TURNED_DOWN = ("params", "Blocked: ", "Directory '")


class QwenCodeDialect(Dialect):
    is_known = True
    project_skills = (".qwen/skills", ".agents/skills")
    skill_demands = SkillDemands(fields=("description", "name"), name=r"[\w:.-]+", bare_dashes=True)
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
        messages = [each for each in request.wire.history(request.fields) if each]
        parts = [part for each in messages for part in request.wire.parts(each) if not isinstance(part, Result)]
        if parts and _TOLD_TO_A_SUB_AGENT in parts[0].text:
            return json.dumps(opening_of(request))
        # A fork starts with a copy of the main agent's conversation.
        return next((part.text for part in parts if part.text.startswith(_TOLD_TO_A_FORK)), None)

    def is_side_job(self, request: Request) -> bool:
        return asks_for_a_form(request)

    def asked(self, call: ToolCall) -> None:
        if call.name == "tool_call" and isinstance(call.input, dict) and isinstance(call.input.get("name"), str):
            # The model reaches the tools that it is not offered, such as MCP's, through this one.
            call.name, call.input = call.input["name"], call.input.get("arguments") or {}
        super().asked(call)

    def answered(self, call: ToolCall) -> None:
        if call.output.startswith(_LOST_IN_A_COMPACTION):
            call.doubt()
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
        elif result := _LONG_RESULT.search(call.output[-200:]):
            exited(call, int(result[1]))


class QwenCodeReader(AcpReader):
    dialect = QwenCodeDialect()
    # Its sub-agents work in the background unless they are told otherwise, and the main agent goes on when they report.
    greeting = {"qwen.daemon.activeWorkHeartbeat": {"v": 1, "categories": ["agent", "notification", "workflow"]}}

    def __init__(self) -> None:
        super().__init__()
        self._transcripts = Transcripts()

    def limit_reached(self) -> str | None:
        return next((chunk for chunk in self._last_said() if chunk.startswith(_TOKEN_LIMIT)), None)

    def read(self, event: Event) -> None:
        if event["method"].endswith("qwen/notify/channel/active-work"):
            self.is_busy = any(session["holds"] for session in event["params"]["sessions"])
        super().read(event)

    def own_commands(self, offered: Sequence[Event]) -> set[str]:
        names = set()
        for command in offered:
            about = command.get("_meta") or {}
            if about.get("source") == "builtin-command":
                names.update([command["name"], *about.get("altNames", [])])
        return names

    async def read_files(self, box: Box, calls: list[ToolCall]) -> None:
        """Its updates do not say whether a failed call had begun, and leave out sub-agents in the background."""
        without_code = [call for call in calls if call.exit_code is None or call.unconfirmed]
        wanted = [call.id for call in without_code if call.id and self._report_of(call).status != "done"]
        if wanted:
            await self._transcripts.read(box, wanted)

    def complete(self, turn: TurnTraffic) -> None:
        """The model is not told that a call failed, nor anything of one that a compaction follows."""
        for call in turn.calls:
            reported = self._report_of(call)
            if call.unconfirmed and not reported.unconfirmed:
                call.output, call.exit_code = reported.output, reported.exit_code
                call.end(reported.status)
            if call.exit_code is not None:
                exited(call, call.exit_code)
            elif reported.status != "done" and not call.unconfirmed and (call.kind != "shell" or call.command):
                report = self._reports.get(str(call.id))
                has_result = report is not None and isinstance(report.fields.get("rawOutput"), dict)
                self._transcripts.settle(call, has_failed=reported.failed, has_result=has_result)

    def _report_of(self, call: ToolCall) -> ToolCall:
        return self._reports.get(str(call.id), Report("", 0)).as_call()
