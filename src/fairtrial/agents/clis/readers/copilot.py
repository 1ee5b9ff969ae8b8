"""Copilot CLI's tools and events."""

import json
import re

from fairtrial.agents.clis.readers.base import Event, EventReader, Outcome, outcome_of
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, exited, never_ran, opening_of
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request

_ENDING = re.compile(r"\n?<shellId: \S+ completed with exit code (-?\d+)>\s*\Z")
_TURNED_DOWN = ("Invalid input: ", "Command not executed.")


class CopilotDialect(Dialect):
    is_known = True
    waits_for_jobs = True
    lacks_the_tool = "Tool '{}' does not exist"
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


class CopilotReader(EventReader):
    dialect = CopilotDialect()

    def __init__(self) -> None:
        super().__init__()
        self._last_error: str | None = None

    def read(self, event: Event) -> None:
        if event["type"] == "tool.execution_complete":
            self.outcomes[event["data"]["toolCallId"]] = _outcome_of(event["data"])
        elif event["type"] == "session.task_complete":
            # On autopilot the model ends with this call, and not with words.
            self.answer = event["data"].get("summary")
        elif event["type"] == "session.error":
            self._last_error = event["data"]["message"]
        elif event["type"] == "result" and event["exitCode"]:
            self.error = self._last_error


def _outcome_of(ending: Event) -> Outcome:
    if not ending["success"]:
        error = ending["error"]
        return Outcome("denied" if error.get("code") == "denied" else "failed", output=error["message"])
    exit_code = ending.get("shellExecution", {}).get("exitCode")
    return outcome_of(False, exit_code, _ENDING.sub("", ending["result"]["content"]))
