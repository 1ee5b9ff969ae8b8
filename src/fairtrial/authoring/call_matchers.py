"""The matchers of what an agent did: its commands, its tool calls and the skills that it used."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from msgspec.structs import replace

from fairtrial.authoring.equality import Likeness, of_fields
from fairtrial.authoring.findings import Finding, Mistake, Pattern, checked_pattern, is_found, listed, short, turns_of
from fairtrial.authoring.foreign_checks import REGEXES
from fairtrial.authoring.kinds import opened
from fairtrial.core.text import plural
from fairtrial.core.turns import CallStatus, ToolCall, Turn
from fairtrial.core.values import arguments_of

_RAN = ("done", "failed")
_SKILL_ARGUMENTS = ("skill", "name")


def to_have_run(value: object, command: Pattern) -> Finding:
    from fairtrial.authoring.command_matching import Fit, fit_of_line, wanted_commands

    command = checked_pattern(command, "the command")
    wanted = wanted_commands(command) if isinstance(command, str) else []
    turns = turns_of(value)
    calls = [call for turn in turns for call in turn.tool_calls if call.command]
    holds, doubt = False, ""
    for call in calls:
        if call.status not in _RAN and not call.unconfirmed:
            continue
        if isinstance(command, str):
            fit = fit_of_line(wanted, call.command or "")
        else:
            fit = Fit.YES if command.search(call.command or "") else Fit.NO
        if fit is Fit.YES and not call.unconfirmed:
            holds = True
            break
        if fit is not Fit.NO:
            doubt = _unconfirmed([call]) or (
                f"the line {short(call.command)} may have run it, but it has a part that is computed or cannot be "
                "parsed. A regex reads the line as text"
            )
    doubt = "" if holds else doubt or _unseen(turns, "calls") or _unseen(turns, "commands")
    label = _label(command)
    made = listed([f"{call.command}{_remark(call)}" for call in calls])
    return Finding(holds, "the agent", f"have run {label}", made, label, doubt=doubt)


def to_have_called(
    value: object, tool: Pattern, given: Mapping[str, Any] | None, times: int | None, status: CallStatus | None
) -> Finding:
    tool = checked_pattern(tool, "the tool's name")
    if status is not None and status not in get_args(CallStatus):
        raise Mistake(f"status must be one of {', '.join(get_args(CallStatus))}, not {short(status)}")
    if times is not None and (type(times) is not int or times < 0):
        raise Mistake(f"times must be a whole number from 0 up, not {short(times)}")
    given = opened(given)
    if given is not None and not isinstance(given, Mapping):
        raise Mistake(f"input must be a mapping of arguments, not {short(given)}")
    if tool == "skill" and status is None and all(name in _SKILL_ARGUMENTS for name in given or ()):
        return to_have_used_skill(value, next(iter((given or {}).values()), None), times)

    turns = turns_of(value)
    calls = [call for turn in turns for call in turn.tool_calls]
    statuses = (status,) if status else _RAN
    count, gaps, alike = 0, [], 0
    for call in calls:
        if not _is_named(call, tool) or not (call.status in statuses or call.unconfirmed):
            continue
        arguments = _likeness_of_arguments(call, given) if given else Likeness.SAME
        if arguments is None:
            gaps.append(f"the arguments of a call of {call.name} are not known by name")
        elif arguments is Likeness.ALIKE:
            alike += 1
        elif arguments is Likeness.SAME and call.unconfirmed:
            gaps.append(_unconfirmed([call]))
        elif arguments is Likeness.SAME:
            count += 1

    claim = f"have called {_label(tool)}"
    if given:
        claim += f" with {short(given)}"
    if status:
        claim += f" ({status})"
    finding = _counted(Finding(count > 0, "the agent", claim, _listing(calls), _label(tool)), count, times)
    if count <= (times or 0):
        missing = (times or 0) - count
        if alike and missing <= alike:
            detail = "and a call has arguments that are no valid JSON, or have these values in another type"
            return replace(finding, fails_either_way=True, detail=detail)
        finding.doubt = gaps[0] if gaps and missing <= len(gaps) else _unseen(turns, "calls")
    return finding


def to_have_called_in_order(value: object, tools: Sequence[Pattern]) -> Finding:
    if not tools:
        raise Mistake("it needs the names of the tools")
    tools = [checked_pattern(tool, "each tool's name") for tool in tools]
    turns = turns_of(value)
    calls = [call for turn in turns for call in turn.tool_calls]
    reached = _reached(tools, [call for call in calls if call.status in _RAN and not call.unconfirmed])
    label = ", ".join(map(_label, tools))
    finding = Finding(reached == len(tools), "the agent", f"have called {label} in order", _listing(calls), label)
    if finding.holds:
        return finding
    finding.detail = f"and it did not call {_label(tools[reached])}"
    if reached:
        finding.detail += f" after {_label(tools[reached - 1])}"
    finding.doubt = _unseen(turns, "calls")
    if _reached(tools, [call for call in calls if call.status in _RAN or call.unconfirmed]) == len(tools):
        finding.doubt = _unconfirmed(calls)
    elif "skill" in tools and any(turn.skills for turn in turns) and not any(call.kind == "skill" for call in calls):
        finding.doubt = "a skill was used without a tool call, so its place among the calls is not known"
    return finding


def _reached(tools: Sequence[Pattern], calls: Sequence[ToolCall]) -> int:
    """How many of the tools, from the first, were called in their order."""
    count = 0
    for call in calls:
        if count < len(tools) and _is_named(call, tools[count]):
            count += 1
    return count


def to_have_used_skill(value: object, name: str | None, times: int | None = None) -> Finding:
    """`times` counts turns, since the agents have no common way to load a skill."""
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise Mistake(f"it needs the name of a skill, or none for any skill, not {short(name)}")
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


def _likeness_of_arguments(call: ToolCall, given: Mapping[str, Any]) -> Likeness | None:
    """None when the agent left them out of its report, or the tool takes free text."""
    # Some models encode their arguments twice.
    arguments = opened(arguments_of(arguments_of(call.input)))
    if isinstance(arguments, Mapping):
        return of_fields(arguments, given)
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        return Likeness.ALIKE
    return None


def _label(pattern: Pattern) -> str:
    return short(pattern) if isinstance(pattern, REGEXES) else pattern


def _listing(calls: Sequence[ToolCall]) -> str:
    return listed([f"{call.name} {short(call.input)}{_remark(call)}" for call in calls])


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
