"""The options that a config, a group, an evaluation and an experiment share, and their cascade."""

import itertools
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import msgspec

from fairtrial.agents._function import Function, checked_function
from fairtrial.agents.base import Agent
from fairtrial.authoring.overlays import Overlay
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError, refuse_unknown
from fairtrial.core.measures import PASS, is_measure_name
from fairtrial.core.values import DEEPEST, described, is_too_deep
from fairtrial.gateway.egress import Egress, checked_egress
from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.judging.judge import JudgeOption, Judging, as_judge
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.environment import Environment, Variables, strings, variables
from fairtrial.sandboxes.search_paths import stacked

MOST_ATTEMPTS = 1_000_000
MOST_LOOKS = 100
DEFAULT_TIMEOUT = 900.0
_SURROGATE = re.compile("[\ud800-\udfff]")


class UntilDecided(msgspec.Struct, frozen=True):
    max: int


def until_decided(*, max: int) -> UntilDecided:
    """For `runs` under `compare`: stop as soon as the comparison is decided, or at `max` attempts a side."""
    if type(max) is not int or not FEWEST_TO_COMPARE <= max <= MOST_LOOKS:
        raise UsageError(f"until_decided needs a max from {FEWEST_TO_COMPARE} to {MOST_LOOKS}, not {max!r}.")
    return UntilDecided(max)


class Compare:
    """Arms that differ in their environment, in their agent, or in what is laid over each evaluation's environment."""

    def __init__(
        self,
        *,
        control: Environment | Agent | Overlay | None = None,
        variants: Sequence[Environment] | Sequence[Agent] | Sequence[Overlay],
        min_lift: float | None = None,
        on: str = PASS,
        margin: float | None = None,
    ) -> None:
        others = list(variants) if isinstance(variants, list | tuple) else [variants]
        self.arms: list[Any] = [control, *others]
        self.option = next((name for name, kind in _ARMS.items() if others and isinstance(others[0], kind)), "")
        named = others if control is None and self.option == "overlay" else self.arms
        if not self.option or not all(isinstance(arm, _ARMS[self.option]) for arm in named):
            raise UsageError(
                "Compare needs a control and at least one variant: all environments, all agents, or all overlays. "
                "Only with overlays may the control be left out."
            )
        if not is_measure_name(on):
            raise UsageError(f'on must be the name of a score, or "{PASS}", not {on!r}.')
        largest = 1 if on == PASS else math.inf
        kind = "a difference of pass rates, such as 0.2" if on == PASS else f"a difference in {on}"
        if min_lift is not None and not (_is_number(min_lift) and abs(min_lift) <= largest):
            raise UsageError(f"min_lift is {kind}, not {min_lift!r}.")
        if margin is not None and not (_is_number(margin) and 0 < margin < largest):
            raise UsageError(f"margin is {kind}, and above 0, not {margin!r}.")
        self.min_lift, self.on, self.margin = min_lift, on, margin
        self.number = next(_numbers)
        """It tells this one from an equal one, which is another suite."""


_ARMS: dict[str, type] = {"environment": Environment, "agent": Agent, "overlay": Overlay}
_numbers = itertools.count(1)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


GateOption = Literal["all", "any", False] | float | Mapping[str, float]


class Options(TypedDict, total=False):
    agent: Agent | Sequence[Agent]
    environment: Environment | Sequence[Environment]
    sandbox: Sandbox | Sequence[Sandbox]
    runs: int | UntilDecided
    timeout: float | str
    gate: GateOption
    overlay: Overlay
    tags: Sequence[str]
    judge: JudgeOption
    egress: Egress
    env: Variables
    compare: Compare | None
    cases: Iterable[Mapping[str, Any]]
    reference: Callable[..., Any]
    ask: str
    """What the analysis model should answer about it. The body's docstring, if left out."""


class Replaced(NamedTuple):
    """A `Compare` whose arms a later level replaced."""

    compare: Compare
    by: list[int]
    """The positions of the levels that named its option again."""


class Settings(msgspec.Struct, frozen=True, eq=False):
    """The options as the cascade leaves them. What is None or empty was set nowhere."""

    agent: Sequence[Agent] = ()
    environment: Sequence[Environment] = ()
    sandbox: Sequence[Sandbox] = ()
    runs: int | UntilDecided | None = None
    timeout: float = DEFAULT_TIMEOUT
    gate: Literal["all", "any", False] | float | dict[str, float] = "all"
    overlay: Overlay | None = None
    tags: tuple[str, ...] = ()
    judge: Judging | None = None
    egress: Egress | None = None
    env: Variables = {}
    compare: Compare | None = None
    cases: Sequence[Mapping[str, Any]] | None = None
    reference: Agent | None = None
    ask: str = ""
    replaced: Replaced | None = None


def positive(option: str, value: object, most: int = MOST_ATTEMPTS) -> int:
    if type(value) is not int or not 1 <= value <= most:
        raise UsageError(f"{option} must be a whole number from 1 to {most:,}, not {value!r}.")
    return value


def _several(option: str, kind: type, example: str) -> Callable[[object], list[Any]]:
    def check(value: object) -> list[Any]:
        items = list(value) if isinstance(value, list | tuple) else [value]
        if not items or not all(isinstance(item, kind) for item in items):
            is_ours = getattr(value, "__module__", "").startswith("fairtrial.") and hasattr(value, "__name__")
            hint = f" Call it: {getattr(value, '__name__', '')}()." if is_ours else ""
            raise UsageError(f"{option} must be {example}, or a list of them, not {described(value)}.{hint}")
        return items

    return check


def _gate(value: object) -> object:
    if value is False or value in ("all", "any"):
        return value
    if isinstance(value, int | float) and value is not True and 0 <= value <= 1:
        return float(value)
    if isinstance(value, Mapping) and value:
        for name, bar in value.items():
            if not is_measure_name(name) or not _is_number(bar) or (name == PASS and not 0 <= bar <= 1):
                kinds = f'the name of a score and a number, or "{PASS}" and a rate from 0 to 1'
                raise UsageError(f"Each entry of a gate is {kinds}, not {name!r}: {bar!r}.")
        return {name: float(bar) for name, bar in value.items()}
    kinds = '"all", "any", a pass rate such as 0.8, scores such as {"tests": 0.8}, or False'
    raise UsageError(f"gate must be {kinds}, not {value!r}.")


def _instance(option: str, kind: Any, what: str) -> Callable[[object], object]:
    def check(value: object) -> object:
        if not isinstance(value, kind):
            raise UsageError(f"{option} must be {what}, not {value!r}.")
        return value

    return check


def _cases(value: object) -> list[Mapping[str, Any]]:
    if not isinstance(value, Iterable) or isinstance(value, str | Mapping):
        raise UsageError(
            f"cases must be a list of mappings, not {type(value).__name__}. load_cases(path) reads a file."
        )
    cases, keys = list(itertools.islice(value, MOST_ATTEMPTS + 1)), set()
    if not 1 <= len(cases) <= MOST_ATTEMPTS:
        raise UsageError(f"cases must hold from 1 to {MOST_ATTEMPTS:,} cases, and has {'more' if cases else 'none'}.")
    for position, case in enumerate(cases, 1):
        key = case.get("key") if isinstance(case, (dict, Mapping)) else None
        if type(key) not in (str, int) or key == "":
            raise UsageError(f'Case {position} must be a mapping with a "key" that is text or a whole number.')
        if not str(key).isascii() and _SURROGATE.search(str(key)):
            raise UsageError(f"The key of case {position}, {key!r}, holds half of a Unicode character.")
        if str(key) in keys:
            raise UsageError(f"The case key {key!r} is repeated.")
        keys.add(str(key))
    # All at once, since few are too deep and there may be a million.
    if is_too_deep(*cases):
        deep = next(case for case in cases if is_too_deep(case))
        raise UsageError(f"The case {deep['key']!r} nests more than {DEEPEST} deep.")
    return cases


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "agent": _several("agent", Agent, "an agent such as claude_code(MODEL) or function(fn)"),
    "environment": _several("environment", Environment, "an Environment(...)"),
    "sandbox": _several("sandbox", Sandbox, "bubblewrap(), docker(), podman(), host() or named_sandbox(NAME)"),
    "runs": lambda value: value if isinstance(value, UntilDecided) else positive("runs", value),
    "timeout": seconds,
    "gate": _gate,
    "overlay": _instance("overlay", Overlay, "an Overlay(...)"),
    "tags": lambda value: strings("tags", value),
    "judge": as_judge,
    "egress": checked_egress,
    "env": variables,
    "compare": _instance("compare", Compare | None, "a Compare(...)"),
    "cases": _cases,
    "reference": lambda value: Function(checked_function(value, "reference"), "reference"),
    "ask": _instance("ask", str, "text"),
}


def checked(options: Mapping[str, Any], others: Sequence[str] = ()) -> dict[str, Any]:
    """The options in their one internal form. `others` are the caller's own names, for the hint."""
    if not options.keys() <= _CHECKS.keys():
        refuse_unknown(options, [*_CHECKS, *others])
    return {name: _CHECKS[name](value) for name, value in options.items()}


def cascade(levels: Iterable[Mapping[str, Any]]) -> Settings:
    """A later level replaces a value. Tags add up, and `env` merges by name."""
    merged: dict[str, Any] = {"tags": (), "env": {}}
    replaced = None
    for position, level in enumerate(levels):
        if not level:
            continue
        # Naming the agent again replaces the agents that an earlier level compared.
        # An overlay is laid under those that are compared, and replaces none.
        if (compare := merged.get("compare")) and compare.option in level and compare.option != "overlay":
            replaced = Replaced(merged.pop("compare"), by=[])
        if "compare" in level:
            replaced = None
        elif replaced and replaced.compare.option in level:
            replaced.by.append(position)
        tags = tuple(dict.fromkeys(merged["tags"] + level.get("tags", ())))
        merged |= {**level, "tags": tags, "env": stacked(merged["env"], level.get("env", {}))}
    return Settings(**merged, replaced=replaced)
