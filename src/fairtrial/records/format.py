"""Everything that a run stores. Stored runs must keep opening: only add fields, with defaults."""

from typing import Any, ClassVar, Literal

from fairtrial.core.events import Assertion
from fairtrial.core.measures import PASS
from fairtrial.core.turns import Data, DeliveryState, EgressDecision, Message, Stop, ToolCall, Unknown, Usage

FORMAT = 2
EXACTLY = "::"
"""In a filter, it ends an evaluation's whole id. A cell's whole key may follow."""

Outcome = Literal["pass", "fail", "infra error", "cancelled", "skipped"]
Mode = Literal["run", "skip", "todo"]
Gate = Literal["all", "any"] | float | bool | dict[str, float]
StopReason = Literal["finished", "budget", "error", "SIGINT", "SIGTERM", "SIGHUP"]


class Limits(Data, omit_defaults=True):
    attempts: int | None = None
    seconds: float | None = None
    usd: float | None = None
    tokens: int | None = None


class FailedCell(Data):
    label: str
    environment: str
    cases: list[str | None]
    """The keys with a fail or an infra error. None stands for an evaluation that has no cases."""


class Failures(Data, omit_defaults=True):
    """What `--failed` found in an earlier run."""

    run: str
    cells: dict[str, list[FailedCell]]
    """By id, each evaluation that had a failure, with all its cells."""
    other_cells: bool = False
    """Another agent, profile or experiment was asked for, so cells that the run did not have try the failures too."""


class Request(Data, omit_defaults=True):
    """What the command line asked for. With the project's files, it is enough to plan the run again."""

    kind: Literal["run", "exp", "app", "check", "regrade"] = "run"
    filters: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    runs: int | None = None
    agents: tuple[str, ...] = ()
    profile: str | None = None
    concurrency: int | None = None
    limits: Limits | None = None
    executor: str | None = None
    selector: str | None = None
    entry: str | None = None
    export: str = "evals"
    suite: str | None = None
    cases: tuple[str, ...] = ()
    regrades: str | None = None
    """The id of the run that a regrade replays."""
    where: tuple[str, ...] = ()
    failed: Failures | None = None
    rerun: Literal["failed", "all"] | None = None
    tasks: str | None = None
    """A folder of tasks, from the root, in place of the project's evaluations. The next four are its settings."""
    engine: Literal["docker", "podman"] | None = None
    pass_at: float | None = None
    allow_env: tuple[str, ...] = ()
    skip_refused: bool = False
    sandboxes: tuple[str, ...] = ()
    OF_TASKS: ClassVar = ("tasks", "engine", "pass_at", "allow_env", "skip_refused")

    @property
    def selection(self) -> str | None:
        """In words, which part of the evaluations' cases is run. None for all of them."""
        parts = []
        if self.failed:
            parts.append(f"what failed in {self.failed.run}")
        # A suite's cases are whole evaluations.
        if self.cases and self.kind != "app":
            parts.append("--case " + ", ".join(self.cases))
        parts += [f"--where {text}" for text in self.where]
        return " and ".join(parts) or None


class StoredCode(Data, omit_defaults=True):
    """Digests of the user's code that a cell runs. Those that are mappings have one for each file that declares it."""

    body: str
    values: str = ""
    """What the body takes from its module, when that is more than functions."""
    checking: dict[str, str] = {}
    """The statements that the body may depend on."""
    agent: dict[str, str] = {}
    judge: dict[str, str] = {}
    profile: str | None = None
    programs: dict[str, str] = {}
    """Files and folders of the host that the sandbox shows to the agent."""


class StoredCell(Data):
    key: str
    experiment: str | None
    agent: str
    model: str | None
    environment: str
    environment_at: str | None
    sandbox: dict[str, Any]
    egress: str | list[str]
    gate: Gate
    runs: int
    sequential: bool
    cases: dict[str, str] | None
    """Each case's key, and the digest of its content."""
    first: int
    """The number of its first attempt. The rest follow by case, and within a case by n."""
    inputs: dict[str, str]
    """The digest of each setting that can change a result."""
    sources: list[str]
    """The files that declare it."""
    code: StoredCode | None = None
    """None in format 1."""

    @property
    def label(self) -> str:
        return f"{self.experiment}: {self.key}" if self.experiment else self.key

    @property
    def size(self) -> int:
        return self.runs * len(self.cases or [None])


class StoredComparison(Data):
    control: int
    variants: list[int]
    """Positions among the evaluation's cells."""
    min_lift: float | None = None
    declared: bool = True
    """False between experiments, whose first is the control but is still gated."""
    on: str = PASS
    margin: float | None = None
    suite: str = ""
    """Equal for the comparisons that have one effect over them all."""
    arms: list[str] = []
    """What that effect calls the control and the variants."""
    follows_suite: bool = False
    """`until_decided` and `min_lift` go by that effect, and not by this evaluation's own."""

    def unchecked(self, reason: str) -> "list[StoredUncheckedGate]":
        """The gate that is lost, if it has one, when this comparison is not made."""
        if self.min_lift is None:
            return []
        return [StoredUncheckedGate(arms=self.arms, on=self.on, min_lift=self.min_lift, reason=reason)]


class StoredUncheckedGate(Data):
    """A `min_lift` whose comparison the run does not make."""

    arms: list[str]
    on: str
    min_lift: float
    reason: str


class StoredEvaluation(Data):
    id: str
    file: str
    line: int
    groups: list[str]
    name: str
    tags: list[str]
    mode: Mode
    ask: str
    cells: list[StoredCell]
    comparisons: list[StoredComparison]
    unchecked_gates: list[StoredUncheckedGate] = []
    omissions: list[str] = []
    """For each effect that a reader would expect and the run lacks, the reason."""
    is_partial: bool = False
    """A filter left out some of its cells."""
    is_task: bool = False


class Origin(Data):
    """Where in its git repository the project was."""

    commit: str
    branch: str | None
    is_dirty: bool
    """A tracked file had uncommitted changes."""
    is_pull_request: bool = False
    untracked: tuple[str, ...] = ()
    """Files and folders that git neither tracked nor ignored, from the top of the repository."""
    modified: tuple[str, ...] = ()
    """The tracked files that had uncommitted changes."""
    digests: dict[str, str] = {}
    """Of those files."""


class StoredPlan(Data):
    format: int
    id: str
    created: str
    fairtrial: str
    request: Request
    evaluations: list[StoredEvaluation]
    loaded: list[tuple[str, str, str]] = []
    """In format 1: who read what, and its digest, while the project loaded."""
    origin: Origin | None = None
    suites: list[str] = []
    """All that the application declares, whether or not they were run."""
    unselected: list[str] = []
    """The ids of the project's other evaluations, but for those that are skipped."""
    experiments: list[str] = []
    """All that the project has, whether or not they were run."""
    env_files: list[str] = []
    """Those that --env named, from the root."""

    @property
    def size(self) -> int:
        return sum(cell.size for evaluation in self.evaluations for cell in evaluation.cells)


class Preparation(Data, gc=False):
    """Two digests of what the body did in the sandbox between one turn and the next."""

    effect: str
    """What came of it. Empty when only caches changed."""
    course: str
    """Its commands, and all that it saw of them and of files."""


class TurnRecord(Data, omit_defaults=True, gc=False):
    prompt: str
    text: str
    output: Any
    interrupt: Any
    tool_calls: list[ToolCall]
    changed: list[str]
    usage: Usage
    transcript: list[Message] = []
    given: str = ""
    """A digest of the files that the body had written by then, and of its commands before the first turn."""
    finished: bool = True
    inexact: str = ""
    """Why a replay would not give the body what it got the first time."""
    at: float = 0
    """When it began, in seconds since the attempt did. So is each message's `at`, where that is known."""
    ended_at: float = 0
    seconds: float | None = None
    """Without the waits for the provider and the sandbox. None in format 1."""
    stop: Stop = "end"
    skills: tuple[str, ...] = ()
    unknown: Unknown | None = None
    awaiting: tuple[ToolCall, ...] = ()
    """The calls that awaited approval when it ended. They are listed in the turn that answered them."""
    ignored: tuple[str, ...] = ()
    """The first of the folders that its diff leaves out."""
    awaiting_at: tuple[int, ...] = ()
    """The position in the transcript that each awaiting call was taken from, one after the other."""
    sent: str = ""
    """A digest of the whole prompt and of whether it was a resume, where `prompt` leaves that open."""
    prepared: Preparation | None = None
    typed: Any = None
    """Its output and interrupt with their classes, when they are not plain JSON data."""
    crashed: bool = False
    """It is unfinished because the agent or its model failed."""
    guardrail: dict[str, Any] | None = None
    written_keys: list[str] | None = None


class Problem(Data, omit_defaults=True):
    """Why an attempt ended early."""

    cause: str
    message: str
    at: str | None = None
    trace: str = ""


class StepRecord(Data):
    name: str
    outcome: Outcome


class StoredVerdict(Data):
    passed: bool
    reason: str
    score: float | None = None


class Attempt(Data, tag="attempt", omit_defaults=True, gc=False):
    id: str
    """`RUN/NUMBER`. A later line with the same id replaces an earlier one."""
    case: str | None
    n: int
    outcome: Outcome
    carried_from: str | None
    assertions: list[Assertion]
    turns: list[TurnRecord]
    observations: dict[str, Any]
    usage: Usage
    seconds: float = 0
    ended: float = 0
    error: Problem | None = None
    cleanup_error: Problem | None = None
    judge_usage: Usage | None = None
    artifacts: str | None = None
    """A folder, relative to the project's root."""
    tool_calls: int = 0
    steps: tuple[StepRecord, ...] = ()
    egress: tuple[EgressDecision, ...] = ()
    mcp_start_seconds: dict[str, float] | None = None
    mcp_listings: dict[str, str] | None = None
    """For each remote server, a digest of the tools that it offered."""
    unreachable: str | None = None
    """A line of output that shows a direct connection failing."""
    runner_config: tuple[str, ...] = ()
    """Files of a test runner's configuration that the agent changed."""
    regraded_from: str | None = None
    delivery: dict[str, DeliveryState] | None = None
    """For each part of the environment, whether it reached the model."""
    built: str | None = None
    """The name in the cache of the built environment that its sandbox started from. Empty for an empty workspace."""
    sitting: int = 1
    """Each resume begins another. The run's folder has the inputs of each."""
    sightings: int = 0
    """How many of the sitting's were on record by then. With fewer, that file has been cut."""
    worked_in: int = 0
    """The sitting in which the agent ran, when a resume has only checked that work again."""
    rerun_of: str | None = None
    """The attempt that it tries again. That one counts, and this one does not."""
    used_case: bool = False
    """The agent asked for `ctx.case`."""
    used_files: dict[str, str] | None = None
    """The digest of each file or folder of the host that the body gave to the sandbox or to the tests."""
    verdicts: dict[str, StoredVerdict] | None = None
    """The judge's, by a digest of the request."""
    judge_failed: bool = False
    """It ended while it asked the judge, whatever the cause of its error."""
    doubt: str = ""
    """Why a model's reply may have been cut short. The attempt can then pass, but not fail."""
    scores: dict[str, float | None] | None = None
    """None stands for a value that was not finite."""
    lower_is_better: tuple[str, ...] = ()

    @property
    def has_checked(self) -> bool:
        return bool(self.assertions or self.scores)

    @property
    def number(self) -> int:
        return int(self.id.rpartition("/")[2])

    @property
    def counted(self) -> bool:
        return self.outcome in ("pass", "fail")

    @classmethod
    def empty(cls, id: str, case: str | None, n: int, outcome: Outcome, error: Problem | None = None) -> "Attempt":
        return cls(id, case, n, outcome, None, [], [], {}, Usage(), error=error, scores={})


class Began(Data, tag="began"):
    time: float
    limits: Limits | None
    """From the command line. They hold for later resumes too."""
    concurrency: int


class Spent(Data, tag="spent"):
    """Written as money is spent, so that an attempt that is killed or retried still counts."""

    usage: Usage
    by: Literal["agent", "judge", "analysis"]


class Reads(Data, tag="reads"):
    edges: list[tuple[str, str, str]]
    """In format 1: who read, what, and its digest at the time."""


class Ended(Data, tag="ended"):
    time: float
    reason: StopReason
    note: str = ""
    errors: list[str] = []


class Remark(Data):
    rule: str
    level: Literal["concern", "suggestion"]
    evaluation: str
    name: str
    text: str
    at: str
    fix: str | None = None
    attempts: list[str] = []
    key: str = ""
    """The same for the same concern in another run."""
    repeated: bool = False


class Repeated(Data, tag="repeated"):
    """The remarks that an earlier run had already raised."""

    keys: list[str]


class Answer(Data):
    evaluation: str
    question: str
    answer: str
    attempts: list[str]


class Analysed(Data, tag="analysed"):
    model: str
    answers: list[Answer]
    remarks: list[Remark]
    error: str | None = None


Entry = Attempt | Began | Spent | Reads | Ended | Repeated | Analysed
