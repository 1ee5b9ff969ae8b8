"""What a running attempt tells, and what runs it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from fairtrial.core.turns import Usage
from fairtrial.planning.plan import Cell, Job
from fairtrial.records.format import Attempt, StepRecord

Stream = Literal["stdout", "stderr", "agent"]
Spender = Literal["agent", "judge", "analysis"]


class Reporter(Protocol):
    """Shows progress. `log` may be called from any thread."""

    def note(self, text: str) -> None: ...

    def phase(self, job: Job, phase: str) -> None:
        """The first phase of an attempt is its start."""

    def log(self, job: Job, stream: Stream, line: str) -> None: ...

    def step(self, job: Job, step: StepRecord) -> None: ...

    def finished(self, job: Job, attempt: Attempt) -> None:
        """Called only once the attempt is in the journal."""


class Purse(Protocol):
    def spend(self, usage: Usage, by: Spender) -> None: ...

    def may_spend(self) -> bool: ...


class Finished(NamedTuple):
    attempt: Attempt
    artifacts: dict[str, bytes]
    stops_run: bool = False


class Executor(Protocol):
    """Where attempts run: in this process, or on a cluster."""

    @property
    def capacity(self) -> int:
        """How many attempts may run at once, as of now."""

    async def prepare(self, cells: Sequence[Cell]) -> None:
        """Raises UsageError when these cells cannot run there."""

    async def run(self, job: Job, run_id: str, purse: Purse) -> Finished: ...

    def cancel(self) -> None:
        """Signal every running attempt. Safe to call from a signal handler."""

    async def close(self) -> None: ...
