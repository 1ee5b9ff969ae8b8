"""Calls a `setup`, and later its `teardown`."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path

from fairtrial.authoring.config import Hook
from fairtrial.core.calling import Lane, call, current_lane
from fairtrial.core.remains import CLOCK_TICK_NS
from fairtrial.core.tracebacks import place_of, summary_of, trace_of


class Hooks:
    """Both run in one task, or on one thread. Only there can an anyio task group or a SQLite connection be closed."""

    def __init__(self, owner: str, setup: Hook | None, teardown: Hook | None, root: Path) -> None:
        self._owner, self._setup, self._teardown, self._root = owner, setup, teardown, root
        self.on_failure: Callable[[str], None] = lambda message: None
        """Told why no further attempt can be trusted."""
        self.failure = ""
        self.began_ns = time.time_ns() - CLOCK_TICK_NS
        self.variables_before = os.environ.copy()
        self._is_up, self._may_end = asyncio.Event(), asyncio.Event()
        self._task = asyncio.ensure_future(self._live())

    async def wait_for_setup(self) -> None:
        """To cancel this cancels the setup."""
        try:
            await self._is_up.wait()
        except asyncio.CancelledError:
            if not self._is_up.is_set():
                self._may_end.set()
                self._task.cancel()
            raise

    async def tear_down(self) -> list[str]:
        """Also after a setup that did not finish. Returns what went wrong."""
        self._may_end.set()
        await asyncio.wait([self._task])
        # A task that is cancelled before its first step has set nothing up.
        return [] if self._task.cancelled() else self._task.result()

    async def _live(self) -> list[str]:
        lane = Lane()
        current_lane.set(lane)
        await self._set_up_and_wait()
        try:
            if self._teardown:
                await call(self._teardown)
        except BaseException as error:
            return [self._explained("teardown", error)]
        finally:
            lane.close()
        return []

    async def _set_up_and_wait(self) -> None:
        try:
            if self._setup:
                await call(self._setup)
            self._is_up.set()
            await self._may_end.wait()
        except GeneratorExit:
            raise
        except asyncio.CancelledError:
            self._task.uncancel()
            if not self._may_end.is_set():
                self._fail(f"The setup of {self._owner} was cancelled, as happens when a task of its task group fails.")
        except BaseException as error:
            self._fail(self._explained("setup", error))
        self._is_up.set()

    def _fail(self, message: str) -> None:
        self.failure = message
        self.on_failure(message)

    def _explained(self, hook: str, error: BaseException) -> str:
        place = place_of(error)
        where = f" at {place.shown_from(self._root)}" if place else ""
        return f"The {hook} of {self._owner} failed{where}: {summary_of(error)}\n{trace_of(error, self._root)}".strip()
