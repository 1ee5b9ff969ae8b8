"""Gives a task folder what it needs of its attempt."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager

import msgspec

from fairtrial.core.turns import ExecResult
from fairtrial.gateway.egress import Egress
from fairtrial.running.clock import Clock
from fairtrial.running.events import Kept
from fairtrial.running.lease import Lease
from fairtrial.running.timeline import Timeline
from fairtrial.running.turns import Turns
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box


class Staging(msgspec.Struct):
    sandbox: Sandbox
    timeout: float
    _trace: Callable[[ExecResult, float], None]
    _observe: Callable[[str, object], None]
    _lease: Lease
    _turns: Turns
    _clock: Clock
    _timeline: Timeline

    @property
    def failed_connection(self) -> str:
        return self._lease.gate().last_failure

    def off_the_clock(self) -> AbstractContextManager[None]:
        return self._clock.paused()

    async def box(self, limit: Egress | None) -> Box:
        self.narrow_egress(limit)
        return await self._lease.box()

    def other_box(self, sandbox: Sandbox, limit: Egress | None) -> AbstractAsyncContextManager[Box]:
        self.narrow_egress(limit)
        return self._lease.other_box(sandbox)

    def narrow_egress(self, limit: Egress | None) -> None:
        gate = self._lease.gate()
        gate.limit, gate.last_failure = limit, ""

    async def take_graded_turn(self, prompt: str, seconds: float) -> str:
        return await self._turns.take_whatever_its_end(prompt, seconds)

    def trace_command(self, result: ExecResult, started: float) -> None:
        self._trace(result, started)

    def observe(self, name: str, value: object) -> None:
        self._observe(name, value)

    def keep(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self._timeline.emit(Kept(name, content))
