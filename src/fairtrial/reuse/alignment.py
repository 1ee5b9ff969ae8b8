"""Cuts today's plan to the cells of a stored one."""

from collections.abc import Callable

from msgspec.structs import replace

from fairtrial.planning.plan import Cell, Plan
from fairtrial.records.format import StoredCell, StoredPlan


def cut_to(plan: Plan, stored: StoredPlan, fit: Callable[[Cell, StoredCell], Cell | None]) -> tuple[Plan, list[str]]:
    """Also returns the ids of the evaluations that are left out, since a cell of theirs is gone or does not fit."""
    today = {planned.evaluation.id: planned for planned in plan.evaluations}
    evaluations, gone = [], []
    for evaluation in (each for each in stored.evaluations if each.cells):
        planned = today.get(evaluation.id)
        by_label = {cell.label: cell for cell in planned.cells} if planned else {}
        cells = [cell for old in evaluation.cells if old.label in by_label and (cell := fit(by_label[old.label], old))]
        if planned and len(cells) == len(evaluation.cells):
            evaluations.append(replace(planned, cells=tuple(cells), comparisons=tuple(evaluation.comparisons)))
        else:
            gone.append(evaluation.id)
    return replace(plan, evaluations=tuple(evaluations)), gone
