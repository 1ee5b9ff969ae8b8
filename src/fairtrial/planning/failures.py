"""`--failed`: reads what failed in a stored run, and narrows a plan to that.

The failures are copied into the request, so a resume, a regrade or a worker never needs that run again.
"""

import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from fairtrial.core.errors import UsageError
from fairtrial.planning.case_selection import declared_cases
from fairtrial.planning.plan import Cell, Planned
from fairtrial.planning.selection import uncompared
from fairtrial.records.format import FailedCell, Failures, Request
from fairtrial.records.record import Record, read_plan, run_ids, runs_folder
from fairtrial.results.verdict import attempts_of


def names_a_run(root: Path, word: str) -> bool:
    """Also when it only looks like one, so that a run that is gone is reported as such."""
    if re.fullmatch(r"latest(~.*)?|\d{8}T.*", word):
        return True
    return any(run.startswith(word) for run in run_ids(root))


def request_for_failures(asked: Request, record: Record) -> Request:
    """What was asked, with the run's failures, and with that run's options wherever none was given."""
    source = _original_request(record)
    request = replace(asked, runs=asked.runs or source.runs, profile=asked.profile or source.profile)
    if source.kind == "app":
        _refuse_for_a_suite(asked, record.plan.id)
        request = replace(request, kind="app", entry=source.entry, export=source.export, suite=source.suite)
    elif asked.selector in (None, source.selector):
        request = replace(request, kind=source.kind, selector=source.selector, agents=asked.agents or source.agents)
        request = replace(request, sandboxes=asked.sandboxes or source.sandboxes)
    if source.tasks and asked.tasks in (None, source.tasks):
        unsaid = (name for name in Request.OF_TASKS if getattr(asked, name) == getattr(Request(), name))
        request = replace(request, **{name: getattr(source, name) for name in unsaid})
    choosing_cells = ("agents", "sandboxes", "profile", "selector")
    changed = any(getattr(request, name) != getattr(source, name) for name in choosing_cells)
    return replace(request, failed=Failures(run=record.plan.id, cells=_failed_cells(record), other_cells=changed))


def _original_request(record: Record) -> Request:
    """A regrade has its own failures, and the options of the run that it replayed."""
    request = record.plan.request
    while request.regrades:
        folder = runs_folder(record.root) / request.regrades
        if not folder.is_dir():
            raise UsageError(f"{record.plan.id} is a regrade of {request.regrades}, which has been removed.")
        request = read_plan(folder).request
    return request


def _refuse_for_a_suite(asked: Request, run: str) -> None:
    if asked.filters or asked.tags or asked.where or asked.agents or asked.sandboxes or asked.profile or asked.selector:
        raise UsageError(
            f"{run} ran an application's suite, which only --case narrows and which brings its own agent. "
            f"Use: fairtrial run --failed {shlex.quote(run)} [--case ID]"
        )


def _failed_cells(record: Record) -> dict[str, list[FailedCell]]:
    failed = {}
    for evaluation in record.plan.evaluations:
        cells = []
        for cell in evaluation.cells:
            keys = [each.case for each in attempts_of(record, cell) if each.outcome in ("fail", "infra error")]
            cells.append(FailedCell(label=cell.label, environment=cell.environment, cases=list(dict.fromkeys(keys))))
        if any(cell.cases for cell in cells):
            failed[evaluation.id] = cells
    return failed


def with_failures(evaluations: list[Planned], failures: Failures | None) -> list[Planned]:
    if failures is None:
        return evaluations
    kept = []
    for planned in evaluations:
        if planned.evaluation.id not in failures.cells:
            continue
        if not planned.cells:
            # It is skipped or it cannot run, and either is to be told.
            kept.append(planned)
            continue
        cells = []
        # An arm that is picked for having failed does better the next time by chance alone.
        for cell in uncompared(planned.cells, planned.comparisons):
            keys = _failed_keys(cell, failures)
            if cases := [case for case in cell.cases or () if str(case["key"]) in keys]:
                cells.append(replace(cell, cases=cases))
            elif cell.cases is None and None in keys:
                cells.append(cell)
        if cells:
            unchecked = list(planned.unchecked_gates)
            for group in planned.comparisons:
                unchecked += group.unchecked("--failed runs only what had failed")
            kept.append(replace(planned, cells=tuple(cells), comparisons=(), unchecked_gates=unchecked, omissions=()))
    return kept


def _failed_keys(cell: Cell, failures: Failures) -> set[str | None]:
    earlier = failures.cells[cell.evaluation.id]
    alike = [each for each in earlier if each.label == cell.label]
    if not alike and failures.other_cells:
        alike = [each for each in earlier if each.environment == cell.environment.name] or earlier
    return {key for each in alike for key in each.cases}


def lost_failures(evaluations: list[Planned], failures: Failures | None) -> list[str]:
    """The evaluations, cells and cases that failed, and that the project no longer has."""
    if failures is None:
        return []
    today = {planned.evaluation.id: planned for planned in evaluations}
    lost = []
    for name, cells in failures.cells.items():
        planned = today.get(name)
        if planned is None:
            lost.append(name)
            continue
        if not planned.cells:
            continue  # It is skipped, or it was not asked for.
        labels = {cell.label for cell in planned.cells}
        keys: set[str | None] = {str(case["key"]) for case in declared_cases(planned)} or {None}
        for cell in cells:
            if cell.cases and cell.label not in labels and not failures.other_cells:
                lost.append(f"{name} ({cell.label})")
            lost += [f"{name} ({key or 'without cases'})" for key in cell.cases if key not in keys]
    return list(dict.fromkeys(lost))
