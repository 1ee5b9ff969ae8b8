"""`--case` and `--where`: narrows evaluations to some of their cases."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any

from msgspec.structs import replace

from fairtrial.authoring.options import cascade
from fairtrial.core.errors import UsageError
from fairtrial.planning.plan import Planned
from fairtrial.planning.selection import nearest, only_cells

Case = Mapping[str, Any]

# A longer value is a prompt or a document, which nobody means to type.
_LONGEST_HINT = 80


def declared_cases(planned: Planned) -> Sequence[Case]:
    """Those of all its cells, since an experiment may bring its own. A skipped evaluation has cases and no cells."""
    if not planned.cells:
        return cascade(planned.evaluation.levels).cases or ()
    lists = {id(cell.cases): cell.cases for cell in planned.cells if cell.cases}
    return [case for cases in lists.values() for case in cases]


def with_cases(evaluations: list[Planned], keys: Sequence[str], where: Sequence[str]) -> list[Planned]:
    """Keys are ORed, and so are the values of one field. The keys and each field are ANDed."""
    if not evaluations or not (keys or where):
        return evaluations
    conditions = _conditions(where)
    _refuse_unmatched([case for planned in evaluations for case in declared_cases(planned)], keys, conditions)
    kept = []
    for planned in evaluations:
        wanted = {id(case) for case in declared_cases(planned) if _is_wanted(case, keys, conditions)}
        if not wanted:
            continue
        cells = []
        for cell in planned.cells:
            cells.append(replace(cell, cases=[case for case in cell.cases or () if id(case) in wanted]))
        positions = [position for position, cell in enumerate(cells) if cell.cases]
        kept.append(only_cells(replace(planned, cells=cells), positions))
    return kept


def _conditions(where: Sequence[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for text in where:
        field, equals, value = text.partition("=")
        if not field or not equals:
            raise UsageError(f"--where takes FIELD=VALUE, such as language=fr, not {text!r}.")
        conditions.setdefault(field, []).append(value)
    return conditions


def _is_wanted(case: Case, keys: Sequence[str], conditions: Mapping[str, list[str]]) -> bool:
    if keys and str(case["key"]) not in keys:
        return False
    for field, texts in conditions.items():
        if not any(_matches(value, text) for value in _values(case, field) for text in texts):
            return False
    return True


def _refuse_unmatched(cases: list[Case], keys: Sequence[str], conditions: Mapping[str, list[str]]) -> None:
    if not cases:
        raise UsageError("--case and --where choose among cases, and no selected evaluation has any.")
    known = dict.fromkeys(str(case["key"]) for case in cases)
    for key in keys:
        if key not in known:
            raise UsageError(f"No selected evaluation has the case {key!r}.{nearest(key, known)}")
    for field, texts in conditions.items():
        values = [value for case in cases for value in _values(case, field)]
        if not values:
            fields = dict.fromkeys(name for case in cases for name in _field_names(case))
            if field not in fields:
                raise UsageError(f"No selected case has the field {field!r}.{nearest(field, fields)}")
        for text in texts:
            if not any(_matches(value, text) for value in values):
                spellings = [each for each in map(_spelled, values) if len(each) <= _LONGEST_HINT]
                raise UsageError(f"No selected case has {field}={text}.{nearest(text, spellings)}")


def _values(case: Case, field: str) -> list[object]:
    """What a field holds: each item of a list, and nothing if it is missing. Dots lead into mappings."""
    if field in case:
        value = case[field]
        if isinstance(value, list | tuple | set | frozenset):
            return list(value)
        return [value]
    outer, dot, inner = field.partition(".")
    if dot and isinstance(case.get(outer), Mapping):
        return _values(case[outer], inner)
    return []


def _field_names(case: Case) -> Iterator[str]:
    for name, value in case.items():
        yield str(name)
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in value)


def _spelled(value: object) -> str:
    if isinstance(value, Enum):
        return _spelled(value.value)
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        return "null"
    return str(value)


def _matches(value: object, text: str) -> bool:
    spelled = _spelled(value)
    if value is None:
        return text.lower() in ("null", "none")
    # A spreadsheet's booleans are text, in any case of letters.
    if text.lower() in ("true", "false"):
        return spelled.lower() == text.lower()
    if isinstance(value, int | float | Decimal):
        try:
            return Decimal(spelled) == Decimal(text)
        except InvalidOperation:
            return False
    return spelled == text
