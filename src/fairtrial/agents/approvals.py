"""Tool calls that await approval in one turn, and are answered in a later one."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from fairtrial.agents.answers import agrees, denies, ending_after, says_done, says_undone, sounds_done
from fairtrial.agents.pending import open_in, take_same
from fairtrial.core.turns import CallStatus, Message, Reply, ToolCall, calls_in
from fairtrial.core.values import described


def note_interrupt(seen: Sequence[Message], routed: Sequence[Message], interrupt: object) -> None:
    """Tell the calls that a turn ends by asking about from those that may have run with no word to the model.

    An adapter sees a tool start. Of several tools that only the route saw, the interrupt must name one.
    """
    for call in open_in(seen):
        call.unconfirmed = False
    unanswered, question = open_in(routed), described(interrupt).lower()
    tools = {call.name for call in unanswered}
    for tool in tools:
        calls = [call for call in unanswered if call.name == tool]
        named = [call for call in calls if call.id and call.id.lower() in question]
        if not named and (len(tools) == 1 or tool.lower() in question):
            named = [call for call in calls if _has_arguments_in(question, call)] or calls
        for call in named:
            call.unconfirmed = False


def _has_arguments_in(question: str, call: ToolCall) -> bool:
    if not isinstance(call.input, dict) or not call.input:
        return False
    return all(re.search(rf"(?<!\w){re.escape(str(value).lower())}(?!\w)", question) for value in call.input.values())


def ending_in_words(call: ToolCall, answer: object, reply: Reply, is_own_report: bool) -> CallStatus | None:
    """Of a call that only the route saw, and of which the model was told no result. None when nothing shows it.

    `is_own_report` when the reply is about this call alone, and was written by the program and not by a model.
    """
    if denies(answer) and says_undone(reply.text, call.name):
        return "denied"
    if agrees(answer) and is_own_report and says_done(reply.text):
        return "done"
    return None


def ending_unreported(answer: object, reply: Reply) -> CallStatus | None:
    """Of a call that an agent which reports its calls has left out."""
    if denies(answer) and not sounds_done(reply.text):
        return "denied"
    return None


def note_answer(
    waiting: Sequence[ToolCall],
    messages: list[Message],
    ending_of: Callable[[ToolCall], CallStatus | None],
    reply: Reply,
) -> None:
    """Add to a turn the calls that awaited its answer, where the agent says no more of them."""
    unmentioned = []
    later = calls_in(messages)
    for call in waiting:
        if take_same(call, later) is not None:
            continue
        call = replace(call)
        if reply.interrupt is None and (ending := ending_of(call)):
            call.end(ending)
        elif reply.interrupt is None:
            call.doubt()
        unmentioned.append(Message("tool", tool_call=call))
    messages[:0] = unmentioned


def note_denial(waiting: Sequence[ToolCall], routed: Sequence[Message], answer: object) -> None:
    """The model is told of a denial as of any other result. One that does not read as a denial may be of a real run."""
    later = calls_in(routed)
    for call in waiting:
        answered = take_same(call, later)
        if answered is None or (answered.status == "pending" and not answered.output):
            continue
        ending = ending_after(answer, call.name, answered.output)
        if ending == "denied" or (answered.failed and denies(answer)):
            answered.end("denied")
        elif ending == "unknown" and not (call.unconfirmed and sounds_done(answered.output)):
            answered.doubt()
