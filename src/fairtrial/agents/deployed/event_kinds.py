"""What an event of a stream is about. A tool or a step may have a `delta`, an `error` and a `done` of its own."""

import re
from typing import Any, Literal

Kind = Literal["reply", "error", "aside", "breakdown", "unknown"]
"""An aside tells of the work on the way. A breakdown sounds like trouble, and may be the turn's or a part's."""

_LABELS = ("type", "event", "kind", "role")
_OF_A_TOOL = ("tool", "tool_name", "toolName", "tool_call_id", "toolCallId")
_OF_A_PART = (*_OF_A_TOOL, "step", "channel")
_ASIDE = re.compile(
    r"\b(reasoning|thinking|thoughts?|tools?|function|steps?|progress|ping|heartbeat|log|debug|sources?|citations?)\b"
)
_TOOL = re.compile(r"\b(tools?|function)\b")
_ERROR = re.compile(r"((run|turn|response|stream|agent) )?(error|failed|failure|exception)")
_BREAKDOWN = re.compile(
    r"error|fail|exception|abort|cancel|time ?out|incomplete|limit(ed| exceeded| reached|$)|overload"
)
_REPLY = re.compile(
    r"( ?\b(message|assistant|answer|reply|response|completion|output|text|content|token|delta|chunk|data"
    r"|result|stop|done|end|final|finish|complete|completed)\b)*"
)
_STRONGEST_FIRST: tuple[Kind, ...] = ("aside", "error", "breakdown", "unknown", "reply")


def data_of(event: Any) -> Any:
    return event["data"] if _is_named(event) else event


def kind_of_event(event: Any) -> Kind:
    data = data_of(event)
    kinds: set[Kind] = set(map(_kind_named, _labels_of(event)))
    if isinstance(data, dict) and any(data.get(name) for name in _OF_A_PART):
        kinds.add("unknown")
    # `event: error` with {"type": "tool_error"} says both.
    if {"aside", "error"} <= kinds:
        return "breakdown"
    return min(kinds, key=_STRONGEST_FIRST.index, default="reply")


def tells_of_a_tool(event: Any) -> bool:
    data = data_of(event)
    names_one = isinstance(data, dict) and any(data.get(name) for name in _OF_A_TOOL)
    return names_one or any(_TOOL.search(words) for words in _labels_of(event))


def _labels_of(event: Any) -> list[str]:
    """Each as words in lower case."""
    labels, data = [event["event"]] if _is_named(event) else [], data_of(event)
    if isinstance(data, dict):
        labels += [data[name] for name in _LABELS if data.get(name) is not None]
    return [re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(label)).lower().strip() for label in labels]


def _is_named(event: Any) -> bool:
    return isinstance(event, dict) and event.keys() == {"event", "data"}


def _kind_named(words: str) -> Kind:
    if _ASIDE.search(words):
        return "aside"
    if _ERROR.fullmatch(words):
        return "error"
    if _BREAKDOWN.search(words):
        return "breakdown"
    return "reply" if _REPLY.fullmatch(words) else "unknown"
