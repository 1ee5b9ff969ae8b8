"""Any Python value, as plain JSON data."""

import dataclasses
import datetime
import enum
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from fairtrial.core.text import clip

DEEPEST = 64
MOST_ITEMS = 100_000
_SCALARS = frozenset([str, int, float, bool, type(None)])
_WRITTEN_AS_TEXT = ("decimal", "uuid")
"""The modules, which are slow to load, of values that JSON has as text."""
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def plain(value: Any, text_limit: int = 2**20) -> Any:
    """Masked, and bounded in depth and size, so that it always encodes and a cycle does no harm."""
    left = MOST_ITEMS

    def convert(item: Any, depth: int) -> Any:
        nonlocal left
        left -= 1
        if isinstance(item, enum.Enum):
            item = item.value
        if item is None or isinstance(item, bool) or (type(item) is int and abs(item) < 2**63):
            return item
        if isinstance(item, float):
            return float(item) if math.isfinite(item) else str(item)
        if isinstance(item, str):
            return clip(str.__str__(item), text_limit)
        if type(item).__module__ in _WRITTEN_AS_TEXT:
            return clip(str(item), text_limit)
        if depth > DEEPEST or left < 0:
            return "[cut]"
        try:
            opened = unpacked(item)
        except Exception:
            opened = item
        if isinstance(opened, Mapping):
            return {clip(str(key), 1000): convert(each, depth + 1) for key, each in opened.items() if left >= 0}
        if isinstance(opened, list | tuple):
            return [convert(each, depth + 1) for each in opened if left >= 0]
        return clip(described(item), text_limit) if opened is item else convert(opened, depth + 1)

    return convert(value, 0)


def unpacked(item: Any) -> Any:
    """One level of a model, a dataclass, a set or a NumPy value. Anything else is returned as it is."""
    if isinstance(item, type):
        return item
    if isinstance(item, msgspec.Struct):
        return msgspec.structs.asdict(item)
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name, None) for field in dataclasses.fields(item)}
    if hasattr(type(item), "model_dump"):
        return item.model_dump()
    if hasattr(type(item), "tolist"):
        return item.tolist()
    if isinstance(item, set | frozenset):
        return sorted(item, key=described)
    return str(item) if isinstance(item, os.PathLike | datetime.date) else item


def described(value: object) -> str:
    """A repr that cannot fail, and that is the same in the next process."""
    try:
        return _ADDRESS.sub("", repr(value))
    except Exception:
        return f"<{type(value).__name__}>"


def is_too_deep(*values: object) -> bool:
    """Whether any nests more than DEEPEST deep, as one that holds itself does."""
    level = list(values)
    for _ in range(DEEPEST):
        below = {}
        for item in level:
            for each in _parts(item):
                if type(each) not in _SCALARS:
                    below[id(each)] = each
        if not below:
            return False
        level = list(below.values())
    return True


def _parts(item: Any) -> Iterable[object]:
    if isinstance(item, (dict, Mapping)):
        return item.values()
    return item if isinstance(item, list | tuple | set | frozenset) else ()


def fresh(value: Any) -> Any:
    """A copy of nested dicts and lists, so that one attempt's edits never reach another."""
    if isinstance(value, dict):
        copy = value.copy()
        for key, item in value.items():
            if isinstance(item, (dict, list)):
                copy[key] = fresh(item)
        return copy
    return [fresh(item) for item in value] if type(value) is list else value


def arguments_of(written: Any) -> Any:
    """A tool call's arguments. What is not valid JSON stays the text that the model wrote."""
    if not isinstance(written, str):
        return written
    try:
        return json.loads(written or "{}")
    except (ValueError, RecursionError):
        return written
