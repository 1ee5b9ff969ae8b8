"""An agent's output as JSON data from which the same value, of the same classes, can be made again.

Loading imports nothing, and makes only data classes. No validator runs on their fields a second time.
"""

import base64
import dataclasses
import datetime
import enum
import functools
import math
import pathlib
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import msgspec

from fairtrial.core.packed import must_be_withheld
from fairtrial.core.secrets import mask, mask_bytes
from fairtrial.core.text import OUTPUT_LIMIT, clip
from fairtrial.core.trees import digest
from fairtrial.core.values import DEEPEST, MOST_ITEMS, described

_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "OrderedDict": OrderedDict}
_FROM_TEXT = {
    "builtins:int",
    "builtins:float",
    "builtins:complex",
    "decimal:Decimal",
    "fractions:Fraction",
    "uuid:UUID",
    f"{pathlib.PosixPath.__module__}:PosixPath",
    f"{pathlib.PurePosixPath.__module__}:PurePosixPath",
    "pydantic.networks:AnyUrl",
    "pydantic.networks:AnyHttpUrl",
    "pydantic.networks:HttpUrl",
}
"""Each is made again from its `str`."""
_TIMES: dict[str, Any] = {"date": datetime.date, "time": datetime.time, "datetime": datetime.datetime}


class NotExact(Exception):
    """Its message ends a sentence that begins with "its output"."""


def is_plain(value: Any, depth: int = 0) -> bool:
    """Whether JSON keeps its types. A member of a StrEnum, for one, is equal to its text and yet is not that."""
    kind = type(value)
    if kind is dict and depth <= DEEPEST:
        return all(type(key) is str and is_plain(each, depth + 1) for key, each in value.items())
    if kind is list and depth <= DEEPEST:
        return all(is_plain(each, depth + 1) for each in value)
    return value is None or kind in (str, int, float, bool)


def encoded(value: Any) -> Any:
    """A scalar as it is, and anything else as a list that starts with its kind. Raises NotExact."""
    try:
        return _Encoder().encode(value, 0)
    except NotExact:
        raise
    except Exception as error:
        raise NotExact(f"could not be recorded ({type(error).__name__})") from None


def decoded(data: Any) -> Any:
    """Raises NotExact."""
    try:
        return _decode(data)
    except NotExact:
        raise
    except Exception as error:
        raise NotExact(f"could not be made again ({type(error).__name__})") from None


class _Encoder:
    def __init__(self) -> None:
        self._items, self._characters = MOST_ITEMS, OUTPUT_LIMIT

    def encode(self, value: Any, depth: int) -> Any:
        self._items -= 1
        if depth > DEEPEST or self._items < 0:
            raise NotExact("was too large to record")
        kind: Any = type(value)
        inner = functools.partial(self.encode, depth=depth + 1)
        if value is None or kind is bool or (kind is int and abs(value) < 2**63):
            return value
        if kind is float and math.isfinite(value):
            return value
        if kind is str:
            return self._text(value)
        if kind is bytes:
            if mask_bytes(value) != value or must_be_withheld(value, had_secret=True):
                raise NotExact("may have held a secret")
            return ["bytes", self._text(base64.b64encode(value).decode())]
        if kind in _COLLECTIONS.values():
            return [kind.__name__, *map(inner, value)]
        if kind in _MAPPINGS.values():
            return [kind.__name__, *([inner(key), inner(each)] for key, each in value.items())]
        if _name_of(kind) in _FROM_TEXT:
            return ["text", _name_of(kind), self._text(str(value))]
        if kind in _TIMES.values():
            zone = getattr(getattr(value, "tzinfo", None), "key", None)
            return [kind.__name__, value.isoformat(), zone, getattr(value, "fold", 0)]
        if value is msgspec.UNSET:
            return ["unset"]
        if kind is datetime.timedelta:
            return ["timedelta", value.days, value.seconds, value.microseconds]
        return ["object", _name_of(kind), _shape_of(kind), inner(_state_of(value))]

    def _text(self, text: str) -> str:
        self._characters -= len(text)
        if mask(text) != text:
            raise NotExact("held a secret")
        if self._characters < 0 or clip(text, OUTPUT_LIMIT) != text:
            raise NotExact("was too large to record, or not valid text")
        return text


def _decode(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    tag, *parts = data
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](map(_decode, parts))
    if tag in _MAPPINGS:
        return _MAPPINGS[tag]((_decode(key), _decode(each)) for key, each in parts)
    if tag == "bytes":
        return base64.b64decode(parts[0])
    if tag == "text" and parts[0] in _FROM_TEXT:
        # These few are safe to import, and the agent may have been the only one to do so.
        __import__(parts[0].partition(":")[0])
        return _class_named(parts[0])(parts[1])
    if tag in _TIMES:
        return _time_from(_TIMES[tag], *parts)
    if tag == "unset":
        return msgspec.UNSET
    if tag == "timedelta":
        return datetime.timedelta(*parts)
    name, shape, state = parts
    kind = _class_named(name)
    if _shape_of(kind) != shape:
        raise NotExact(f"holds a {kind.__name__}, whose fields have changed")
    return _maker_of(kind)(kind, _decode(state))


def _time_from(kind: Any, text: str, zone: str | None, fold: int) -> Any:
    from zoneinfo import ZoneInfo

    value = kind.fromisoformat(text)
    if zone:
        value = value.replace(tzinfo=ZoneInfo(zone))
    return value.replace(fold=fold) if fold else value


# Classes


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _class_named(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    # Through the namespaces themselves, since a module's __getattr__ may import or run anything.
    for part in [path] if "[" in path else path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    if not isinstance(found, type):
        raise NotExact(f"holds a {path}, and no module that the evaluation has loaded defines it at its top level")
    return found


def _is_model(kind: type) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


@functools.cache
def _fields_of(kind: Any) -> dict[str, object]:
    """Each name with its type, or an enum's with its value."""
    if issubclass(kind, enum.Enum):
        return {name: member.value for name, member in kind.__members__.items()}
    if _is_model(kind):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        return {field.name: field.type for field in dataclasses.fields(kind)}
    if issubclass(kind, msgspec.Struct):
        names = kind.__struct_fields__
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        names = kind._fields
    else:
        raise NotExact(f"held a {kind.__name__}, which is not a data class")
    return {name: getattr(kind, "__annotations__", {}).get(name) for name in names}


@functools.cache
def _shape_of(kind: type) -> str:
    return digest(described(_fields_of(kind)))[:12]


def _state_of(value: Any) -> Any:
    kind: Any = type(value)
    names = _fields_of(kind)
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, enum.Flag) else value.name
    if isinstance(value, tuple | msgspec.Struct):
        return {name: getattr(value, name) for name in names}
    state = {name: getattr(value, name) for name in names if hasattr(value, name)}
    hidden = dict(getattr(value, "__pydantic_private__", None) or {}) if _is_model(kind) else {}
    for name, each in getattr(value, "__dict__", {}).items():
        is_made_again = name == "__orig_class__" or isinstance(getattr(kind, name, None), functools.cached_property)
        if name not in names and not is_made_again:
            state[name] = hidden[name] = each
    if _is_model(kind):
        dumped = value.model_dump(by_alias=False, warnings=False)
        for name, field in kind.model_fields.items():
            each = state.get(name)
            is_redacted = type(each) is str and each != (dumped.get(name) if isinstance(dumped, dict) else dumped)
            if field.exclude or is_redacted:
                hidden[name] = each
    # What a class keeps out of its own dumps may be a key that nobody has told us of.
    for name, each in hidden.items():
        if not (each is None or isinstance(each, int | float) or each in ("", [], {}, ())):
            raise NotExact(f"held a {kind.__name__} whose attribute {name} is private")
    if _is_model(kind):
        return state, value.__pydantic_fields_set__, value.__pydantic_extra__, value.__pydantic_private__
    return state


def _maker_of(kind: type) -> Callable[[Any, Any], Any]:
    if issubclass(kind, enum.Enum):
        return _make_member
    if _is_model(kind):
        return _make_model
    if issubclass(kind, tuple):
        return _make_tuple
    return _make_struct if issubclass(kind, msgspec.Struct) else _make_dataclass


def _make_member(kind: Any, state: Any) -> Any:
    return kind(state) if issubclass(kind, enum.Flag) else kind[state]


def _make_tuple(kind: Any, state: dict[str, Any]) -> Any:
    return tuple.__new__(kind, state.values())


def _make_struct(kind: Any, state: dict[str, Any]) -> Any:
    value = kind(**state)
    # There is no way around its __post_init__, which may have changed a field once more.
    for name, each in state.items():
        msgspec.structs.force_setattr(value, name, each)
    return value


def _make_dataclass(kind: Any, state: dict[str, Any]) -> Any:
    value = object.__new__(kind)
    for name, each in state.items():
        object.__setattr__(value, name, each)
    return value


def _make_model(kind: Any, state: tuple[Any, ...]) -> Any:
    names = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
    return _make_dataclass(kind, dict(zip(names, state, strict=True)))
