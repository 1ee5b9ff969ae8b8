"""A turn's transcript: put together from a reply, and written out for people and for judges."""

import json
import textwrap
from collections.abc import Iterable

from fairtrial.core.turns import Diff, FileChange, Message, Reply, Turn, Usage
from fairtrial.core.values import plain

_NO_DIFF = Diff()


def turn_of(prompt: str, reply: Reply, seen: list[Message], changes: list[FileChange], usage: Usage) -> Turn:
    """`seen` is what the agent was seen to do. It stands in for a transcript that the reply lacks."""
    messages, calls = list(reply.transcript), list(reply.tool_calls)
    if not messages:
        calls = [each.tool_call for each in seen if each.tool_call] + calls
        messages = seen + [Message("tool", tool_call=call) for call in reply.tool_calls]
        messages += [Message("assistant", reply.text)] if reply.text else []
    transcript, diff = [Message("user", prompt), *messages], Diff(changes) if changes else _NO_DIFF
    return Turn(prompt, reply.text, reply.output, reply.interrupt, calls, transcript, diff, usage)


def as_text(prompt: str, messages: Iterable[Message]) -> str:
    """All that an agent wrote is indented, so none of it can pass for a heading."""
    return "\n\n".join(map(_block, [Message("user", prompt), *messages]))


def _block(message: Message) -> str:
    heading, body = str(message.role), message.text
    if call := message.tool_call:
        ending = f" (exit code {call.exit_code})" if call.exit_code else " (failed)" if call.failed else ""
        heading = f"tool {' '.join(call.name.split())}{ending}"
        given = f"$ {call.command}" if call.command else json.dumps(plain(call.input), ensure_ascii=False)
        body = f"{given}\n{call.output}"
    return f"[{heading}]\n{textwrap.indent(body.rstrip(), '    ')}"
