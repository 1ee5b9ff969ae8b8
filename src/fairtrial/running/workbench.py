"""What the attempts on one machine share: installed agents, built environments and connections."""

import asyncio
import contextvars
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.gateway.gate import Gate
from fairtrial.planning.plan import Cell
from fairtrial.planning.readiness import needs_sandbox
from fairtrial.route.upstream import Upstream
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.builds import Builder
from fairtrial.sandboxes.default import no_sandbox_advice
from fairtrial.sandboxes.services import bring_up
from fairtrial.sandboxes.spare import Spare, in_a_moment

START_SECONDS = 600
MOST_CLOSING = 2
MOST_BUILDS = 4


class Workbench:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.root_name = str(root)
        self.loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self.upstream = Upstream()
        # Set-up commands are the user's own code, and package mirrors are often private.
        self._open_gate = Gate("allow-all", self.upstream, emit=lambda event: None)
        self._builder = Builder(self._open_gate.connect)
        self._spare = Spare()
        self._started: Counter[Cell] = Counter()
        self._closing: set[asyncio.Task[None]] = set()
        self._preparing: dict[Agent | Sandbox, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._mounts: dict[tuple[Agent, Sandbox], Sequence[Path]] = {}
        self._sandboxes: dict[Sandbox, InfraError | None] = {}
        self._failures: dict[tuple[Agent, Sandbox], InfraError] = {}

    def start_task(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """One attempt's end starts the next, which must inherit nothing from its context."""
        return asyncio.Task(work, loop=self.loop, name="attempt", context=self._context.copy())

    async def prepare(self, cells: Sequence[Cell], note: Callable[[str], None]) -> None:
        """A failure is kept for the attempts that it concerns, and the others go ahead."""
        if any(cell.judge and cell.judge.provider for cell in cells):
            # A judge may be asked at once, and no attempt's clock should pay for the loading.
            await self.upstream.warmed_up()
        groups: dict[tuple[Agent, Sandbox], list[Cell]] = {}
        for cell in filter(needs_sandbox, cells):
            groups.setdefault((cell.agent, cell.sandbox), []).append(cell)
        waiting = iter(groups.values())

        async def prepare_some() -> None:
            for group in waiting:
                await self._prepare_cells(group, note)

        await asyncio.gather(*(prepare_some() for _ in range(MOST_BUILDS)))

    async def _prepare_cells(self, cells: Sequence[Cell], note: Callable[[str], None]) -> None:
        """They have one agent and one sandbox."""
        agent, sandbox = key = (cells[0].agent, cells[0].sandbox)
        if key in self._mounts or key in self._failures:
            return
        may_add_programs = any(each.environment.setup or "PATH" in {*each.environment.env, *each.env} for each in cells)
        try:
            await self._prepare_sandbox(cells[0], note)
            async with self._preparing[agent]:
                if waiting := agent.to_install(sandbox):
                    note(f"installing {waiting}")
                mounts = await agent.prepare(sandbox)
            if sandbox.describe().get("imageId") and not may_add_programs:
                await agent.try_in(sandbox, mounts)
            self._mounts[key] = mounts
        except InfraError as error:
            self._failures[key] = error

    async def _prepare_sandbox(self, cell: Cell, note: Callable[[str], None]) -> None:
        sandbox = cell.sandbox
        async with self._preparing[sandbox]:
            if sandbox not in self._sandboxes:
                if not sandbox.describe().get("imageId", True):
                    note(f"getting the image for {one_line(cell.evaluation.name)}")
                try:
                    await sandbox.prepare()
                    self._sandboxes[sandbox] = None
                except InfraError as error:
                    self._sandboxes[sandbox] = error
        if failure := self._sandboxes[sandbox]:
            raise InfraError(failure.message, cause=failure.cause)

    async def give_back(self, cell: Cell, box: Box) -> None:
        """Taking a sandbox down is mostly waiting for the kernel. One that may hold a host's port is awaited."""
        if _shares_network(cell) or len(self._closing) >= MOST_CLOSING:
            return await box.close()
        has_successor = cell.agent.provider and self._started[cell] < cell.size
        task = self.start_task(in_a_moment(box.close) if has_successor else box.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        await asyncio.gather(self._spare.close(), *self._closing)
        await self._open_gate.close()
        await self.upstream.close()

    def mounts(self, cell: Cell) -> Sequence[Path]:
        if failure := self._failures.get((cell.agent, cell.sandbox)):
            raise InfraError(failure.message, cause=failure.cause)
        return self._mounts.get((cell.agent, cell.sandbox), ())

    async def start(self, cell: Cell, gate: Gate) -> Box:
        """An attempt's own sandbox."""
        self._started[cell] += 1
        box = await self._start(cell, self.mounts(cell), has_spare=bool(cell.agent.provider))
        await bring_up(box, gate.connect, cell.environment.services)
        return box

    async def start_bare(self, cell: Cell, gate: Gate, beside: Box | None = None) -> Box:
        """One that does not show the agent's program, and whose services are yet to be started."""
        box = await self._start(cell, (), has_spare=False, beside=beside)
        await bring_up(box, gate.connect, {})
        return box

    async def _start(self, cell: Cell, mounts: Sequence[Path], has_spare: bool, beside: Box | None = None) -> Box:
        if not cell.may_use_sandbox:
            raise InfraError(no_sandbox_advice(), cause="sandbox")
        launch = Launch(cell.env, mounts, [self.root], _shares_network(cell), beside=beside)
        limit = cell.timeout if cell.environment.setup else START_SECONDS
        try:
            await self._prepare_sandbox(cell, lambda _: None)
            async with asyncio.timeout(limit):
                await self.build(cell)
                start = partial(self._builder.start, cell.sandbox, cell.environment, launch, cell.setup)
                if has_spare and cell.sandbox.isolated:
                    kind = (cell.sandbox, cell.environment, launch, cell.setup)
                    return await self._spare.take(kind, start, more_to_come=self._started[cell] < cell.size)
                return await start()
        except TimeoutError:
            advice = "`fairtrial prepare` builds an environment with no limit."
            raise InfraError(f"The sandbox was not ready within {limit:g}s. {advice}", cause="setup") from None
        except OSError as error:
            raise InfraError(f"The sandbox could not start: {error}", cause="sandbox") from None

    async def build(self, cell: Cell) -> None:
        await self._builder.build(cell.sandbox, cell.environment, Launch(hidden=[self.root]), cell.setup)


def _shares_network(cell: Cell) -> bool:
    return cell.egress == "allow-all" or not cell.sandbox.isolated
