"""When two values are equal, and when they differ only in their types."""

import enum
import json
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from fairtrial.authoring.foreign_checks import REGEXES
from fairtrial.authoring.kinds import OTHER, is_nan, kind_of, opened, refuse_unawaited
from fairtrial.core.values import DEEPEST


class Likeness(enum.IntEnum):
    DIFFERENT = 0
    ALIKE = 1
    """Such as "42" and 42. To call these equal, or to call them different, would be right only by accident."""
    SAME = 2


def likeness(actual: Any, expected: Any, depth: int = 0) -> Likeness:
    if type(actual) is type(expected) and type(actual) in (str, int, bool, bytes):
        return _same_if(actual == expected)
    refuse_unawaited(actual, expected)
    if actual is None or expected is None or depth > DEEPEST:
        return _same_if(_equals(actual, expected))
    if isinstance(expected, REGEXES) and isinstance(expected.pattern, str) and not isinstance(actual, REGEXES):
        if isinstance(actual, str):
            return _same_if(expected.search(actual) is not None)
        return Likeness.ALIKE if expected.search(str(actual)) else Likeness.DIFFERENT
    if kind_of(actual) == OTHER == kind_of(expected) and not hasattr(type(actual), "tolist"):
        # Two objects know best, and a Cat is no Dog even with the same fields.
        if _equals(actual, expected):
            return Likeness.SAME
        if type(actual) is not type(expected) or opened(actual) is actual:
            return Likeness.DIFFERENT
        return min(likeness(opened(actual), opened(expected), depth + 1), Likeness.ALIKE)
    actual, expected = opened(actual), opened(expected)
    if kind_of(actual) != kind_of(expected):
        return _across_kinds(actual, expected, depth)
    return _within_a_kind(actual, expected, depth)


def of_fields(actual: Mapping[Any, Any], expected: Mapping[Any, Any], depth: int = 0) -> Likeness:
    """Of those that `expected` has."""
    result = Likeness.SAME
    for name, value in expected.items():
        if name in actual:
            result = min(result, likeness(actual[name], value, depth + 1))
        # JSON has only text for keys.
        elif twins := [each for each in actual if str(each) == str(name)]:
            result = min(result, Likeness.ALIKE, likeness(actual[twins[0]], value, depth + 1))
        else:
            return Likeness.DIFFERENT
    return result


def best_among(items: Iterable[Any], expected: Any, depth: int = 0) -> Likeness:
    best = Likeness.DIFFERENT
    for item in items:
        best = max(best, likeness(item, expected, depth + 1))
        if best is Likeness.SAME:
            break
    return best


def are_comparable(actual: Any, expected: Any) -> bool:
    """Whether they are of one kind, so that a difference between them says something of the agent's answer."""
    if expected is None:
        return True
    if isinstance(expected, REGEXES):
        return isinstance(actual, type(expected.pattern))
    one, other = opened(actual), opened(expected)
    if kind_of(one) == kind_of(other) != OTHER:
        return True
    if OTHER not in (kind_of(one), kind_of(other)) or actual is None:
        return False
    # Such as pytest.approx, which has its own idea of what equals it.
    return type(one) is type(other) or _knows(one, other) or _knows(other, one)


def _knows(one: object, other: object) -> bool:
    kind: Any = type(one)
    return kind.__eq__(one, other) is not NotImplemented


def _within_a_kind(actual: Any, expected: Any, depth: int) -> Likeness:
    kind = kind_of(actual)
    if kind in ("a list", "a mapping", "a set") and len(actual) != len(expected):
        return Likeness.DIFFERENT
    if kind == "a mapping":
        return of_fields(actual, expected, depth)
    if kind == "a list":
        pairs = zip(actual, expected, strict=True)
        return min((likeness(one, other, depth + 1) for one, other in pairs), default=Likeness.SAME)
    if kind == "a set" and actual != expected:
        return Likeness.ALIKE if set(map(str, actual)) == set(map(str, expected)) else Likeness.DIFFERENT
    if kind == "a number":
        if is_nan(actual) and is_nan(expected):
            return Likeness.ALIKE
        # Decimal("0.1") is not the float 0.1, though nobody who writes both means two numbers.
        if {type(actual), type(expected)} == {Decimal, float}:
            return _same_if(float(actual) == float(expected))
    return _same_if(_equals(actual, expected))


def _across_kinds(actual: Any, expected: Any, depth: int) -> Likeness:
    kinds = {kind_of(actual), kind_of(expected)}
    if OTHER in kinds and _equals(actual, expected):
        return Likeness.SAME
    if kinds == {"a bool", "a number"}:
        is_alike = actual == expected
    elif kinds == {"a list", "a set"}:
        is_alike = set(map(str, actual)) == set(map(str, expected))
    elif isinstance(actual, str):
        is_alike = _spells(actual, expected, depth)
    elif isinstance(expected, str):
        is_alike = _spells(expected, actual, depth)
    else:
        is_alike = "an iterator" in kinds or _equals(_inside(actual), _inside(expected))
    return Likeness.ALIKE if is_alike else Likeness.DIFFERENT


def _spells(text: str, value: Any, depth: int) -> bool:
    value = _inside(value)
    if text.strip().lower() == str(value).lower():
        return True
    try:
        return likeness(json.loads(text), value, depth + 1) is not Likeness.DIFFERENT
    except (ValueError, RecursionError):
        return False


def _inside(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if hasattr(type(value), "isoformat"):
        return value.isoformat()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _equals(actual: Any, expected: Any) -> bool:
    try:
        return bool(actual == expected)
    except ValueError:  # An array has no single answer.
        return False


def _same_if(is_same: bool) -> Likeness:
    return Likeness.SAME if is_same else Likeness.DIFFERENT
