"""The comparisons of a plan, each with all the cells that its one answer rests on."""

from collections.abc import Callable
from typing import NamedTuple

from fairtrial.core.errors import UsageError
from fairtrial.planning.plan import Cell, Plan
from fairtrial.records.format import StoredComparison


class Contest(NamedTuple):
    group: StoredComparison
    controls: list[Cell]
    variants: list[list[Cell]]
    """Both have one entry for each evaluation."""

    @property
    def cases(self) -> int:
        return sum(control.case_count for control in self.controls)


def contests(plan: Plan) -> list[Contest]:
    """Evaluations that share a `Compare` of overlays are one. Any other comparison stands alone."""
    return _gathered(plan, lambda group: group.follows_suite)


def widest_contests(plan: Plan) -> list[Contest]:
    """With every suite as one."""
    return _gathered(plan, lambda group: bool(group.suite))


def _gathered(plan: Plan, is_shared: Callable[[StoredComparison], bool]) -> list[Contest]:
    found: dict[object, Contest] = {}
    for planned in plan.evaluations:
        for group in planned.comparisons:
            contest = found.setdefault(group.suite if is_shared(group) else id(group), Contest(group, [], []))
            contest.controls.append(planned.cells[group.control])
            contest.variants.append([planned.cells[position] for position in group.variants])
    return list(found.values())


def check_contests(plan: Plan) -> None:
    for contest in contests(plan):
        first = contest.controls[0]
        for cell in contest.controls:
            if (cell.sequential or first.sequential) and (cell.sequential, cell.runs) != (first.sequential, first.runs):
                raise UsageError(
                    f"{cell.evaluation.place.shown_from(plan.root)}: {cell.evaluation.name!r} and "
                    f"{first.evaluation.name!r} share a Compare of overlays, so they stop together. "
                    "Give them the same runs=until_decided(...)."
                )
