"""Checks a value against a type or a JSON Schema."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.values import described, unpacked


def schema_problem(value: object, schema: Any) -> str | None:
    """Why the value does not fit. Text that holds JSON fits when that JSON does."""
    check = checker(schema)
    problem = check(value)
    if problem and isinstance(value, str):
        try:
            return check(json.loads(value))  # type: ignore[no-any-return]
        except (ValueError, RecursionError):
            pass
    return problem  # type: ignore[no-any-return]


def checker(schema: Any) -> Any:
    """Raises UsageError for a schema that is itself wrong."""
    return _json_checker(json.dumps(schema)) if isinstance(schema, Mapping) else _type_checker(schema)


def _as_json(value: object) -> str:
    def opened(item: object) -> object:
        if hasattr(type(item), "model_dump"):
            return item.model_dump(mode="json", by_alias=True)  # type: ignore[attr-defined]
        inside = unpacked(item)
        return described(item) if inside is item else inside

    return msgspec.json.encode(value, enc_hook=opened).decode()


@cache
def _json_checker(text: str) -> Any:
    import jsonschema
    from referencing import Registry

    schema = json.loads(text)
    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"This is not a valid JSON Schema: {error.message}") from None
    # An empty registry, so that no $ref is fetched from the network.
    validator = kind(schema, registry=Registry())

    def check(value: object) -> str | None:
        error = jsonschema.exceptions.best_match(validator.iter_errors(json.loads(_as_json(value))))
        return f"at {error.json_path}: {error.message}" if error else None

    return check


@cache
def _type_checker(kind: Any) -> Any:
    import pydantic

    try:
        if isinstance(kind, str):
            raise TypeError
        adapter = None if isinstance(kind, msgspec.StructMeta) else pydantic.TypeAdapter(kind)
    except (pydantic.PydanticUserError, TypeError):
        adapter = None
        if not isinstance(kind, type):
            raise UsageError(f"A schema is a type or a JSON Schema, not {kind!r}.") from None

    def check(value: object) -> str | None:
        try:
            if adapter:
                # Strict, or the text "3" would pass for a number.
                adapter.validate_json(_as_json(value), strict=True)
            elif not isinstance(value, kind):
                msgspec.json.decode(_as_json(value), type=kind)
        except pydantic.ValidationError as error:
            return "; ".join(f"at {'.'.join(map(str, ['$', *each['loc']]))}: {each['msg']}" for each in error.errors())
        except msgspec.ValidationError as error:
            return str(error)
        return None

    return check
