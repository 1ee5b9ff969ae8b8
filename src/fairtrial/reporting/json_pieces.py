"""Indented JSON in pieces, so that the text of a large run is never in memory all at once."""

from collections.abc import Iterator
from typing import Any

import msgspec

MOST_ITEMS = 1000
"""Of lists, in one piece."""


def pieces(value: Any, margin: bytes = b"\n") -> Iterator[bytes]:
    """Together they are what `msgspec.json.format` gives. `margin` starts each line after the first."""
    inner = margin + b"  "
    if _items(value) <= MOST_ITEMS:
        yield _formatted(value, margin)
    elif not isinstance(value, list):
        opening = b"{"
        for name, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
            yield opening + inner + msgspec.json.encode(key) + b": "
            yield from pieces(getattr(value, name), inner)
            opening = b","
        yield margin + b"}"
    elif _can_be_split(value[0]):
        for position, item in enumerate(value):
            yield (b"," if position else b"[") + inner
            yield from pieces(item, inner)
        yield margin + b"]"
    else:
        for start in range(0, len(value), MOST_ITEMS):
            batch = _formatted(value[start : start + MOST_ITEMS], margin)
            yield (b"," if start else b"[") + batch.removeprefix(b"[").removesuffix(margin + b"]")
        yield margin + b"]"


def _formatted(value: Any, margin: bytes) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).replace(b"\n", margin)


def _can_be_split(value: object) -> bool:
    """Only where the JSON is each field in turn, and nothing else."""
    if not isinstance(value, msgspec.Struct):
        return False
    return not value.__struct_config__.omit_defaults and value.__struct_config__.tag is None


def _items(value: Any) -> int:
    """It stops counting once there are too many."""
    if isinstance(value, list):
        count, parts = len(value), value if value and _can_be_split(value[0]) else []
    elif _can_be_split(value):
        count, parts = 0, [each for each in msgspec.structs.astuple(value) if isinstance(each, list)]
    else:
        return 0
    for part in parts:
        if count > MOST_ITEMS:
            break
        count += _items(part)
    return count
