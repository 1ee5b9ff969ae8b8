"""`show --by`: pass rates and scores for each value of one field of the cases."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.turns import Data
from fairtrial.inference import rates
from fairtrial.records.case_fields import LONGEST_VALUE, MOST_FIELDS, MOST_ITEMS, CaseFields, Columns, Value
from fairtrial.records.format import Attempt, StoredCell
from fairtrial.records.record import Record
from fairtrial.results.field_values import State, grouped, usual_spellings
from fairtrial.results.measures import Measure
from fairtrial.results.scores import measures_of, scores_of
from fairtrial.results.shapes import Counts, ScoreResult
from fairtrial.results.verdict import attempts_of


class Group(Data):
    evaluation: str
    """Its id, or that of an application's suite."""
    cell: str
    value: str | None
    state: State
    cases: int
    counts: Counts
    pass_rate: float | None
    interval: tuple[float, float] | None
    scores: dict[str, ScoreResult]


class Breakdown(Data):
    schema_version: int
    run: str
    by: str
    groups: list[Group]
    without_field: list[str]
    """The evaluations in which no case has the field."""


class _Case(NamedTuple):
    value: Value
    attempts: list[Attempt]


def breakdown(record: Record, fields: CaseFields, by: str) -> Breakdown:
    _refuse_unusable(fields, by)
    tables: dict[str, dict[str, list[_Case]]] = {}
    for evaluation in record.plan.evaluations:
        for cell in evaluation.cells:
            # Each case of a suite is an evaluation, so its table spans them.
            cells = tables.setdefault(record.plan.request.suite or evaluation.id, {})
            columns = fields.tables[fields.cells[cell.first]] if cell.first in fields.cells else {}
            cells.setdefault(cell.label, []).extend(_cases(record, cell, columns, by))
    result = Breakdown(schema_version=1, run=record.plan.id, by=by, groups=[], without_field=[])
    for name, cells in tables.items():
        everything = [case for cases in cells.values() for case in cases]
        if all(case.value is None for case in everything):
            result.without_field.append(name)
            continue
        measures = measures_of([attempt for case in everything for attempt in case.attempts])
        spellings = {} if by == "key" else usual_spellings(case.value for case in everything)
        for label, cases in cells.items():
            result.groups += _groups(name, label, cases, measures, spellings)
    return result


def _refuse_unusable(fields: CaseFields, by: str) -> None:
    if not fields.tables:
        raise UsageError("--by groups cases, and no evaluation of this run has any.")
    if by == "key":
        return
    known = list(dict.fromkeys(["key", *(name for columns in fields.tables for name in columns)]))
    if by not in known:
        hint = did_you_mean(by, known) or f" There are: {', '.join(map(repr, known[:10]))}."
        if any(len(columns) == MOST_FIELDS for columns in fields.tables):
            hint += f" Only the first {MOST_FIELDS} fields of an evaluation are stored."
        raise UsageError(f"No case of this run has the field {by!r}.{hint}")
    values = [value for columns in fields.tables for value in columns.get(by, ())]
    if any(isinstance(value, str | list) for value in values):
        return
    if inner := [name for name in known if name.startswith(f"{by}.")]:
        raise UsageError(f"{by!r} is a mapping. Name one of its fields: {', '.join(map(repr, inner[:10]))}.")
    raise UsageError(
        f"The values of {by!r} were not stored. A run keeps plain values of up to {LONGEST_VALUE} characters and "
        f"lists of up to {MOST_ITEMS} of them, unless the field is named like a secret."
    )


def _cases(record: Record, cell: StoredCell, columns: Columns, by: str) -> Iterator[_Case]:
    attempts = attempts_of(record, cell)
    values: Sequence[Value] = list(cell.cases or ()) if by == "key" else columns.get(by, [])
    for position, start in enumerate(range(0, cell.size, cell.runs)):
        yield _Case(values[position] if values else None, attempts[start : start + cell.runs])


def _groups(
    evaluation: str, cell: str, cases: list[_Case], measures: dict[str, Measure], spellings: dict[str, str]
) -> Iterator[Group]:
    for (state, value), members in grouped((case.value for case in cases), spellings).items():
        attempts = [attempt for position in members for attempt in cases[position].attempts]
        counts = Counts.of(attempts)
        yield Group(
            evaluation=evaluation,
            cell=cell,
            value=value if state == "present" else None,
            state=state,
            cases=len(members),
            counts=counts,
            pass_rate=counts.passed / counts.counted if counts.counted else None,
            interval=rates.wilson(counts.passed, counts.counted) if counts.counted else None,
            scores=scores_of(attempts, measures),
        )
