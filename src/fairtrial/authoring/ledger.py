"""What one attempt has asserted so far."""

import inspect
from collections.abc import Coroutine, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, TypeVar

from fairtrial.core.callers import Place, caller
from fairtrial.core.text import clip
from fairtrial.core.turns import Data

T = TypeVar("T")
MOST_KEPT = 200
"""Of passed assertions, and of failed ones. A loop over a large file could make millions."""


class Assertion(Data, omit_defaults=True, gc=False):
    matcher: str
    label: str
    status: Literal["passed", "failed", "not run"]
    at: str
    message: str = ""
    expected: str | None = None
    actual: str | None = None


class Ledger:
    def __init__(self, root: Path) -> None:
        self.assertions: list[Assertion] = []
        self.failed = 0
        self.sealed = False
        """What a body asserts after its timeout or cancellation says nothing of the agent."""
        self.unfinished: dict[object, tuple[str, str, Place, str]] = {}
        """Expectations that still lack their matcher or their await, and what to say if it never comes."""
        self.calls: list[tuple[Coroutine[Any, Any, Any], Place]] = []
        """The body's calls on `c`, each of which does nothing until it is awaited."""
        self._root = root

    def loose_ends(self) -> Iterator[tuple[str, str, Place, str]]:
        """What was never checked or never done. A negative assertion would pass on that."""
        yield from self.unfinished.values()
        for call, place in self.calls:
            if inspect.getcoroutinestate(call) == inspect.CORO_CREATED:
                call.close()
                yield "await", "", place, "this call on `c` was never awaited"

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
        if self.sealed:
            return
        self.failed += passed is False
        if (len(self.assertions) - self.failed if passed else self.failed) >= MOST_KEPT:
            return
        assertion = Assertion(matcher, clip(label, 200), "passed", place.shown_from(self._root), clip(message, 4000))
        if not passed:
            assertion.status = "not run" if passed is None else "failed"
            assertion.expected = expected and clip(expected, 2000)
            assertion.actual = actual and clip(actual, 2000)
        self.assertions.append(assertion)


# Unset during an agent's turn, so that asserts in the application's own code count for nothing.
current_ledger: ContextVar[Ledger | None] = ContextVar("ledger", default=None)


def to_be_awaited(call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    if ledger := current_ledger.get():
        ledger.calls.append((call, caller()))
    return call


class Stop(BaseException):
    """Ends a body whose required assertion failed. No `except Exception` can swallow it."""
