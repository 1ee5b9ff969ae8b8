"""A plan: everything that a run will do, before any of it is done. It is frozen, so each step makes a new one."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fairtrial.agents.base import Agent
from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.options import Settings
from fairtrial.gateway.egress import Egress
from fairtrial.judging.judge import Judging
from fairtrial.records.format import Gate, Limits, Mode, Request, StoredComparison, StoredUncheckedGate
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.environment import Environment, Variables


class Cell(msgspec.Struct, frozen=True, eq=False):
    evaluation: Evaluation
    experiment: Experiment | None
    agent: Agent
    environment: Environment
    sandbox: Sandbox
    settings: Settings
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
    runs_setup: object = None
    """The config's function, or None."""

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
    def experiments_setup(self) -> object:
        return self.experiment.setup if self.experiment else None

    @property
    def setup(self) -> object:
        """The last function to run before its attempts, or None."""
        return self.experiments_setup or self.runs_setup

    @property
    def case_count(self) -> int:
        return len(self.cases) if self.cases else 1

    @property
    def size(self) -> int:
        return self.runs * self.case_count

    @property
    def may_use_sandbox(self) -> bool:
        """Without a real sandbox, the bare host is for trusted agents or by the user's own choice."""
        return self.sandbox.isolated or self.agent.trusted or bool(self.settings.sandbox)

    def job(self, case: int, n: int) -> "Job":
        return Job(self.first + case * self.runs + n - 1, self, self.cases[case] if self.cases else None, n)

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.size)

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


class Planned(msgspec.Struct, frozen=True, eq=False):
    evaluation: Evaluation
    mode: Mode
    tags: Sequence[str]
    timeout: float
    cells: Sequence[Cell] = ()
    comparisons: Sequence[StoredComparison] = ()
    unchecked_gates: Sequence[StoredUncheckedGate] = ()
    omissions: Sequence[str] = ()
    is_partial: bool = False
    """These four are stored as they are."""
    problem: str = ""
    """Why it has no cells though it is meant to run. That matters only if it is asked for."""
    refusal: str = ""
    """The same for a task, of which all are told at once."""


class Plan(msgspec.Struct, frozen=True, dict=True):
    root: Path
    request: Request
    config: Config
    evaluations: Sequence[Planned]
    concurrency: int | None
    """What the user set, if anything."""
    limits: Limits
    experiments: Sequence[Experiment] = ()
    lost_failures: Sequence[str] = ()
    """What `--failed` would run, and the project no longer has."""
    declared: Sequence[Evaluation] = ()
    """All that the project has, selected or not."""

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for planned in self.evaluations for cell in planned.cells]

    @cached_property
    def size(self) -> int:
        return sum(cell.size for cell in self.cells)

    def job(self, number: int) -> Job:
        """The numbers past the plan's size are those of reruns, in the same order."""
        own = (number - 1) % self.size + 1
        cell = self.cells[bisect_right(self.cells, own, key=lambda each: each.first) - 1]
        case, n = divmod(own - cell.first, cell.runs)
        return replace(cell.job(case, n + 1), number=number)


def numbered(plan: Plan) -> Plan:
    """With each cell's attempts following those of the cell before, and the run's setup."""
    evaluations, first = [], 1
    for planned in plan.evaluations:
        cells = []
        for cell in planned.cells:
            cells.append(replace(cell, first=first, runs_setup=plan.config.setup))
            first += cell.size
        evaluations.append(replace(planned, cells=tuple(cells)))
    return replace(plan, evaluations=tuple(evaluations))
