"""The one rule between the languages: a name in camelCase, and keyword arguments as a last object."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.text import plural

_OUR_NAMES = re.compile(
    r"\b(to_(be|have|stay|match|equal|contain|succeed|pass)\w*|api_key|base_url|claude_code|exit_code|load_cases"
    r"|max_tokens|min_lift|named_(agent|sandbox)|run_tests|(setup|teardown)_run|tool_calls?|until_decided)\b"
)
_IDIOMS = {
    r"\bfunction\(fn\)": "fn(...)",
    r"\bEnvironment\(": "defineEnvironment(",
    r"\bEvals\(": "createEvals(",
    r"\ba Path\b": "a path(...)",
    r"\bPath\(": "path(",
    r"\((\w+)=\.\.\.\)": r"({ \1: ... })",
    r"\bnot_\b": "not",
    r"re\.compile\(\.\.\.\)": "a regex",
    r"\bmath\.isnan\b": "Number.isNaN",
    r"\bfloat\(\)": "Number()",
    r"a list\(\)": "an array",
    r"\(\*paths\)": "(...paths)",
    r"c\.turns\[-1\]": "c.turns.at(-1)",
    r"\bNone(Type)?\b": "null",
    r"\bor False\b": "or false",
}


@cache
def snake_cased(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


@cache
def camel_cased(name: str) -> str:
    return re.sub("(?<=[a-z0-9])_([a-z])", lambda found: found[1].upper(), name)


def respelled(message: str) -> str:
    """Advice of the engine's, in the words that work in TypeScript."""
    for idiom, ours in _IDIOMS.items():
        message = re.sub(idiom, ours, message)
    return _OUR_NAMES.sub(lambda found: camel_cased(found[0]), message)


class _Shape(NamedTuple):
    positional: list[inspect.Parameter]
    required: int
    takes_any_number: bool
    keywords: list[str] | None
    """None when it checks them itself."""


@cache
def _shape_of(function: Callable[..., Any], is_method: bool) -> _Shape:
    parameters = list(inspect.signature(function).parameters.values())[is_method:]
    kinds = {each.kind for each in parameters}
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    named = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    return _Shape(
        positional=positional,
        required=sum(each.default is each.empty for each in positional),
        takes_any_number=inspect.Parameter.VAR_POSITIONAL in kinds,
        keywords=None if inspect.Parameter.VAR_KEYWORD in kinds else named,
    )


def split(function: Callable[..., Any], name: str, given: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the keyword arguments. `name` is the function's in TypeScript."""
    shape = _shape_of(getattr(function, "__func__", function), inspect.ismethod(function))
    arguments, keywords = list(given), {}
    while len(arguments) > shape.required and arguments[-1] is None and not shape.takes_any_number:
        arguments.pop()
    if arguments and type(arguments[-1]) is dict and _may_be_keywords(shape, len(arguments) - 1):
        spelled = arguments.pop()
        keywords = {snake_cased(key): value for key, value in spelled.items()}
        _refuse_unknown(shape, name, list(spelled), len(arguments))
    if len(arguments) > len(shape.positional) and not shape.takes_any_number:
        most = plural(len(shape.positional), "argument")
        raise UsageError(f"{name}() takes {most} before its object of options, and was given {len(arguments)}.")
    for parameter in shape.positional[len(arguments) : shape.required]:
        if parameter.name not in keywords:
            raise UsageError(f"{name}() needs its {camel_cased(parameter.name)}.")
    return arguments, keywords


def _may_be_keywords(shape: _Shape, position: int) -> bool:
    """In `toEqual({...})` the object is the value itself."""
    return position >= shape.required or shape.positional[position].annotation is str


def _refuse_unknown(shape: _Shape, name: str, keys: Sequence[str], positional: int) -> None:
    taken = [each.name for each in shape.positional[:positional]]
    known = [camel_cased(each) for each in shape.keywords or () if each not in taken]
    for key in keys:
        if snake_cased(key) in taken or (shape.keywords is not None and key not in known):
            hint = did_you_mean(key, known) or (f" The options are {', '.join(known)}." if known else "")
            raise UsageError(f"{name}() has no option {key!r}.{hint}")
