"""What every command that loads the user's code shares."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairtrial.commands.interrupts import Interrupts
from fairtrial.planning.plan import Plan
from fairtrial.planning.planner import plan_for
from fairtrial.records.format import Request
from fairtrial.records.origins import OriginLookup
from fairtrial.reporting.progress import Progress
from fairtrial.reporting.terminal import Terminal
from fairtrial.reuse.watch import Watch
from fairtrial.sandboxes.default import probing_meanwhile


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
        """Run errors that were found before the run began."""
        self.kept: object = None

    def plan(self, request: Request) -> Plan:
        if request.kind == "exp":
            self.watch.prepare_for_adoption()
        with probing_meanwhile():
            return plan_for(self.root, request)

    async def unless_interrupted(self, task: asyncio.Future[None]) -> None:
        loop, before = asyncio.get_running_loop(), self.interrupts.on_first
        self.interrupts.on_first = lambda name: (before(name), loop.call_soon_threadsafe(task.cancel))
        try:
            await task
        except asyncio.CancelledError:
            if not self.interrupts.received:
                raise
        finally:
            self.interrupts.on_first = before
