"""`expect`, which records assertions with the running attempt."""

import os
from collections.abc import Awaitable, Callable, Coroutine, Generator, Mapping
from typing import Any, NoReturn, SupportsFloat

from fairtrial.authoring import (
    call_matchers,
    change_matchers,
    exit_matchers,
    file_matchers,
    grade_matchers,
    limit_matchers,
    matchers,
)
from fairtrial.authoring.findings import Finding, Mistake, Misuse, Pattern
from fairtrial.authoring.kinds import FUNCTION, MISSING_AWAIT, is_no_answer, kind_of, refuse_unawaited
from fairtrial.authoring.ledger import RequirementFailed, current_ledger
from fairtrial.core.callers import Place, caller
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import CallStatus
from fairtrial.core.values import described


class Passed(int):
    """Whether an assertion passed. Awaiting it does no harm, so nobody must recall which matchers need that."""

    def __await__(self) -> Generator[Any, None, "Passed"]:
        yield from ()
        return self


_PASSED, _FAILED = Passed(True), Passed(False)
_COMPARE = (matchers.to_equal, matchers.to_contain)
_TAKE_ANSWERS = (
    *_COMPARE,
    matchers.to_match,
    matchers.to_be_truthy,
    matchers.to_match_schema,
    limit_matchers.to_be_at_least,
    limit_matchers.to_be_at_most,
)
"""The other matchers take only what `c` gives, which is of the same kind whatever the agent does."""


class Expectation:
    """Each matcher returns whether the assertion passed."""

    def __init__(self, value: object, label: str | None, required: bool, place: Place) -> None:
        ledger = current_ledger.get()
        if ledger is None:
            raise UsageError("expect() works only inside an evaluation's body.")
        self._ledger, self._value, self._place = ledger, value, place
        self._label = str(label) if label else ""
        self._required = required
        self._negated = False
        self._token = object()
        ledger.unfinished[self._token] = ("expect", self._label, place, "no matcher was called on it")

    @property
    def not_(self) -> "Expectation":
        """The same matchers, with pass and fail swapped."""
        negated = object.__new__(type(self))
        negated.__dict__.update(self.__dict__, _negated=not self._negated)
        return negated

    def to_equal(self, expected: object) -> Passed:
        return self._check(matchers.to_equal, expected)

    def to_contain(self, item: object) -> Passed:
        """Text, a turn's answer, or a collection."""
        return self._check(matchers.to_contain, item)

    def to_match(self, pattern: Pattern) -> Passed:
        """A regular expression, found anywhere in text or in a turn's answer."""
        return self._check(matchers.to_match, pattern)

    def to_be_truthy(self) -> Passed:
        return self._check(matchers.to_be_truthy)

    def to_be_at_least(self, bound: SupportsFloat) -> Passed:
        return self._check(limit_matchers.to_be_at_least, bound)

    def to_be_at_most(self, bound: SupportsFloat) -> Passed:
        return self._check(limit_matchers.to_be_at_most, bound)

    def to_match_schema(self, schema: object) -> Passed:
        """A type or a JSON Schema. Of a turn it checks the output, or else the answer as JSON."""
        return self._check(matchers.to_match_schema, schema)

    def to_succeed(self) -> Passed:
        """The result of `c.exec`."""
        return self._check(exit_matchers.to_succeed)

    def to_have_changed(self, *paths: Pattern) -> Passed:
        """Files, folders or globs, in a turn or in all of `c`. Negated, none of them may have changed."""
        return self._check(change_matchers.to_have_changed, paths, self._negated and bool(paths))

    def to_have_run(self, command: Pattern) -> Passed:
        """A command of a parsed shell line, or a regex for the line's text, in a turn or in all of `c`."""
        return self._check(call_matchers.to_have_run, command)

    def to_have_called(
        self,
        tool: Pattern,
        input: Mapping[str, Any] | None = None,
        *,
        times: int | None = None,
        status: CallStatus | None = None,
    ) -> Passed:
        """A tool by its name or its kind, with at least these arguments. Without `status`, only calls that ran."""
        return self._check(call_matchers.to_have_called, tool, input, times, status)

    def to_have_called_in_order(self, *tools: Pattern) -> Passed:
        """Other calls may come before, between and after them."""
        return self._check(call_matchers.to_have_called_in_order, tools)

    def to_stay_within(
        self,
        *,
        tokens: int | None = None,
        usd: float | None = None,
        seconds: float | str | None = None,
        tool_calls: int | None = None,
    ) -> Passed:
        """What the agent spent in a turn, or in all of `c`. There is no verdict on an amount that is unknown."""
        return self._check(limit_matchers.to_stay_within, tokens, usd, seconds, tool_calls)

    def to_have_used_skill(self, name: str | None = None) -> Passed:
        """The skill's body reached the model, by any route."""
        return self._check(call_matchers.to_have_used_skill, name)

    def to_pass(self) -> Passed:
        """The verdict of `c.judge`, or the result of `c.run_tests`."""
        return self._check(grade_matchers.to_pass)

    def to_have_file(self, path: str | os.PathLike[str], content: Pattern | None = None) -> Awaitable[Passed]:
        """Of `c`. It must be awaited, and the attempt fails if it is not."""
        ledger, token = self._ledger, object()
        ledger.unfinished.pop(self._token, None)
        ledger.unfinished[token] = ("to_have_file", self._label or str(path), self._place, "it was never awaited")

        async def check() -> Passed:
            found = await file_matchers.look_up(self._value, path)
            del ledger.unfinished[token]
            return self._check(file_matchers.to_have_file, path, content, found)

        return _Later(check)

    def _check(self, matcher: Callable[..., Finding], *arguments: object) -> Passed:
        ledger, name = self._ledger, matcher.__name__
        if self._negated:
            name = f"not_.{name}"
        ledger.unfinished.pop(self._token, None)
        try:
            refuse_unawaited(self._value, *arguments)
            found = matcher(self._value, *arguments)
        except Mistake as mistake:
            self._refuse(name, str(mistake))
        except Misuse as misuse:
            if str(misuse) != MISSING_AWAIT and self._is_misapplied(matcher, arguments):
                self._refuse(name, str(misuse))
            passed = False
            ledger.add(name, self._label, self._place, passed, str(misuse))
        else:
            passed = found.holds != self._negated and not found.fails_either_way
            if found.fails_either_way and matcher in _COMPARE and self._is_misapplied(matcher, arguments):
                self._refuse(name, found.detail.removeprefix("and "))
            label = self._label or found.label
            if found.doubt:
                ledger.lack_evidence(name, label, self._place, found.doubt)
            if passed:
                ledger.add(name, label, self._place, passed, found.detail if matcher is grade_matchers.to_pass else "")
            else:
                message = f"expected {found.subject} {'not ' * self._negated}to {found.claim}"
                shown = (None if each is None else described(each) for each in (found.expected, found.actual))
                ledger.add(name, label, self._place, passed, ", ".join(filter(None, [message, found.detail])), *shown)
        if self._required and not passed:
            raise RequirementFailed
        return _PASSED if passed else _FAILED

    def _is_misapplied(self, matcher: Callable[..., Finding], arguments: tuple[object, ...]) -> bool:
        """Of a value that the matcher cannot speak of: whether no agent could have been the cause."""
        if is_no_answer(self._value) or FUNCTION in map(kind_of, arguments):
            return True
        # A body may have looked for a certain turn or result, and found none.
        return matcher not in _TAKE_ANSWERS and self._value is not None

    def _refuse(self, matcher: str, mistake: str) -> NoReturn:
        self._ledger.refuse_mistake(matcher, self._label, self._place, mistake)


class _Later:
    """Starts nothing until it is awaited, so a forgotten await draws our message and no warning."""

    def __init__(self, start: Callable[[], Coroutine[Any, Any, Passed]]) -> None:
        self._start = start

    def __await__(self) -> Any:
        return self._start().__await__()


class _Expect:
    def __call__(self, value: object, label: str | None = None) -> Expectation:
        """A failure is recorded, and the body goes on."""
        return Expectation(value, label, False, caller())

    def require(self, value: object, label: str | None = None) -> Expectation:
        """A failure is recorded, and the body stops."""
        return Expectation(value, label, True, caller())


expect = _Expect()
