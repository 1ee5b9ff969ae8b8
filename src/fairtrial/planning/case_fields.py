"""Picks the fields of a plan's cases that are safe to store: short values to group by, and long ones to read."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from fairtrial.core.text import clip
from fairtrial.planning.case_values import LISTS, is_named_like_a_secret, long_text, short_value
from fairtrial.planning.plan import Plan
from fairtrial.records.case_fields import (
    ALL_TEXTS,
    DEEPEST,
    LONGEST_TEXT,
    LONGEST_VALUE,
    MOST_FIELDS,
    CaseFields,
    Columns,
    Value,
)

_ABSENT = object()


class _Long(NamedTuple):
    field: str
    case: int
    value: object


def case_fields(plan: Plan) -> CaseFields:
    fields = CaseFields(tables=[], cells={})
    positions: dict[int, int] = {}
    long_values: list[list[_Long]] = []
    for cell in plan.cells:
        if not cell.cases:
            continue
        if id(cell.cases) not in positions:
            positions[id(cell.cases)] = len(fields.tables)
            long_values.append([])
            fields.tables.append(_columns(cell.cases, long_values[-1]))
        fields.cells[cell.first] = positions[id(cell.cases)]
    limit = min(LONGEST_TEXT, ALL_TEXTS // max(1, sum(map(len, long_values))))
    for table, values in enumerate(long_values if limit >= LONGEST_VALUE else ()):
        for field, case, value in values:
            fields.texts.setdefault(table, {}).setdefault(field, {})[case] = long_text(value, limit)
    return fields


def _columns(cases: Sequence[Mapping[str, Any]], long_values: list[_Long]) -> Columns:
    """Outer fields come first, so that a large mapping cannot crowd them out."""
    columns: Columns = {}
    waiting = deque([("", cases, 1)])
    while waiting:
        prefix, mappings, depth = waiting.popleft()
        for name in dict.fromkeys(chain.from_iterable(mappings)):
            if not isinstance(name, str) or prefix + name == "key":
                continue
            if len(columns) == MOST_FIELDS:
                return columns
            field = clip(prefix + name, LONGEST_VALUE)
            values = [mapping.get(name, _ABSENT) for mapping in mappings]
            if is_named_like_a_secret(name):
                columns[field] = [None if value is _ABSENT else False for value in values]
                continue
            kinds = set(map(type, values))
            if field not in columns:
                columns[field] = _column(values, kinds)
                long_values += _long_ones(field, values, columns[field], depth)
            if depth < DEEPEST and any(issubclass(kind, Mapping) for kind in kinds):
                inner = [value if isinstance(value, Mapping) else {} for value in values]
                waiting.append((f"{prefix}{name}.", inner, depth + 1))
    return columns


def _column(values: list[Any], kinds: set[type]) -> list[Value]:
    if kinds == {int} and max(map(abs, values)) < 2**63:
        values, kinds = list(map(str, values)), {str}
    if kinds == {str} and max(map(len, values)) <= LONGEST_VALUE:
        # One look at the whole column nearly always shows that there is nothing to mask.
        whole = "\n".join(values)
        if clip(whole, 4 * len(whole)) == whole:
            return values
    return [None if value is _ABSENT else short_value(value) for value in values]


def _long_ones(field: str, values: list[Any], column: list[Value], depth: int) -> list[_Long]:
    if False not in column:
        return []
    # Above the deepest level, a mapping has a column for each of its own fields.
    kinds = (str, *LISTS) if depth < DEEPEST else (str, *LISTS, Mapping)
    left_out = (case for case, stored in enumerate(column) if stored is False)
    return [_Long(field, case, values[case]) for case in left_out if isinstance(values[case], kinds)]
