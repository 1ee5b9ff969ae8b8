"""A value of a case's field, as text that is safe to store."""

import datetime
import json
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from numbers import Real
from pathlib import PurePath
from uuid import UUID

from fairtrial.core.secrets import looks_secret, mask
from fairtrial.core.text import clip
from fairtrial.records.case_fields import LONGEST_VALUE, MOST_ITEMS, Value

LISTS = (list, tuple, set, frozenset)
MOST_PARTS = 1000
DEEPEST = 20
_LEFT_OUT = "(not stored)"
# The text of any other object may be huge, or hold the key of a client.
_SPELLED = (str, Real, Decimal, datetime.date, PurePath, UUID)


def is_named_like_a_secret(name: str) -> bool:
    return name != "key" and looks_secret(name.replace("-", "_"))


def short_value(value: object) -> Value:
    if not isinstance(value, LISTS):
        text = _short_text(value)
        return False if text is None else text
    if len(value) > MOST_ITEMS:
        return False
    items = [text for text in map(_short_text, value) if text is not None]
    return items if len(items) == len(value) else False


def _short_text(value: object) -> str | None:
    """A long text is left out whole, since two that begin alike would otherwise pass for one."""
    text = _spelled(value)
    if text is None or len(text) > LONGEST_VALUE:
        return None
    return clip(text, 4 * LONGEST_VALUE)


def _spelled(value: object) -> str | None:
    if isinstance(value, Enum):
        value = value.value
    if value is None:
        return "null"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, _SPELLED):
        return None
    try:
        return str(value)
    except ValueError:  # An integer with more digits than Python prints.
        return None


def long_text(value: object, limit: int) -> str:
    """Of a text, a list or a mapping, for reading."""
    if not isinstance(value, str):
        value = json.dumps(_Copy(limit).of(value, 0), ensure_ascii=False, indent=1)
    return clip(value, limit)


class _Copy:
    """Bounded, since a value may hold itself. Each text is masked before JSON can spell a secret another way."""

    def __init__(self, limit: int) -> None:
        self._limit, self._room = limit, MOST_PARTS

    def of(self, value: object, depth: int) -> object:
        self._room -= 1
        if isinstance(value, bool) or value is None or (type(value) in (int, float) and _spelled(value)):
            return value
        if isinstance(value, Mapping) and depth < DEEPEST:
            return self._of_mapping(value, depth + 1)
        if isinstance(value, LISTS) and depth < DEEPEST:
            items: list[object] = []
            for item in value:
                if self._room <= 0:
                    return [*items, _LEFT_OUT]
                items.append(self.of(item, depth + 1))
            return items
        text = _spelled(value)
        return _LEFT_OUT if text is None else clip(text, self._limit)

    def _of_mapping(self, mapping: Mapping[object, object], depth: int) -> dict[str, object]:
        copy: dict[str, object] = {}
        for key, item in mapping.items():
            if self._room <= 0:
                return copy | {"…": _LEFT_OUT}
            name = _spelled(key) or ""
            copy[mask(name)] = self.of(_LEFT_OUT if is_named_like_a_secret(name) else item, depth)
        return copy
