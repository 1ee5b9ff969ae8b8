"""Reads what a graph's nodes return. A node may call a model or a tool by other means, and leave only messages."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from fairtrial.agents.frameworks.langchain_messages import answered, messages_in, status_of
from fairtrial.agents.frameworks.watch import Watch
from fairtrial.core.turns import ToolCall


class Updates:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._calls = watch, watch.calls
        self._message_ids: set[str] = set()
        self._call_ids: set[str | None] = set()
        self._answers: set[object] = set()
        """Those of the models that we saw at work."""
        self._paid_for: dict[int, AIMessage] = {}
        """By identity, since a new message has no id until it is in the state."""

    def note_answer(self, message: AIMessage) -> None:
        self._answers.add(_gist(message))
        self._note(message)

    def read_state(self, state: Any) -> None:
        """What a node is given is not its doing, even if it hands that back."""
        for message in messages_in(state):
            if isinstance(message, AIMessage):
                self._note(message)

    def read_update(self, update: Any, agent: str, answer_to: Callable[[ToolCall], object], by_hook: bool) -> None:
        for message in messages_in(update):
            if isinstance(message, AIMessage):
                self._read_answer(message, agent)
            elif isinstance(message, ToolMessage):
                self.read_result(message, answer_to, update, by_hook)

    def read_result(
        self, message: ToolMessage, answer_to: Callable[[ToolCall], object], update: Any = None, by_hook: bool = False
    ) -> None:
        # Some servers use one id for many calls, so an old result must not end a new call.
        if message.id in self._message_ids:
            return
        if message.id:
            self._message_ids.add(message.id)
        call = self._calls.awaiting(message.tool_call_id)
        if call is None:
            return
        answer = answer_to(call)
        if answer is not False and _is_receipt(message, update):
            self._calls.forget(call)
        else:
            self._calls.end_unstarted(answer, call, status_of(message), str(message.text), by_hook)

    def _read_answer(self, message: AIMessage, agent: str) -> None:
        if message.id in self._message_ids or id(message) in self._paid_for:
            return
        if message.usage_metadata and _gist(message) not in self._answers:
            self._watch.meter(answered(message, {}, None, "").usage)
        for call in message.tool_calls:
            if call["id"] not in self._call_ids:
                self._calls.ask(call["name"], call["args"], call["id"], agent)
        self._note(message)

    def _note(self, message: AIMessage) -> None:
        if message.id in self._message_ids:
            return
        if message.id:
            self._message_ids.add(message.id)
        elif message.usage_metadata:
            self._paid_for[id(message)] = message
        self._call_ids.update(call["id"] for call in message.tool_calls)


def fields_in(update: Any) -> dict[str, Any]:
    """Of an input, or of what a node returns: a mapping, a model, a dataclass, a Command or a list of them."""
    if isinstance(update, list | tuple):
        return {key: value for each in update for key, value in fields_in(each).items()}
    if type(update).__name__ == "Command":
        return fields_in(update.update)
    if dataclasses.is_dataclass(update):
        return {field.name: getattr(update, field.name, None) for field in dataclasses.fields(update)}
    return dict(update if isinstance(update, Mapping) else getattr(update, "__dict__", {}))


def keys_written(given: Mapping[str, Any], returned: Mapping[str, Any]) -> set[str]:
    """A subgraph, or a node that returns the whole state, also hands back what it was given."""
    if not given.keys() <= returned.keys():
        return set(returned)
    return {key for key, value in returned.items() if key not in given or value is not given[key]}


def _gist(message: AIMessage) -> object:
    """The same for a copy, to which a node may give another id, name or text."""
    counts: Any = message.usage_metadata or {}
    return counts.get("input_tokens"), counts.get("output_tokens")


def _is_receipt(message: ToolMessage, update: Any) -> bool:
    """For the call by which the model gave its structured answer, and for which no tool ran."""
    answer = fields_in(update).get("structured_response")
    is_for_it = message.name == type(answer).__name__ or message.text.startswith("Returning structured response")
    return answer is not None and is_for_it
