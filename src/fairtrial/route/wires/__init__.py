"""One file for each wire format. Each reads its requests, replies, usage and endings."""

import re

from fairtrial.route.provider import Provider
from fairtrial.route.wires.anthropic import Anthropic
from fairtrial.route.wires.base import Wire
from fairtrial.route.wires.chat import Chat
from fairtrial.route.wires.gemini import Gemini
from fairtrial.route.wires.responses import Responses

_WIRES: dict[str, list[Wire]] = {"anthropic": [Anthropic()], "openai": [Chat(), Responses()], "gemini": [Gemini()]}


class _MessagesAtOpenRouter(Anthropic):
    """pi speaks this to Claude there."""

    key_header = "authorization"
    key_prefix = "Bearer "


class _ChatWithNoVersion(Chat):
    """For a Claude that pi does not list, it falls back to this at the address that it was given for Messages."""

    paths = re.compile("/chat/completions")


_MORE_WIRES: dict[str, list[Wire]] = {"openrouter": [_MessagesAtOpenRouter(), _ChatWithNoVersion()]}


def wire_at(provider: Provider, path: str) -> Wire | None:
    """None for a path that is no model call. The key can also list files and start batches."""
    for wire in _WIRES[provider.wire] + _MORE_WIRES.get(provider.name, []):
        if wire.paths.fullmatch(path):
            return wire
    return None


def usual_wire(provider: Provider) -> Wire:
    """The one in which fairtrial asks its own questions."""
    wires = _WIRES[provider.wire]
    return wires[-1] if provider.is_openai_itself else wires[0]
