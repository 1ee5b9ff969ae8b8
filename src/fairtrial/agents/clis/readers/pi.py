"""pi's tools and events."""

import re

from fairtrial.agents.clis.readers.base import Event, EventReader, outcome_of
from fairtrial.agents.evidence.dialect import Dialect, SkillDemands, exited, never_ran
from fairtrial.core.turns import ToolCall
from fairtrial.route.wires.base import text_of


class PiDialect(Dialect):
    is_known = True
    lacks_the_tool = "Tool {} not found"
    project_skills = (".pi/skills", ".agents/skills")
    skill_demands = SkillDemands(fields=("description",), yaml="valid")
    waits_for_mcp = False
    kinds = {
        "bash": "shell",
        "write": "edit",
        "edit": "edit",
        "read": "read",
        "grep": "read",
        "find": "read",
        "ls": "read",
    }

    def answered(self, call: ToolCall) -> None:
        if call.kind != "shell":
            return
        if call.output.startswith('Validation failed for tool "bash"'):
            never_ran(call)
        elif found := re.search(r"Command exited with code (\d+)\Z", call.output):
            exited(call, int(found[1]))
        elif re.search(r"Command (timed out after [\d.]+ seconds|aborted)\Z", call.output):
            call.end("failed")
        elif not call.failed:
            exited(call, 0)


class PiReader(EventReader):
    dialect = PiDialect()
    script_tool = "codemode"

    def __init__(self) -> None:
        super().__init__()
        self._inner: dict[str, ToolCall] = {}

    def read(self, event: Event) -> None:
        if event["type"] == "session":
            self.session = event["id"]
        elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
            # It exits 0 whatever happened, and may get past a failure by trying again.
            message, self.error = event["message"], None
            if message.get("stopReason") in ("error", "aborted"):
                self.error = message.get("errorMessage", "The model call failed.")
        elif event["type"] == "tool_execution_start" and event.get("parentToolCallId"):
            call = ToolCall(event["toolName"], event.get("args"), status="pending", unconfirmed=True)
            self.dialect.asked(call)
            self._inner[event["toolCallId"]] = call
            self.inner_calls.setdefault(_models_id(event["parentToolCallId"]), []).append(call)
        elif event["type"] == "tool_execution_end":
            self._read_result(event)

    def _read_result(self, event: Event) -> None:
        result, code = event["result"], None
        if event["toolName"] == "bash":
            code = (result.get("structuredContent") or {}).get("exit_code")
        outcome = outcome_of(event["isError"], code, text_of(result.get("content")))
        if call := self._inner.get(event["toolCallId"]):
            call.output, call.exit_code = outcome.output, code
            call.end(outcome.status)
        else:
            self.outcomes[_models_id(event["toolCallId"])] = outcome


def _models_id(call_id: str) -> str:
    """Over the Responses API, pi joins the id of the call and the id of its item."""
    return call_id.partition("|")[0]
