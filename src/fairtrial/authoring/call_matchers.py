"""The matchers of what an agent did: its commands, its tool calls and the skills that it used."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from fairtrial.authoring.findings import Finding, Misuse, Pattern, is_found, listed, short, turns_of
from fairtrial.core.text import plural
from fairtrial.core.turns import CallStatus, ToolCall, Turn
from fairtrial.core.values import arguments_of

_RAN = ("done", "failed")
_SKILL_ARGUMENTS = ("skill", "name")


def to_have_run(value: object, command: Pattern) -> Finding:
    turns = turns_of(value)
    calls = [call for turn in turns for call in turn.tool_calls if call.command]
    label = command if isinstance(command, str) else short(command)
    pattern = _whole_words(command) if isinstance(command, str) else command
    fitting = [call for call in calls if pattern.search(call.command or "")]
    holds = any(call.status in _RAN for call in fitting)
    doubt = ""
    if not holds:
        doubt = _unconfirmed(fitting) or _unseen(turns, "calls") or _unseen(turns, "commands")
    made = listed([f"{call.command}{_remark(call)}" for call in calls])
    return Finding(holds, "the agent", f"have run {label}", made, label, doubt=doubt)


def _whole_words(command: str) -> re.Pattern[str]:
    """Or "rm" would be found in "npm run format"."""
    words = r"\s+".join(map(re.escape, command.split()))
    if command[:1].isalnum():
        words = r"(?<![\w-])" + words
    if command[-1:].isalnum():
        words += r"(?![\w-])"
    return re.compile(words)


def to_have_called(
    value: object, tool: Pattern, given: Mapping[str, Any] | None, times: int | None, status: CallStatus | None
) -> Finding:
    if status is not None and status not in get_args(CallStatus):
        raise Misuse(f"status must be one of {', '.join(get_args(CallStatus))}, not {short(status)}")
    if times is not None and (type(times) is not int or times < 0):
        raise Misuse(f"times must be a whole number from 0 up, not {short(times)}")
    if given is not None and not isinstance(given, Mapping):
        raise Misuse(f"input must be a mapping of arguments, not {short(given)}")
    if tool == "skill" and status is None and all(name in _SKILL_ARGUMENTS for name in given or ()):
        return to_have_used_skill(value, next(iter((given or {}).values()), None), times)

    turns = turns_of(value)
    calls = [call for turn in turns for call in turn.tool_calls]
    fitting = [call for call in calls if _is_named(call, tool) and _has_arguments(call, given or {})]
    statuses = (status,) if status else _RAN
    count = sum(call.status in statuses and not call.unconfirmed for call in fitting)
    doubt = ""
    if count <= (times or 0):
        doubt = _unconfirmed(fitting) or _unseen(turns, "calls")

    label = tool if isinstance(tool, str) else short(tool)
    claim = f"have called {label}"
    if given:
        claim += f" with {short(given)}"
    if status:
        claim += f" ({status})"
    made = listed([f"{call.name} {short(call.input)}{_remark(call)}" for call in calls])
    return _counted(Finding(count > 0, "the agent", claim, made, label, doubt=doubt), count, times)


def to_have_used_skill(value: object, name: str | None, times: int | None = None) -> Finding:
    """`times` counts turns, since the agents have no common way to load a skill."""
    if name is not None and not isinstance(name, str):
        raise Misuse(f"expected the name of a skill, got {short(name)}")
    turns = turns_of(value)
    count = sum(name in turn.skills if name else bool(turn.skills) for turn in turns)
    doubt = _unseen(turns, "skills") if count <= (times or 0) else ""
    used = listed(list(dict.fromkeys(skill for turn in turns for skill in turn.skills)))
    claim = f"have used the skill {name}" if name else "have used a skill"
    return _counted(Finding(count > 0, "the agent", claim, used, name or "skill", doubt=doubt), count, times)


def _counted(finding: Finding, count: int, times: int | None) -> Finding:
    if times is None:
        return finding
    claim = f"{finding.claim} {plural(times, 'time')}"
    return replace(finding, holds=count == times, claim=claim, detail=f"and it did {plural(count, 'time')}")


def _is_named(call: ToolCall, tool: Pattern) -> bool:
    if not isinstance(tool, str):
        return is_found(tool, call.name)
    names = [call.name, call.kind]
    if call.kind == "mcp":
        names += [call.name.partition(".")[2], "mcp__" + call.name.replace(".", "__", 1)]
    return tool in names


def _has_arguments(call: ToolCall, given: Mapping[str, Any]) -> bool:
    arguments = arguments_of(call.input)
    if not isinstance(arguments, Mapping):
        arguments = {}
    return all(name in arguments and arguments[name] == item for name, item in given.items())


def _remark(call: ToolCall) -> str:
    if call.unconfirmed:
        return " (no result seen)"
    return "" if call.status in _RAN else f" ({call.status})"


def _unconfirmed(calls: Sequence[ToolCall]) -> str:
    for call in calls:
        if call.unconfirmed:
            return (
                f"the model asked for {call.name}, and what it was then told does not show whether that ran. "
                "An agent function can say which in Reply(tool_calls=...)"
            )
    return ""


def _unseen(turns: Sequence[Turn], what: Any) -> str:
    return next((turn.unknown[what] for turn in turns if what in turn.unknown), "")
