"""What one attempt has asserted so far."""

from contextvars import ContextVar
from pathlib import Path
from typing import Literal

from fairtrial.core.callers import Place
from fairtrial.core.text import clip
from fairtrial.core.turns import Data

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
        self._root = root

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


class Stop(BaseException):
    """Ends a body whose required assertion failed. No `except Exception` can swallow it."""
