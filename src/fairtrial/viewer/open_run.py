"""One run, read whole: each attempt with its evaluation, its cell and its case."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from fairtrial.core.errors import UsageError
from fairtrial.records.case_fields import CaseFields, read_case_fields
from fairtrial.records.format import Attempt, StoredCell, StoredEvaluation
from fairtrial.records.record import Record
from fairtrial.records.traces import ShortTraces
from fairtrial.results.briefs import is_waiting
from fairtrial.results.shapes import CellResult, EvaluationResult, RunResult

T = TypeVar("T")


class Cell(NamedTuple):
    evaluation: EvaluationResult
    result: CellResult
    planned_evaluation: StoredEvaluation
    planned: StoredCell
    agent: str
    """What tells it from the evaluation's other cells, and is the same for its likes in other evaluations."""


class Entry(NamedTuple):
    cell: Cell
    attempt: Attempt
    number: int
    case: int
    """The position of its case in the cell."""


class OpenRun:
    def __init__(self, record: Record, result: RunResult, is_live: bool) -> None:
        self.record, self.result, self.is_live = record, result, is_live
        self.id, self.short_traces = record.folder.name, ShortTraces(record.root)
        self.size = record.plan.size
        self._kept: dict[object, Any] = {}

    def kept(self, make: Callable[["OpenRun"], T]) -> T:
        """What a page has worked out from the whole run is made once."""
        if make not in self._kept:
            self._kept[make] = make(self)
        made: T = self._kept[make]
        return made

    @cached_property
    def cells(self) -> list[Cell]:
        cells = []
        for planned, evaluation in zip(self.record.plan.evaluations, self.result.evaluations, strict=True):
            for stored, result, agent in zip(planned.cells, evaluation.cells, _agents_of(planned), strict=True):
                cells.append(Cell(evaluation, result, planned, stored, agent))
        return cells

    @cached_property
    def cells_by_name(self) -> dict[tuple[str, str], Cell]:
        """By the evaluation's id and the cell's label."""
        return {(cell.evaluation.id, cell.result.label): cell for cell in self.cells}

    @cached_property
    def entries(self) -> dict[int, Entry]:
        """By number. Second tries are among them."""
        return {entry.number: entry for cell in self.cells for entry in _entries_of(cell, self.size)}

    def entry(self, number: int) -> Entry:
        if number not in self.entries:
            raise UsageError(f"The run {self.id} has no attempt {number}.")
        return self.entries[number]

    @cached_property
    def case_fields(self) -> CaseFields | str:
        """Or why there are none."""
        try:
            return read_case_fields(self.record.folder)
        except UsageError as error:
            return str(error)

    def outcome_of(self, attempt: Attempt) -> str:
        if self.is_live and is_waiting(attempt):
            return "pending"
        return f"{attempt.outcome} on a second try" if attempt.rerun_of else attempt.outcome


def _entries_of(cell: Cell, plan_size: int) -> Iterator[Entry]:
    first, runs = cell.planned.first, cell.planned.runs
    for position, attempt in enumerate(cell.result.attempts):
        yield Entry(cell, attempt, first + position, position // runs)
    for attempt in cell.result.reruns:
        yield Entry(cell, attempt, attempt.number, (attempt.number - plan_size - first) // runs)


def _agents_of(evaluation: StoredEvaluation) -> list[str]:
    """Evaluations each have their own environment, so a cell's whole key would seldom be shared."""
    cells = evaluation.cells
    has_environments = len({cell.environment for cell in cells}) > 1
    has_sandboxes = len({_sandbox_of(cell) for cell in cells}) > 1
    names = []
    for cell in cells:
        name = f"{cell.experiment}: {cell.agent}" if cell.experiment else cell.agent
        if has_environments:
            name += f"/{cell.environment}"
        if has_sandboxes:
            name += f"/{_sandbox_of(cell)}"
        names.append(name)
    arms = list(names)
    for comparison in evaluation.comparisons:
        if comparison.declared:
            # Format 1 has no arms.
            for position, arm in zip((comparison.control, *comparison.variants), comparison.arms, strict=False):
                arms[position] = arm
    return arms if len(set(arms)) == len(arms) else names


def _sandbox_of(cell: StoredCell) -> str:
    return cell.key.removeprefix(f"{cell.agent}/{cell.environment}/")
