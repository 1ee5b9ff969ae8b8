"""The user's functions, as the engine calls them. Each class stands in for one kind of Python function."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from fairtrial.agents.context import AgentContext
from fairtrial.authoring.config import EvaluationInfo
from fairtrial.authoring.context import Context
from fairtrial.authoring.foreign_checks import AwaitedSchema, ForeignSchema
from fairtrial.authoring.kinds import answer_of
from fairtrial.authoring.ledger import RequirementFailed, current_ledger
from fairtrial.authoring.schemas import checker
from fairtrial.core.callers import Place
from fairtrial.core.errors import InfraError, did_you_mean
from fairtrial.core.turns import Reply, Turn
from fairtrial.core.values import plain
from fairtrial.frontends.typescript.assertions import record_failed_assert
from fairtrial.frontends.typescript.attempts import NodeAttempt, current_node_attempt
from fairtrial.frontends.typescript.calls import Kind
from fairtrial.frontends.typescript.errors import JavaScriptError, others_failure
from fairtrial.frontends.typescript.kept import Kept
from fairtrial.frontends.typescript.oracles import Questions, Schema
from fairtrial.frontends.typescript.spelling import camel_cased, snake_cased
from fairtrial.frontends.typescript.values import Opaque
from fairtrial.judging.judge import JudgeRequest

_OF_A_REPLY = [camel_cased(name) for name in Reply.__struct_fields__]
_LOOKING_UP = ("get", "at", "find", "findLast")


class Function(Kept):
    def __init__(self, kept: Kept) -> None:
        super().__init__(kept.front_end, kept.form, kept.place, kept.option, kept.loaded_in)
        name = kept.form.get("name")
        # JavaScript names a function after the key that holds it.
        self.__name__ = name if name and snake_cased(name) != kept.option else "<lambda>"

    @property
    def _attempt(self) -> NodeAttempt:
        return current_node_attempt(self.front_end.runner)

    async def _call(self, kind: Kind, *given: Any) -> Any:
        attempt = self._attempt
        call = await attempt.call(kind, self.id, *map(attempt.held.to_json, given))
        return attempt.from_json(call.result())


class _Checking(Function):
    async def _check(self, kind: Kind, *given: Any) -> Any:
        """Returns its answer as JSON. Raises RequirementFailed after an assertion that threw."""
        attempt, ledger = self._attempt, current_ledger.get()
        assert ledger
        call = await attempt.call(kind, self.id, *map(attempt.held.to_json, given))
        for matcher, label, at, why in call.loose_ends:
            ledger.unfinished[object()] = (matcher, label, Place(*at) if at else self.place, why)
        try:
            return call.result()
        except JavaScriptError as error:
            if "AssertionError" not in (error.thrown["name"], *error.thrown.get("classes", ())):
                raise
            record_failed_assert(ledger, error, self.place)
            raise RequirementFailed from error


class Body(_Checking):
    title = ""

    async def __call__(self, c: Context, case: Mapping[str, Any] | None = None) -> None:
        self._attempt.c = c
        await self._check("body", *([] if case is None else [case]))


class Check(_Checking):
    async def __call__(self, turn: Turn, ctx: AgentContext) -> Any:
        ledger = current_ledger.get()
        assert ledger
        checked_before = ledger.checked
        try:
            answer = await self._check("check", turn)
        except RequirementFailed as ending:
            # As in Python, the conversation goes on after an assert, and not after `expect.require`.
            if not isinstance(ending.__cause__, JavaScriptError):
                raise
            return None
        if answer == {"$": "undefined"}:
            return False if self._has_found_nothing(has_checked=ledger.checked > checked_before) else None
        answer = self._attempt.from_json(answer)
        has_reason = isinstance(answer, list) and len(answer) == 2 and isinstance(answer[1], str)
        return tuple(answer) if has_reason else answer

    def _has_found_nothing(self, has_checked: bool) -> bool:
        """As in `(turn) => turn.output?.isPaid`. The call that it returns may instead be a helper's that checks."""
        from fairtrial.frontends.typescript.syntax import bare, path_of, returned_by

        values = list(map(bare, returned_by(self.text)))
        calls = [each for each in values if each.type in ("call_expression", "await_expression")]
        if has_checked and any(path_of(each)[-1] not in _LOOKING_UP for each in calls):
            return False
        return bool(values)


class Agent(Function):
    async def __call__(self, prompt: str, ctx: AgentContext) -> Any:
        try:
            answer = await self._call("agent", prompt, ctx.resume)
        except JavaScriptError as error:
            if failure := others_failure(error):
                raise failure from error
            raise
        return answer if answer is None or isinstance(answer, str) else _as_reply(answer)


def _as_reply(answer: object) -> Reply:
    advice = "Return text, or an object such as { text, output }."
    if type(answer) is not dict:
        kind = (
            answer.name if isinstance(answer, Opaque) else {list: "array", bool: "boolean"}.get(type(answer), "number")
        )
        raise InfraError(f"An agent's answer must be text, not {kind}. {advice}", cause="agent")
    for name in answer:
        if name not in _OF_A_REPLY:
            hint = did_you_mean(name, _OF_A_REPLY) or " Put data in `output`."
            raise InfraError(f"An agent's reply has no field {name!r}.{hint}", cause="agent")
    reply = Reply(**{snake_cased(name): value for name, value in answer.items() if value is not None})
    if isinstance(reply.stop, str):
        reply.stop = answer["stop"].replace("-", "_")
    for call in reply.tool_calls if isinstance(reply.tool_calls, list) else ():
        for name in ("output", "result"):
            if isinstance(call, dict) and not isinstance(call.get(name), str | None):
                call[name] = json.dumps(plain(call[name]), ensure_ascii=False)
    return reply


class Shaper(Function):
    """The `request` or the `reply` of an httpAgent."""

    async def __call__(self, data: Any, ctx: AgentContext) -> Any:
        return await self._call("shape", data)


class Setup(Function):
    """What it returns stays in Node, as `ctx.state`."""

    async def __call__(self, ctx: AgentContext) -> None:
        await self._call("setup")


class Cleanup(Function):
    async def __call__(self, ctx: AgentContext) -> None:
        await self._call("cleanup")


class Responder(_Checking):
    async def __call__(self, interrupt: Any, ctx: AgentContext) -> Any:
        return self._attempt.from_json(await self._check("respond", interrupt))


class Judge(Function):
    async def __call__(self, request: JudgeRequest) -> Any:
        fields = {"question": request.question, "evidence": request.evidence, "answer": request.answer}
        return await self._call(
            "judge", fields if request.expected is None else fields | {"expected": request.expected}
        )


class Predicate(Function):
    def __call__(self, evaluation: EvaluationInfo) -> Any:
        return self.front_end.runner.call_now("predicate", self.id, asdict(evaluation))


class Hook(Function):
    """The setup or the teardown of a run or an experiment."""

    async def __call__(self) -> None:
        await self.front_end.runner.call_hook(self.id, is_setup=self.option in ("setup", "setup_run"))


class StepSchema(Function, AwaitedSchema):
    """A step's `output`. Node is not waiting for the engine here, so its checks may be async."""

    async def ready_for(self, value: object) -> ForeignSchema:
        questions = Questions()
        schema = Schema(questions, self.id)
        while True:
            checker(schema)(answer_of(value))
            if not questions.open:
                return schema
            questions.take([await self._call("schema", data) for _, _, data in questions.open.values()])
