"""Reads a deployed agent's reply, in fairtrial's own JSON or as OpenAI's Chat Completions, whole or streamed."""

import json
from collections.abc import Mapping
from typing import Any

from fairtrial.agents.deployed.bodies import Body, Unreadable
from fairtrial.agents.deployed.event_kinds import data_of, kind_of_event, tells_of_a_tool
from fairtrial.agents.deployed.excerpts import excerpt
from fairtrial.agents.usages import snake_cased
from fairtrial.core.turns import Reply
from fairtrial.core.values import plain
from fairtrial.route.wires.base import UNREADABLE
from fairtrial.route.wires.chat import Chat

Json = dict[str, Any]
_FIELDS = ("text", "output", "interrupt", "tool_calls", "usage", "stop")
_OF_THE_WHOLE_TURN = ("interrupt", "tool_calls", "usage")
"""An aside may have a text or an output of its own, but not these."""
_BESIDE_AN_ERROR = ("error", "message", "detail", "code", "status", "status_code", "statusCode")
_NO_ANSWER = ("queued", "pending", "accepted", "running", "processing", "in_progress", "error", "failed", "timeout")
_CHAT = Chat()


class Reported(Exception):
    """The reply says that the turn failed, and this is what it says."""


def is_last_event(event: Any) -> bool:
    kind = kind_of_event(event)
    if kind in ("error", "breakdown"):
        return True
    data = data_of(event)
    return kind != "aside" and isinstance(data, dict) and data.get("done") is True


def reply_in(body: Body) -> Reply:
    data = _assembled(body.data) if body.is_stream else body.data
    if isinstance(data, dict) and "choices" in data and "text" not in data:
        return _chat_reply(data)
    if not isinstance(data, dict):
        raise _unknown_shape("a reply that is no JSON object", data)
    reply = reply_of(data)
    if body.is_stream and reply.tool_calls == [] and any(map(tells_of_a_tool, body.data)):
        raise _unknown_shape('a stream that tells of a tool, and ends with "tool_calls": []', body.data)
    return reply


def reply_of(data: Mapping[str, Any]) -> Reply:
    """Its values are checked later, like those of an agent function's Reply."""
    _raise_error_in(data)
    fields = snake_cased(data, "Reply")
    if not fields.get("interrupt"):
        # As the default of a response model, `false` or `[]` says that there is none.
        fields.pop("interrupt", None)
    # Many other formats have an `output`, with the answer somewhere in it.
    is_only_data = "text" in data and "text" not in fields and "output" in fields
    if not (isinstance(fields.get("text"), str) or is_only_data or ("interrupt" in fields and "text" not in fields)):
        raise _unknown_shape('a reply that has no "text"', data)
    reply = Reply(**{name: fields[name] for name in _FIELDS if name in fields})
    has_failed = data.get("success") is False or data.get("ok") is False
    if is_blank(reply) and (has_failed or str(data.get("status")).lower() in _NO_ANSWER):
        raise _unknown_shape("a status in place of an answer", data)
    if isinstance(reply.tool_calls, list):
        reply.tool_calls = list(map(_with_text_result, reply.tool_calls))
    return reply


def errors_of_asides(events: list[Any]) -> list[str]:
    asides = [data_of(event) for event in events if kind_of_event(event) == "aside"]
    return [str(data["error"]) for data in asides if isinstance(data, dict) and data.get("error")]


def is_blank(reply: Reply) -> bool:
    return not reply.text and reply.output is None and reply.interrupt is None


def _with_text_result(call: Any) -> Any:
    if not isinstance(call, dict):
        return call
    call = dict(call)
    if call.get("error") or call.get("is_error") or call.get("isError"):
        call.setdefault("failed", True)
        call.setdefault("output", call.get("error"))
    for name in ("output", "result"):
        if not isinstance(call.get(name), str | None):
            call[name] = json.dumps(plain(call[name]), ensure_ascii=False)
    return call


def _chat_reply(data: Json) -> Reply:
    try:
        _raise_chat_error(data)
        answer = _CHAT.answer(data)
        has_words = data["choices"][0]["message"].get("content") is not None
    except UNREADABLE:
        raise _unknown_shape("a chat completion that has no message", data) from None
    if not (has_words or answer.messages or answer.stop != "end"):
        raise _unknown_shape("a chat completion that has no content", data)
    usage: Any = data.get("usage")
    if isinstance(usage, dict):
        # A server that only imitates the format often fills in zeros.
        usage = {"model": data.get("model"), **usage} if usage.get("prompt_tokens") else None
    for call in answer.calls:
        # It asks its client to run these. Of the tools that it ran itself, the format says nothing.
        call.unconfirmed = False
    return Reply(text=answer.text, usage=usage, transcript=answer.messages, stop=answer.stop)


def _raise_chat_error(data: Json) -> None:
    _raise_error_in(data)
    for choice in data["choices"] or ():
        _raise_error_in(choice)
    # Nothing says why, and with these a provider tells of its own failure.
    if breakdown := _CHAT.error(data):
        raise Unreadable(f"answered with a chat completion that broke down: {excerpt(breakdown)}")


def _assembled(events: list[Any]) -> Json:
    chunks: list[Json] = [data_of(event) for event in events if _is_of_the_reply(event)]
    if any("choices" in chunk for chunk in chunks):
        return _assembled_chat(chunks)
    if not chunks or chunks[-1].get("done") is not True:
        raise _unknown_shape('a stream that does not end with {"done": true}', events[-3:])
    *earlier, last = chunks
    if any(_has_any(chunk, _FIELDS) for chunk in earlier):
        raise _unknown_shape("a stream that has parts of the reply before its last event", events)
    if last.get("text"):
        return last
    if pieces := [chunk["delta"] for chunk in chunks if isinstance(chunk.get("delta"), str)]:
        return last | {"text": "".join(pieces)}
    unread = [event for event in events[:-1] if kind_of_event(event) != "aside"]
    if unread and not _has_any(last, ("output", "interrupt", "stop")):
        raise _unknown_shape('a stream that has no text, unless that is in events with no "delta"', unread)
    return last


def _is_of_the_reply(event: Any) -> bool:
    """Raises for one that tells of an error, and for one that it would be a guess to read or to leave out."""
    kind, data = kind_of_event(event), data_of(event)
    if kind == "error":
        _raise_reported(data or "error")
    if kind == "breakdown":
        raise _unknown_shape("an event that may tell of a failure", [event])
    if not isinstance(data, dict):
        return False
    if kind == "reply" or (kind == "unknown" and "choices" in data):
        _raise_error_in(data)
        return True
    if _has_any(data, _OF_THE_WHOLE_TURN if kind == "aside" else ("delta", "error", "done", *_FIELDS)):
        raise _unknown_shape("an event that may or may not be part of the reply", [event])
    return False


def _has_any(data: Json, names: tuple[str, ...]) -> bool:
    return not snake_cased(data, "Reply").keys().isdisjoint(names)


def _assembled_chat(chunks: list[Json]) -> Json:
    try:
        whole = _CHAT.assemble(chunks)
    except UNREADABLE:
        raise _unknown_shape("a stream of chat completions that cannot be read", chunks) from None
    if not _CHAT.is_complete(whole):
        raise _unknown_shape("a stream that ended with no finish reason, and so may have been cut short", chunks[-1:])
    return whole


def _raise_error_in(data: Mapping[str, Any]) -> None:
    """Its reason may stand beside it, as in {"error": true, "message": ...}."""
    if data.get("error"):
        told = {name: data[name] for name in _BESIDE_AN_ERROR if name in data}
        _raise_reported(told if len(told) > 1 else data["error"])


def _raise_reported(error: Any) -> None:
    raise Reported(error if isinstance(error, str) else json.dumps(plain(error), ensure_ascii=False))


def _unknown_shape(what: str, data: Any) -> Unreadable:
    cure = 'Answer with {"text": ...}, or give http_agent() the option `reply`: a function that reads your format.'
    return Unreadable(f"answered with {what}: {excerpt(data)}\n{cure}")
