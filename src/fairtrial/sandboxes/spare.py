"""One sandbox that starts ahead of its attempt, while an agent is waiting on its model."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from fairtrial.sandboxes.box import Box

T = TypeVar("T")
Start = Callable[[], Coroutine[Any, Any, Box]]


class Spare:
    def __init__(self) -> None:
        self._kind: object = None
        self._starting: asyncio.Task[Box] | None = None

    async def take(self, kind: object, start: Start, more_to_come: bool) -> Box:
        """A fresh sandbox. Unless the kind keeps changing, the next is started ahead of its attempt."""
        is_repeat, self._kind = self._kind in (None, kind), kind
        starting, self._starting = self._starting, None
        if starting and not is_repeat:
            await _discard(starting)
        box = await (starting if starting and is_repeat else start())
        if more_to_come and is_repeat and kind == self._kind and not self._starting:
            self._starting = asyncio.create_task(_start_ahead(start), context=contextvars.Context())
        return box

    async def close(self) -> None:
        if self._starting:
            await _discard(self._starting)


async def in_a_moment(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """For what can wait until the next attempt has its agent going."""
    await asyncio.sleep(0.01)
    return await work()


async def _start_ahead(start: Start) -> Box:
    box = await in_a_moment(start)
    box.outside.watch()
    return box


async def _discard(starting: asyncio.Task[Box]) -> None:
    await asyncio.wait([starting])
    if not starting.exception():
        await starting.result().close()
