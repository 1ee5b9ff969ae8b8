"""The body's answer to a graph's interrupts: as LangGraph takes it, and what it says to each waiting call."""

from collections.abc import Mapping, Sequence
from typing import Any

from fairtrial.agents.answers import agrees, approves, denies
from fairtrial.core.turns import ToolCall


class Resumption:
    def __init__(
        self, interrupts: Sequence[Any], answer: Any, waiting: list[ToolCall], askers: list[tuple[ToolCall, Any]]
    ) -> None:
        """One answer serves every interrupt, unless it is a mapping by their ids."""
        self.answers: dict[str, Any] = {}
        self._denied: list[ToolCall] = []
        self._unread: list[tuple[ToolCall, Any]] = []
        is_by_id = isinstance(answer, Mapping) and any(each.id in answer for each in interrupts)
        for interrupt in interrupts:
            if is_by_id and interrupt.id not in answer:
                continue
            given = answer[interrupt.id] if is_by_id else answer
            own = [call for call, raised in askers if raised.id == interrupt.id]
            if _is_review(interrupt.value):
                given = self._review(interrupt.value["action_requests"], given, list(waiting))
            elif _is_approval(interrupt.value):
                given = self._approval(interrupt.value, given, waiting)
            elif denies(given):
                self._denied += own or waiting
            elif not agrees(given):
                self._unread += [(call, given) for call in own or waiting]
            self.answers[interrupt.id] = given

    def answer_to(self, call: ToolCall) -> object:
        """False, True, or an answer that is neither a plain no nor a plain yes."""
        if any(call.is_same(denied) for denied in self._denied):
            return False
        return next((answer for waiting, answer in self._unread if call.is_same(waiting)), True)

    def _review(self, actions: list[Any], answer: Any, waiting: list[ToolCall]) -> Any:
        """LangChain's human-in-the-loop middleware takes one decision for each action."""
        if not isinstance(answer, Mapping) or "decisions" not in answer:
            answer = {"decisions": [_decision(action["name"], answer) for action in actions]}
        for action, decision in zip(actions, answer["decisions"], strict=False):
            fitting = [call for call in waiting if (call.name, call.input) == (action["name"], action["args"])]
            if fitting:
                waiting.remove(fitting[0])
                if _stops(action["name"], decision):
                    self._denied.append(fitting[0])
        return answer

    def _approval(self, request: Mapping[str, Any], answer: Any, waiting: list[ToolCall]) -> Any:
        """The same middleware may instead raise an interrupt for each call."""
        decision = _decision(request["name"], answer)
        if _stops(request["name"], decision):
            self._denied += [call for call in waiting if call.id == request["tool_call_id"]]
        return decision


def _stops(tool: str, decision: Mapping[str, Any]) -> bool:
    is_another_tool = decision.get("edited_action", {}).get("name", tool) != tool
    return decision.get("type") in ("reject", "respond") or is_another_tool


def _is_review(value: Any) -> bool:
    return isinstance(value, Mapping) and "action_requests" in value and "review_configs" in value


def _is_approval(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    return value.get("type") == "tool_approval" and value.keys() >= {"tool_call_id", "name", "args", "description"}


def _decision(tool: str, answer: Any) -> Any:
    if isinstance(answer, Mapping):
        answer = answer.get(tool, answer)
    if isinstance(answer, Mapping) and "type" in answer:
        return answer
    if approves(answer, tool):
        return {"type": "approve"}
    if isinstance(answer, str):
        return {"type": "reject", "message": answer}
    return {"type": "reject"}
