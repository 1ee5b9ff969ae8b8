"""A call is one run of one of the user's functions in Node."""

import asyncio
import contextvars
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from fairtrial.core.errors import ForeignError
from fairtrial.frontends.base import Stopwatch

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.attempts import NodeAttempt

Kind = Literal[
    "load", "body", "agent", "setup", "cleanup", "respond", "check", "judge", "predicate", "hook", "schema", "shape"
]
"""runtime/functions.ts has how each is called."""


class NodeEnded(ForeignError):
    """Its text says how, and is a whole sentence."""


class Call(msgspec.Struct, eq=False):
    id: int
    kind: Kind
    attempt: "NodeAttempt | None"
    context: contextvars.Context
    """Its caller's. What it asks of the engine is done there, and so counts for the right attempt and turn."""
    ended: asyncio.Future[Any] | None = None
    clock: Stopwatch | None = None
    outcome: tuple[Any, BaseException | None] | None = None
    loose_ends: list[Any] = []
    is_refused: bool = False
    """It has ended with an error that Node did not wait to hear, and may have asked for more since."""

    @property
    def is_lost(self) -> bool:
        return self.outcome is not None and isinstance(self.outcome[1], NodeEnded)

    def end(self, value: Any = None, error: BaseException | None = None) -> None:
        if self.outcome is None:
            self.outcome = value, error
            if self.ended and not self.ended.done():
                self.ended.set_result(None)

    def result(self) -> Any:
        assert self.outcome
        value, error = self.outcome
        if error:
            # It would otherwise be in a cycle with this call's frame.
            self.outcome = None, None
            raise error
        return value
