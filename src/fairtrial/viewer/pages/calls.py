"""What the model was sent in one call, and what it answered."""

from collections.abc import Iterator
from typing import Any

from fairtrial.core.errors import UsageError
from fairtrial.core.events import ModelCall
from fairtrial.core.text import one_line, printable
from fairtrial.core.turns import Data
from fairtrial.records.stored_events import load_timeline
from fairtrial.reporting.requests import RequestPart, SeenRequests
from fairtrial.viewer.library import Library
from fairtrial.viewer.open_run import OpenRun
from fairtrial.viewer.query import Query
from fairtrial.viewer.steps import json_text

_PROMPT_FIELDS = ("system", "instructions", "systemInstruction", "input", "prompt")
_TEXT_FIELDS = ("text", "content", "parts", "output")
_WRAPPING = [("type", kind) for kind in ("message", "text", "input_text", "output_text")]


class SentPart(Data):
    name: str
    about: str
    text: str


class Call(Data):
    settings: str
    parts: list[SentPart]
    as_before: int
    """The parts that are left out, since an earlier call of the attempt sent them."""
    response: str


def call(library: Library, query: Query) -> Call:
    run, position = library.open(query["run"]), query.number("call")
    calls, seen = _model_calls(run, query.number("number")), SeenRequests()
    if position >= len(calls):
        raise UsageError("The attempt has no such model call.")
    if "whole" not in query:
        for earlier in calls[:position]:
            _parts(earlier, seen)
    return _call(calls[position], seen)


def calls_of(run: OpenRun, number: int) -> Iterator[Call]:
    seen = SeenRequests()
    return (_call(each, seen) for each in _model_calls(run, number))


def _model_calls(run: OpenRun, number: int) -> list[ModelCall]:
    timeline = load_timeline(run.record.root, run.entry(number).attempt, run.short_traces)
    return [event for event in timeline.events if isinstance(event, ModelCall)]


def _parts(call: ModelCall, seen: SeenRequests) -> list[RequestPart]:
    return list(seen.parts_of(call.request if isinstance(call.request, dict) else {"request": call.request}))


def _call(call: ModelCall, seen: SeenRequests) -> Call:
    settings, shown, as_before = {}, [], 0
    for part in _parts(call, seen):
        text = _readable(part.value)
        if part.position is None and len(text) <= 200 and part.field not in _PROMPT_FIELDS:
            settings[part.field] = part.value
        elif part.is_new:
            shown.append(SentPart(one_line(part.name), one_line(_about(part.value)), printable(text)))
        else:
            as_before += 1
    return Call(printable(json_text(settings or None)), shown, as_before, printable(json_text(call.response)))


def _readable(value: Any) -> str:
    """The text of a message without the blocks that it is wrapped in. Every other field stays."""
    if isinstance(value, list):
        return "\n\n".join(map(_readable, value))
    inner = next((name for name in _TEXT_FIELDS if value.get(name)), None) if isinstance(value, dict) else None
    if inner is None:
        return json_text(value)
    rest = {name: item for name, item in value.items() if name not in (inner, "role") and (name, item) not in _WRAPPING}
    return "\n".join(filter(None, [json_text(rest or None), _readable(value[inner])]))


def _about(value: Any) -> str:
    """A message's role, or a tool's name."""
    if not isinstance(value, dict):
        return ""
    if isinstance(value.get("function"), dict):
        value = value["function"]
    return str(value.get("role") or value.get("name") or value.get("type") or "")
