"""Plans a stored run again, and makes sure that it still is that run."""

from functools import cache, partial
from pathlib import Path

from fairtrial.core.errors import UsageError
from fairtrial.planning.digests import described_input, digest_now
from fairtrial.planning.fingerprints import case_digests, inputs_of
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.tracking import Edge, by_reader, reachable
from fairtrial.records.format import StoredCell, StoredPlan

# A worker, or an upgrade, may have another Python or Node. The record keeps what the run began with.
_OF_THE_MACHINE = ("python", "node", "system", "imageId")


def aligned(plan: Plan, stored: StoredPlan, reads: list[Edge]) -> Plan:
    """Today's plan, cut to the stored one's cells and numbers. A changed evaluation is refused by name.

    `reads` are the run's so far. Of them, what was loaded with the project counts, and all code.
    """
    today = {planned.evaluation.id: planned for planned in plan.evaluations}
    before = by_reader([*stored.loaded, *(edge for edge in reads if edge[1].endswith(".py"))])
    now = cache(partial(digest_now, plan.root))

    @cache
    def changed_files(*sources: str) -> list[str]:
        files = reachable(sources, lambda reader: before.get(reader, ()))
        return [described_input(name) for name, digest in files if _is_file(name) and now(name) != digest]

    plan.evaluations, problems = [], []
    for evaluation in (each for each in stored.evaluations if each.cells):
        planned = today.get(evaluation.id)
        cells = {cell.label: cell for cell in planned.cells} if planned else {}
        if not planned or any(cell.label not in cells for cell in evaluation.cells):
            problems.append(f"{evaluation.id}: it, or one of its cells, is no longer there")
            continue
        planned.cells, planned.comparisons = [cells[cell.label] for cell in evaluation.cells], evaluation.comparisons
        plan.evaluations.append(planned)
        changed = []
        for cell, old in zip(planned.cells, evaluation.cells, strict=True):
            cell.runs, cell.sequential, cell.first = old.runs, old.sequential, old.first
            changed += _changed_settings(cell, old, plan.root)
            changed += changed_files(*old.sources)
        if changed:
            problems.append(f"{evaluation.id}: {', '.join(dict.fromkeys(changed))} changed")
    if problems:
        more = [f"and {len(problems) - 10} more"] if len(problems) > 10 else []
        lines = [f"The run {stored.id} cannot go on, since its evaluations have changed:", *problems[:10], *more]
        raise UsageError("\n  ".join(lines) + "\nUndo the change, or start a new run.")
    return plan


def _is_file(name: str) -> bool:
    """A variable or a package counts through the settings that it led to."""
    return name.startswith(("file:", "cases:"))


def _changed_settings(cell: Cell, old: StoredCell, root: Path) -> list[str]:
    inputs = inputs_of(cell, root)
    changed = [name for name in old.inputs if inputs.get(name) != old.inputs[name]]
    changed = [name for name in changed if name not in ("sandbox", "fairtrial version")]
    if any(
        old.sandbox.get(name) != value for name, value in cell.sandbox.describe().items() if name not in _OF_THE_MACHINE
    ):
        changed.append("sandbox")
    if list((case_digests(cell, root) or {}).items()) != list((old.cases or {}).items()):
        changed.append("its cases")
    return changed
