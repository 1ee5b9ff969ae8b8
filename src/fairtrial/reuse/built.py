"""What a setup leaves in the project. To find it there the next time is no change for the cells of that setup."""

import os
from collections.abc import Sequence

from fairtrial.planning.fingerprints import current_environment_inputs
from fairtrial.planning.plan import Cell
from fairtrial.records.sittings import Sitting
from fairtrial.reuse.files import MISSING
from fairtrial.reuse.present import Present


def note_built(present: Present, cells: Sequence[Cell], began_ns: int) -> None:
    """Just after their setup, which began then."""
    files, root, note = present.files, present.plan.root, present.watch.note
    written = {name: files.digest(str(root / name)) for name in files.touched_since(began_ns, str(root))}
    written |= {name: MISSING for name in present.snapshot.files if not os.path.lexists(root / name)}
    for cell in {cell.experiment: cell for cell in cells}.values():
        for name, found in written.items():
            note("built", _key(cell, name), found)
    for cell in {(cell.experiment, cell.environment): cell for cell in cells}.values():
        for name, found in current_environment_inputs(cell.environment, root).items():
            note("built", _key(cell, cell.environment.name, name), found)


def is_file_as_built(present: Present, sitting: Sitting, cell: Cell, name: str) -> bool:
    return present.snapshot.files.get(name, MISSING) in sitting.seen("built").get(_key(cell, name), ())


def inputs_as_built(present: Present, sitting: Sitting, cell: Cell) -> set[str]:
    """The names of those that are today what the cell's setup made of them."""
    inputs, built = present.stored_cells[cell].inputs, sitting.seen("built")
    return {name for name, now in inputs.items() if now in built.get(_key(cell, cell.environment.name, name), ())}


def needs_building(present: Present, sitting: Sitting, cell: Cell) -> bool:
    names = (name for name in present.stored_cells[cell].inputs if name.startswith("environment's"))
    return not inputs_as_built(present, sitting, cell).issuperset(names)


def _key(cell: Cell, *names: str) -> str:
    return "\0".join([cell.experiment.id if cell.experiment else "", *names])
