"""Claude Code's tools and events."""

import re

from fairtrial.agents.clis.readers.base import Event, EventReader, Outcome, outcome_of
from fairtrial.agents.evidence.dialect import Delegation, Dialect, never_ran
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request
from fairtrial.route.wires.base import text_of

_TURNED_DOWN = ("<tool_use_error>InputValidationError", "<tool_use_error>Blocked")
_EARLIER_SKILLS = re.compile(r"(?s)<system-reminder>\nThe following skills were invoked.*?</system-reminder>")
_IN_BACKGROUND = re.compile(r"Command .{0,80}background")


class ClaudeCodeDialect(Dialect):
    is_known = True
    waits_for_jobs = True
    lacks_the_tool = "<tool_use_error>Error: No such tool available: {}"
    project_skills = (".claude/skills",)
    kinds = {
        "Bash": "shell",
        "Monitor": "shell",
        "Write": "edit",
        "Edit": "edit",
        "NotebookEdit": "edit",
        "Read": "read",
        "Glob": "read",
        "Grep": "read",
        "Skill": "skill",
    }
    delegations = dict.fromkeys(["Agent", "Task"], Delegation("prompt", ("subagent_type",)))

    def sub_agent(self, request: Request) -> str | None:
        return request.headers.get("x-claude-code-agent-id")

    def answered(self, call: ToolCall) -> None:
        if call.kind != "shell":
            return
        if call.failed and call.output.startswith(_TURNED_DOWN):
            never_ran(call)
        elif call.name == "Bash" and not _IN_BACKGROUND.match(call.output):
            call.exit_code = _exit_code(call.output, call.failed)

    def news_in(self, text: str) -> str:
        return _EARLIER_SKILLS.sub("", text)


class ClaudeCodeReader(EventReader):
    dialect = ClaudeCodeDialect()

    def read(self, event: Event) -> None:
        self.session = self.session or event.get("session_id")
        if event["type"] == "result":
            if event.get("is_error"):
                self.error = str(event.get("result") or event.get("errors") or event.get("subtype"))
            for denial in event.get("permission_denials") or []:
                self.outcomes[denial["tool_use_id"]] = Outcome("denied")
        elif event["type"] == "assistant":
            self._read_reply(event)
        elif event["type"] == "user" and isinstance(event["message"]["content"], list):
            for block in event["message"]["content"]:
                if block["type"] == "tool_result":
                    outcome = outcome_of(bool(block.get("is_error")), output=text_of(block.get("content")))
                    self.outcomes[block["tool_use_id"]] = outcome

    def _read_reply(self, event: Event) -> None:
        # The CLI words its own notices as replies of a model named <synthetic>.
        if not event.get("parent_tool_use_id") and event["message"].get("model") != "<synthetic>":
            self.answer = text_of(event["message"]["content"]) or self.answer


def _exit_code(output: str, failed: bool) -> int | None:
    if not failed:
        return 0
    found = re.match(r"Exit code (\d+)", output)
    return int(found[1]) if found else None
