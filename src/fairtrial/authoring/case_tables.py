"""Cases from CSV and TSV, as spreadsheets save them. Every value stays text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from fairtrial.core.errors import UsageError

HEADER_WITHIN = 50
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|average|summe|gesamt):?", re.IGNORECASE)
_SEPARATORS = ",;\t|"


class Row(dict[str, Any]):
    """Finds a column whatever the letter case of its heading."""

    def _name(self, name: object) -> Any:
        if super().__contains__(name) or not isinstance(name, str):
            return name
        return next((each for each in self if each.casefold() == name.casefold()), name)

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(self._name(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._name(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._name(name), default)

    def copy(self) -> "Row":
        return Row(self)


def table_rows(text: str, name: str, key: str) -> Iterator[tuple[int, Row]]:
    # The limit is the whole process's, so it is put back.
    usual_limit = csv.field_size_limit(len(text) + 1)
    try:
        separator, header_line, header, padded = _find_header(text, name, key)
        last, last_line = Row(), 0
        for line, cells in _lines(text, name, separator, padded):
            if line > header_line and any(cell.strip() for cell in cells):
                if [cell.strip().casefold() for cell in cells] != [each.casefold() for each in header]:
                    yield line, (last := _row(header, cells, f"{name}:{line}", separator))
                    last_line = line
        if "" in last.values() and _TOTAL.fullmatch(label := last.get(key, "").strip()):
            raise UsageError(
                f"{name}:{last_line}: {label!r} looks like a row of totals. Delete it, or rename the case."
            )
    finally:
        csv.field_size_limit(usual_limit)


def _lines(text: str, name: str, separator: str, padded: bool, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=padded, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{name}:{line}: {error}. A quote in a quoted value is written twice.") from None


def _find_header(text: str, name: str, key: str) -> tuple[str, int, list[str], bool]:
    """The header is the widest early row that has the key's column. Titles may stand above it."""
    wanted = {key.casefold(), "key"} if key == "id" else {key.casefold()}
    found = []
    for separator in _SEPARATORS:
        for line, cells in itertools.islice(_lines(text, name, separator, False, strict=False), HEADER_WITHIN):
            names = [cell.strip().strip('"') for cell in cells]
            if not wanted.isdisjoint(each.casefold() for each in names):
                padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:] if cell)
                found.append((sum(map(bool, names)), -line, separator, names, padded))
    if not found:
        first = text.strip().partition("\n")[0][:100]
        raise UsageError(
            f"{name}:1: no header has the column {key!r}; it starts {first!r}. load_cases(key=...) picks it."
        )
    # A lone heading: the separator is the one that the file's name promises.
    _, minus_line, separator, header, padded = max(found, key=lambda each: each[:2])
    if len(header) == 1 and name.lower().removesuffix(".gz").endswith((".tsv", ".tab")):
        separator = "\t"
    if key.islower() and key not in header and "key" not in header:
        header = [each.lower() for each in header]
    named = [each.casefold() for each in header if each]
    for repeated in (each for each in named if named.count(each) > 1):
        raise UsageError(f"{name}:{-minus_line}: two columns are headed {repeated!r}.")
    return separator, -minus_line, header, padded


def _row(header: list[str], cells: list[str], where: str, separator: str) -> Row:
    pairs = list(itertools.zip_longest(header, cells))
    for position, (heading, cell) in enumerate(pairs, 1):
        if heading and cell is None:
            raise UsageError(f"{where}: the row ends before the column {heading!r}. Fill it in, or delete the row.")
        if not heading and cell and cell.strip() and position > 1:
            raise UsageError(f"{where}: {cell[:40]!r} is under no heading. Quote a value that holds {separator!r}.")
    return Row({heading: cell for heading, cell in pairs if heading})
