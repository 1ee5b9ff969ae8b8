"""Picks the fields of a plan's cases that are short and safe enough to store."""

import datetime
from collections import deque
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import Enum
from itertools import chain
from numbers import Real
from pathlib import PurePath
from typing import Any
from uuid import UUID

from fairtrial.core.secrets import looks_secret
from fairtrial.core.text import clip
from fairtrial.planning.plan import Plan
from fairtrial.records.case_fields import DEEPEST, LONGEST_VALUE, MOST_FIELDS, MOST_ITEMS, CaseFields, Columns, Value

_ABSENT = object()
# The text of any other object may be huge, or hold the key of a client.
_SPELLED = (str, Real, Decimal, datetime.date, PurePath, UUID)


def case_fields(plan: Plan) -> CaseFields:
    fields = CaseFields(tables=[], cells={})
    positions: dict[int, int] = {}
    for cell in plan.cells:
        if not cell.cases:
            continue
        if id(cell.cases) not in positions:
            positions[id(cell.cases)] = len(fields.tables)
            fields.tables.append(_columns(cell.cases))
        fields.cells[cell.first] = positions[id(cell.cases)]
    return fields


def _columns(cases: Sequence[Mapping[str, Any]]) -> Columns:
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
            if looks_secret(name.replace("-", "_")) and name != "key":
                columns[field] = [None if value is _ABSENT else False for value in values]
                continue
            kinds = set(map(type, values))
            columns.setdefault(field, _column(values, kinds))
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
    return list(map(_stored, values))


def _stored(value: object) -> Value:
    if value is _ABSENT:
        return None
    if not isinstance(value, list | tuple | set | frozenset):
        text = _spelled(value)
        return False if text is None else text
    if len(value) > MOST_ITEMS:
        return False
    items = [text for text in map(_spelled, value) if text is not None]
    return items if len(items) == len(value) else False


def _spelled(value: object) -> str | None:
    """A long text is left out whole, since two that begin alike would otherwise pass for one."""
    if isinstance(value, Enum):
        value = value.value
    if value is None:
        return "null"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, _SPELLED):
        return None
    try:
        text = str(value)
    except ValueError:  # An integer with more digits than Python prints.
        return None
    return clip(text, 4 * LONGEST_VALUE) if len(text) <= LONGEST_VALUE else None
