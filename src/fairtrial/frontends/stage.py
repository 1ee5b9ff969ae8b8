"""What a task needs of its attempt, beyond the `c` of an ordinary body."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol

from fairtrial.core.turns import ExecResult
from fairtrial.gateway.egress import Egress
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box


class Stage(Protocol):
    sandbox: Sandbox
    timeout: float

    @property
    def failed_connection(self) -> str:
        """Why the gateway refused one or could not make it, since egress was last narrowed."""

    def off_the_clock(self) -> AbstractContextManager[None]: ...

    async def box(self, limit: Egress | None) -> Box:
        """The attempt's own. From now on it reaches only what both `limit` and the evaluation allow."""

    def other_box(self, sandbox: Sandbox, limit: Egress | None) -> AbstractAsyncContextManager[Box]: ...

    def narrow_egress(self, limit: Egress | None) -> None: ...

    async def take_graded_turn(self, prompt: str, seconds: float) -> str:
        """In a new conversation. The attempt goes on if the agent runs out of time or crashes, and this says which."""

    def trace_command(self, result: ExecResult, started: float) -> None: ...

    def observe(self, name: str, value: object) -> None: ...

    def keep(self, files: Mapping[str, bytes]) -> None:
        """In the attempt's folder of the record."""
