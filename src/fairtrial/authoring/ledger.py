"""What one attempt has asserted so far."""

import inspect
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import msgspec

from fairtrial.core.callers import Place, caller
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Asserted, Assertion, Event
from fairtrial.core.text import clip

T = TypeVar("T")
MOST_KEPT = 200
"""Of passed assertions, and of failed ones. A loop over a large file could make millions."""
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
    _others: int = 0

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
        if passed is False:
            self.failed += 1
        else:
            self._others += 1
        if (self.failed if passed is False else self._others) > MOST_KEPT:
            return
        assertion = Assertion(matcher, clip(label, 200), "passed", _shown(place, self._root), clip(message, 4000))
        if not passed:
            assertion.status = "not run" if passed is None else "failed"
            assertion.expected = expected and clip(expected, 2000)
            assertion.actual = actual and clip(actual, 2000)
        self._emit(Asserted(assertion))


# Unset during an agent's turn, so that asserts in the application's own code count for nothing.
current_ledger: ContextVar[Ledger | None] = ContextVar("ledger", default=None)


def to_be_awaited(call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    if ledger := current_ledger.get():
        ledger.calls.append((call, caller(ours=2)))
    return call


class RequirementFailed(BaseException):
    """Ends a body whose required assertion failed. No `except Exception` can swallow it."""
