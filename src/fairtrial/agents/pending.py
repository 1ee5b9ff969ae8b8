"""The tool calls of a turn that have no result yet."""

from collections.abc import Sequence

from fairtrial.core.turns import Message, ToolCall, calls_in


def pending_in(messages: Sequence[Message]) -> list[ToolCall]:
    return [call for call in calls_in(messages) if call.status == "pending"]


def open_in(messages: Sequence[Message]) -> list[ToolCall]:
    """Without those whose result left it in doubt whether they ran. No later answer is about them."""
    return [call for call in pending_in(messages) if not (call.unconfirmed and call.output)]


def without_answered(messages: Sequence[Message], later: Sequence[ToolCall]) -> tuple[list[Message], list[ToolCall]]:
    """A turn's messages without the pending calls that a later turn has, and those calls."""
    kept, moved, candidates = [], [], list(later)
    for message in messages:
        call = message.tool_call
        if call and call.status == "pending" and take_same(call, candidates) is not None:
            moved.append(call)
        else:
            kept.append(message)
    return kept, moved


def take_same(call: ToolCall, candidates: list[ToolCall]) -> ToolCall | None:
    for position, other in enumerate(candidates):
        if call.is_same(other):
            return candidates.pop(position)
    return None
