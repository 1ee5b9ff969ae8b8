"""JSON Schema, with its formats checked, and with no pass for a value of which it says nothing."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable

from fairtrial.core.errors import UsageError

_KEYWORDS = {
    "object": "properties required additionalProperties patternProperties propertyNames minProperties maxProperties "
    "dependentRequired dependentSchemas dependencies unevaluatedProperties",
    "array": "items prefixItems contains minItems maxItems uniqueItems unevaluatedItems",
    "string": "minLength maxLength pattern format",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
}
"""Each of these accepts every value of another type."""
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}
_SHAPES = {
    "email": r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)*",
    "hostname": r"(?=.{1,253}$)(?!-)[A-Za-z0-9-]{1,63}(?<!-)(\.(?!-)[A-Za-z0-9-]{1,63}(?<!-))*",
    "duration": r"P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)",
}
"""The library looks only for an @ in the first, and passes the others unless further packages happen to be there."""


@cache
def json_checker(text: str) -> tuple[Callable[[Any], str | None], bool]:
    """The check of JSON data, and whether the schema asks for text."""
    schema = json.loads(text)
    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"This is not a valid JSON Schema: {error.message}") from None
    if schema and kind.VALIDATORS.keys().isdisjoint(schema):
        raise UsageError('This JSON Schema has no keyword that checks anything. Fields go under "properties".')
    # An empty registry, so that no $ref is fetched from the network.
    validator = kind(schema, registry=Registry(), format_checker=_formats())
    types = _types_in(schema, schema, set())

    def check(data: Any) -> str | None:
        try:
            error = jsonschema.exceptions.best_match(validator.iter_errors(data))
        except Unresolvable as unresolvable:
            raise UsageError(f"The schema's $ref {unresolvable.ref!r} is not in it, and none is fetched.") from None
        if error:
            return f"at {error.json_path}: {error.message}"
        if types and _TYPES[type(data)] not in types:
            return f"at $: the schema describes the type {' or '.join(sorted(types))}, not {_TYPES[type(data)]}"
        return None

    return check, "string" in types


@cache
def _formats() -> jsonschema.FormatChecker:
    formats = jsonschema.FormatChecker(())
    formats.checkers = dict(jsonschema.Draft202012Validator.FORMAT_CHECKER.checkers)
    for name, shape in _SHAPES.items():
        formats.checks(name)(_has_shape(shape))
    return formats


def _has_shape(shape: str) -> Callable[[object], bool]:
    return lambda value: not isinstance(value, str) or re.fullmatch(shape, value) is not None


def _types_in(schema: Any, root: Any, followed: set[str]) -> set[str]:
    """The types that a schema names, or else those that its keywords are about."""
    if not isinstance(schema, dict):
        return set()
    if named := schema.get("type"):
        return {str(each).replace("integer", "number") for each in (named if isinstance(named, list) else [named])}
    if "enum" in schema or "const" in schema:
        return {_TYPES[type(each)] for each in schema.get("enum", [schema.get("const")])}
    types = {name for name, keywords in _KEYWORDS.items() if not schema.keys().isdisjoint(keywords.split())}
    parts = [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    parts += [schema.get("then"), schema.get("else")]
    if (reference := schema.get("$ref", "")).startswith("#/") and reference not in followed:
        followed.add(reference)
        target = root
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        parts.append(target)
    for part in parts:
        types |= _types_in(part, root, followed)
    return types
