"""What a stored model call told the model, and what the model answered. A trace does not name the wire format."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fairtrial.core.events import ModelCall
from fairtrial.core.values import arguments_of
from fairtrial.route.wires.anthropic import Anthropic
from fairtrial.route.wires.base import UNREADABLE, Answer, Json, Part, Result, Text, Wire
from fairtrial.route.wires.chat import Chat
from fairtrial.route.wires.gemini import Gemini
from fairtrial.route.wires.responses import Responses


@dataclass
class Reading:
    call: ModelCall
    instructions: list[str] = field(default_factory=list)
    told: list[Part] = field(default_factory=list)
    """The whole conversation after the instructions, without the model's own words."""
    offers_tools: bool = False
    answer: Answer | None = None
    """None when it cannot be read."""


class _Reported(Chat):
    """The form in which `agents/frameworks/` writes down a call that a framework told it of."""

    def parts(self, item: Any) -> Iterator[Part]:
        if item["role"] == "tool" and not isinstance(item["content"], str):
            item = item | {"content": json.dumps(item["content"], ensure_ascii=False)}
        return super().parts(item)

    def tools(self, request: Json) -> list[Json]:
        return list(request["tools"])

    def answer(self, response: Json) -> Answer:
        answer, message = Answer(), response["message"]
        answer.think(message.get("reasoning"))
        answer.say(message["content"])
        for call in message.get("tool_calls") or []:
            answer.call(call["name"], arguments_of(call["arguments"]), call["id"])
        return answer


_BY_FIELD_OF_REPLY: dict[str, Wire] = {
    "choices": Chat(),
    "candidates": Gemini(),
    "promptFeedback": Gemini(),
    "output": Responses(),
    "content": Anthropic(),
}


def is_from_a_framework(call: ModelCall) -> bool:
    return isinstance(call.response, dict) and call.response.keys() == {"id", "message"}


def _wire_of(call: ModelCall) -> Wire | None:
    if is_from_a_framework(call):
        return _Reported()
    if isinstance(call.response, dict):
        for name, wire in _BY_FIELD_OF_REPLY.items():
            if name in call.response:
                return wire
    return None


class Reader:
    """For the calls of one attempt."""

    def __init__(self) -> None:
        self._parts: dict[int, list[Part]] = {}
        """By the identity of a message, which all requests that repeat it share."""

    def read(self, call: ModelCall) -> Reading:
        reading, wire = Reading(call), _wire_of(call)
        if wire is None:
            return reading
        with suppress(*UNREADABLE):
            reading.answer = wire.answer(call.response)
        with suppress(*UNREADABLE):
            reading.offers_tools = bool(wire.tools(call.request))
            self._read_history(reading, wire)
        return reading

    def _read_history(self, reading: Reading, wire: Wire) -> None:
        for position, item in enumerate(wire.history(reading.call.request)):
            if not item:
                continue
            if id(item) not in self._parts:
                self._parts[id(item)] = list(wire.parts(item))
            parts = self._parts[id(item)]
            if not reading.told and _is_instruction(wire, position, item):
                reading.instructions += [part.text for part in parts if part.text]
            else:
                reading.told += parts


def _is_instruction(wire: Wire, position: int, item: Any) -> bool:
    role = item.get("role") if isinstance(item, dict) else None
    if role in ("system", "developer"):
        return True
    if isinstance(wire, Anthropic):
        return role is None
    # These two have a field for instructions, which comes first in their history.
    return isinstance(wire, Responses | Gemini) and position == 0


def texts_in(parts: list[Part]) -> list[str]:
    return [part.text for part in parts if isinstance(part, Text) and part.text]


def results_in(parts: list[Part]) -> list[Result]:
    return [part for part in parts if isinstance(part, Result)]
