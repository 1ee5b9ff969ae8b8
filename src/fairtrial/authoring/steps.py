"""The body that plays one case of a suite."""

import dis
from collections.abc import AsyncIterator, Iterator, Mapping
from itertools import pairwise
from typing import Any

from fairtrial.authoring.context import Context
from fairtrial.authoring.expectation import Expectation, Passed
from fairtrial.authoring.findings import short
from fairtrial.authoring.foreign_checks import AwaitedSchema
from fairtrial.authoring.ledger import Ledger, current_ledger
from fairtrial.authoring.plain_asserts import record_failed_assert
from fairtrial.authoring.suites import Case, Step
from fairtrial.core.calling import accepts, call, name_of
from fairtrial.core.turns import Turn
from fairtrial.core.values import described

_VERDICT_KEYS = ("passed", "pass", "success", "ok")
_ENDINGS = {"answer": "an answer", "interrupt": "an interrupt", "guardrail": "a tripped guardrail"}


def step_name(step: Step) -> str:
    return f"{step.kind} {name_of(step.value, 'a responder') if callable(step.value) else short(step.value)}"


async def play(c: Context, case: Mapping[str, Any]) -> None:
    ledger = current_ledger.get()
    assert ledger and isinstance(case, Case)
    on_track = True
    for step in case.steps:
        failed_before = ledger.failed
        if on_track:
            c._driver.start_step(step_name(step))
            on_track = await _take(c, step, ledger)
            c._driver.finish_step("pass" if ledger.failed == failed_before else "fail")
        else:
            ledger.add("step", step_name(step), step.place, None, "an earlier step went another way")
            c._driver.start_step(step_name(step))
            c._driver.finish_step("skipped")


async def _take(c: Context, step: Step, ledger: Ledger) -> bool:
    """False when the conversation has left its script."""
    turn = await (c.send(step.value) if step.kind == "say" else _respond(c, step))
    ending, said = _ending_of(turn)
    if ending != step.expect:
        message = f"expected {_ENDINGS[step.expect]}, got {_ENDINGS[ending]}"
        ledger.add(f"expect {step.expect}", step_name(step), step.place, False, message, None, described(said))
        return False
    ledger.add(f"expect {step.expect}", step_name(step), step.place, True)
    if step.output is not None:
        subject = turn.interrupt if ending == "interrupt" and turn.output is None else turn
        schema = await step.output.ready_for(subject) if isinstance(step.output, AwaitedSchema) else step.output
        Expectation(subject, "output", False, step.place).to_match_schema(schema)
    if step.check:
        await _check(c, step, turn, ledger)
    for criterion in step.criteria:
        verdict = await c.judge(criterion, expected=step.expected, show=["answer", "transcript"])
        Expectation(verdict, None, False, step.place).to_pass()
    return True


def _ending_of(turn: Turn) -> tuple[str, object]:
    if turn.guardrail:
        return "guardrail", turn.guardrail
    if turn.interrupt is not None:
        return "interrupt", turn.interrupt
    return "answer", turn.text


async def _check(c: Context, step: Step, turn: Turn, ledger: Ledger) -> None:
    assert step.check
    checked_before = ledger.checked
    try:
        answer = await _call_with(c, step.check, turn)
    except AssertionError as error:
        # As with `expect`, the conversation goes on.
        record_failed_assert(ledger, error, step.place)
        return
    message = "expected the check to hold"
    # As a function judge may answer. Any such pair would be true.
    if isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[0], int | float | None):
        answer, reason = answer
        message = f"{message}: {reason}"
    elif isinstance(answer, Mapping):
        # As a function judge or a validator answers. Any such mapping would be true.
        verdicts = [answer[key] for key in _VERDICT_KEYS if isinstance(answer.get(key), bool)]
        if verdicts:
            answer, message = verdicts[0], ": ".join(map(str, filter(None, [message, answer.get("reason")])))
    elif isinstance(answer, list) and answer and all(isinstance(each, bool) for each in answer):
        answer = all(answer)
    if isinstance(answer, float):
        mistake = f"it returned {answer:g}, which is neither a pass nor a fail. Use ctx.score(name, value)"
        ledger.refuse_mistake("check", step_name(step), step.place, mistake)
    if isinstance(answer, Iterator | AsyncIterator):
        mistake = "it returned a generator, which was never run. Use assert, or return all(...)"
        ledger.refuse_mistake("check", step_name(step), step.place, mistake)
    # A lambda cannot assert, so what it returns must count: `lambda turn, ctx: "blue" in turn.text`.
    # So must the None of a `re.search` that found nothing.
    is_an_answer = answer is not None or (ledger.checked == checked_before and _returns_a_value(step.check))
    if is_an_answer and not isinstance(answer, Passed):
        name = name_of(step.check, step_name(step))
        ledger.add("check", name, step.place, bool(answer), message, None, described(answer))


async def _call_with(c: Context, function: Any, value: Any) -> Any:
    """It gets `ctx` too, if it has a parameter for it."""
    if accepts(function, 2):
        return await call(function, value, c._driver.ctx)
    return await call(function, value)


def _returns_a_value(function: Any) -> bool:
    code = getattr(getattr(function, "func", function), "__code__", None)
    pairs = pairwise(dis.get_instructions(code)) if code else ()
    returned = (before for before, each in pairs if each.opname == "RETURN_VALUE")
    return any(each.opname != "LOAD_CONST" or each.argval is not None for each in returned)


async def _respond(c: Context, step: Step) -> Turn:
    answer = step.value
    if callable(answer):
        c._driver.enter_phase("interrupt response")
        answer = await _call_with(c, answer, c.turns[-1].interrupt)
    return await c.resume(answer)
