"""`expect` and `node:assert`, as they reach the attempt's ledger."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from fairtrial.authoring import file_matchers
from fairtrial.authoring.expectation import Expectation, Passed
from fairtrial.authoring.findings import Finding, Mistake, Misuse
from fairtrial.authoring.ledger import Ledger, current_ledger
from fairtrial.core.callers import Place, caller
from fairtrial.core.errors import UsageError
from fairtrial.core.tracebacks import place_of
from fairtrial.frontends.typescript.attempts import NodeAttempt
from fairtrial.frontends.typescript.errors import JavaScriptError, line_at
from fairtrial.frontends.typescript.oracles import Questions, Regex, Schema
from fairtrial.frontends.typescript.spelling import respelled, snake_cased, split
from fairtrial.frontends.typescript.values import Form, from_json

_UNDEFINED = object()


class _Unanswered(Exception):
    pass


class _Expectation(Expectation):
    questions: Questions | None = None

    def _check(self, matcher: Callable[..., Finding], *arguments: object) -> Passed:
        if self.questions:
            with suppress(Mistake, Misuse):
                matcher(self._value, *arguments)
            if self.questions.open:
                raise _Unanswered
        return super()._check(matcher, *arguments)

    def _refuse(self, matcher: str, mistake: str) -> NoReturn:
        super()._refuse(matcher, respelled(mistake))


class _Assertion:
    """One that may need several rounds of questions."""

    def __init__(self, attempt: NodeAttempt) -> None:
        self.attempt, self.questions, self.has_oracles = attempt, Questions(), False
        self.has_undefined = False
        self.check: Callable[[], Passed]

    def read(self, form: Form) -> Any:
        if form["$"] == "undefined":
            self.has_undefined = True
            return _UNDEFINED
        if form["$"] not in ("regex", "asked schema"):
            return self.attempt.read(form)
        self.has_oracles = True
        if form["$"] == "regex":
            return Regex(self.questions, form["id"], form["text"], form["flags"])
        return Schema(self.questions, form["id"])

    def go_on(self) -> Any:
        """Whether it passed, or what Node must answer first."""
        try:
            return bool(self.check())
        except _Unanswered:
            held = self.attempt.held
            return {"ticket": held.add(self), "questions": held.to_json(list(self.questions.open.values()))}


def expect(
    attempt: NodeAttempt,
    matcher: str,
    value: Any,
    given: list[Any],
    label: str,
    is_negated: bool,
    is_required: bool,
    missing_fields: list[str],
) -> Any:
    assertion = _Assertion(attempt)
    subject, arguments = from_json(value, assertion.read), from_json(given, assertion.read)
    expectation = _Expectation(subject, label, is_required, caller())
    expectation._negated = is_negated
    expectation.questions = assertion.questions if assertion.has_oracles else None
    name = f"{'not_.' if is_negated else ''}{snake_cased(matcher)}"
    if assertion.has_undefined:
        if not _may_be_undefined(attempt, matcher, missing_fields):
            expectation._refuse(name, "it was given undefined, as a misspelt field is. If nothing is meant, write null")
        arguments = _without_undefined(arguments)
    if matcher == "toHaveFile":
        path, content, ticket = arguments
        assertion.check = lambda: expectation._check(file_matchers.to_have_file, path, content, attempt.held[ticket])
        return assertion.go_on()
    method = getattr(expectation, snake_cased(matcher))
    try:
        positional, keywords = split(method, matcher, arguments)
    except UsageError as error:
        hint = " A tool's arguments go under `input`." if matcher == "toHaveCalled" else ""
        expectation._refuse(name, f"{error}{hint}")
    assertion.check = lambda: method(*positional, **keywords)
    return assertion.go_on()


def _may_be_undefined(attempt: NodeAttempt, matcher: str, missing_fields: list[str]) -> bool:
    """With it a matcher asks less, and may well pass. That is meant where it is a field that only other cases have."""
    cases = attempt.live.cases
    if not cases:
        return matcher == "toEqual"
    return bool(missing_fields) and all(any(field in case for case in cases) for field in missing_fields)


def _without_undefined(value: Any) -> Any:
    if type(value) is dict:
        return {name: _without_undefined(each) for name, each in value.items() if each is not _UNDEFINED}
    if type(value) is list:
        return list(map(_without_undefined, value))
    return None if value is _UNDEFINED else value


def go_on(attempt: NodeAttempt, ticket: int, answers: list[Any]) -> Any:
    assertion = attempt.held[ticket]
    assertion.questions.take(answers)
    return assertion.go_on()


async def look_up(attempt: NodeAttempt, value: Any, path: Any) -> int:
    """The first half of `toHaveFile`."""
    return attempt.held.add(await file_matchers.look_up(attempt.from_json(value), attempt.from_json(path)))


def asserted(attempt: NodeAttempt, at: list[Any] | None) -> None:
    if (ledger := current_ledger.get()) and at:
        ledger.add("assert", line_at(*at), Place(*at), True)


def record_failed_assert(ledger: Ledger, error: JavaScriptError, fallback: Place) -> None:
    place, thrown = place_of(error) or fallback, error.thrown
    message, *_ = thrown["message"].partition("\n\n")
    has_sides = (thrown.get("expected"), thrown.get("actual")) != ("true", "false")
    expected, actual = (thrown.get(side) if has_sides else None for side in ("expected", "actual"))
    ledger.add("assert", line_at(place.file, place.line), place, False, message.rstrip(":"), expected, actual)
