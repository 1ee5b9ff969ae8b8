"""Values as JSON. What JSON has no form for is an object with the key "$". runtime/values.ts reads the same forms."""

import base64
import datetime
import enum
import math
from collections import OrderedDict
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

from fairtrial.authoring.case_tables import Row
from fairtrial.core.errors import UsageError
from fairtrial.core.values import described, unpacked

DEEPEST = 200
LARGEST_EXACT = 2**53
Form = dict[str, Any]
Reader = Callable[[Form], Any]
"""Makes the value for a form that only its caller knows."""
Writer = Callable[[Any], Any]
"""Gives the form of one of the engine's own objects, or None."""


class Opaque:
    """An object that has no fields to show. It equals nothing."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<{self.name}>"


class BigInt(int):
    """It goes back as one."""


class _Promise:
    def __repr__(self) -> str:
        return "<a promise>"

    def __await__(self) -> Generator[None, None, None]:
        yield


def from_json(data: Any, read: Reader | None = None) -> Any:
    kind = type(data)
    if kind is list:
        return [each if type(each) is str else from_json(each, read) for each in data]
    if kind is not dict:
        return data
    if "$" not in data:
        return {name: each if type(each) is str else from_json(each, read) for name, each in data.items()}
    if data["$"] in _COLLECTIONS:
        items = from_json(data["items"], read)
        # A key or a member that is an object has no hash here, and 1 and true would be one member.
        with suppress(TypeError):
            if len(collection := _COLLECTIONS[data["$"]](items)) == len(items):
                return collection
        return items
    if data["$"] in _SCALARS:
        return _SCALARS[data["$"]](data.get("text", data.get("name", "")))
    if read is None:
        raise UsageError("A turn, a result or a declaration cannot be used here. Use its fields.")
    return read(data)


def _some_function(name: str) -> Callable[[], None]:
    def function() -> None: ...

    function.__qualname__ = name
    return function


_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"map": OrderedDict, "set": set, "fields": dict, "row": Row}
_SCALARS: dict[str, Callable[[str], Any]] = {
    "number": float,
    "bigint": BigInt,
    "text": str,
    "bytes": base64.b64decode,
    "date": lambda text: datetime.datetime.fromisoformat(text) if text[0].isdecimal() else text,
    "path": Path,
    "opaque": Opaque,
    "some function": _some_function,
    "promise": lambda _: _Promise(),
    "iterator": lambda _: iter(()),
}


def to_json(value: Any, write: Writer, depth: int = 0) -> Any:
    kind = type(value)
    if value is None or kind is str or kind is bool:
        return value
    if depth > DEEPEST:
        return "[cut]"
    if (form := write(value)) is not None:
        return form
    if isinstance(value, list | tuple):
        return [to_json(each, write, depth + 1) for each in value]
    if kind is Row:
        return {"$": "row", "items": to_json(list(value.items()), write, depth)}
    if isinstance(value, Mapping):
        if kind is not OrderedDict and "$" not in value and all(type(name) is str for name in value):
            return {name: to_json(each, write, depth + 1) for name, each in value.items()}
        is_a_map = kind is OrderedDict or not all(isinstance(name, str) for name in value)
        return {"$": "map" if is_a_map else "fields", "items": to_json(list(value.items()), write, depth)}
    if isinstance(value, set | frozenset):
        return {"$": "set", "items": to_json(sorted(value, key=described), write, depth)}
    if isinstance(value, enum.Enum):
        return to_json(value.value, write, depth)
    if (form := _scalar(value)) is not None:
        return form
    inside = unpacked(value)
    return described(value) if inside is value else to_json(inside, write, depth + 1)


def _scalar(value: object) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return (
            {"$": "bigint", "text": str(value)} if type(value) is BigInt or abs(value) > LARGEST_EXACT else int(value)
        )
    if isinstance(value, float | Decimal):
        text = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
        return float(value) if math.isfinite(value) else {"$": "number", "text": text[str(float(value))]}
    if isinstance(value, bytes | bytearray):
        return {"$": "bytes", "text": base64.b64encode(value).decode()}
    if isinstance(value, datetime.datetime):
        return {"$": "date", "text": value.isoformat()}
    if isinstance(value, PurePath):
        return {"$": "path", "text": str(value)}
    return None
