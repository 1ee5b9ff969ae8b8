"""Copilot CLI's tools."""

import json
import re

from fairtrial.agents.acp_client.reader import AcpReader
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, exited, never_ran, opening_of
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request

_ENDING = re.compile(r"\n?<shellId: \S+ completed with exit code (-?\d+)>\s*\Z")
_DENIED = re.compile(r"Permission to .{0,40}was denied|Permission denied and could not|Denied by \w+ hook")
_TURNED_DOWN = ("Invalid input: ", "Command not executed.")


class CopilotDialect(Dialect):
    is_known = True
    waits_for_jobs = True
    project_skills = (".github/skills", ".agents/skills", ".claude/skills")
    skill_demands = SkillDemands(front_matter=True, yaml="valid", name=r"[ -~]+", longest_description=1024)
    kinds = {
        "bash": "shell",
        "create": "edit",
        "edit": "edit",
        "apply_patch": "edit",
        "view": "read",
        "glob": "read",
        "grep": "read",
        "rg": "read",
        "skill": "skill",
    }
    delegations = {"task": Delegation("prompt", ("agent_type",))}

    def sub_agent(self, request: Request) -> str | None:
        if request.headers.get("x-interaction-type") == "conversation-subagent":
            return json.dumps(opening_of(request))
        return None

    def is_side_job(self, request: Request) -> bool:
        """A compaction is offered the tools too, and runs beside the conversation."""
        return request.headers.get("x-interaction-type") in ("conversation-compaction", "conversation-background")

    def answered(self, call: ToolCall) -> None:
        if call.kind != "shell":
            return
        if ending := _ENDING.search(call.output[-200:]):
            call.output = call.output.removesuffix(ending[0])
            exited(call, int(ending[1]))
        elif call.output.startswith(_TURNED_DOWN):
            never_ran(call)


class CopilotReader(AcpReader):
    dialect = CopilotDialect()

    def was_turned_down(self, call: ToolCall) -> bool:
        return _DENIED.match(call.output) is not None
