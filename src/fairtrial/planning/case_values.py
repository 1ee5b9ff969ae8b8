"""A value of a case's field, as text that is safe to store."""

import datetime
import json
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from enum import Enum
from numbers import Real
from pathlib import PurePath
from uuid import UUID

from fairtrial.core.secrets import looks_secret, mask
from fairtrial.core.text import clip
from fairtrial.records.case_fields import LONGEST_VALUE, MOST_ITEMS, Value

LISTS = (list, tuple, set, frozenset)
MOST_PARTS = 200
_LEFT_OUT, _MORE = "(not stored)", "…"
_NAME_FIELDS = ("name", "key", "Name", "Key")
_NAME = re.compile(r"[\w.-]{1,100}")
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
        return mask(json.dumps(_Start(limit).of(value), ensure_ascii=False))
    return clip(value, limit)


class _Start:
    """About so many characters of a value. Each text is masked before JSON can spell a secret another way."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._parts = MOST_PARTS

    def of(self, value: object) -> object:
        self._parts -= 1
        if isinstance(value, Mapping):
            return self._of_mapping(value)
        if isinstance(value, LISTS):
            return self._of_list(value)
        text = _spelled(value)
        if text is None:
            return _LEFT_OUT
        is_json = value is None or type(value) in (bool, int, float)
        if not is_json:
            text = clip(text, max(self._room, LONGEST_VALUE))
        self._room -= len(text) + len('"", ')
        return value if is_json else text

    def _of_list(self, items: Collection[object]) -> list[object]:
        if len(items) == 2 and _names_a_secret(name := list(items)[:1]):
            return [*self._of_list(name), _LEFT_OUT]
        if isinstance(items, set | frozenset) and _names_a_secret(items):
            return [_LEFT_OUT]
        start: list[object] = []
        for item in items:
            if self._is_full():
                return [*start, _MORE]
            start.append(self.of(item))
        return start

    def _of_mapping(self, mapping: Mapping[object, object]) -> dict[str, object]:
        if _names_a_secret(map(mapping.get, _NAME_FIELDS)):
            mapping = {key: item if key in _NAME_FIELDS else _LEFT_OUT for key, item in mapping.items()}
        start: dict[str, object] = {}
        for key, item in mapping.items():
            if self._is_full():
                return start | {_MORE: _MORE}
            name = str(self.of(_spelled(key) or ""))
            start[name] = _LEFT_OUT if _names_a_secret([key]) else self.of(item)
        return start

    def _is_full(self) -> bool:
        return self._room <= 0 or self._parts <= 0


def _names_a_secret(values: Iterable[object]) -> bool:
    """As a header does in a pair with its value."""
    return any(isinstance(each, str) and _NAME.fullmatch(each) and is_named_like_a_secret(each) for each in values)
