"""Checks a value against a type or a JSON Schema."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints, is_typeddict

import msgspec

from fairtrial.authoring.foreign_checks import ForeignSchema
from fairtrial.core.errors import UsageError
from fairtrial.core.values import described, unpacked

Check = Callable[[Any], str | None]
"""Says why a value does not fit."""
_TYPING = ("typing", "typing_extensions", "types")
"""Where `list[int]`, `int | None` and the like come from."""
_FENCED = re.compile(r"^[ \t]*```(\w*)[ \t]*\r?\n(.*?)```[ \t\r]*$", re.MULTILINE | re.DOTALL)


class _NotJson(ValueError):
    pass


def checker(schema: Any) -> Check:
    """Raises UsageError for a schema that is itself wrong. So may the check, for a `$ref` that leads nowhere."""
    if isinstance(schema, ForeignSchema):
        return lambda value: _problem(value, schema.problem, takes_text=True)
    if isinstance(schema, Mapping):
        from fairtrial.authoring.json_schemas import json_checker

        try:
            check_data, takes_text = json_checker(json.dumps(dict(schema), allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"This is not a valid JSON Schema: {error}") from None
        return lambda value: _problem(value, lambda item: check_data(json.loads(_as_json(item))), takes_text)
    if not (isinstance(schema, type) or type(schema).__module__ in _TYPING):
        raise UsageError(f"A schema is a type or a JSON Schema, not {described(schema)}.")
    check = _type_checker(schema)
    return lambda value: _problem(value, check, takes_text=True)


def _problem(value: object, check: Check, takes_text: bool) -> str | None:
    """Text fits as it is where the schema asks for text, and otherwise when the JSON in it does."""
    try:
        if isinstance(value, bytes | bytearray):
            value = value.decode()
        if not isinstance(value, str):
            return check(value)
        as_text = check(str(value)) if takes_text else "it is not JSON"
        if as_text is None:
            return None
        try:
            data = json.loads(_json_in(value))
        except ValueError:
            return as_text
        # The rest of an answer is part of its text, and may be what does not fit.
        is_part_of_the_text = takes_text and isinstance(data, str) and _FENCED.search(value)
        return as_text if is_part_of_the_text else check(data)
    except (_NotJson, UnicodeError) as error:
        return f"it is not JSON: {error}"
    except RecursionError:
        return "it nests too deeply"


def _json_in(text: str) -> str:
    """Of two fenced blocks, neither is the answer."""
    blocks = [body for language, body in _FENCED.findall(text) if language.lower() in ("", "json")]
    return str(blocks[0]) if len(blocks) == 1 else text.removeprefix("\ufeff")


def _as_json(value: object) -> str:
    def opened(item: Any) -> object:
        if hasattr(type(item), "model_dump"):
            return item.model_dump(mode="json", by_alias=True)
        if isinstance(item, Mapping):
            return dict(item)
        inside = unpacked(item)
        if inside is item:
            raise _NotJson(f"it holds {described(item)}")
        return inside

    _refuse_non_finite(value)
    try:
        return msgspec.json.encode(value, enc_hook=opened).decode()
    except TypeError as error:
        raise _NotJson(error) from None


def _refuse_non_finite(value: Any) -> None:
    """Python reads and writes NaN and Infinity, which JSON does not have and which pass every `maximum`."""
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            raise _NotJson(f"it holds the number {value}")
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _refuse_non_finite(item)
    elif not isinstance(value, str | int) and (inside := unpacked(value)) is not value:
        _refuse_non_finite(inside)


@cache
def _type_checker(kind: Any) -> Check:
    import pydantic

    try:
        adapter = None if isinstance(kind, msgspec.StructMeta) else pydantic.TypeAdapter(kind)
    except (pydantic.PydanticUserError, TypeError) as error:
        if getattr(error, "code", None) == "typed-dict-version":
            return _typed_dict_checker(kind)
        adapter = None
        if not isinstance(kind, type):
            raise UsageError(f"A schema is a type or a JSON Schema, not {described(kind)}.") from None

    def check(value: object) -> str | None:
        try:
            if adapter:
                # Strict, or the text "3" would pass for a number.
                adapter.validate_json(_as_json(value), strict=True)
            elif isinstance(kind, msgspec.StructMeta) or not isinstance(value, kind):
                msgspec.json.decode(_as_json(value), type=kind)
        except pydantic.ValidationError as error:
            return "; ".join(f"at {'.'.join(map(str, ['$', *each['loc']]))}: {each['msg']}" for each in error.errors())
        except pydantic.PydanticUserError as error:
            raise UsageError(error.message) from None
        except msgspec.ValidationError as error:
            return str(error)
        return None

    return check


def _typed_dict_checker(kind: Any) -> Check:
    """Before Python 3.12, Pydantic refuses every type that holds a `typing.TypedDict`."""

    def as_model(model: Any, data: object) -> object:
        return model.model_validate_json(_as_json(data), strict=True)

    advice = "Before Python 3.12, take TypedDict from typing_extensions."
    try:
        if _needs_pydantic(kind, set()):
            raise UsageError(f"A part of {described(kind)} cannot be checked. {advice}")
        decoder = msgspec.json.Decoder(kind, dec_hook=as_model)
    except (TypeError, NameError) as error:
        raise UsageError(f"{described(kind)} cannot be checked: {error}. {advice}") from None

    def check(value: object) -> str | None:
        try:
            decoder.decode(_as_json(value))
        except msgspec.ValidationError as error:
            return str(error)
        return None

    return check


def _needs_pydantic(kind: Any, seen: set[type]) -> bool:
    """Whether it has constraints that msgspec would pass over, or a class that msgspec does not know."""
    if hasattr(kind, "__pydantic_config__") or get_origin(kind) is Annotated:
        return True
    parts = get_args(kind)
    if isinstance(kind, type) and kind not in seen:
        seen.add(kind)
        if is_typeddict(kind) or dataclasses.is_dataclass(kind):
            parts = tuple(get_type_hints(kind, include_extras=True).values())
        elif not hasattr(kind, "model_validate_json") and kind is not object:
            return isinstance(msgspec.inspect.type_info(kind), msgspec.inspect.CustomType)
    return any(_needs_pydantic(part, seen) for part in parts)
