"""What each matcher checks, and how it words a failure."""

import fnmatch
import os
import re
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from fairtrial.authoring.context import Context
from fairtrial.authoring.schemas import schema_problem
from fairtrial.core.secrets import mask
from fairtrial.core.turns import ExecResult, ToolCall, Turn
from fairtrial.core.values import described
from fairtrial.judging.judge import Verdict

Pattern = str | re.Pattern[str]


class Finding(NamedTuple):
    holds: bool
    subject: str
    claim: str
    """Reads on from "expected SUBJECT to" and from "expected SUBJECT not to"."""
    actual: object = None
    label: str = ""
    expected: object = None
    detail: str = ""


class Misuse(Exception):
    """The value is not one that this matcher can speak of. That fails, negated or not."""


class Shown(str):
    """Text that is printed as it is, without quotes."""

    def __repr__(self) -> str:
        return self


def short(value: object) -> str:
    text = mask(f"/{value.pattern}/" if isinstance(value, re.Pattern) else described(value))
    return text if len(text) <= 80 else text[:79] + "…"


def _text(value: object, what: str) -> str:
    if isinstance(value, Turn):
        return value.text
    if isinstance(value, str):
        return value
    hint = " Use its .stdout or .stderr." if isinstance(value, ExecResult) else ""
    raise Misuse(f"expected {what}, got {short(value)}.{hint}")


def _turns(value: object) -> Sequence[Turn]:
    turns: list[Any] = value.turns if isinstance(value, Context) else value if isinstance(value, list) else [value]
    if not all(isinstance(turn, Turn) for turn in turns):
        raise Misuse(f"expected a turn, or c for all turns, got {short(value)}")
    return turns


def _found(pattern: Pattern, text: str) -> bool:
    return pattern in text if isinstance(pattern, str) else pattern.search(text) is not None


def _listed(items: Sequence[object]) -> Shown:
    return Shown("\n".join(map(str, items)) or "none")


def to_equal(value: Any, expected: object) -> Finding:
    actual = value.text if isinstance(value, Turn) and isinstance(expected, str) else value
    return Finding(bool(actual == expected), "value", "be equal", actual, expected=Shown(described(expected)))


def to_contain(value: Any, item: Any) -> Finding:
    if isinstance(value, Container) and not isinstance(value, str):
        return Finding(item in value, "value", "contain the item", value, expected=item)
    text = _text(value, "text or a collection")
    if not isinstance(item, str | re.Pattern):
        raise Misuse(f"text can contain only text, not {short(item)}")
    return Finding(_found(item, text), "text", "contain it", text, expected=item)


def to_match(value: object, pattern: Pattern) -> Finding:
    text, compiled = _text(value, "text"), re.compile(pattern)
    return Finding(_found(compiled, text), "text", "match", text, expected=Shown(f"/{compiled.pattern}/"))


def to_be_truthy(value: object) -> Finding:
    actual = value.text if isinstance(value, Turn) else value
    return Finding(bool(actual), "value", "be truthy", Shown(described(actual)))


def to_match_schema(value: object, schema: object) -> Finding:
    is_text = isinstance(value, Turn) and value.output is None
    actual = (value.text if is_text else value.output) if isinstance(value, Turn) else value
    problem = schema_problem(actual, schema)
    name = getattr(schema, "__name__", "the schema")
    return Finding(problem is None, "value", f"match {name}", Shown(described(actual)), detail=problem or "")


def to_succeed(value: object) -> Finding:
    if not isinstance(value, ExecResult):
        raise Misuse(f"expected the result of c.exec(), got {short(value)}")
    ending = "still running" if value.exit_code is None else f"exit code {value.exit_code}"
    output = "" if value else "\n".join(filter(None, [value.stdout.strip(), value.stderr.strip()]))
    detail = "timed out" if value.timed_out else ending
    return Finding(bool(value), "command", "succeed", Shown(output) or None, value.command, detail=detail)


def to_have_file(text: str | None, path: str, content: Pattern | None) -> Finding:
    if text is None or content is None:
        return Finding(text is not None, path, "exist", label=path)
    return Finding(_found(content, text), path, f"contain {short(content)}", text, path)


def to_have_changed(value: object, patterns: Sequence[Pattern], one_is_enough: bool) -> Finding:
    changed = list(dict.fromkeys(path for turn in _turns(value) for path in turn.diff.paths))

    def fits(pattern: Pattern, path: str) -> bool:
        if isinstance(pattern, re.Pattern):
            return _found(pattern, path)
        name = os.fspath(pattern).removeprefix("/workspace/").removeprefix("./").rstrip("/")
        return (
            name in ("", ".")
            or f"{path}/".startswith(f"{name}/")
            or fnmatch.fnmatchcase(path, name.replace("**/", "*"))
        )

    found = [any(fits(pattern, path) for path in changed) for pattern in patterns]
    holds = any(found) if one_is_enough else bool(changed) and all(found)
    label = ", ".join(each if isinstance(each, str) else short(each) for each in patterns)
    return Finding(holds, "the agent", f"have changed {label or 'a file'}", _listed(changed), label)


def to_have_run(value: object, command: Pattern) -> Finding:
    commands = [call.command for turn in _turns(value) for call in turn.tool_calls if call.command]
    label = command if isinstance(command, str) else short(command)
    if isinstance(command, str):
        # Whole words, or "rm" would be found in "npm run format".
        words = r"\s+".join(map(re.escape, command.split()))
        start, end = (r"(?<![\w-])" * command[:1].isalnum(), r"(?![\w-])" * command[-1:].isalnum())
        command = re.compile(start + words + end)
    return Finding(any(map(command.search, commands)), "the agent", f"have run {label}", _listed(commands), label)


def to_have_called(value: object, tool: Pattern, given: Mapping[str, Any] | None) -> Finding:
    calls = [call for turn in _turns(value) for call in turn.tool_calls]

    def fits(call: ToolCall) -> bool:
        names = [call.name, call.kind]
        if call.kind == "mcp":
            names += [call.name.partition(".")[2], "mcp__" + call.name.replace(".", "__", 1)]
        named = tool in names if isinstance(tool, str) else _found(tool, call.name)
        arguments = call.input if isinstance(call.input, Mapping) else {}
        return named and all(name in arguments and arguments[name] == item for name, item in (given or {}).items())

    label = tool if isinstance(tool, str) else short(tool)
    claim = f"have called {label}" + (f" with {short(given)}" if given else "")
    made = _listed([f"{call.name} {short(call.input)}" for call in calls])
    return Finding(any(map(fits, calls)), "the agent", claim, made, label)


def to_pass(value: object) -> Finding:
    if not isinstance(value, Verdict):
        raise Misuse(f"expected the verdict of `await c.judge(...)`, got {short(value)}")
    return Finding(value.passed, "the judge's verdict", "pass", label=value.question, detail=value.reason)
