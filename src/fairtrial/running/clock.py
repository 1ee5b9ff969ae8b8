"""An attempt's time limit. It counts only the time that is the attempt's own."""

import asyncio
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from fairtrial.core.callers import OURS, is_users

TICK = 0.1
# How long code that blocks the event loop may go on after its time is up.
BLOCKING_GRACE = 1.0

current_clock: ContextVar["Clock | None"] = ContextVar("clock", default=None)
_stalled = 0.0
"""Seconds for which something has blocked the event loop, over the whole process."""


class Clock:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._began = time.monotonic() - _stalled
        self._paused_at: float | None = None
        self._ended_at: float | None = None

    @property
    def used(self) -> float:
        return (self._paused_at or time.monotonic() - _stalled) - self._began

    @property
    def expired(self) -> bool:
        return self.used >= self._limit

    @property
    def overdue(self) -> bool:
        cut_off = self._ended_at is not None and time.monotonic() - self._ended_at > BLOCKING_GRACE
        return cut_off or self.used > self._limit + BLOCKING_GRACE

    def give_back(self, seconds: float) -> None:
        self._began += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = time.monotonic() - _stalled
        try:
            yield
        finally:
            self.give_back(time.monotonic() - _stalled - self._paused_at)
            self._paused_at = None

    def end(self) -> None:
        """The attempt's work should stop now. Safe to call from a signal handler."""
        self._ended_at = self._ended_at or time.monotonic()


@contextmanager
def watching_for_stalls() -> Iterator[None]:
    """An `async def` that blocks must neither time the others out, nor escape its own timeout.

    A thread notices that the loop has stopped and sends a signal. Its handler runs inside the
    blocking code, where the context says whose that code is.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop, done = asyncio.get_running_loop(), threading.Event()
    unanswered_since: float | None = None

    def answer() -> None:
        nonlocal unanswered_since
        unanswered_since = None

    def watch() -> None:
        nonlocal unanswered_since
        while not done.wait(TICK):
            if unanswered_since is None:
                unanswered_since = time.monotonic()
                loop.call_soon_threadsafe(answer)
            else:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)

    def on_stall(_: int, frame: FrameType | None) -> None:
        global _stalled
        nonlocal unanswered_since
        if unanswered_since is None:
            return
        seconds, unanswered_since = time.monotonic() - unanswered_since, time.monotonic()
        _stalled += seconds
        if (clock := current_clock.get()) and _in_users_code(frame):
            clock.give_back(-seconds)
            if clock.overdue:
                raise asyncio.CancelledError

    usual = signal.signal(signal.SIGURG, on_stall)
    watcher = threading.Thread(target=watch, daemon=True, name="fairtrial-watchdog")
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGURG, usual)


def _in_users_code(frame: FrameType | None) -> bool:
    """The user's code, or a library that it called, and no part of fairtrial since."""
    while frame and not frame.f_code.co_filename.startswith(OURS):
        if is_users(frame.f_code.co_filename):
            return True
        if frame.f_code.co_filename.endswith("/asyncio/events.py"):
            return False
        frame = frame.f_back
    return False
