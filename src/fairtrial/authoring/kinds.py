"""The kinds of value that matchers tell apart."""

import dataclasses
import inspect
import numbers
from collections import deque
from collections.abc import Iterator, Mapping, Set, ValuesView
from decimal import Decimal
from functools import partial
from types import BuiltinFunctionType, CoroutineType, FunctionType, MethodType
from typing import Any

import msgspec

from fairtrial.authoring.context import Context
from fairtrial.authoring.findings import Misuse
from fairtrial.core.turns import ExecResult, Turn
from fairtrial.judging.judge import Verdict

MISSING_AWAIT = "the value is a coroutine: an `await` is missing"
OTHER = "another object"
FUNCTION = "a function"
_KINDS: dict[Any, str] = {
    str: "text",
    bool: "a bool",
    type(None): "None",
    int: "a number",
    float: "a number",
    bytes: "bytes",
    list: "a list",
    tuple: "a list",
    dict: "a mapping",
    # From here on, subclasses and look-alikes.
    numbers.Real: "a number",
    Decimal: "a number",
    bytearray: "bytes",
    Mapping: "a mapping",
    Set: "a set",
    deque: "a list",
    range: "a list",
    ValuesView: "a list",
    Turn: "a turn",
    Context: "c",
    ExecResult: "the result of a command",
    Verdict: "a verdict",
    Iterator: "an iterator",
    **dict.fromkeys([FunctionType, MethodType, BuiltinFunctionType, partial], FUNCTION),
}
_HINTS = {
    "the result of a command": " Use its .stdout, .stderr or .exit_code.",
    "a verdict": " Use to_pass(), or its .reason.",
    "an iterator": " It can be read only once, so make a list() of it.",
    "bytes": " Decode them, or compare them with bytes.",
    "c": " Use a turn, such as c.turns[-1].",
    FUNCTION: " Call it, with ().",
}


def kind_of(value: object) -> str:
    if kind := _KINDS.get(type(value)):
        return kind
    for base, kind in _KINDS.items():
        if isinstance(value, base):
            return kind
    return OTHER


def hint_for(value: object) -> str:
    return _HINTS.get(kind_of(value), "")


def is_no_answer(value: object) -> bool:
    """Whether it is of a kind that only the evaluation can have come by, whatever the agent did."""
    from fairtrial.grading.results import TestResults

    return isinstance(value, Context | ExecResult | Verdict | TestResults) or kind_of(value) == FUNCTION


def is_nan(value: Any) -> bool:
    return value.is_nan() if isinstance(value, Decimal) else kind_of(value) == "a number" and value != value


def answer_of(value: object) -> Any:
    """A turn stands for its output, or else for its text."""
    if isinstance(value, Turn):
        return value.text if value.output is None else value.output
    return value


def opened(value: Any) -> Any:
    """A model or a dataclass as the mapping of its fields, and a NumPy value as Python's own."""
    if type(value) in _KINDS or isinstance(value, type):
        return value
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    return value


def refuse_unawaited(*values: object) -> None:
    for value in values:
        # What a matcher returns is a number that can be awaited.
        if type(value) not in _KINDS and inspect.isawaitable(value) and not isinstance(value, int):
            if isinstance(value, CoroutineType):
                value.close()
            raise Misuse(MISSING_AWAIT)
