"""Checks what an agent function returned. One value of the wrong type must not spoil a whole record."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from fairtrial.core.errors import InfraError
from fairtrial.core.turns import Message, Reply, ToolCall, Usage
from fairtrial.core.values import unpacked

T = TypeVar("T", bound=msgspec.Struct)
_OTHER_NAMES = {
    "args": "input",
    "arguments": "input",
    "result": "output",
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "cost": "usd",
}


def as_reply(value: object) -> Reply:
    if value is None or isinstance(value, str):
        return Reply(value or "")
    if not isinstance(value, Reply) or not isinstance(value.text, str | None):
        found = type(value.text if isinstance(value, Reply) else value).__name__
        raise InfraError(f"An agent's answer must be text, not {found}. Put data in Reply(output=...).", cause="agent")
    try:
        calls = list(map(_call, value.tool_calls or ()))
        usage = None if value.usage is None else _usage(value.usage)
        transcript = list(map(_message, value.transcript or ()))
    except (TypeError, ValueError, OverflowError) as error:
        raise InfraError(f"The agent's Reply is not valid: {error}", cause="agent") from None
    return Reply(value.text or "", value.output, value.interrupt, calls, usage, transcript, value.stop)


def _fields(value: object, kind: type[T]) -> dict[str, Any]:
    """From our own class, a mapping or another library's model. What we have no field for is left out."""
    given = unpacked(value)
    if not isinstance(given, Mapping):
        raise TypeError(f"expected a {kind.__name__} or a mapping, got {type(value).__name__}")
    named = {re.sub("(?=[A-Z])", "_", name).lower(): item for name, item in given.items() if item is not None}
    named = {_OTHER_NAMES.get(name, name): item for name, item in named.items()}
    if named and named.keys().isdisjoint(kind.__struct_fields__):
        raise TypeError(f"a {kind.__name__} has {', '.join(kind.__struct_fields__)}, and not {', '.join(named)}")
    return {name: item for name, item in named.items() if name in kind.__struct_fields__}


def _checked(fields: dict[str, Any], kind: type[T]) -> T:
    stored_as = dict(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))
    return msgspec.convert({stored_as[name]: item for name, item in fields.items()}, kind)


def _usage(value: object) -> Usage:
    fields = {name: float(item) for name, item in _fields(value, Usage).items() if name != "model"}
    if not all(0 <= item < 1e15 for item in fields.values()):
        raise ValueError("usage must hold numbers from 0 up")
    return _checked({name: item if name == "usd" else round(item) for name, item in fields.items()}, Usage)


def _call(value: object) -> ToolCall:
    fields = {"name": value} if isinstance(value, str) else _fields(value, ToolCall)
    return _checked(fields | {"output": str(fields.get("output", ""))}, ToolCall)


def _message(value: object) -> Message:
    fields = _fields(value, Message)
    call = fields.pop("tool_call", None)
    return msgspec.structs.replace(_checked(fields, Message), tool_call=None if call is None else _call(call))
