"""The matchers of values, text, files and verdicts, and how each words a failure."""

import re
from collections.abc import Container
from typing import Any

from fairtrial.authoring.findings import Finding, Misuse, Pattern, Shown, is_found, short
from fairtrial.authoring.schemas import schema_problem
from fairtrial.core.diffs import TOO_LARGE
from fairtrial.core.text import is_cut
from fairtrial.core.turns import ExecResult, Turn
from fairtrial.core.values import described


def _text(value: object, what: str) -> str:
    if isinstance(value, Turn):
        return value.text
    if isinstance(value, str):
        return value
    hint = " Use its .stdout or .stderr." if isinstance(value, ExecResult) else ""
    raise Misuse(f"expected {what}, got {short(value)}.{hint}")


def _gap_in(text: object) -> str:
    """Why what is absent from this text may still have been there."""
    if not isinstance(text, str):
        return ""
    if is_cut(text):
        return "the text is too long to keep, and its middle was cut"
    if text.startswith("diff --git ") and f"\n{TOO_LARGE}" in text:
        return "the diff leaves out a change that is too large to show"
    return ""


def to_equal(value: Any, expected: object) -> Finding:
    actual = value.text if isinstance(value, Turn) and isinstance(expected, str) else value
    holds, doubt = bool(actual == expected), ""
    if not holds and isinstance(expected, str) and isinstance(actual, str) and expected[:100] == actual[:100]:
        doubt = _gap_in(actual)
    return Finding(holds, "value", "be equal", actual, expected=Shown(described(expected)), doubt=doubt)


def to_contain(value: Any, item: Any) -> Finding:
    if not isinstance(value, (Turn, str)) and isinstance(value, Container):
        return Finding(item in value, "value", "contain the item", value, expected=item)
    text = _text(value, "text or a collection")
    if not isinstance(item, (str, re.Pattern)):
        raise Misuse(f"text can contain only text, not {short(item)}")
    holds = is_found(item, text)
    return Finding(holds, "text", "contain it", text, expected=item, doubt="" if holds else _gap_in(text))


def to_match(value: object, pattern: Pattern) -> Finding:
    text, compiled = _text(value, "text"), re.compile(pattern)
    holds, expected = is_found(compiled, text), Shown(f"/{compiled.pattern}/")
    return Finding(holds, "text", "match", text, expected=expected, doubt="" if holds else _gap_in(text))


def to_be_truthy(value: object) -> Finding:
    actual = value.text if isinstance(value, Turn) else value
    return Finding(bool(actual), "value", "be truthy", Shown(described(actual)))


def to_match_schema(value: object, schema: object) -> Finding:
    is_text = isinstance(value, Turn) and value.output is None
    actual = (value.text if is_text else value.output) if isinstance(value, Turn) else value
    problem = schema_problem(actual, schema)
    name = getattr(schema, "__name__", "the schema")
    if problem is None:
        return Finding(True, "value", f"match {name}", Shown(described(actual)))
    return Finding(False, "value", f"match {name}", Shown(described(actual)), detail=problem, doubt=_gap_in(actual))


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
    return Finding(is_found(content, text), path, f"contain {short(content)}", text, path)
