"""What every command that loads the user's code shares."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.commands.interrupts import Interrupts
from fairtrial.planning.plan import Plan
from fairtrial.planning.planner import plan_for
from fairtrial.records.format import Request
from fairtrial.records.origins import OriginLookup
from fairtrial.reporting.progress import Progress
from fairtrial.reporting.terminal import Terminal
from fairtrial.results.shapes import RunResult
from fairtrial.reuse.watch import Watch
from fairtrial.sandboxes.default import probing_meanwhile

if TYPE_CHECKING:
    from fairtrial.commands.hooks import Hooks


@dataclass
class Session:
    root: Path
    terminal: Terminal
    watch: Watch
    command: str = "fairtrial run"
    """How to call `run` again from the same place, with the same environment files."""
    owns_process: bool = False
    """False under `evals.run()`, whose caller gets its own signal handlers back."""
    env_files: Sequence[str] = ()
    """Those that were named, from the root."""

    def __post_init__(self) -> None:
        self.interrupts = Interrupts(self.terminal, lasting=self.owns_process)
        self.progress = Progress(self.terminal)
        self.origin = OriginLookup(self.root)
        self.errors: list[str] = []
        """Run errors that no journal has yet."""
        self.run_hooks: Hooks | None = None
        """The config's, from the start of its setup until its teardown."""
        self.finished: list[tuple[Plan, RunResult]] = []
        self.kept: object = None

    def plan(self, request: Request) -> Plan:
        if request.kind == "exp":
            self.watch.prepare_for_adoption()
        with probing_meanwhile():
            return plan_for(self.root, request)

    async def tear_down_run(self) -> None:
        hooks, self.run_hooks = self.run_hooks, None
        if hooks:
            self.errors += await hooks.tear_down()

    @asynccontextmanager
    async def several_runs(self) -> AsyncIterator[None]:
        """Around runs that share one setup, in case none of them turns out to be the last."""
        try:
            yield
        finally:
            with self.interrupts.caught():
                await self.tear_down_run()
            self.terminal.write([f"error: {error}" for error in self.errors], "stderr")

    async def unless_interrupted(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        loop, before = asyncio.get_running_loop(), self.interrupts.on_first
        self.interrupts.on_first = lambda name: (before(name), loop.call_soon_threadsafe(task.cancel))
        try:
            await task
        except asyncio.CancelledError:
            if not self.interrupts.received:
                raise
        finally:
            self.interrupts.on_first = before
