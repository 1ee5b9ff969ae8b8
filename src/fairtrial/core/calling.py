"""Calls the user's functions, whether they are synchronous or not."""

import asyncio
import contextvars
import inspect
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_idle: list[None] = []
unfinished: set[asyncio.Future[Any]] = set()
"""Synchronous calls that are still running, perhaps long after their attempt ended."""


async def call(function: Callable[..., Any], *arguments: Any, on_start: Callable[[Any], None] | None = None) -> Any:
    """A synchronous function gets a thread, so that it stalls nothing else.

    `on_start` is given a future that is done when that thread has returned.
    """
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    ended = _in_thread(function, arguments)
    if on_start:
        on_start(ended)
    result, error = await asyncio.shield(ended)
    if error:
        raise (RuntimeError("The function raised StopIteration.") if isinstance(error, StopIteration) else error)
    return await result if inspect.isawaitable(result) else result


def _in_thread(function: Callable[..., Any], arguments: tuple[Any, ...]) -> asyncio.Future[Any]:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    ended = loop.create_future()
    unfinished.add(ended)

    def job() -> None:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = context.run(function, *arguments), None
        except BaseException as error:
            outcome = None, error
        unfinished.discard(ended)
        _idle.append(None)
        with suppress(RuntimeError):  # The run may be over, and its loop closed.
            loop.call_soon_threadsafe(ended.set_result, outcome)

    # An executor has a fixed size and is joined at exit. One stuck function would hang the command.
    try:
        _idle.pop()
    except IndexError:
        threading.Thread(target=_work, daemon=True, name="fairtrial-function").start()
    _jobs.put(job)
    return ended


def _work() -> None:
    while True:
        _jobs.get()()


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        return count == 1
    return True


def name_of(function: Callable[..., Any], unnamed: str = "function") -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return unnamed if name == "<lambda>" else str(name)
