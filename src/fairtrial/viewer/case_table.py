"""A run's cases, across its evaluations. An evaluation that has none is one case."""

from collections.abc import Iterator
from functools import cached_property

import msgspec

from fairtrial.records.case_fields import CaseFields, Value
from fairtrial.results.field_values import grouped, usual_spellings
from fairtrial.results.shapes import EvaluationResult
from fairtrial.viewer.open_run import Entry, OpenRun

MISSING, NOT_STORED = "(missing)", "(not stored)"
_OF_EVALUATION = ("evaluation", "evaluation's file", "evaluation's groups", "evaluation's tags")


class Case(msgspec.Struct):
    evaluation: EvaluationResult
    key: str | None
    entries: list[Entry]
    """Of all cells, without second tries."""


class CaseTable:
    def __init__(self, run: OpenRun) -> None:
        self._fields = run.case_fields if isinstance(run.case_fields, CaseFields) else CaseFields([], {})
        self._suite = run.result.suite
        self._groups: dict[str, dict[str, list[int]]] = {}
        cases: dict[tuple[str, str | None], Case] = {}
        for entry in run.entries.values():
            if not entry.attempt.rerun_of:
                key = (entry.cell.evaluation.id, entry.attempt.case)
                if key not in cases:
                    cases[key] = Case(entry.cell.evaluation, entry.attempt.case, [])
                cases[key].entries.append(entry)
        self.cases = list(cases.values())

    @cached_property
    def own_fields(self) -> list[str]:
        """Those of the cases that have a short value somewhere."""
        names = {}
        for columns in self._fields.tables:
            for name, values in columns.items():
                if name not in names and any(isinstance(value, str | list) for value in values):
                    names[name] = True
        return list(names)

    @cached_property
    def fields(self) -> list[str]:
        """With those of the evaluations in which any two differ."""
        evaluations = {case.evaluation.id: case.evaluation for case in self.cases}.values()
        columns = zip(*map(_of_evaluation, evaluations), strict=True)
        varying = [
            name for name, values in zip(_OF_EVALUATION, columns, strict=False) if len(set(map(str, values))) > 1
        ]
        return list(dict.fromkeys([*self.own_fields, *varying]))

    def value(self, case: Case, field: str) -> Value:
        if field in _OF_EVALUATION and field not in self.own_fields:
            return _of_evaluation(case.evaluation)[_OF_EVALUATION.index(field)]
        entry = case.entries[0]
        table = self._fields.cells.get(entry.cell.planned.first)
        column = None if table is None else self._fields.tables[table].get(field)
        return column[entry.case] if column else None

    def _scope(self, case: Case) -> str:
        return self._suite or case.evaluation.id

    def texts(self, case: Case) -> dict[str, str]:
        """Of its own fields, the long ones too."""
        return dict(data_of(self._fields, case.entries[0]))

    def groups(self, field: str) -> dict[str, list[int]]:
        """The positions of the cases that have each value, in the order of the values."""
        if field not in self._groups:
            values = [self.value(case, field) for case in self.cases]
            having = {self._scope(case) for case, value in zip(self.cases, values, strict=True) if value is not None}
            # Two ids are two evaluations, however alike.
            spellings = {} if field == "evaluation" else usual_spellings(values)
            names = {"missing": MISSING, "not stored": NOT_STORED}
            groups = self._groups[field] = {}
            for (state, value), members in grouped(values, spellings).items():
                # An evaluation in which no case has the field is in no group.
                if members := [each for each in members if self._scope(self.cases[each]) in having]:
                    groups[names.get(state, value)] = members
        return self._groups[field]


def _of_evaluation(evaluation: EvaluationResult) -> tuple[Value, ...]:
    return evaluation.id, evaluation.file, evaluation.groups, evaluation.tags


def data_of(fields: CaseFields, entry: Entry) -> Iterator[tuple[str, str]]:
    """Each field of an attempt's case, with the long ones."""
    table = fields.cells.get(entry.cell.planned.first)
    if table is None:
        return
    values = {
        name: column[entry.case] for name, column in fields.tables[table].items() if column[entry.case] is not None
    }
    for name, value in values.items():
        text = fields.texts.get(table, {}).get(name, {}).get(entry.case)
        if text is not None:
            yield name, text
        elif value is not False or not any(other.startswith(f"{name}.") for other in values):
            yield name, value_text(value)


def value_text(value: Value) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return NOT_STORED if isinstance(value, bool) else value or ""
