"""The comparisons between experiments that run together."""

from collections.abc import Iterator, Sequence

from fairtrial.core.text import plural
from fairtrial.planning.plan import Cell
from fairtrial.records.format import StoredComparison


def between_experiments(cells: Sequence[Cell], sides: Sequence[range]) -> Iterator[StoredComparison]:
    """`sides` has the positions of each experiment's cells. The first is the control."""
    first, *others = sides
    paired = []
    for side in others:
        if reason := _why_not(cells, first, side):
            arms = [_name(cells[first[0]]), _name(cells[side[0]])]
            group = StoredComparison(control=first[0], variants=[side[0]], declared=False, arms=arms)
            yield group.omitted(f"{arms[1]} is not compared with {arms[0]}, since {reason}")
        else:
            paired.append(_in_order_of(first, side, cells))
    if not paired:
        return
    for control, *variants in zip(first, *paired, strict=True):
        arms = [_name(cells[position]) for position in (control, *variants)]
        yield StoredComparison(control, variants, declared=False, suite=" ".join(arms), arms=arms)


def _why_not(cells: Sequence[Cell], first: range, side: range) -> str:
    if len(side) != len(first):
        return f"it has {plural(len(side), 'cell')} against {len(first):,}"
    if any(cell.sequential for cell in cells):
        return "until_decided stops each experiment by its own results"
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
