"""The tool calls that an agent reports, joined with those that the route saw its model ask for."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fairtrial.agents.evidence.dialect import Dialect
from fairtrial.agents.evidence.mcp import squashed
from fairtrial.agents.evidence.traffic import TurnTraffic
from fairtrial.core.turns import Message, ToolCall, ToolKind, Unknown

_KINDS: dict[str, ToolKind] = {
    "execute": "shell",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "read": "read",
    "search": "read",
}
_DELEGATES = re.compile(r"(?i)sub_?agent|agent_?(type|name)")


@dataclass
class Report:
    """All updates of one call. A later one has only the fields that changed."""

    id: str
    at: float
    fields: dict[str, Any] = field(default_factory=dict)

    def add(self, update: dict[str, Any]) -> None:
        self.fields |= {name: value for name, value in update.items() if value}

    @property
    def status(self) -> object:
        return self.fields.get("status")

    def as_call(self) -> ToolCall:
        fields, meta = self.fields, self.fields.get("_meta")
        name = fields.get("name") or (isinstance(meta, dict) and meta.get("toolName")) or fields.get("title")
        call = ToolCall(str(name or fields.get("kind", "tool")), fields.get("rawInput"), self._output(), id=self.id)
        call.kind = _KINDS.get(str(fields.get("kind")), "other")
        call.exit_code = _exit_code_in(fields.get("rawOutput"), depth=3) if call.kind == "shell" else None
        if self.status == "failed":
            call.end("failed")
        elif self.status != "completed":
            call.doubt()
        return _with_command(call)

    def _output(self) -> str:
        content, raw = self.fields.get("content"), self.fields.get("rawOutput")
        blocks = (
            [item.get("content") for item in content if isinstance(item, dict)] if isinstance(content, list) else []
        )
        texts = [str(block["text"]) for block in blocks if isinstance(block, dict) and "text" in block]
        if texts or raw is None:
            return "\n".join(texts)
        return raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)


def add_reports(turn: TurnTraffic, reports: Sequence[Report], servers: Sequence[str]) -> Unknown:
    """Returns what the two together leave open."""
    reported = [(report, report.as_call()) for report in reports]
    asked = turn.calls
    for fits in (_has_same_id, _has_same_input, _has_no_other_input):
        reported = [pair for pair in reported if not _join_first(pair[1], asked, fits)]
    # The agent made these by itself, or there is no route.
    turn.messages += [Message("tool", tool_call=call, at=report.at) for report, call in reported]
    turn.messages.sort(key=lambda message: message.at)
    unknown: Unknown = {}
    for call in turn.calls:
        if call.kind in ("read", "edit") and any(squashed(server) in squashed(call.name) for server in servers):
            # Agents guess the kind of an MCP tool from its name.
            call.kind = "other"
        if call.kind == "shell" and not call.command and not call.failed:
            unknown["commands"] = f"the agent did not say which command {call.name!r} ran"
        if not turn.model_calls and isinstance(call.input, dict) and any(map(_DELEGATES.search, call.input)):
            unknown["calls"] = "the agent may not report the calls of its sub-agents. Give acp() a provider="
    return unknown


def _has_same_id(reported: ToolCall, asked: ToolCall) -> bool:
    return reported.id == asked.id


def _has_same_input(reported: ToolCall, asked: ToolCall) -> bool:
    if reported.command and asked.command:
        return asked.command in reported.command
    if reported.command and isinstance(asked.input, dict) and reported.command in asked.input.values():
        return True
    if not (isinstance(reported.input, dict) and isinstance(asked.input, dict)):
        return False
    # The agent may have filled in defaults, and made paths absolute.
    shared = reported.input.keys() & asked.input.keys()
    return bool(shared) and all(str(reported.input[name]).endswith(str(asked.input[name])) for name in shared)


def _has_no_other_input(reported: ToolCall, asked: ToolCall) -> bool:
    """What is left is paired in order, unless it is plainly two different calls."""
    if reported.command and asked.command:
        return False
    return (reported.kind == "shell") == (asked.kind == "shell") or (not reported.command and not asked.command)


def _join_first(reported: ToolCall, asked: list[ToolCall], fits: Callable[[ToolCall, ToolCall], bool]) -> bool:
    position = next((at for at, call in enumerate(asked) if fits(reported, call)), None)
    if position is None:
        return False
    call = asked.pop(position)
    if call.kind == "other":
        call.kind = reported.kind
    if call.kind == "shell":
        call.command = _with_command(call).command or reported.command
        call.exit_code = reported.exit_code
    if not reported.unconfirmed and (reported.failed or call.unconfirmed):
        call.output = call.output or reported.output
        call.end(reported.status)
    return True


def _with_command(call: ToolCall) -> ToolCall:
    if call.kind == "shell" and not call.command:
        call.command = Dialect().command_in(call.input) if isinstance(call.input, dict) else None
    return call


def _exit_code_in(value: object, depth: int) -> int | None:
    if isinstance(value, dict):
        for name in ("exitCode", "exit_code", "exit"):
            if type(value.get(name)) is int:
                return int(value[name])
        value = list(value.values())
    for item in value if isinstance(value, list) and depth else ():
        if (code := _exit_code_in(item, depth - 1)) is not None:
            return code
    return None
