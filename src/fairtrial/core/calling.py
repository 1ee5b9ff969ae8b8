"""Calls the user's functions, whether they are synchronous or not."""

import asyncio
import contextvars
import inspect
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

unfinished: set[asyncio.Future[Any]] = set()
"""Synchronous calls that are still running, perhaps long after their attempt ended."""


class _Thread:
    """An executor has a fixed size and is joined at exit, so one stuck function would hang the command."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True, name="fairtrial-function").start()

    def _work(self) -> None:
        while True:
            self.jobs.get()()


_idle: list[_Thread] = []


class Lane(msgspec.Struct):
    """The thread of one attempt's synchronous calls. A SQLite connection, for one, works only where it was opened."""

    running: set[asyncio.Future[Any]] = set()
    copies: tuple[Any, ...] = ()
    """Of the host's folders, in the attempt's sandbox. Each is an `answers.Copy`."""
    _thread: _Thread | None = None
    _is_busy: bool = False
    _is_closed: bool = False

    def start(self, job: Callable[[], Any]) -> asyncio.Future[Any]:
        """A call that comes while the thread is busy gets another."""
        thread = self._thread
        if thread is None or self._is_busy:
            thread = _idle.pop() if _idle else _Thread()
        self._thread = self._thread or thread
        self._is_busy = True
        loop = asyncio.get_running_loop()
        ended = loop.create_future()
        self.running.add(ended)
        unfinished.add(ended)

        def run() -> None:
            outcome = job()
            unfinished.discard(ended)
            with suppress(RuntimeError):  # The run may be over, and its loop closed.
                loop.call_soon_threadsafe(self._finish, thread, ended, outcome)

        thread.jobs.put(run)
        return ended

    def close(self) -> None:
        self._is_closed = True
        if self._thread and not self._is_busy:
            _idle.append(self._thread)
            self._thread = None

    def _finish(self, thread: _Thread, ended: asyncio.Future[Any], outcome: Any) -> None:
        self.running.discard(ended)
        ended.set_result(outcome)
        if thread is not self._thread:
            _idle.append(thread)
            return
        self._is_busy = False
        if self._is_closed:
            self.close()


current_lane: contextvars.ContextVar[Lane | None] = contextvars.ContextVar("lane", default=None)


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


async def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """A synchronous function runs in a thread, so that it stalls nothing else."""
    if is_async(function):
        return await function(*arguments)
    context = contextvars.copy_context()

    def job() -> tuple[Any, BaseException | None]:
        try:
            return context.run(function, *arguments), None
        except BaseException as error:
            return None, error

    lane = current_lane.get()
    if lane is None:
        lane = Lane()
        lane.close()
    result, error = await asyncio.shield(lane.start(job))
    if isinstance(error, StopIteration):
        raise RuntimeError("The function raised StopIteration.")
    if error:
        raise error
    return await result if inspect.isawaitable(result) else result


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        return count == 1
    return True


def wants_context(fn: Callable[..., Any]) -> bool:
    """Whether it takes `ctx` after its one argument."""
    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except ValueError:
        return False
    # In `fn(prompt, temperature=0)` the second parameter is no place for the context.
    has_default = len(parameters) > 1 and parameters[1].default is not inspect.Parameter.empty
    return accepts(fn, 2) and (not has_default or parameters[1].name in ("ctx", "context"))


def name_of(function: Callable[..., Any], unnamed: str = "function") -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return unnamed if name == "<lambda>" else str(name)


async def cancel(*tasks: "asyncio.Task[Any]") -> None:
    """Returns when they have ended, however they do."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
