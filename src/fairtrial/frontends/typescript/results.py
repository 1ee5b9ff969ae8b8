"""The forms in which Node gets turns and other results. The attempt keeps each, for the matchers."""

from collections.abc import Callable
from typing import Any

import msgspec

from fairtrial.core.diffs import Diff
from fairtrial.core.turns import Data, ExecResult, Turn, Usage
from fairtrial.frontends.typescript.kept import Kept
from fairtrial.frontends.typescript.spelling import camel_cased
from fairtrial.frontends.typescript.values import Form, to_json
from fairtrial.judging.judge import Verdict

_OF_TESTS = ("command", "passed", "failed", "skipped", "fraction", "output", "messages", "problems", "put_back")


def kept_form(value: object) -> Form | None:
    return {"$": "kept", "id": value.id} if isinstance(value, Kept) else None


class Held:
    """What one attempt has handed to Node, by its number there."""

    def __init__(self, attempt: int) -> None:
        self.attempt = attempt
        self._all: list[Any] = []

    def add(self, value: object) -> int:
        self._all.append(value)
        return len(self._all) - 1

    def __getitem__(self, number: int) -> Any:
        return self._all[number]

    def to_json(self, value: Any) -> Any:
        return to_json(value, self._form_of)

    def background(self, result: ExecResult) -> Form:
        return self._form("background", result, {"command": result.command})

    def _form(self, tag: str, value: object, fields: dict[str, Any]) -> Form:
        return {"$": tag, "id": self.add(value), "fields": fields}

    def _form_of(self, value: Any) -> Any:
        if write := _WRITERS.get(type(value).__name__):
            if type(value).__module__.startswith("fairtrial."):
                return write(self, value)
        return self._fields(value) if isinstance(value, Data) else kept_form(value)

    def _fields(self, data: Data) -> dict[str, Any]:
        fields = zip(data.__struct_encode_fields__, msgspec.structs.astuple(data), strict=True)
        return {name: self.to_json(each) for name, each in fields if name != "at"}

    def _turn(self, turn: Turn) -> Form:
        fields = {
            "prompt": turn.prompt,
            "text": turn.text,
            "toolCalls": list(map(self._fields, turn.tool_calls)),
            "usage": self._usage(turn.usage),
            "stop": turn.stop,
            "seconds": turn.seconds,
            "skills": list(turn.skills),
            "ok": bool(turn),
        }
        if turn.output is not None:
            fields["output"] = self.to_json(turn.output)
        if turn.interrupt is not None:
            fields["interrupt"] = self.to_json(turn.interrupt)
        return self._form("turn", turn, fields)

    def _usage(self, usage: Usage) -> dict[str, Any]:
        return {
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
            "cacheReadTokens": usage.cache_read_tokens,
            "cacheWriteTokens": usage.cache_write_tokens,
            "reasoningTokens": usage.reasoning_tokens,
            "totalTokens": usage.total_tokens,
            "usd": usage.usd,
        }

    def _exec(self, result: ExecResult) -> Form:
        return self._form("exec", result, self._fields(result) | {"ok": bool(result)})

    def _verdict(self, verdict: Verdict) -> Form:
        return self._form("verdict", verdict, vars(verdict) | {"ok": verdict.passed})

    def _tests(self, tests: Any) -> Form:
        fields = {camel_cased(name): self.to_json(getattr(tests, name)) for name in _OF_TESTS}
        return self._form("tests", tests, fields | {"ok": bool(tests)})

    def _diff(self, diff: Diff) -> Form:
        changes = [{"path": each.path, "status": each.status, "patch": each.patch} for each in diff.changes]
        fields = {"paths": diff.paths, "changes": changes, "ignored": diff.ignored, "incomplete": diff.incomplete}
        return self._form("diff", diff, fields) | {"text": str.__str__(diff)}


# By name, since the module of the test results loads only when tests are run.
_WRITERS: dict[str, Callable[[Held, Any], Any]] = {
    "Turn": Held._turn,
    "Usage": Held._usage,
    "ExecResult": Held._exec,
    "Verdict": Held._verdict,
    "TestResults": Held._tests,
    "Diff": Held._diff,
}
