"""`expect`, which records assertions with the running attempt."""

from collections.abc import Awaitable, Callable, Coroutine, Generator, Mapping
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NoReturn

from fairtrial.authoring import call_matchers, change_matchers, grade_matchers, matchers
from fairtrial.authoring.context import Context
from fairtrial.authoring.findings import Finding, Mistake, Misuse, Pattern, short
from fairtrial.authoring.ledger import RequirementFailed, current_ledger
from fairtrial.core.callers import Place, caller
from fairtrial.core.errors import InfraError, UsageError, did_you_mean
from fairtrial.core.turns import CallStatus
from fairtrial.core.values import described


class Passed(int):
    """Whether an assertion passed. Awaiting it does no harm, so nobody must recall which matchers need that."""

    def __await__(self) -> Generator[Any, None, "Passed"]:
        yield from ()
        return self


_PASSED, _FAILED = Passed(True), Passed(False)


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

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            matchers = [each for each in dir(Expectation) if not each.startswith("_")]
            raise AttributeError(f"There is no matcher {name!r}.{did_you_mean(name, matchers)}")

    @property
    def not_(self) -> "Expectation":
        """The same matchers, with pass and fail swapped."""
        negated = object.__new__(Expectation)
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

    def to_match_schema(self, schema: object) -> Passed:
        """A type or a JSON Schema. Of a turn it checks the output, or else the answer as JSON."""
        return self._check(matchers.to_match_schema, schema)

    def to_succeed(self) -> Passed:
        """The result of `c.exec`."""
        return self._check(matchers.to_succeed)

    def to_have_changed(self, *paths: Pattern) -> Passed:
        """Files, folders or globs, in a turn or in all of `c`. Negated, none of them may have changed."""
        return self._check(change_matchers.to_have_changed, paths, self._negated and bool(paths))

    def to_have_run(self, command: Pattern) -> Passed:
        """Whole words of a shell command, in a turn or in all of `c`."""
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

    def to_have_used_skill(self, name: str | None = None) -> Passed:
        """The skill's body reached the model, by any route."""
        return self._check(call_matchers.to_have_used_skill, name)

    def to_pass(self) -> Passed:
        """The verdict of `c.judge`."""
        return self._check(grade_matchers.to_pass)

    def to_have_file(self, path: str, content: Pattern | None = None) -> Awaitable[Passed]:
        """Of `c`. It must be awaited, and the attempt fails if it is not."""
        ledger, token = self._ledger, object()
        ledger.unfinished.pop(self._token, None)
        ledger.unfinished[token] = ("to_have_file", self._label or path, self._place, "it was never awaited")

        async def check() -> Passed:
            subject, text = self._value, None
            try:
                text = await subject.read_file(path) if isinstance(subject, Context) else None
            except IsADirectoryError:
                text = ""
            del ledger.unfinished[token]

            def to_have_file(value: object) -> Finding:
                if not isinstance(value, Context):
                    raise Misuse(f"expected c, got {short(value)}")
                return matchers.to_have_file(text, path, content)

            return self._check(to_have_file)

        return _Later(check)

    def _check(self, matcher: Callable[..., Finding], *arguments: object) -> Passed:
        ledger, name = self._ledger, matcher.__name__
        if self._negated:
            name = f"not_.{name}"
        ledger.unfinished.pop(self._token, None)
        try:
            if isinstance(self._value, CoroutineType):
                self._value.close()
                raise Misuse("the value is a coroutine: an `await` is missing")
            found = matcher(self._value, *arguments)
        except Mistake as mistake:
            ledger.add(name, self._label, self._place, None, str(mistake))
            error = InfraError(f"{name} is written wrongly: {mistake}.", cause="evaluation")
            ledger.give_no_verdict(error)
            raise error from None
        except Misuse as misuse:
            passed = False
            ledger.add(name, self._label, self._place, passed, str(misuse))
        else:
            passed = found.holds != self._negated
            label = self._label or found.label
            if found.doubt:
                self._give_no_verdict(name, label, found.doubt)
            if passed:
                ledger.add(name, label, self._place, passed, found.detail if matcher is grade_matchers.to_pass else "")
            else:
                message = f"expected {found.subject} {'not ' * self._negated}to {found.claim}"
                shown = (None if each is None else described(each) for each in (found.expected, found.actual))
                ledger.add(name, label, self._place, passed, ", ".join(filter(None, [message, found.detail])), *shown)
        if self._required and not passed:
            raise RequirementFailed
        return _PASSED if passed else _FAILED

    def _give_no_verdict(self, matcher: str, label: str, doubt: str) -> NoReturn:
        self._ledger.add(matcher, label, self._place, None, "the evidence for it is missing")
        error = InfraError(f"{f'{matcher} {label}'.strip()} has no verdict: {doubt}.", cause="evidence")
        self._ledger.give_no_verdict(error)
        raise error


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
