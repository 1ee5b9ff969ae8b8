"""Checks what an agent function returned. One value of the wrong type must not spoil a whole record."""

from typing import Any, TypeVar, get_args

import msgspec

from fairtrial.agents.usages import read_usage, snake_cased
from fairtrial.core.errors import InfraError
from fairtrial.core.turns import CallStatus, Message, Reply, Stop, ToolCall
from fairtrial.core.values import arguments_of

T = TypeVar("T", bound=msgspec.Struct)
_OTHER_NAMES = {
    "args": "input",
    "arguments": "input",
    "result": "output",
    "tool_name": "name",
    "call_id": "id",
    "tool_call_id": "id",
}
_OTHER_STOPS: dict[str, Stop] = {
    "stop": "end",
    "end_turn": "end",
    "stop_sequence": "end",
    "tool_call": "tool_use",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
    "safety": "refusal",
    "length": "max_tokens",
}


def as_reply(value: object, called: str = "The agent's Reply") -> Reply:
    if value is None or isinstance(value, str):
        return Reply(value or "")
    if not isinstance(value, Reply) or not isinstance(value.text, str | None):
        found = type(value.text if isinstance(value, Reply) else value).__name__
        raise InfraError(f"An agent's answer must be text, not {found}. Put data in Reply(output=...).", cause="agent")
    try:
        reply = Reply(
            text=value.text or "",
            output=value.output,
            interrupt=value.interrupt,
            tool_calls=list(map(_call, _listed(value.tool_calls, "tool_calls"))),
            usage=None if value.usage is None else read_usage(value.usage),
            transcript=list(map(_message, _listed(value.transcript, "transcript"))),
            stop=None if value.stop is None else _stop(value.stop),
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InfraError(f"{called} is not valid: {error}", cause="agent") from None
    # An empty list says that there were no calls, and the default says nothing.
    if isinstance(value.tool_calls, tuple) and not value.tool_calls:
        reply.tool_calls = ()
    return reply


def _listed(value: Any, what: str) -> list[object]:
    if value and isinstance(value, str | dict):
        raise TypeError(f"{what} must be a list, not {type(value).__name__}")
    return list(value or ())


def _stop(value: object) -> Stop:
    """A provider's own word is taken too."""
    word: Any = str(getattr(value, "value", value)).lower()
    stop = _OTHER_STOPS.get(word, word)
    if stop not in get_args(Stop):
        raise ValueError(f"stop must be one of {', '.join(get_args(Stop))}, not {value!r}")
    return stop


def _checked(fields: dict[str, Any], kind: type[T]) -> T:
    """What we have no field for is left out."""
    stored_as = dict(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))
    known = {stored_as[name]: item for name, item in fields.items() if name in stored_as}
    if fields and not known:
        raise TypeError(f"a {kind.__name__} has {', '.join(stored_as)}, and not {', '.join(fields)}")
    return msgspec.convert(known, kind)


def _call(value: object) -> ToolCall:
    if isinstance(value, str):
        return ToolCall(value)
    fields = snake_cased(value, "ToolCall")
    if not isinstance(value, ToolCall):
        _translate_call(fields)
    if fields.get("status", "done") not in get_args(CallStatus):
        raise ValueError(f"a call's status must be one of {', '.join(get_args(CallStatus))}, not {fields['status']!r}")
    fields["output"] = str(fields.get("output", ""))
    if isinstance(fields.get("id"), int):
        fields["id"] = str(fields["id"])
    # Models write their arguments as the text of a JSON object.
    if isinstance(written := fields.get("input"), str) and written.lstrip().startswith("{"):
        fields["input"] = arguments_of(written)
    return _checked(fields, ToolCall)


def _translate_call(fields: dict[str, Any]) -> None:
    """From the tool calls of the providers' SDKs and of the frameworks."""
    for wrapper in ("function", "custom"):
        if wrapper in fields and "name" not in fields:
            fields |= snake_cased(fields.pop(wrapper), "ToolCall")
    for theirs, ours in _OTHER_NAMES.items():
        if theirs in fields:
            fields[ours] = fields.pop(theirs)
    # The status of an item of the Responses API says only whether the model finished writing it.
    if fields.get("status") in ("completed", "in_progress", "incomplete"):
        del fields["status"]


def _message(value: object) -> Message:
    fields = snake_cased(value, "Message")
    call = fields.pop("tool_call", None)
    if fields.get("tool_calls"):
        raise TypeError("a Message has one tool_call. Put a provider's calls in Reply(tool_calls=...)")
    if isinstance(fields.get("content"), str):
        fields.setdefault("text", fields["content"])
    message = _checked(fields, Message)
    message.tool_call = None if call is None else _call(call)
    return message
