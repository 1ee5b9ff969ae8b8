"""What one attempt borrows from its machine: a sandbox, a gateway and a model route. Each starts on first use."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from fairtrial.agents.context import ModelAccess
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.gateway.gate import Gate
from fairtrial.planning.cells import EMPTY
from fairtrial.planning.plan import Cell
from fairtrial.records.format import Problem
from fairtrial.route.provider import Provider
from fairtrial.route.route import Route
from fairtrial.route.upstream import Upstream
from fairtrial.route.waits import Waits
from fairtrial.running.clock import Clock
from fairtrial.running.ending import Ending
from fairtrial.running.events import Sink
from fairtrial.running.timeline import Timeline
from fairtrial.running.workbench import Workbench
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.services import crash_of_a_service

if TYPE_CHECKING:
    from fairtrial.gateway.model_endpoint import ModelEndpoint


class Lease(msgspec.Struct):
    _cell: Cell
    _bench: Workbench
    _timeline: Timeline
    _clock: Clock
    _ending: Ending
    _sink: Sink
    placeholder_key: str = ""
    mounts: Sequence[Path] = ()
    started_box: Box | None = None
    started_route: Route | None = None
    has_given_access: bool = False
    longest_own_call: float = 0
    starting_box: asyncio.Task[Box] | None = None
    _gate: Gate | None = None
    _accesses: dict[Provider, ModelAccess] = {}
    _is_closed: bool = False

    @property
    def root(self) -> Path:
        return self._bench.root

    async def box(self) -> Box:
        if self._is_closed:
            raise InfraError("The attempt is over, and its sandbox is gone.", cause="sandbox")
        self.starting_box = self.starting_box or asyncio.create_task(self._start_box())
        return self.started_box or await asyncio.shield(self.starting_box)

    async def _start_box(self) -> Box:
        gate, provider, phase = self.gate(), self._cell.agent.provider, self._timeline.phase
        self._timeline.enter("setup")
        try:
            with self._clock.paused():
                if provider:
                    gate.model = self._endpoint(provider)
                    self.placeholder_key = gate.model.placeholder_key
                self.mounts = self._bench.mounts(self._cell)
                self.started_box = await self._bench.start(self._cell, gate)
                self.started_box.outside.watch()
        except InfraError as error:
            self._ending.settle_on(error)
            raise
        self._timeline.enter(phase)
        return self.started_box

    @asynccontextmanager
    async def fresh_box(self, beside: Box | None) -> AsyncIterator[Box]:
        """Another sandbox from the same environment, with no model and nothing of the attempt's own in it."""
        gate = self._new_gate()
        try:
            with self._clock.paused():
                box = await self._bench.start_bare(self._cell, gate, beside if beside and beside.sidecars else None)
            try:
                yield box
            finally:
                await self._bench.give_back(self._cell, box)
        finally:
            await gate.close()

    @asynccontextmanager
    async def other_box(self, sandbox: Sandbox) -> AsyncIterator[Box]:
        """One of another kind, with nothing of the environment or the agent."""
        cell = replace(self._cell, sandbox=sandbox, environment=EMPTY, env={})
        box = await self._bench.start_bare(cell, self.gate())
        try:
            yield box
        finally:
            await self._bench.give_back(cell, box)

    def route(self) -> Route:
        if self.started_route is None:
            self.started_route = Route(self._bench.upstream, self._timeline.emit, self.may_spend)
            self.started_route.waits = self.waits()
        return self.started_route

    async def open_way_to(self, name: str, server: RemoteMcpServer) -> str:
        with self._clock.paused():
            await self._bench.upstream.warmed_up()
        from fairtrial.gateway.mcp_endpoint import McpEndpoint

        endpoint = McpEndpoint(name, server, self._bench.upstream)
        self.gate().mcp_servers.append(endpoint)
        return endpoint.path

    def off_the_clock(self) -> AbstractContextManager[None]:
        return self._clock.paused()

    def upstream(self) -> Upstream:
        return self._bench.upstream

    def waits(self) -> Waits:
        self._clock.waits = self._clock.waits or Waits()
        return self._clock.waits

    def has_ended(self) -> bool:
        return self._ending.settled is not None

    async def model_access(self, provider: Provider) -> ModelAccess:
        if self._is_closed:
            raise InfraError("The attempt is over, and its model route is gone.", cause="provider")
        self.has_given_access = True
        if provider not in self._accesses:
            self._check_key(provider)
            endpoint = self._endpoint(provider)
            with self._clock.paused():
                await self._bench.upstream.warmed_up()
            url = await self.gate().listen(endpoint)
            self._accesses[provider] = ModelAccess(provider.client_url(url), endpoint.placeholder_key)
        return self._accesses[provider]

    def _check_key(self, provider: Provider) -> None:
        try:
            if provider.needs_key:
                provider.key.reveal()
        except UsageError as missing:
            error = InfraError(f"{missing} ctx.model() needs it.", cause="provider", stops_run=True)
            self._ending.settle_on(error)
            raise error from None

    def may_spend(self) -> bool:
        if self._ending.settled and self._ending.settled.outcome == "cancelled":
            return False
        if self._sink.may_spend():
            return True
        self._ending.settle("cancelled", Problem("budget", "The run's budget ran out."))
        self._ending.interrupt()
        return False

    def _endpoint(self, provider: Provider) -> "ModelEndpoint":
        from fairtrial.gateway.model_endpoint import ModelEndpoint

        return ModelEndpoint(provider, self.route(), self._ending.give_up)

    def _new_gate(self) -> Gate:
        # No policy holds on the host, whose commands use the gateway only to get through the host's proxy.
        egress = self._cell.egress if self._cell.sandbox.isolated else "allow-all"
        return Gate(egress, self._bench.upstream, self._timeline.emit)

    def gate(self) -> Gate:
        self._gate = self._gate or self._new_gate()
        return self._gate

    def close_if_unused(self) -> bool:
        self._is_closed = self.starting_box is None and self._gate is None
        return self._is_closed

    async def close(self) -> None:
        self._is_closed = True
        if self.starting_box:
            self.starting_box.cancel()
            await asyncio.wait([self.starting_box])
        if self.started_box:
            if error := self.started_box.error:
                self._ending.void(error)
            settled = self._ending.settled
            if (breach := self.started_box.guard.breach) and not (settled and settled.outcome == "fail"):
                self._ending.void(breach)
            if settled and (crash := crash_of_a_service(self.started_box)) and self._timeline.fold.outcome() == "fail":
                self._ending.void(crash)
            await self._bench.give_back(self._cell, self.started_box)
        if self._gate:
            await self._gate.close()
            self._gate.model = None
        if self.started_route:
            await self.started_route.meter.caught_up()
