"""The stored attempts that could stand in for those of a plan."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from fairtrial.core.errors import UsageError
from fairtrial.planning.plan import Cell
from fairtrial.records.format import Attempt, StoredCell
from fairtrial.records.identities import body_digest, work_digest
from fairtrial.records.record import Record, read_record, runs_folder
from fairtrial.reuse.present import Present


class Stored(NamedTuple):
    record: Record
    cell: StoredCell
    attempt: Attempt


class Records:
    """Each run is read once, and only when one of its attempts is asked for."""

    def __init__(self, present: Present, *known: Record) -> None:
        self._folder = runs_folder(present.plan.root)
        self._records: dict[str, Record | None] = {record.plan.id: record for record in known}

    def find(self, attempt_id: str) -> Stored | None:
        run, _, number = attempt_id.partition("/")
        if run not in self._records:
            self._records[run] = None
            with suppress(UsageError):
                self._records[run] = read_record(self._folder / run)
        record = self._records[run]
        if record is None or int(number) not in record.attempts:
            return None
        return Stored(record, record.place_of(int(number))[1], record.attempts[int(number)])

    def work_behind(self, graded: Stored) -> Stored | None:
        """The attempt in which the agent really ran."""
        found: Stored | None = graded
        passed = set()
        while found and (source := found.attempt.carried_from or found.attempt.regraded_from) and source not in passed:
            passed.add(source)
            found = self.find(source)
        return found


class Row(NamedTuple):
    id: str
    """Of the attempt that gave the verdict, and not of an adopted copy."""
    case: str | None
    n: int
    outcome: str
    cause: str | None


class EarlierCell(NamedTuple):
    id: int
    run: str
    has_same_work: bool
    """As far as the plans show."""


class History:
    def __init__(self, present: Present, index: sqlite3.Connection) -> None:
        self._present, self._index = present, index
        self._evaluations = {each.id for each in present.plan.declared}
        self._keys = {(cell.evaluation.id, cell.experiment, cell.key) for cell in present.plan.cells}

    def earlier_cells(self, cell: Cell, only_fresh_starts: bool = False) -> Iterator[EarlierCell]:
        """Newest first. A cell or an evaluation that has only been renamed is still itself."""
        assert cell.experiment
        stored = self._present.stored_cells[cell]
        # A --failed run gave only failures a second try, so adopting from it would raise the pass rate.
        found = self._index.execute(
            """SELECT cells.id, run, evaluation, cell, work = :work FROM cells JOIN runs ON runs.id = run
               WHERE (evaluation = :evaluation OR (body = :body AND work = :work))
                 AND experiment = :experiment AND failed_in IS NULL AND (starts_afresh OR NOT :only_fresh_starts)
               ORDER BY run DESC""",
            {
                "work": work_digest(stored),
                "body": body_digest(stored),
                "evaluation": cell.evaluation.id,
                "experiment": cell.experiment.id,
                "only_fresh_starts": only_fresh_starts,
            },
        )
        for cell_id, run, evaluation, key, has_same_work in found:
            is_own_evaluation = evaluation == cell.evaluation.id or evaluation not in self._evaluations
            is_own_cell = key == cell.key or (cell.evaluation.id, cell.experiment, key) not in self._keys
            if is_own_evaluation and is_own_cell:
                yield EarlierCell(cell_id, run, bool(has_same_work))

    def rows(self, earlier: EarlierCell) -> Iterator[Row]:
        found = self._index.execute(
            """SELECT coalesce(carried_from, ? || '/' || number), case_key, n, outcome, cause FROM attempt_rows
               WHERE cell_id = ? AND rerun_of IS NULL""",
            [earlier.run, earlier.id],
        )
        return map(Row._make, found)

    def fresh_starts(self, cell: Cell) -> dict[str | None, str]:
        """By case, the newest run in which `--rerun all` put aside all that came before."""
        starts: dict[str | None, str] = {}
        for earlier in self.earlier_cells(cell, only_fresh_starts=True):
            for (case,) in self._index.execute(
                "SELECT DISTINCT case_key FROM attempt_rows WHERE cell_id = ?", [earlier.id]
            ):
                starts.setdefault(case, earlier.run)
        return starts
