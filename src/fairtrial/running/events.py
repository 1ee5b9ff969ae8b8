"""What a running attempt tells besides its trace, who listens, and what runs it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from fairtrial.core.events import Doing, Event, Logged, Metered, Phase
from fairtrial.core.turns import DeliveryState
from fairtrial.planning.plan import Cell, Job
from fairtrial.records.artifacts import TakenTurn
from fairtrial.records.format import Attempt, Outcome, Problem, StepRecord, StoredVerdict
from fairtrial.records.journal import Finished


class TurnEnded(Event, tag="turn"):
    turn: TakenTurn


class Stepped(Event, tag="step"):
    step: StepRecord


class Observed(Event, tag="observation"):
    name: str
    value: Any


class Kept(Event, tag="kept"):
    """A file for the attempt's folder."""

    name: str
    content: bytes


class Delivered(Event, tag="delivery"):
    parts: dict[str, DeliveryState]
    mcp_start_seconds: dict[str, float]
    mcp_listings: dict[str, str]


class Replaying(Event, tag="replay"):
    original: Attempt


class UsedCase(Event, tag="case"):
    pass


class UsedFile(Event, tag="file"):
    path: str
    digest: str


class Decided(Event, tag="verdict"):
    key: str
    verdict: StoredVerdict


class JudgeFailed(Event, tag="no verdict"):
    pass


class Doubted(Event, tag="doubt"):
    why: str


class Settled(Event, tag="settled"):
    """How the attempt ends. What is asserted after it says nothing of the agent."""

    outcome: Outcome
    problem: Problem | None = None
    stops_run: bool = False


class CleanupFailed(Event, tag="cleanup"):
    problem: Problem


ReuseEvent = Replaying | UsedCase | UsedFile | Decided | JudgeFailed | Doubted
"""Those that tell whether and how the attempt may be used again."""

LiveEvent = Phase | Logged | Doing | Metered | Stepped
"""Those that matter to the run before the attempt is over."""


class Sink(Protocol):
    """The run, as its attempts see it."""

    def emit(self, job: Job, event: LiveEvent) -> None:
        """From any thread."""

    def may_spend(self) -> bool:
        """From any thread."""

    def finish(self, job: Job, result: Callable[[], Finished]) -> None:
        """The attempt is over. The sink asks for its result once, and soon."""

    def lose(self, job: Job, error: Exception) -> None:
        """In place of `finish`, when fairtrial itself has failed."""


class Reporter(Protocol):
    """Shows progress."""

    def started(self, job: Job) -> None: ...

    def show_event(self, job: Job, event: LiveEvent) -> None: ...

    def finished(self, job: Job, attempt: Attempt) -> None:
        """Called only once the attempt is in the journal."""


class Executor(Protocol):
    """Where attempts run: in this process, or on a cluster."""

    @property
    def capacity(self) -> int:
        """How many attempts may run at once, as of now."""

    async def prepare(self, cells: Sequence[Cell]) -> None:
        """Raises UsageError when these cells cannot run there."""

    def following_setup(self, cells: Sequence[Cell]) -> AbstractContextManager[None]:
        """Around the setup that these cells share. Raises UsageError when what it did cannot reach them."""

    def start(self, job: Job, run_id: str, sink: Sink) -> None:
        """Returns at once. The sink gets the result."""

    def cancel(self) -> None:
        """Signal every running attempt. Safe to call from a signal handler."""

    async def close(self) -> None: ...
