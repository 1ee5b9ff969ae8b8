"""Tool calls that await approval in one turn, and are answered in a later one."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from fairtrial.agents.transcripts import calls_in
from fairtrial.core.turns import Message, ToolCall


def pending_in(messages: Sequence[Message]) -> list[ToolCall]:
    return [call for call in calls_in(messages) if call.status == "pending"]


def note_interrupt(messages: Sequence[Message]) -> None:
    """A call with no result, in a turn that ends by asking, is what it asks about."""
    for call in pending_in(messages):
        call.unconfirmed = False


def note_answer(waiting: Sequence[ToolCall], messages: list[Message], answer: Any, asks_again: bool) -> None:
    """Add to a resumed turn the calls that awaited this answer, where the agent says no more of them."""
    unmentioned = []
    later = calls_in(messages)
    for call in waiting:
        if _take_same(call, later) is not None:
            continue
        if answer is False and not asks_again:
            unmentioned.append(replace(call, status="denied", unconfirmed=False))
        else:
            unmentioned.append(replace(call, unconfirmed=not asks_again))
    messages[:0] = [Message("tool", tool_call=call) for call in unmentioned]


def note_denial(waiting: Sequence[ToolCall], observed: Sequence[Message]) -> None:
    """The model is told of a denial as of any other result, so that it would read as a call that ran."""
    later = calls_in(observed)
    for call in waiting:
        if call.id and (answered := _take_same(call, later)) and answered.status != "pending":
            answered.end("denied")


def without_answered(messages: Sequence[Message], later: Sequence[ToolCall]) -> tuple[list[Message], list[ToolCall]]:
    """A turn's messages without the pending calls that a later turn has, and those calls."""
    kept, moved, candidates = [], [], list(later)
    for message in messages:
        call = message.tool_call
        if call and call.status == "pending" and _take_same(call, candidates) is not None:
            moved.append(call)
        else:
            kept.append(message)
    return kept, moved


def _take_same(call: ToolCall, candidates: list[ToolCall]) -> ToolCall | None:
    for position, other in enumerate(candidates):
        if call.is_same(other):
            return candidates.pop(position)
    return None
