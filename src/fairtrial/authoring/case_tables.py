"""Cases from CSV and TSV, as spreadsheets save them. Every value stays text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fairtrial.core.errors import UsageError

HEADER_WITHIN = 50
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|average|summe|gesamt):?", re.IGNORECASE)
_SEPARATORS = ",;\t|"
_LONE_NAME = re.compile(r"\w[^;|\t]{0,63}(?<![?!.])")
_NO_NAME = re.compile(r"[\d\W]+|.*[?!.]|.{65,}", re.DOTALL)


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    padded: bool
    """A space follows each separator."""
    follows_a_gap: bool

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))

    @property
    def has_only_names(self) -> bool:
        return not any(map(_NO_NAME.fullmatch, self.names))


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


def table_rows(text: str, name: str, key: str | None) -> Iterator[tuple[int, Row]]:
    # The limit is the whole process's, so it is put back.
    usual_limit = csv.field_size_limit(len(text) + 1)
    try:
        header_line, separator, header, padded, _ = _find_header(text, name, key)
        last, last_line = Row(), 0
        for line, cells in _lines(text, name, separator, padded):
            if line > header_line and any(cell.strip() for cell in cells):
                if [cell.strip().casefold() for cell in cells] != [each.casefold() for each in header]:
                    yield line, (last := _row(header, cells, f"{name}:{line}", separator))
                    last_line = line
        label = last.get(key or "id", next(iter(last.values()), "")).strip()
        if "" in last.values() and _TOTAL.fullmatch(label):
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


def _find_header(text: str, name: str, key: str | None) -> _Header:
    """Titles may stand above it."""
    # A lone heading: the separator is the one that the file's name promises.
    promised = "\t" if name.lower().removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    tables = {separator: _early_rows(text, name, separator) for separator in dict.fromkeys(promised + _SEPARATORS)}
    if not tables[promised]:
        raise UsageError(f"{name} holds no cases.")
    header = _widest_with_key(tables, key or "id")
    if key is None:
        plain = _without_key(tables, promised)
        if header is None or not _is_below_a_title(header, plain):
            header, first = plain, "".join(plain.names)
            if plain.width == 1 and not _LONE_NAME.fullmatch(first):
                advice = "Start the file with the names of its columns"
                raise UsageError(f"{name}:{plain.line}: {first[:60]!r} is no header. {advice}.")
    if header is None:
        first = text.strip().partition("\n")[0][:100]
        raise UsageError(
            f"{name}:1: no header has the column {key!r}; it starts {first!r}. load_cases(key=...) picks it."
        )
    field, lowered = key or "id", [each.lower() for each in header.names]
    if field.islower() and {field, "key"}.isdisjoint(header.names) and not {field, "key"}.isdisjoint(lowered):
        header = header._replace(names=lowered)
    named = [each.casefold() for each in header.names if each]
    for repeated in (each for each in named if named.count(each) > 1):
        raise UsageError(f"{name}:{header.line}: two columns are headed {repeated!r}.")
    return header


def _is_below_a_title(with_key: _Header, plain: _Header) -> bool:
    """Or else the row is `plain` itself, or a case whose answer happens to be "key"."""
    if with_key.width > plain.width or not plain.has_only_names:
        return True
    return with_key.follows_a_gap and with_key.has_only_names and not all(map(str.isidentifier, plain.names))


def _early_rows(text: str, name: str, separator: str) -> list[_Header]:
    """Each row that is not empty, as the header that it might be."""
    rows: list[_Header] = []
    follows_a_gap = False
    for line, cells in itertools.islice(_lines(text, name, separator, False, strict=False), HEADER_WITHIN):
        names = [cell.strip().strip('"') for cell in cells]
        # Excel's own line, which names the separator.
        if any(names) and not (line == 1 and text.startswith("sep=")):
            padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:] if cell)
            rows.append(_Header(line, separator, names, padded, follows_a_gap))
        follows_a_gap = not any(names)
    return rows


def _widest_with_key(tables: dict[str, list[_Header]], key: str) -> _Header | None:
    wanted = {key.casefold(), "key"} if key == "id" else {key.casefold()}
    rows = [row for table in tables.values() for row in table]
    found = [row for row in rows if not wanted.isdisjoint(each.casefold() for each in row.names)]
    return max(found, key=lambda row: (row.width, -row.line), default=None)


def _without_key(tables: dict[str, list[_Header]], promised: str) -> _Header:
    """With the separator that gives most rows as many cells as the header has."""
    best, best_score = _of_a_lone_column(tables[promised]), (0, 0)
    for rows in tables.values():
        if header := _below_titles(rows):
            fitting = sum(row.line >= header.line and len(row.names) == len(header.names) for row in rows)
            # One row alone is more likely a case that happens to hold the separator.
            if (fitting > 1 or header is rows[0]) and (fitting, header.width) > best_score:
                best, best_score = header, (fitting, header.width)
    return best


def _of_a_lone_column(rows: list[_Header]) -> _Header:
    """Here a title is no narrower than the header. It is a comment, or has several words and a gap below it."""
    rows = [row for row in rows if not row.names[0].startswith("#")] or rows
    if not rows[0].names[0].isidentifier():
        for row in rows[1:4]:
            if row.follows_a_gap and row.width == 1 and row.names[0].isidentifier():
                return row
    return rows[0]


def _below_titles(rows: list[_Header]) -> _Header | None:
    """The first row of several names. None where the separator makes no table."""
    for position, row in enumerate(rows):
        below = rows[position + 1 : position + 2]
        is_title = any(each.follows_a_gap and each.has_only_names and each.width > row.width for each in below)
        if row.width > 1 and not is_title:
            if row.has_only_names or (position == 0 and not any(each.width > row.width for each in below)):
                return row
            # Past the first row, what holds more than names is a case, as in a lone column of questions.
            if not any(each.width > row.width or each.follows_a_gap for each in below):
                return None
    return None


def _row(header: list[str], cells: list[str], where: str, separator: str) -> Row:
    pairs = list(itertools.zip_longest(header, cells))
    for position, (heading, cell) in enumerate(pairs, 1):
        if heading and cell is None:
            raise UsageError(f"{where}: the row ends before the column {heading!r}. Fill it in, or delete the row.")
        if not heading and cell and cell.strip() and position > 1:
            raise UsageError(f"{where}: {cell[:40]!r} is under no heading. Quote a value that holds {separator!r}.")
    return Row({heading: cell for heading, cell in pairs if heading})
