"""A run's results. Every output renders these, and their JSON is the results JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Final, Literal

import msgspec

from fairtrial.core.measures import PASS, Better
from fairtrial.core.signals import EXIT_CODES
from fairtrial.core.turns import Data, Usage
from fairtrial.records.format import Analysed, Attempt, Gate, Remark, StopReason

EvaluationOutcome = Literal["pass", "fail", "infra error", "cancelled", "skipped", "todo", "not gated"]
Status = Literal["passed", "failed", "error", "stopped", "cancelled"]
Effect = Literal["helped", "made it worse", "no real difference", "can't tell yet"]
UNDECIDED: Final = "can't tell yet"
EQUIVALENT: Final = "no real difference"


class Counts(Data):
    passed: int = msgspec.field(name="pass", default=0)
    failed: int = msgspec.field(name="fail", default=0)
    infra_error: int = 0
    cancelled: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, attempts: Iterable[Attempt]) -> "Counts":
        seen = Counter(attempt.outcome for attempt in attempts)
        return cls(seen["pass"], seen["fail"], seen["infra error"], seen["cancelled"], seen["skipped"])

    @property
    def counted(self) -> int:
        return self.passed + self.failed

    @property
    def total(self) -> int:
        return self.counted + self.infra_error + self.cancelled + self.skipped

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(sum, zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)))


class ScoreResult(Data):
    mean: float | None
    """Over all counted attempts, with `counted_as` for each that is missing."""
    interval: tuple[float, float] | None
    n: int
    """The counted attempts that have a finite value."""
    missing: int
    not_finite: int
    """Those of the missing that scored NaN or an infinity."""
    counted_as: float | None
    better: Better


class GateResult(Data):
    on: str
    bar: float
    outcome: EvaluationOutcome
    note: str = ""


class CellResult(Data):
    key: str
    label: str
    """The key, after the experiment's id if there is one."""
    experiment: str | None
    agent: str
    model: str | None
    environment: str
    sandbox: dict[str, Any]
    gate: Gate
    outcome: EvaluationOutcome
    counts: Counts
    pass_rate: float | None
    interval: tuple[float, float] | None
    pass_at_k: dict[int, float]
    pass_hat_k: dict[int, float]
    usage: Usage
    seconds: float
    attempts: list[Attempt]
    scores: dict[str, ScoreResult] = {}
    gates: list[GateResult] = []
    """One for each measure that the gate sets a bar for."""
    reruns: list[Attempt] = []
    """Second tries. No count, rate or effect has them."""
    is_control: bool = False
    """Of a `Compare`."""


class Metric(Data):
    name: str
    """A measure that the comparison is not on, or tokens, cost, time or tool calls."""
    control: float
    variant: float
    """Means for one attempt."""
    effect: Literal["higher", "lower", "can't tell yet"]
    p: float | None
    better: Better | None = None
    """Only for a measure."""
    missing: tuple[int, int] = (0, 0)

    @property
    def is_worse(self) -> bool:
        return self.better is not None and self.effect not in (UNDECIDED, self.better)


class Mover(Data):
    """One evaluation's part in the effect over a suite."""

    evaluation: str
    name: str
    lift: float
    control: float
    variant: float
    effect: Effect
    missing: tuple[int, int] = (0, 0)


class Comparison(Data):
    control: str
    variant: str
    effect: Effect
    lift: float | None
    interval: tuple[float, float] | None
    p: float | None
    """Corrected for the other variants and for the uncounted attempts. None where no test was made."""
    method: str
    control_counts: Counts
    variant_counts: Counts
    note: str = ""
    attempts_to_settle: int | None = None
    """About how many counted attempts a side would give an answer."""
    metrics: list[Metric] = []
    min_lift: float | None = None
    gate: EvaluationOutcome | None = None
    on: str = PASS
    better: Better = "higher"
    means: tuple[float, float] | None = None
    missing: tuple[int, int] = (0, 0)
    """The counted attempts that lack the score. Both of these are the control's, and then the variant's."""
    scores: list["Comparison"] = []
    """Between two runs, the same comparison on each score."""
    is_in_suite: bool = False
    """It is one evaluation's part of an effect over several."""
    evaluations: list[str] = []
    movers: list[Mover] = []
    """Of an effect over several evaluations: their ids, and those that moved most."""
    worse_in: list[str] = []
    better_in: list[str] = []
    """Those of them that are shown to be worse, and better, after a correction for their number."""

    @property
    def is_left_to_its_suite(self) -> bool:
        """One task alone seldom tells, and then only the suite's answer is shown."""
        return self.is_in_suite and self.effect == UNDECIDED and not self.gate and not self.shows_harm

    @property
    def shows_harm(self) -> bool:
        return self.effect == "made it worse" or any(metric.is_worse for metric in self.metrics)


class UncheckedGate(Data):
    """A `min_lift` whose comparison the run did not make."""

    evaluations: list[str]
    control: str
    variants: list[str]
    on: str
    min_lift: float
    reason: str


class Omission(Data):
    """An effect that a reader would expect, and why the run has none."""

    evaluations: list[str]
    reason: str


class Standing(Data):
    """Of the cells with one label, over task folders."""

    label: str
    tasks: int
    without_verdict: int
    """Further tasks, which are left out."""
    pass_rate: float | None
    interval: tuple[float, float] | None
    reward: float | None
    """The mean, if every task has a reward of that name."""


class EvaluationResult(Data):
    id: str
    name: str
    file: str
    line: int
    groups: list[str]
    tags: list[str]
    outcome: EvaluationOutcome
    comparisons: list[Comparison]
    cells: list[CellResult]

    @property
    def title(self) -> str:
        return " › ".join([self.file, *self.groups, self.name])

    @property
    def at(self) -> str:
        return f"{self.file}:{self.line}"


class RunResult(Data):
    id: str
    kind: str
    suite: str | None
    created: str
    status: Status
    stopped_by: StopReason | Literal["unfinished"]
    note: str
    counts: Counts
    seconds: float
    usage: Usage
    """What this run's agents spent, retries included and adopted attempts not."""
    judge_usage: Usage
    errors: list[str]
    remarks: list[Remark]
    analysis: Analysed | None
    comparisons: list[Comparison]
    """Over all the evaluations that share a `Compare`, or that two experiments share."""
    evaluations: list[EvaluationResult]
    selection: str | None = None
    """In words, what --case, --where and --failed narrowed the run to."""
    failed_in: str | None = None
    """The run whose failures this one ran again."""
    gates: list[GateResult] = []
    scores: dict[str, ScoreResult] = {}
    """Both are those that span an application's suite."""
    standings: list[Standing] = []
    unchecked_gates: list[UncheckedGate] = []
    omissions: list[Omission] = []
    commit: str | None = None
    branch: str | None = None
    dirty: bool = False
    """A tracked file had uncommitted changes."""

    @property
    def exit_code(self) -> int:
        if self.status == "cancelled":
            return EXIT_CODES[self.stopped_by]
        return {"passed": 0, "failed": 1}.get(self.status, 3)


class Results(Data):
    schema_version: int
    status: Status
    counts: Counts
    runs: list[RunResult]

    @classmethod
    def of(cls, runs: list[RunResult]) -> "Results":
        order: list[Status] = ["cancelled", "failed", "error", "stopped", "passed"]
        status = min((run.status for run in runs), key=order.index, default=order[-1])
        return cls(1, status, sum((run.counts for run in runs), Counts()), runs)

    @property
    def exit_code(self) -> int:
        return next((run.exit_code for run in self.runs if run.status == self.status), 0)
