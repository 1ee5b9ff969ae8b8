"""Runs attempts in this process."""

import asyncio
import resource
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from fairtrial.planning.plan import Cell, Job, Plan
from fairtrial.planning.readiness import check_machine, needs_sandbox
from fairtrial.running.attempt import RunningAttempt
from fairtrial.running.capacity import USUAL, sandboxes_that_fit
from fairtrial.running.clock import TICK
from fairtrial.running.events import Sink
from fairtrial.running.workbench import Workbench


def local_concurrency(plan: Plan) -> int:
    if plan.concurrency:
        return plan.concurrency
    return min(USUAL, sandboxes_that_fit(plan.cells)) if any(map(needs_sandbox, plan.cells)) else USUAL


class LocalExecutor:
    def __init__(self, plan: Plan, note: Callable[[str], None]) -> None:
        self.capacity = local_concurrency(plan)
        self.bench = Workbench(plan.root)
        self._note = note
        self._has_budget = bool(plan.limits.usd or plan.limits.tokens)
        self._running: set[RunningAttempt] = set()
        self._cancelled = False
        self._timer: asyncio.TimerHandle | None = None

    async def prepare(self, cells: Sequence[Cell]) -> None:
        check_machine(cells)
        # Each sandbox holds a few descriptors, and a Mac starts with 256.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = max(soft, 256 + 16 * self.capacity)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
        await self.bench.prepare(cells, self._note)
        if self._has_budget and any(cell.agent.provider for cell in cells):
            # Each call must be metered before the next one is let through.
            await self.bench.upstream.warmed_up()
        if self._timer is None:
            self._tick()

    def _tick(self) -> None:
        """One timer for all attempts costs less than one for each."""
        for attempt in self._running:
            attempt.check_time()
            attempt.pack_ahead()
        self._timer = asyncio.get_running_loop().call_later(TICK / 2, self._tick)

    def following_setup(self, cells: Sequence[Cell]) -> AbstractContextManager[None]:
        return nullcontext()

    def start(self, job: Job, run_id: str, sink: Sink) -> None:
        attempt = RunningAttempt(job, run_id, self.bench, sink, self._running)
        if self._cancelled:
            attempt.cancel()

    def cancel(self) -> None:
        self._cancelled = True
        for attempt in list(self._running):
            attempt.cancel()

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self.bench.close()
