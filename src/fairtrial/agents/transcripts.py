"""A turn's transcript, written out for people and for judges."""

import json
import textwrap
from collections.abc import Iterable

from fairtrial.core.text import clip
from fairtrial.core.turns import Message, ToolCall
from fairtrial.core.values import plain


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


def call_heading(call: ToolCall) -> str:
    heading = call.name
    if call.agent != "main":
        heading += f" by {call.agent}"
    if ending := ending_of(call):
        heading += f" ({ending})"
    return heading


def arguments_text(call: ToolCall) -> str:
    if call.command:
        return f"$ {call.command}"
    return json.dumps(plain(call.input), ensure_ascii=False)


def _block(message: Message, tool_limit: int | None) -> str:
    heading, body = str(message.role), message.text
    if call := message.tool_call:
        heading = f"tool {call_heading(call)}"
        parts = [arguments_text(call), call.output]
        if tool_limit:
            parts = [clip(part, tool_limit) for part in parts]
        body = "\n".join(parts)
    return f"[{' '.join(heading.split())}]\n{textwrap.indent(body.rstrip(), '    ')}"
