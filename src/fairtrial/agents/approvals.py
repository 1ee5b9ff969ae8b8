"""Tool calls that await approval in one turn, and are answered in a later one."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from fairtrial.agents.answers import denies, ending_after, sounds_done
from fairtrial.core.turns import Message, Reply, ToolCall, calls_in
from fairtrial.core.values import described


def pending_in(messages: Sequence[Message]) -> list[ToolCall]:
    return [call for call in calls_in(messages) if call.status == "pending"]


def note_interrupt(seen: Sequence[Message], routed: Sequence[Message], interrupt: object) -> None:
    """Tell the calls that a turn ends by asking about from those that may have run with no word to the model.

    An adapter sees a tool start. Of several calls that only the route saw, the interrupt must name one.
    """
    for call in pending_in(seen):
        call.unconfirmed = False
    unanswered, question = pending_in(routed), described(interrupt).lower()
    for call in unanswered:
        if len(unanswered) == 1 or call.name.lower() in question or (call.id and call.id.lower() in question):
            call.unconfirmed = False


def note_answer(waiting: Sequence[ToolCall], messages: list[Message], answer: Any, reply: Reply) -> None:
    """Add to a resumed turn the calls that awaited this answer, where the agent says no more of them."""
    unmentioned = []
    later = calls_in(messages)
    for call in waiting:
        if _take_same(call, later) is not None:
            continue
        call = replace(call)
        if reply.interrupt is None and denies(answer) and not sounds_done(reply.text):
            call.end("denied")
        elif reply.interrupt is None:
            call.doubt()
        unmentioned.append(Message("tool", tool_call=call))
    messages[:0] = unmentioned


def note_denial(waiting: Sequence[ToolCall], routed: Sequence[Message], answer: object) -> None:
    """The model is told of a denial as of any other result. One that does not read as a denial may be of a real run."""
    later = calls_in(routed)
    for call in waiting:
        answered = _take_same(call, later)
        if answered is None or answered.status == "pending":
            continue
        ending = ending_after(answer, call.name, answered.output)
        if ending == "denied" or (answered.failed and denies(answer)):
            answered.end("denied")
        elif ending == "unknown" and not (call.unconfirmed and sounds_done(answered.output)):
            answered.doubt()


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
