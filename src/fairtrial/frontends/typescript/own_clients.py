"""A request that an agent in Node sends by itself. The engine says when to try, as it does for a client in Python."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fairtrial.agents.own_clients import current_turn
from fairtrial.frontends.base import current_attempt
from fairtrial.frontends.typescript.attempts import NodeAttempt
from fairtrial.frontends.typescript.errors import JavaScriptError, in_full, is_lost_connection

if TYPE_CHECKING:
    from fairtrial.agents.own_calls import OwnCall

Report = dict[str, Any]
"""Of one try: its `status`, `headers` and `body`, or its `error`."""


class _Tries:
    def __init__(self, call: "OwnCall") -> None:
        self.call, self.steps = call, self._steps()
        self.waiting: asyncio.Task[Any] | None = None

    async def _steps(self) -> AsyncGenerator[None, Report | None]:
        """It yields when it is time for a try."""
        call = self.call
        # Node still has the error, and throws it itself.
        with suppress(ConnectionError, JavaScriptError), call.under_way():
            while await call.wait_async(call.next_try()):
                with call.trying():
                    report = yield
                    assert report
                    if error := report.get("error"):
                        raise ConnectionError(in_full(error)) if is_lost_connection(error) else JavaScriptError(error)
                    body = report["body"] and report["body"].encode(errors="replace")
                    call.answered(report["status"], report["headers"], body)
            call.raise_error()


def note_request(method: str, url: str, body: str | None) -> int | None:
    """Returns a ticket if it is an agent's own to a model, which is then tried through `next_try`."""
    from fairtrial.agents.own_calls import begin

    call = begin(method, url, body)
    attempt = current_attempt.get().remote if call else None
    return attempt.held.add(_Tries(call)) if call and isinstance(attempt, NodeAttempt) else None


def connected(attempt: NodeAttempt) -> None:
    if conversation := current_turn.get():
        conversation.notes.has_connected = True


async def next_try(attempt: NodeAttempt, ticket: int, report: Report | None) -> bool:
    tries = attempt.held[ticket]
    tries.waiting = asyncio.current_task()
    try:
        await tries.steps.asend(report)
    except StopAsyncIteration:
        return False
    finally:
        tries.waiting = None
    return True


async def gave_up(attempt: NodeAttempt, ticket: int) -> None:
    tries = attempt.held[ticket]
    if tries.waiting:
        tries.waiting.cancel()
    else:
        await tries.steps.athrow(asyncio.CancelledError())


def streamed(attempt: NodeAttempt, ticket: int, text: str | None) -> None:
    """None is its end."""
    call = attempt.held[ticket].call
    if text is None:
        call.end_stream()
    else:
        call.read_chunk(text.encode(errors="replace"))


def stream_waits(attempt: NodeAttempt, ticket: int, is_waiting: bool) -> None:
    attempt.held[ticket].call.note_silence(is_waiting)


def stream_broke(attempt: NodeAttempt, ticket: int) -> None:
    with suppress(ConnectionError), attempt.held[ticket].call.streaming():
        raise ConnectionError
