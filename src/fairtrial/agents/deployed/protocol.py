"""Reads a deployed agent's reply, in fairtrial's own JSON or as OpenAI's Chat Completions, whole or streamed."""

import json
from collections.abc import Mapping
from typing import Any

from fairtrial.agents.deployed.bodies import Body, Unreadable
from fairtrial.agents.usages import snake_cased
from fairtrial.core.text import one_line
from fairtrial.core.turns import Reply
from fairtrial.core.values import plain
from fairtrial.route.wires.base import UNREADABLE
from fairtrial.route.wires.chat import Chat

Json = dict[str, Any]
_FIELDS = ("text", "output", "interrupt", "tool_calls", "usage", "stop")
_CHAT = Chat()


class Reported(Exception):
    """The reply says that the turn failed, and this is what it says."""


def is_last_event(event: Any) -> bool:
    data = _data_of(event)
    return isinstance(data, dict) and data.get("done") is True


def reply_in(body: Body) -> Reply:
    data = _assembled(body.data) if body.is_stream else body.data
    if isinstance(data, dict) and "choices" in data and "text" not in data:
        return _chat_reply(data)
    if not isinstance(data, dict):
        raise _unknown_shape("a reply that is no JSON object", data)
    return reply_of(data)


def reply_of(data: Mapping[str, Any]) -> Reply:
    """Its values are checked later, like those of an agent function's Reply."""
    _raise_reported(data.get("error"))
    fields = snake_cased(data, "Reply")
    # Many other formats have an `output`, with the answer somewhere in it.
    is_only_data = "text" in data and "text" not in fields and "output" in fields
    if not (isinstance(fields.get("text"), str) or is_only_data or ("interrupt" in fields and "text" not in fields)):
        raise _unknown_shape('a reply that has no "text"', data)
    reply = Reply(**{name: fields[name] for name in _FIELDS if name in fields})
    if isinstance(reply.tool_calls, list):
        reply.tool_calls = list(map(_with_text_result, reply.tool_calls))
    return reply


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
        _raise_reported(_CHAT.error(data))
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


def _assembled(events: list[Any]) -> Json:
    for event in events:
        if isinstance(event, dict):
            _raise_reported((event.get("data") or "error") if event.get("event") == "error" else event.get("error"))
    chunks = [data for data in map(_data_of, events) if isinstance(data, dict)]
    if any("choices" in chunk for chunk in chunks):
        return _assembled_chat(chunks)
    if not events or not is_last_event(events[-1]):
        raise _unknown_shape('a stream that does not end with {"done": true}', events[-3:])
    *earlier, last = chunks
    if any(name in _FIELDS for chunk in earlier for name in snake_cased(chunk, "Reply")):
        raise _unknown_shape("a stream that has parts of the reply before its last event", events)
    pieces = [chunk["delta"] for chunk in chunks if isinstance(chunk.get("delta"), str)]
    return {"text": "".join(pieces), **last} if pieces else last


def _assembled_chat(chunks: list[Json]) -> Json:
    try:
        whole = _CHAT.assemble(chunks)
    except UNREADABLE:
        raise _unknown_shape("a stream of chat completions that cannot be read", chunks) from None
    if not _CHAT.is_complete(whole):
        raise _unknown_shape("a stream that ended with no finish reason, and so may have been cut short", chunks[-1:])
    return whole


def _data_of(event: Any) -> Any:
    return event["data"] if isinstance(event, dict) and event.keys() == {"event", "data"} else event


def _raise_reported(error: Any) -> None:
    if error:
        raise Reported(error if isinstance(error, str) else json.dumps(plain(error), ensure_ascii=False))


def _unknown_shape(what: str, data: Any) -> Unreadable:
    cure = 'Answer with {"text": ...}, or give http_agent() the option `reply`: a function that reads your format.'
    return Unreadable(f"answered with {what}: {excerpt(data)}\n{cure}")


def excerpt(data: Any) -> str:
    return one_line(json.dumps(plain(data), ensure_ascii=False), 300)
