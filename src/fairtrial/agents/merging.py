"""Makes one transcript of a turn from three sources: what was seen in this process, the model calls, and the reply."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.pending import open_in
from fairtrial.core.turns import CallStatus, Message, Reply, ToolCall, Turn, calls_in
from fairtrial.core.values import plain

OWN_COMMAND = "exec"
"""The name under which a `ctx.exec` is listed."""
_ENDS_THE_TURN = re.compile(r"((final|submit)_?)?(answer|result|response|output)|finish|respond|done", re.IGNORECASE)


def messages_of(prompt: str, reply: Reply, conversation: Conversation, previous: Turn | None) -> list[Message]:
    """What followed the prompt, with every tool call once. The `previous` turn may have calls that await this one."""
    seen, answer = conversation.notes.seen, conversation.ctx.resume if conversation.resuming else prompt
    waiting = _waiting_for(answer, previous, conversation) if previous and previous.tool_calls else []
    routed = conversation.evidence.traffic.turn.messages if conversation.resources.started_route else []
    if not (seen or routed or waiting or reply.tool_calls or reply.transcript):
        return [Message("assistant", reply.text)] if reply.text else []
    # An agent that only answers in words never needs its many patterns.
    from fairtrial.agents import approvals

    # An adapter saw its calls run, and so knows better how they ended.
    own = {call.id for call in calls_in(seen) if call.id}
    routed = [each for each in routed if not (each.tool_call and each.tool_call.id in own)]
    approvals.note_denial(waiting, routed, answer)
    if reply.interrupt is not None:
        approvals.note_interrupt(seen, routed, reply.interrupt)
    _note_final_answer(routed, reply)
    observed = sorted([*seen, *routed], key=lambda message: message.at)
    messages = _with_reply(reply, _each_command_once(observed))

    def ending_of(call: ToolCall) -> CallStatus | None:
        if reply.tool_calls != () or reply.transcript or not _is_routed(call, conversation):
            return approvals.ending_unreported(answer, reply)
        is_own_report = len(waiting) == 1 and not conversation.evidence.traffic.turn.model_calls
        return approvals.ending_in_words(call, answer, reply, is_own_report)

    approvals.note_answer(waiting, messages, ending_of, reply)
    return messages


def _waiting_for(answer: object, previous: Turn, conversation: Conversation) -> list[ToolCall]:
    from fairtrial.agents.answers import denies

    waiting = open_in(previous.transcript)
    if conversation.resuming:
        return waiting
    # A chat program takes the next message for the answer.
    if previous.interrupt is not None or denies(answer):
        return [call for call in waiting if _is_routed(call, conversation)]
    return []


def _is_routed(call: ToolCall, conversation: Conversation) -> bool:
    return conversation.resources.started_route is not None and conversation.evidence.traffic.has_asked_for(call)


def _note_final_answer(routed: Sequence[Message], reply: Reply) -> None:
    """A tool that is there to end the turn has done its work when its arguments are the reply."""
    for call in open_in(routed):
        if call.unconfirmed and isinstance(call.input, dict) and _ENDS_THE_TURN.fullmatch(call.name):
            given = [call.input, *filter(None, call.input.values())]
            if reply.text in given or plain(reply.output) in given:
                call.end("done")


def _each_command_once(observed: Sequence[Message]) -> list[Message]:
    """An agent may run its model's shell call with `ctx.exec`, which then tells how that call ended."""
    messages = []
    asked: list[ToolCall] = []
    for message in observed:
        call = message.tool_call
        if call and call.command and (call.name != OWN_COMMAND or call.id):
            asked.append(call)
        elif call and call.command and (first := _take_asked_for(call.command, asked)):
            # The agent may have wrapped it, as in `cd repo && ...`, and nothing that ran may be lost.
            first.command, first.exit_code, first.output = call.command, call.exit_code, first.output or call.output
            first.end(call.status)
            continue
        messages.append(message)
    return messages


def _take_asked_for(command: str, asked: list[ToolCall]) -> ToolCall | None:
    """The longest of the latest that it holds, so that `ls` is not taken for `ls -l`."""
    fitting = [position for position, call in enumerate(asked) if (call.command or "") in command]
    if not fitting:
        return None
    return asked.pop(max(fitting, key=lambda position: (len(asked[position].command or ""), position)))


def _with_reply(reply: Reply, observed: Sequence[Message]) -> list[Message]:
    """The agent's own report of a call wins, since only it knows how its tools ended. One that it leaves out stays."""
    if reply.transcript:
        messages = _with_calls(_one_thing_each(reply.transcript), _as_messages(reply.tool_calls), keep_own=False)
        return _with_calls(messages, observed, keep_own=True)
    messages = list(observed)
    if reply.tool_calls:
        messages = _with_calls(messages, _as_messages(reply.tool_calls), keep_own=False)
    if reply.text and not _last_words(messages).endswith(reply.text):
        messages.append(Message("assistant", reply.text))
    return messages


def _as_messages(calls: Iterable[ToolCall]) -> list[Message]:
    return [Message("tool", tool_call=call) for call in calls]


def _one_thing_each(transcript: Iterable[Message]) -> list[Message]:
    messages = []
    for message in transcript:
        if message.text:
            messages.append(replace(message, tool_call=None))
        if message.tool_call:
            messages.append(Message("tool", tool_call=message.tool_call, at=message.at))
    return messages


def _last_words(messages: Sequence[Message]) -> str:
    return "".join(message.text for message in messages[_start_of_answer(messages) :])


def _start_of_answer(messages: Sequence[Message]) -> int:
    start = len(messages)
    while start and messages[start - 1].role == "assistant":
        start -= 1
    return start


def _with_calls(messages: list[Message], others: Iterable[Message], keep_own: bool) -> list[Message]:
    """Each call among `others` is joined with the one that it repeats, or else added before the answer."""
    messages, added = list(messages), []
    unmatched = {position: message.tool_call for position, message in enumerate(messages) if message.tool_call}
    for other in others:
        if other.tool_call is None:
            continue
        position = _position_of(other.tool_call, unmatched)
        if position is None:
            added.append(other)
            continue
        own = unmatched.pop(position)
        call = _joined(own, other.tool_call) if keep_own else _joined(other.tool_call, own)
        messages[position] = Message("tool", tool_call=call, at=messages[position].at or other.at)
    start = _start_of_answer(messages)
    return [*messages[:start], *added, *messages[start:]]


def _position_of(call: ToolCall, candidates: dict[int, ToolCall]) -> int | None:
    for position, other in candidates.items():
        if call.is_same(other) or (call.command and call.command == other.command and not (call.id and other.id)):
            return position
    for position, other in candidates.items():
        if call.name == other.name and not (call.id and other.id) and _agree(call.input, other.input):
            return position
    return None


def _agree(one: object, other: object) -> bool:
    """An agent may report a call with no arguments, or with its tool's defaults filled in."""
    if isinstance(one, dict) and isinstance(other, dict):
        fewer, more = sorted([one, other], key=len)
        return all(name in more and more[name] == value for name, value in fewer.items())
    return one is None or other is None


def _joined(reported: ToolCall, seen: ToolCall) -> ToolCall:
    return replace(
        reported,
        input=seen.input if reported.input is None else reported.input,
        output=reported.output or seen.output,
        kind=seen.kind if reported.kind == "other" else reported.kind,
        command=reported.command or seen.command,
        exit_code=seen.exit_code if reported.exit_code is None else reported.exit_code,
        id=reported.id or seen.id,
    )
