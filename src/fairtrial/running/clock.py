"""An attempt's time limit. It counts only the time that is the attempt's own."""

import asyncio
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

import msgspec

from fairtrial.core.callers import OURS, WRAPPERS, is_users
from fairtrial.frontends.base import BLOCKING_GRACE
from fairtrial.route.waits import Waits

TICK = 0.1

current_clock: ContextVar["Clock | None"] = ContextVar("clock", default=None)
_stalled = 0.0
"""Seconds for which something has blocked the event loop, over the whole process."""


def _now() -> float:
    return time.monotonic() - _stalled


class Clock(msgspec.Struct, eq=False):
    limit: float
    waits: Waits | None = None
    """The time that the attempt's provider has cost it."""
    _began: float = msgspec.field(default_factory=_now)
    _pauses: int = 0
    _paused_at: float | None = None
    _ended_at: float | None = None

    @property
    def used(self) -> float:
        used = (self._paused_at or time.monotonic() - _stalled) - self._began
        return used - self.waits.seconds() if self.waits else used

    @property
    def overrun(self) -> float:
        return self.used - self.limit

    @property
    def expired(self) -> bool:
        return self.used >= self.limit

    @property
    def overdue(self) -> bool:
        cut_off = self._ended_at is not None and time.monotonic() - self._ended_at > BLOCKING_GRACE
        return cut_off or self.overrun > BLOCKING_GRACE

    def give_back(self, seconds: float) -> None:
        self._began += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        paused_at = self._paused_at = self._paused_at or _now()
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self.give_back(_now() - paused_at)
                self._paused_at = None

    def end(self) -> None:
        """The attempt's work should stop now. Safe to call from a signal handler."""
        self._ended_at = self._ended_at or time.monotonic()


@contextmanager
def watching_for_stalls() -> Iterator[None]:
    """An `async def` that blocks must neither time the others out, nor escape its own timeout.

    When the loop stops beating, a signal's handler runs inside the blocking code, where the context
    says whose that code is. A thread sends the signal. Code that holds the GIL keeps that thread from
    running, so a timer of CPU time sends it too.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop, done = asyncio.get_running_loop(), threading.Event()
    counted_to = time.monotonic()

    def beat() -> None:
        nonlocal counted_to
        counted_to = time.monotonic()
        if not done.is_set():
            loop.call_later(TICK / 2, beat)

    def watch() -> None:
        while not done.wait(TICK):
            if time.monotonic() - counted_to > TICK:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGVTALRM)

    def on_signal(_: int, frame: FrameType | None) -> None:
        global _stalled
        nonlocal counted_to
        if (seconds := time.monotonic() - counted_to) <= TICK:
            return
        counted_to += seconds
        _stalled += seconds
        if (clock := current_clock.get()) and _in_users_code(frame):
            clock.give_back(-seconds)
            if clock.overdue:
                raise asyncio.CancelledError

    beat()
    signal.signal(signal.SIGVTALRM, on_signal)
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * TICK, 2 * TICK)
    watcher = threading.Thread(target=watch, daemon=True, name="fairtrial-watchdog")
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        # By default, one that is still on its way would end the process.
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)


def _in_users_code(frame: FrameType | None) -> bool:
    """The user's code, or a library or a matcher that it called. A slow regex can run for hours."""
    while frame:
        file = frame.f_code.co_filename
        if is_users(file):
            return True
        # One signal can arrive inside the handler of another, so this file's own frames say nothing.
        is_engine = file.startswith(OURS) and "/authoring/" not in file and file != __file__ and file not in WRAPPERS
        if is_engine or file.endswith("/asyncio/events.py"):
            return False
        frame = frame.f_back
    return False
