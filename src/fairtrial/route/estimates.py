"""A count for a call whose provider gave none. Without it the call would read as free, and no budget would hold."""

import json
import re

from fairtrial.core.turns import Usage
from fairtrial.route.wires.base import Answer

CHARACTERS_IN_A_TOKEN = 4
_ENCODED = re.compile(rb"[A-Za-z0-9+/]{1000,}")
"""An image costs far less than its base64 would as text."""


def estimated(request_body: bytes, answer: Answer | None) -> Usage:
    read, written = len(_ENCODED.sub(b"", request_body)), 0
    for message in answer.messages if answer else []:
        written += len(message.text)
        if message.tool_call:
            written += len(json.dumps(message.tool_call.input))
    return Usage(input_tokens=_tokens(read), output_tokens=_tokens(written))


def _tokens(characters: int) -> int:
    return (characters + CHARACTERS_IN_A_TOKEN - 1) // CHARACTERS_IN_A_TOKEN
