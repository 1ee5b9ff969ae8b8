"""A plan: everything that a run will do, before any of it is done."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.agents.base import Agent
from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Evaluation
from fairtrial.gateway.egress import Egress
from fairtrial.judging.judge import Judging
from fairtrial.records.format import Gate, Limits, Mode, Request, StoredComparison
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.environment import Environment, Variables


class Cell(msgspec.Struct, eq=False):
    evaluation: Evaluation
    experiment: Experiment | None
    agent: Agent
    environment: Environment
    sandbox: Sandbox
    options: Mapping[str, Any]
    """As the cascade left them. The fields below have their defaults filled in."""
    runs: int
    sequential: bool
    timeout: float
    gate: Gate
    egress: Egress
    env: Variables
    judge: Judging | None
    reference: Agent | None
    cases: Sequence[Mapping[str, Any]] | None
    first: int = 0
    replays: Mapping[tuple[str | None, int], str] = {}
    """In a regrade, the id of the recorded attempt for each case and n."""

    @property
    def key(self) -> str:
        return f"{self.agent.id}/{self.environment.name}/{self.sandbox.id}"

    @property
    def label(self) -> str:
        return f"{self.experiment.id}: {self.key}" if self.experiment else self.key

    @property
    def flags(self) -> Mapping[str, Any]:
        return self.experiment.flags if self.experiment else {}

    @property
    def case_count(self) -> int:
        return len(self.cases) if self.cases else 1

    @property
    def size(self) -> int:
        return self.runs * self.case_count

    @property
    def may_use_sandbox(self) -> bool:
        """Without a real sandbox, the bare host is for trusted agents or by the user's own choice."""
        return self.sandbox.isolated or self.agent.trusted or "sandbox" in self.options

    def job(self, case: int, n: int) -> "Job":
        return Job(self.first + case * self.runs + n - 1, self, self.cases[case] if self.cases else None, n)

    def jobs(self) -> Iterator["Job"]:
        return (self.job(case, n) for case in range(self.case_count) for n in range(1, self.runs + 1))


class Job(msgspec.Struct, frozen=True, gc=False):
    """One attempt to make. Its number alone names it to a worker that has the same plan."""

    number: int
    cell: Cell
    case: Mapping[str, Any] | None
    n: int

    @property
    def case_key(self) -> str | None:
        return None if self.case is None else str(self.case["key"])


class Planned(msgspec.Struct, eq=False):
    evaluation: Evaluation
    mode: Mode
    tags: Sequence[str]
    timeout: float
    cells: list[Cell] = []
    comparisons: list[StoredComparison] = []


class Plan(msgspec.Struct):
    root: Path
    request: Request
    config: Config
    evaluations: list[Planned]
    concurrency: int | None
    """What the user set, if anything."""
    limits: Limits
    experiments: Sequence[Experiment] = ()
    lost_failures: Sequence[str] = ()
    """What `--failed` would run, and the project no longer has."""

    @property
    def cells(self) -> list[Cell]:
        return [cell for planned in self.evaluations for cell in planned.cells]

    @property
    def size(self) -> int:
        return sum(cell.size for cell in self.cells)

    def job(self, number: int) -> Job:
        cell = next(cell for cell in reversed(self.cells) if cell.first <= number)
        case, n = divmod(number - cell.first, cell.runs)
        return cell.job(case, n + 1)

    def number_attempts(self) -> None:
        first = 1
        for cell in self.cells:
            cell.first, first = first, first + cell.size
