"""`show --by`: pass rates and scores for each value of one field of the cases."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.turns import Data
from fairtrial.inference import rates
from fairtrial.records.case_fields import LONGEST_VALUE, MOST_FIELDS, MOST_ITEMS, CaseFields, Columns, Value
from fairtrial.records.format import Attempt, StoredCell
from fairtrial.records.record import Record
from fairtrial.results.measures import Measure
from fairtrial.results.scores import measures_of, scores_of
from fairtrial.results.shapes import Counts, ScoreResult
from fairtrial.results.verdict import attempts_of

State = Literal["present", "missing", "not stored"]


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
        spellings = {} if by == "key" else _usual_spellings(everything)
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


def _usual_spellings(cases: list[_Case]) -> dict[str, str]:
    """Values that were typed with other spaces, capitals or Unicode forms are one, and go by their commonest form."""
    counts = Counter(value for case in cases for state, value in _places(case.value) if state == "present")
    usual: dict[str, str] = {}
    spellings = {}
    for value, _ in counts.most_common():
        tidy = " ".join(value.split())
        spellings[value] = usual.setdefault(unicodedata.normalize("NFKC", tidy).casefold(), tidy)
    return spellings


def _groups(
    evaluation: str, cell: str, cases: list[_Case], measures: dict[str, Measure], spellings: dict[str, str]
) -> Iterator[Group]:
    members: dict[tuple[State, str], list[_Case]] = {}
    for case in cases:
        for place in {(state, spellings.get(value, value)) for state, value in _places(case.value)}:
            members.setdefault(place, []).append(case)
    for state, value in sorted(members, key=_order):
        attempts = [attempt for case in members[state, value] for attempt in case.attempts]
        counts = Counts.of(attempts)
        yield Group(
            evaluation=evaluation,
            cell=cell,
            value=value if state == "present" else None,
            state=state,
            cases=len(members[state, value]),
            counts=counts,
            pass_rate=counts.passed / counts.counted if counts.counted else None,
            interval=rates.wilson(counts.passed, counts.counted) if counts.counted else None,
            scores=scores_of(attempts, measures),
        )


def _places(value: Value) -> set[tuple[State, str]]:
    """A case with a list is in the group of each item."""
    if isinstance(value, bool):
        return {("not stored", "")}
    if value is None or value == []:
        return {("missing", "")}
    items = [value] if isinstance(value, str) else value
    # A spreadsheet's booleans are text, in any case of letters.
    return {("present", item.lower() if item.lower() in ("true", "false") else item) for item in items}


def _order(place: tuple[State, str]) -> tuple[bool, float, str, str]:
    """Numbers by size, then words, then the cases with no value."""
    state, value = place
    try:
        number = float(value)
    except ValueError:
        number = math.inf
    return state != "present", math.inf if math.isnan(number) else number, value, state
