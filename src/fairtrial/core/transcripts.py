"""A turn as text, for people and for judges."""

import json
import textwrap
from collections.abc import Iterable

from fairtrial.core.turns import Message
from fairtrial.core.values import plain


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
