"""A call is one run of one of the user's functions in Node."""

import asyncio
import contextvars
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from fairtrial.core.errors import ForeignError

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.guest import Guest

Kind = Literal["load", "body", "agent", "setup", "cleanup", "respond", "check", "judge", "predicate", "hook", "schema"]
"""runtime/functions.ts has how each is called."""


class NodeEnded(ForeignError):
    """Its text says how, and is a whole sentence."""


class Call(msgspec.Struct, eq=False):
    id: int
    kind: Kind
    guest: "Guest | None"
    context: contextvars.Context
    """Its caller's. What it asks of the engine is done there, and so counts for the right attempt and turn."""
    future: asyncio.Future[Any] | None = None
    outcome: tuple[Any, BaseException | None] | None = None
    loose_ends: list[Any] = []

    def end(self, value: Any = None, error: BaseException | None = None) -> None:
        if self.outcome is None:
            self.outcome = value, error
            if self.future and not self.future.done():
                self.future.set_result(None)

    def result(self) -> Any:
        assert self.outcome
        value, error = self.outcome
        if error:
            # It would otherwise be in a cycle with this call's frame.
            self.outcome = None, None
            raise error
        return value
