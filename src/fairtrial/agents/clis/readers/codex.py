"""Codex's tools, events and session files."""

import json
import re

from msgspec.structs import replace

from fairtrial.agents.clis.readers.base import Event, EventReader, JsonLines, Outcome
from fairtrial.agents.evidence.dialect import Delegation, Dialect, SkillDemands, exited, never_ran
from fairtrial.core.turns import ToolCall
from fairtrial.route.requests import Request
from fairtrial.route.wires.base import text_of
from fairtrial.sandboxes.box import Box

_SESSIONS = """grep -rahE '"type":"(item_completed|custom_tool_call)"' ~/.codex/sessions"""
_NO_TOOLS = ("UserMessage", "AgentMessage", "Reasoning", "SubAgentActivity", "ContextCompaction", "Plan")
_TYPED = re.compile(r"""chars["']?\s*(?::\s*("(?:[^"\\]|\\.)*"|'')(?=\s*[,}]))?""")


class CodexDialect(Dialect):
    is_known = True
    project_skills = (".agents/skills", ".codex/skills")
    skill_demands = SkillDemands(fields=("description",), utf8=True)
    kinds = {
        "exec_command": "shell",
        "shell": "shell",
        "shell_command": "shell",
        "local_shell": "shell",
        "apply_patch": "edit",
        "view_image": "read",
    }
    delegations = {"spawn_agent": Delegation("message", ("agent_type", "task_name"))}

    def sub_agent(self, request: Request) -> str | None:
        if "x-codex-parent-thread-id" in request.headers:
            return request.headers.get("thread-id", "")
        return None

    def asked(self, call: ToolCall) -> None:
        super().asked(call)
        if not isinstance(call.input, dict):
            return
        if call.command:
            call.input = {"command": call.command} | call.input
        elif call.name == "write_stdin" and str(call.input.get("chars") or "").strip():
            # Typed into a running program, which may well be a shell.
            call.kind, call.command = "shell", str(call.input["chars"]).strip()

    def answered(self, call: ToolCall) -> None:
        head, has_head, output = call.output.partition("\nOutput:\n")
        if call.kind == "shell" and call.output.startswith(("unsupported call", "failed to parse function arguments")):
            never_ran(call)
        elif re.match(r"(Command|Tool call) blocked by PreToolUse hook", call.output):
            call.end("denied")
        elif call.kind == "shell" and not has_head:
            call.end("failed")
        elif call.kind == "shell":
            call.output = output
            if found := re.search(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)$", head):
                exited(call, int(found[1]))
        elif _has_failed(call):
            call.end("failed")


def _has_failed(call: ToolCall) -> bool:
    if call.name == "apply_patch":
        return "Success." not in call.output
    return call.output.startswith(("Script failed", "unsupported call", "unsupported custom tool call"))


class CodexReader(EventReader):
    dialect = CodexDialect()
    script_tool = "exec"

    def __init__(self) -> None:
        super().__init__()
        self._scripts: list[Event] = []
        self._inner_ids: set[str] = set()
        self._files_have_items = False

    def read(self, event: Event) -> None:
        if event["type"] == "thread.started":
            self.session = event["thread_id"]
        elif event["type"] == "turn.failed":
            self.error = event["error"]["message"]

    async def read_files(self, box: Box, calls: list[ToolCall]) -> None:
        """Its events leave out what a sub-agent's scripts call. Its session files have every agent's."""
        sessions = JsonLines(self._read_session_line)
        await box.exec(_SESSIONS, env=box.helper_env, on_stdout=sessions.feed)
        for script in (call for call in calls if call.name == self.script_tool):
            if sessions.has_gap or not self._files_have_items or script.id not in self.inner_calls:
                self.unknown["calls"] = "Codex's session files do not say which tools a script of the model's called"
            elif "write_stdin" in str(script.input):
                self._add_typed_input(script)

    def _read_session_line(self, line: Event) -> None:
        payload = line["payload"]
        if payload.get("type") == "custom_tool_call" and payload["name"] == self.script_tool:
            self._scripts.append(payload)
            self.inner_calls.setdefault(payload["call_id"], [])
        elif payload.get("type") == "item_completed":
            self._files_have_items = True
            item = payload["item"]
            if item["type"] in _NO_TOOLS:
                return
            call = _call_of(item)
            if not item["id"].startswith("exec-"):
                self.outcomes[item["id"]] = Outcome(call.status, call.exit_code, call.output)
            elif self._scripts and call.id not in self._inner_ids:
                self._inner_ids.add(item["id"])
                self.inner_calls[self._script_of(call, payload.get("turn_id"))].append(call)

    def _script_of(self, call: ToolCall, turn_id: str | None) -> str:
        """An item does not name its script, and is written when it ends, which may be after later scripts began."""
        if call.command and turn_id:
            for script in reversed(self._scripts):
                if (script.get("internal_chat_message_metadata_passthrough") or {}).get("turn_id") != turn_id:
                    break
                if json.dumps(call.command, ensure_ascii=False) in script["input"]:
                    return str(script["call_id"])
        return str(self._scripts[-1]["call_id"])

    def _add_typed_input(self, script: ToolCall) -> None:
        """No file says what a script typed into a running program, so it is read from the script itself."""
        for literal in _TYPED.findall(str(script.input)):
            try:
                typed = "" if literal == "''" else json.loads(literal).strip()
            except ValueError:
                self.unknown["commands"] = "it is not known what a script of the model's typed into a running program"
                continue
            if typed:
                call = ToolCall("write_stdin", {"chars": typed}, kind="shell", command=typed)
                self.inner_calls[script.id or ""].append(call)


def _call_of(item: Event) -> ToolCall:
    call = ToolCall(item["type"], item, id=item["id"])
    if item["type"] == "CommandExecution":
        command = item["command"][-1]
        call = replace(call, name="exec_command", input={"command": command}, kind="shell", command=command)
        call.output = item.get("aggregated_output") or ""
        # Codex ends with -1 what is still running when it exits.
        if item.get("exit_code") == -1:
            return call
        call.exit_code = item.get("exit_code")
    elif item["type"] == "FileChange":
        call = replace(call, name="apply_patch", input={"changes": item["changes"]}, kind="edit")
        call.output = item.get("stdout") or item.get("stderr") or ""
    elif item["type"] == "McpToolCall":
        call = replace(call, name=f"{item['server']}.{item['tool']}", input=item.get("arguments") or {}, kind="mcp")
        call.output = text_of((item.get("result") or {}).get("content") or item.get("error"))
    elif item.get("kind") == "web.search":
        call = replace(call, name="web_search", input=item.get("action"))
    if item.get("status") == "declined":
        call.end("denied")
    elif item.get("status") == "failed":
        call.end("failed")
    return call
