"""What one attempt has asserted so far."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any, NoReturn, TypeVar

import msgspec

from fairtrial.core.callers import Place, caller
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Asserted, Assertion, Event, Scored
from fairtrial.core.text import clip
from fairtrial.core.turns import Turn
from fairtrial.sandboxes.base import WORKSPACE

T = TypeVar("T")
MOST_KEPT = 200
"""Of passed assertions, of failed ones, and of those that did not run. A loop over a large file could make millions."""
_shown = cache(Place.shown_from)


class Ledger(msgspec.Struct):
    _root: str
    _emit: Callable[[Event], None]
    give_no_verdict: Callable[[InfraError], None]
    failed: int = 0
    unfinished: dict[object, tuple[str, str, Place, str]] = {}
    """Expectations that still lack their matcher or their await, and what to say if it never comes."""
    calls: list[tuple[Any, Place]] = []
    """The body's calls on `c`, each of which does nothing until it is awaited."""
    turns: Sequence[Turn] = ()
    """Those before the body's last call on the sandbox."""
    scored: frozenset[str] = frozenset()
    workspace: str = WORKSPACE
    _passed: int = 0
    _not_run: int = 0

    @property
    def checked(self) -> int:
        return self._passed + self.failed + len(self.scored)

    def loose_ends(self) -> list[tuple[str, str, Place, str]]:
        """What was never checked or never done. A negative assertion would pass on that."""
        ends = list(self.unfinished.values())
        for call, place in self.calls:
            # Only a finished call has no frame.
            if call.cr_frame and inspect.getcoroutinestate(call) == inspect.CORO_CREATED:
                call.close()
                ends.append(("await", "", place, "this call on `c` was never awaited"))
        return ends

    def add(
        self,
        matcher: str,
        label: str,
        place: Place,
        passed: bool | None,
        message: str = "",
        expected: str | None = None,
        actual: str | None = None,
    ) -> None:
        """`passed` is None for an assertion that did not run."""
        if passed:
            count = self._passed = self._passed + 1
        elif passed is None:
            count = self._not_run = self._not_run + 1
        else:
            count = self.failed = self.failed + 1
        if count > MOST_KEPT:
            return
        label, message = label and clip(label, 200), message and clip(message, 4000)
        assertion = Assertion(matcher, label, "passed", _shown(place, self._root), message)
        if not passed:
            assertion.status = "not run" if passed is None else "failed"
            assertion.expected = expected and clip(expected, 2000)
            assertion.actual = actual and clip(actual, 2000)
        self._emit(Asserted(assertion))

    def add_score(self, score: Scored) -> None:
        self.scored |= {score.name}
        self._emit(score)

    def lack_evidence(self, matcher: str, label: str, place: Place, doubt: str) -> NoReturn:
        self.add(matcher, label, place, None, "the evidence for it is missing")
        name = f"{matcher} {label}".strip()
        self._end(InfraError(f"{name} has no verdict: {doubt}.", cause="evidence"))

    def refuse_mistake(self, matcher: str, label: str, place: Place, mistake: str) -> NoReturn:
        self.add(matcher, label, place, None, mistake)
        stop = "" if mistake.endswith((".", "?")) else "."
        self._end(InfraError(f"{matcher} is written wrongly: {mistake}{stop}", cause="evaluation"))

    def _end(self, error: InfraError) -> NoReturn:
        """The attempt has no verdict even if the body catches the error."""
        self.give_no_verdict(error)
        raise error from None


# Unset during an agent's turn, so that asserts in the application's own code count for nothing.
current_ledger: ContextVar[Ledger | None] = ContextVar("ledger", default=None)


def to_be_awaited(call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    if ledger := current_ledger.get():
        # A loop of commands would otherwise keep every finished one.
        if ledger.calls and ledger.calls[-1][0].cr_frame is None:
            ledger.calls.pop()
        ledger.calls.append((call, caller(ours=2)))
    return call


class RequirementFailed(BaseException):
    """Ends a body whose required assertion failed. No `except Exception` can swallow it."""
