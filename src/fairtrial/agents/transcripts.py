"""A turn's transcript: put together from all that tells of it, and written out for people and for judges."""

import json
import textwrap
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from fairtrial.core.text import clip
from fairtrial.core.turns import Message, Reply, ToolCall
from fairtrial.core.values import plain


def merged(reply: Reply, observed: Sequence[Message]) -> list[Message]:
    """What followed the prompt, with every tool call once. `observed` is what the agent was seen to do.

    The agent's own report of a call wins, since only it knows how its tools ended. It cannot hide a call.
    """
    if reply.transcript:
        messages = _with_calls(_one_thing_each(reply.transcript), _as_messages(reply.tool_calls), keep_own=False)
        return _with_calls(messages, observed, keep_own=True)
    if not observed and not reply.tool_calls:
        return [Message("assistant", reply.text)] if reply.text else []
    messages = list(observed)
    if reply.tool_calls:
        messages = _with_calls(messages, _as_messages(reply.tool_calls), keep_own=False)
    if reply.text and not _last_words(messages).endswith(reply.text):
        messages.append(Message("assistant", reply.text))
    return messages


def calls_in(messages: Iterable[Message]) -> list[ToolCall]:
    calls = []
    for message in messages:
        if message.tool_call:
            calls.append(message.tool_call)
    return calls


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
    # An agent may report only the names of its calls.
    for position, other in candidates.items():
        if call.name == other.name and (call.input is None or other.input is None):
            return position
    return None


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


def as_text(prompt: str, messages: Iterable[Message], tool_limit: int | None = None) -> str:
    """All that an agent wrote is indented, so none of it can pass for a heading."""
    return "\n\n".join(_block(message, tool_limit) for message in [Message("user", prompt), *messages])


def ending_of(call: ToolCall) -> str:
    """Nothing for a call that simply ran."""
    if call.unconfirmed:
        return "no result seen"
    if call.exit_code:
        return f"exit code {call.exit_code}"
    return "" if call.status == "done" else call.status


def arguments_text(call: ToolCall) -> str:
    if call.command:
        return f"$ {call.command}"
    return json.dumps(plain(call.input), ensure_ascii=False)


def _block(message: Message, tool_limit: int | None) -> str:
    heading, body = str(message.role), message.text
    if call := message.tool_call:
        heading = f"tool {call.name}"
        if call.agent != "main":
            heading += f" by {call.agent}"
        if ending := ending_of(call):
            heading += f" ({ending})"
        parts = [arguments_text(call), call.output]
        if tool_limit:
            parts = [clip(part, tool_limit) for part in parts]
        body = "\n".join(parts)
    return f"[{' '.join(heading.split())}]\n{textwrap.indent(body.rstrip(), '    ')}"
