"""Cases from JSON, JSON Lines and YAML."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from fairtrial.core.errors import UsageError
from fairtrial.core.values import DEEPEST

MOST_VALUES = 1_000_000
"""In one case. YAML aliases can make billions out of a few lines."""
_SPACE = re.compile(r"[\s\ufeff]*")


def json_rows(text: str, name: str, key: str | None) -> Iterator[tuple[int, Any]]:
    """One array, or one value after another, whatever the file's name says."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    position, counted, line = 0, 0, 1

    def next_character() -> str:
        nonlocal position, counted, line
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        return text[position : position + 1]

    def value() -> Any:
        nonlocal position
        found, position = decoder.raw_decode(text, position)
        return found

    try:
        next_character()
        start = position
        while character := next_character():
            if character != "[":
                first_line, is_first, document = line, position == start, value()
                is_whole_file = is_first and not next_character()
                yield from _cases_in(first_line, document, name, key, is_whole_file)
                continue
            # An array is walked by hand, so that each case has its own line.
            position += 1
            while next_character() != "]":
                yield line, _bounded(value(), f"{name}:{line}")
                if (character := next_character()) not in (",", "]"):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
                position += character == ","
            position += 1
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{name}:{error.lineno}: this is not valid JSON. {error.msg} (column {error.colno})."
        ) from None
    except RecursionError:
        raise UsageError(f"{name}:{line}: a case nests more than {DEEPEST} deep.") from None
    except ValueError as error:
        raise UsageError(f"{name}:{line}: {error}") from None


def yaml_rows(text: str, name: str, key: str | None) -> Iterator[tuple[int, Any]]:
    import yaml

    from fairtrial.core.yaml_loader import Loader

    try:
        loader = Loader(text)
        is_first = True
        while loader.check_node():
            node = loader.get_node()
            assert node
            document = loader.construct_document(node)
            if isinstance(document, list):
                for item, case in zip(node.value, document, strict=True):
                    yield item.start_mark.line + 1, _bounded(case, f"{name}:{item.start_mark.line + 1}")
            elif document is not None:
                is_whole_file = is_first and not loader.check_node()
                yield from _cases_in(node.start_mark.line + 1, document, name, key, is_whole_file)
            is_first = is_first and document is None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{name}:{line}: this is not valid YAML: {error.problem}.") from None
    except RecursionError:
        raise UsageError(f"{name}:1: a case nests more than {DEEPEST} deep.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{name}: this is not valid YAML: {error}") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        repeated = next(name for name, _ in pairs if name in seen or seen.add(name))  # type: ignore[func-returns-value]
        raise ValueError(f"the field {repeated!r} is given twice.")
    return mapping


def _cases_in(line: int, document: Any, name: str, key: str | None, is_whole_file: bool) -> Iterable[tuple[int, Any]]:
    """A case itself, an object around a list of cases, or cases under their keys."""
    where, cases = f"{name}:{line}", [document]
    # Of JSON Lines, even a lone line is a case that may hold lists and objects, unless those have keys.
    may_be_wrapper = is_whole_file and not name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if isinstance(document, dict) and document:
        field = key or "id"
        is_keyed = _has_key(document, field)
        lists = {label: each for label, each in document.items() if _is_list_of_mappings(each)}
        keyed_lists = [each for each in lists.values() if _has_key(each[0], field)]
        if "cases" in lists and may_be_wrapper and (not is_keyed or _has_key(lists["cases"][0], field)):
            cases = lists["cases"]
        elif is_keyed:
            pass
        elif len(keyed_lists) == 1 and (is_whole_file or key):
            cases = keyed_lists[0]
        elif (may_be_wrapper or key) and all(isinstance(each, dict) for each in document.values()):
            cases = [{field: label, **case} for label, case in document.items()]
        elif may_be_wrapper and document.get("cases") == []:
            cases = []
        elif may_be_wrapper and len(lists) > 1:
            names = " and ".join(map(repr, lists))
            raise UsageError(f'{where}: {names} may each be the list of cases. Name that one "cases".')
        elif may_be_wrapper and lists:
            [cases] = lists.values()
    return ((line, _bounded(case, where)) for case in cases)


def _has_key(mapping: dict[Any, Any], field: str) -> bool:
    return field in mapping or "key" in mapping


def _is_list_of_mappings(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _bounded(case: Any, where: str) -> Any:
    level, count = [case], 0
    for _ in range(DEEPEST):
        containers = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        ]
        count += sum(map(len, containers))
        if not containers:
            return case
        if count > MOST_VALUES:
            raise UsageError(f"{where}: a case holds more than {MOST_VALUES:,} values.")
        level = [item for container in containers for item in container]
    raise UsageError(f"{where}: a case nests more than {DEEPEST} deep.")
