"""A run's results. Every output renders these, and their JSON is the results JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from fairtrial.core.signals import EXIT_CODES
from fairtrial.core.turns import Data, Usage
from fairtrial.records.format import Analysed, Attempt, Gate, Remark, StopReason

EvaluationOutcome = Literal["pass", "fail", "infra error", "cancelled", "skipped", "todo", "not gated"]
Status = Literal["passed", "failed", "error", "stopped", "cancelled"]
Effect = Literal["helped", "made it worse", "can't tell yet"]
UNDECIDED: Effect = "can't tell yet"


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
    reruns: list[Attempt] = []
    """Second tries. No count, rate or effect has them."""


class Metric(Data):
    name: Literal["tokens", "cost", "time", "tool calls"]
    control: float
    variant: float
    """Means for one attempt."""
    effect: Literal["higher", "lower", "can't tell yet"]
    p: float


class Comparison(Data):
    control: str
    variant: str
    effect: Effect
    lift: float | None
    interval: tuple[float, float]
    p: float
    """Corrected for the other variants, and for the worst that the uncounted attempts could have been."""
    method: str
    control_counts: Counts
    variant_counts: Counts
    note: str = ""
    attempts_to_settle: int | None = None
    """About how many counted attempts a side would give an answer."""
    metrics: list[Metric] = []
    min_lift: float | None = None
    gate: EvaluationOutcome | None = None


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
    """Between experiments, over all the evaluations that they share."""
    evaluations: list[EvaluationResult]
    selection: str | None = None
    """In words, what --case, --where and --failed narrowed the run to."""
    failed_in: str | None = None
    """The run whose failures this one ran again."""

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
