"""Plans a stored run again, and makes sure that it still is that run."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from fairtrial.core.errors import UsageError
from fairtrial.planning.plan import Cell, Plan
from fairtrial.records.format import StoredCell, StoredPlan
from fairtrial.records.record import Record
from fairtrial.reuse.alignment import cut_to
from fairtrial.reuse.changes import Change, Changes, changed_settings, named
from fairtrial.reuse.format_1 import migrate_agent_digest
from fairtrial.reuse.history import Records, Stored
from fairtrial.reuse.present import Present


def aligned(plan: Plan, stored: StoredPlan) -> Plan:
    """Today's plan, cut to the stored one's cells and numbers."""
    cut, gone = cut_to(plan, stored, _as_planned)
    _refuse(stored, (f"{name}: it, or one of its cells, is no longer there" for name in gone))
    return cut


def _as_planned(cell: Cell, stored: StoredCell) -> Cell:
    return replace(cell, runs=stored.runs, sequential=stored.sequential, first=stored.first)


def refuse_other_settings(now: StoredPlan, stored: StoredPlan) -> None:
    """For a worker, which has a copy of the files and must only have come to the same plan."""
    problems = []
    for evaluation, before in zip(now.evaluations, (each for each in stored.evaluations if each.cells), strict=True):
        pairs = zip(evaluation.cells, before.cells, strict=True)
        if changes := [change for cell, old in pairs for change in _in_plan(cell, old) if not change.is_of_the_machine]:
            problems.append(f"{evaluation.id}: {named(changes)} changed")
    _refuse(stored, problems)


def refuse_changes(present: Present, record: Record) -> None:
    """A changed evaluation is refused by name, since one run must not hold the results of two."""
    changes, records, problems = Changes(present), Records(present, record), []
    for planned in present.plan.evaluations:
        found = {change: None for cell in planned.cells for change in _of_cell(present, cell, record, changes, records)}
        if blocking := [change for change in found if _blocks(change, record)]:
            problems.append(f"{planned.evaluation.id}: {named(blocking, most=10)} changed")
    _refuse(record.plan, problems)


def _of_cell(present: Present, cell: Cell, record: Record, changes: Changes, records: Records) -> Iterator[Change]:
    now, (_, old) = present.stored_cells[cell], record.place_of(cell.first)
    if old.code is None:
        migrate_agent_digest(old, now, cell, present.plan.root)
    yield from changes.but_for_builds(_in_plan(now, old), cell, record, number=1)
    has_same_values = old.code is None or now.code is None or now.code.values == old.code.values
    for change in changes.of_cell(cell, record, old, sitting=1):
        # The process matters only to attempts that count. So a run that got nowhere can be mended and resumed.
        if change.difference is None or not has_same_values:
            yield change
    for number in range(old.first, old.first + old.size):
        attempt = record.attempts.get(number)
        if attempt and attempt.counted:
            graded = records.find(attempt.carried_from or attempt.id) or Stored(record, old, attempt)
            yield from changes.since(cell, *graded)
            if attempt.regraded_from and (worked := records.work_behind(graded)):
                yield from (change for change in changes.since(cell, *worked) if change.voids_work)


def _in_plan(now: StoredCell, old: StoredCell) -> Iterator[Change]:
    yield from changed_settings(now, old, in_process=True)
    if list((now.cases or {}).items()) != list((old.cases or {}).items()):
        yield Change("its cases", "checking")


def _blocks(change: Change, record: Record) -> bool:
    """A refusal costs the whole run, so a mere doubt is not enough. Neither is what the run did itself."""
    difference = change.difference
    if difference is None:
        return not change.is_of_the_machine
    if difference.is_written and record.ended is None:
        return False
    may_be_an_output = difference.is_written or difference.kind == "unread"
    if may_be_an_output and record.may_have_written(record.root / difference.what):
        return False
    return difference.is_sure


def _refuse(stored: StoredPlan, problems: Iterable[str]) -> None:
    if problems := list(problems):
        more = [f"and {len(problems) - 10} more"] if len(problems) > 10 else []
        lines = [f"The run {stored.id} cannot go on, since its evaluations have changed:", *problems[:10], *more]
        raise UsageError("\n  ".join(lines) + "\nUndo the change, or start a new run.")
