"""The comparisons between experiments that run together."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairtrial.core.text import plural
from fairtrial.planning.plan import Cell, Planned
from fairtrial.records.format import StoredComparison


def with_experiment_pairs(planned: Planned, sides: Sequence[range]) -> Planned:
    """`sides` has the positions of each experiment's cells. The first with a fixed number of runs is the control."""
    cells = planned.cells
    first = next((side for side in sides if not cells[side[0]].sequential), sides[0])
    comparisons, omissions = list(planned.comparisons), list(planned.omissions)
    paired = []
    for side in sides:
        if side == first:
            continue
        if reason := _why_not(cells, first, side):
            omissions.append(f"{_name(cells[side[0]])} is not compared with {_name(cells[first[0]])}, since {reason}")
        else:
            paired.append(_in_order_of(first, side, cells))
    if paired:
        for control, *variants in zip(first, *paired, strict=True):
            arms = [_name(cells[position]) for position in (control, *variants)]
            comparisons.append(StoredComparison(control, variants, declared=False, suite=" ".join(arms), arms=arms))
    return replace(planned, comparisons=tuple(comparisons), omissions=tuple(omissions))


def _why_not(cells: Sequence[Cell], first: range, side: range) -> str:
    if cells[side[0]].sequential:
        return "until_decided stops it by its own results"
    if len(side) != len(first):
        return f"it has {plural(len(side), 'cell')} against {len(first):,}"
    return ""


def _in_order_of(first: range, side: range, cells: Sequence[Cell]) -> list[int]:
    """A cell is paired with the one that has its key, and the rest by position."""
    by_key = {cells[position].key: position for position in side}
    alike = [by_key.pop(cells[position].key, None) for position in first]
    rest = iter(by_key.values())
    return [next(rest) if position is None else position for position in alike]


def _name(cell: Cell) -> str:
    assert cell.experiment
    return cell.experiment.id
