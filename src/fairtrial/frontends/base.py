"""What the engine asks of a language: to declare specs, run its functions in an attempt, and name their inputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fairtrial.agents.context import AgentContext
from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Body, Evaluation
from fairtrial.core.callers import Place, relative
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.tracebacks import place_of, summary_of
from fairtrial.frontends.inputs import Reach, SourceFile

if TYPE_CHECKING:
    from fairtrial.authoring.suites import Suites
    from fairtrial.frontends.stage import Stage

BLOCKING_GRACE = 1.0
"""For how long code that blocks its event loop may go on after its time is up."""
sources: dict[str, bytes] = {}
"""By path, the very bytes that each of the user's modules was compiled from, whatever happens to the file later."""


class Bodies(Protocol):
    """What can be told of a body without running it."""

    def takes(self, body: Body, count: int) -> bool: ...

    def uses_sandbox(self, body: Body) -> bool: ...

    def calls_judge(self, body: Body) -> bool: ...

    def description_of(self, body: Body) -> str: ...

    def source_of(self, body: Body) -> str: ...

    def place_of(self, function: object) -> Place | None: ...


class FrontEnd(Bodies, Protocol):
    """That of a language."""

    # Declaring

    def config(self, file: Path, root: Path) -> Config: ...

    def evaluations(self, file: Path, root: Path) -> list[Evaluation]: ...

    def experiment(self, file: Path, root: Path) -> Experiment | None:
        """None for a helper."""

    def exports(self, entry: str, root: Path) -> "tuple[str | None, Mapping[str, Suites | None]]":
        """The file of an application's entry, and what it exports. None stands for all that is no set of suites."""

    def note_answers(self, root: Path, evaluations: Sequence[Evaluation], files: Sequence[Path]) -> None:
        """Keep its own answers out of workspaces. `files` are those of its own that declare evaluations."""

    def mistake_in(
        self, error: BaseException, evaluation: Evaluation, case: Mapping[str, Any] | None
    ) -> InfraError | None:
        """Of an error that ended a body, in any language, if no agent could have avoided it."""

    # Inputs

    def modules(self) -> Mapping[str, SourceFile]:
        """By path, the user's that are loaded."""

    def code_digest(self, source: bytes, path: str) -> str:
        """One that comments and layout do not change."""


class Foreign(ABC):
    """A function or another value that lives in the process of a front end."""

    front_end: Bodies
    place: Place

    @abstractmethod
    def reach(self) -> Reach: ...


class Retry(NamedTuple):
    """An attempt starts again, since the process of its front end has ended."""

    why: str
    number: int
    is_alone: bool
    """It may have been the cause, so no other attempt shares the process with it."""


class Stopwatch(Protocol):
    def give_back(self, seconds: float) -> None: ...

    def paused(self) -> AbstractContextManager[None]: ...


class Closing(Protocol):
    def close(self) -> None: ...


class LiveAttempt(Protocol):
    """The running attempt, as a front end with a process of its own needs it."""

    ctx: AgentContext
    retry: Retry | None
    remote: Closing | None
    """The front end's own part of the attempt. It is closed when the attempt ends."""

    @property
    def cases(self) -> Sequence[Mapping[str, Any]] | None:
        """All of its evaluation's, selected or not."""

    def current_clock(self) -> Stopwatch:
        """A cleanup has one of its own."""

    def stage(self) -> "Stage": ...

    def start_over(self, retry: Retry) -> None: ...

    def give_up(self, error: InfraError) -> None: ...


current_attempt: ContextVar[LiveAttempt] = ContextVar("attempt")
resets: list[Callable[[], None]] = []
"""Each makes a front end's process forget what an experiment has left in it."""


@contextmanager
def explained(file: Path | str, root: Path) -> Iterator[None]:
    """Whatever the user's code raises becomes one message, with the file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        place, loading = place_of(error), relative(str(file), root)
        if place is None and isinstance(error, UsageError):
            raise
        where = place.shown_from(root) if place else loading
        through = f" (while loading {loading})" if place and loading not in where else ""
        raise UsageError(f"{where}: {summary_of(error)}{through}") from None
