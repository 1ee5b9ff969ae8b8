"""Suites of scripted conversations with an application's own agent."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import msgspec

from fairtrial.agents._function import Function
from fairtrial.agents.base import Agent
from fairtrial.authoring.config import Budget, Hook, Profile, checked_hook
from fairtrial.authoring.foreign_checks import AwaitedSchema
from fairtrial.authoring.options import GateOption
from fairtrial.authoring.schemas import checker
from fairtrial.core.callers import Place, caller
from fairtrial.core.calling import accepts
from fairtrial.core.errors import UsageError, refuse_unknown
from fairtrial.core.values import DEEPEST, fresh, is_too_deep
from fairtrial.judging.judge import JudgeOption
from fairtrial.sandboxes.environment import Variables, strings

Ending = Literal["answer", "interrupt", "guardrail"]


class Step(msgspec.Struct, frozen=True):
    kind: Literal["say", "resume"]
    value: Any
    expect: Ending
    output: Any
    criteria: tuple[str, ...]
    place: Place
    check: Callable[..., Any] | None
    expected: object


class StepOptions(TypedDict, total=False):
    expect: Ending
    output: Any
    """A type or a JSON Schema."""
    criteria: Sequence[str]
    """They go to the judge."""
    expected: object
    """A reference answer for the judge."""
    check: Callable[..., Any] | None
    """`check(turn, ctx)`, in which `expect` and `assert` work."""


def say(text: str, **options: Unpack[StepOptions]) -> Step:
    """A message from the user."""
    if not isinstance(text, str):
        raise UsageError(f"say() takes text, not {type(text).__name__}.")
    return _step("say", text, options)


def resume(value: Any, **options: Unpack[StepOptions]) -> Step:
    """The answer to an interrupt: a value, or a function of the interrupt and `ctx` that gives one."""
    if callable(value) and not (accepts(value, 2) or accepts(value, 1)):
        raise UsageError("A responder must take (interrupt, ctx).")
    return _step("resume", value, options)


def _step(kind: Literal["say", "resume"], value: Any, options: StepOptions) -> Step:
    refuse_unknown(options, StepOptions.__annotations__)
    expect, output, check = options.get("expect", "answer"), options.get("output"), options.get("check")
    if check is not None and not (callable(check) and (accepts(check, 2) or accepts(check, 1))):
        raise UsageError("check must be a function of (turn, ctx).")
    if expect not in ("answer", "interrupt", "guardrail"):
        raise UsageError(f'expect must be "answer", "interrupt" or "guardrail", not {expect!r}.')
    if output is not None and not isinstance(output, AwaitedSchema):
        checker(output)
    criteria, expected = strings("criteria", options.get("criteria", ())), options.get("expected")
    if expected is not None and not criteria:
        criteria = ("Does the answer agree with the expected one?",)
    return Step(
        kind=kind,
        value=value,
        expect=expect,
        output=output,
        criteria=criteria,
        place=caller(),
        check=check,
        expected=expected,
    )


def _members(owner: str, id: object, items: object, kind: type) -> list[Any]:
    if not isinstance(id, str) or not id.strip() or not id.isprintable():
        raise UsageError(f"A {owner} needs an id on one line, not {id!r}.")
    if not isinstance(items, list | tuple) or not items or not all(isinstance(item, kind) for item in items):
        raise UsageError(f"The {owner} {id!r} needs a list of at least one {kind.__name__}.")
    seen = set()
    for item in items if kind is not Step else ():
        if item.id in seen:
            raise UsageError(f"The {kind.__name__.lower()} id {item.id!r} is repeated.")
        seen.add(item.id)
    return list(items)


class Case(dict[str, Any]):
    """One conversation. An agent gets it as `ctx.case`, which also reads as a mapping of its params."""

    def __init__(self, id: str, *, steps: Sequence[Step], params: Mapping[str, Any] | None = None) -> None:
        self.id, self.params, self.place = id, dict(params or {}), caller()
        super().__init__(self.params, key=id)
        self.steps: list[Step] = _members("case", id, steps, Step)
        if is_too_deep(self.params):
            raise UsageError(f"The case {id!r} nests more than {DEEPEST} deep.")
        for before, step in zip([None, *self.steps], self.steps, strict=False):
            if step.kind == "resume" and not (before and before.expect == "interrupt"):
                raise UsageError(f'In the case {id!r}, resume() must follow a step with expect="interrupt".')

    def copy(self) -> "Case":
        """For one attempt, whose edits must reach no other."""
        copied = copy.copy(self)
        copied.params = fresh(self.params)
        return copied

    def __len__(self) -> int:
        return len({"key", *self.params})


class Suite:
    def __init__(self, id: str, *, cases: Sequence[Case], description: str = "") -> None:
        self.id, self.description = id, description
        self.cases: list[Case] = _members("suite", id, cases, Case)


class SuiteOptions(TypedDict, total=False):
    runs: int
    timeout: float | str
    gate: GateOption
    env: Variables


class Suites:
    """What `fairtrial.app.Evals` declares."""

    def __init__(
        self,
        *,
        agent: Agent | Callable[..., Any],
        suites: Sequence[Suite],
        setup: Callable[..., Any] | None = None,
        cleanup: Callable[..., Any] | None = None,
        setup_run: Hook | None = None,
        teardown_run: Hook | None = None,
        judge: JudgeOption | None = None,
        concurrency: int | None = None,
        budget: Budget | None = None,
        **options: Unpack[SuiteOptions],
    ) -> None:
        named = ["agent", "suites", "setup", "cleanup", "setup_run", "teardown_run", "judge", "concurrency", "budget"]
        refuse_unknown(options, [*named, *SuiteOptions.__annotations__])
        for name, hook in (("setup", setup), ("cleanup", cleanup)):
            if hook is not None and not (callable(hook) and accepts(hook, 1)):
                raise UsageError(f"{name} must be a function of ctx.")
        self.suites: list[Suite] = _members("Evals object", "evals", suites, Suite)
        self.setup, self.cleanup = setup, cleanup
        self.setup_run = checked_hook("setup_run", setup_run)
        self.teardown_run = checked_hook("teardown_run", teardown_run)
        self.file = caller().file
        given: dict[str, Any] = {**options, **({} if judge is None else {"judge": judge})}
        given["agent"] = Function(agent) if callable(agent) else agent
        self.settings = Profile(concurrency=concurrency, budget=budget, **given)
        for case in (case for suite in self.suites for case in suite.cases if "judge" not in given):
            if any(step.criteria for step in case.steps):
                raise UsageError(f"The case {case.id!r} has criteria, which need a judge. Set Evals(judge=...).")
