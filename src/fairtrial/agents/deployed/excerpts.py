"""Quotes a reply in an error. A secret that comes in pieces cannot be masked, so no piece of a stream is quoted."""

import json
import re
from typing import Any

from fairtrial.core.text import one_line
from fairtrial.core.values import plain

_WIDTH = 300
_LABELS = ("event", "type", "kind", "role", "finish_reason")
_EVENT_LINE = re.compile(r"^(data:|\{.*\}\s*$)", re.MULTILINE)


def excerpt(data: Any) -> str:
    if isinstance(data, str):
        return json.dumps(quoted(data), ensure_ascii=False)
    return one_line(json.dumps(_without_pieces(plain(data), is_listed=False), ensure_ascii=False), _WIDTH)


def quoted(text: str) -> str:
    """Of a body that was not read as a stream, and may be one all the same."""
    events = len(_EVENT_LINE.findall(text))
    return f"(a stream of {events:,} events)" if events > 1 else one_line(text, _WIDTH)


def _without_pieces(data: Any, is_listed: bool) -> Any:
    if isinstance(data, list):
        return [_without_pieces(item, is_listed=True) for item in data]
    if isinstance(data, dict):
        return {name: _without_pieces(item, is_listed and name not in _LABELS) for name, item in data.items()}
    return "…" if is_listed and data and isinstance(data, str) else data
