"""`load_cases`: a file of cases, in any of the formats."""

import gzip
import hashlib
import itertools
import json
import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fairtrial.authoring.case_documents import json_rows, yaml_rows
from fairtrial.authoring.case_tables import table_rows
from fairtrial.authoring.decoding import decoded
from fairtrial.authoring.options import MOST_ATTEMPTS
from fairtrial.core.answers import note_cases_file
from fairtrial.core.callers import from_caller
from fairtrial.core.errors import UsageError

FILE_LIMIT = 128 * 2**20
_READERS = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], json_rows),
    **dict.fromkeys([".yaml", ".yml"], yaml_rows),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], table_rows),
}


def load_cases(
    path: str | os.PathLike[str], key: str | None = None, *, encoding: str | None = None
) -> list[dict[str, Any]]:
    """Read JSON, JSON Lines, YAML, CSV or TSV, gzipped or not. The field `key` becomes each case's "key".

    Without `key` it is the field "id" or "key". Where the cases have neither, each key comes from the case's content.
    """
    if key is not None and not (isinstance(key, str) and key.strip()):
        raise UsageError(f"key must be the name of a field, not {key!r}.")
    file, name = from_caller(path), os.fspath(path)
    reader = _READERS.get(Path(file.name.lower().removesuffix(".gz")).suffix)
    if reader is None:
        raise UsageError(f"{name}: a cases file must end in {', '.join(_READERS)}, or in one of those and .gz.")
    note_cases_file(file)
    text = decoded(_read(file, name), name, encoding, ', or name its encoding, as in encoding="cp1252"')
    rows = _checked(reader(text.removeprefix("\ufeff"), name, key), name)
    if key is None and not any("id" in row or "key" in row for _, row in rows):
        return _keyed_by_content(row for _, row in rows)
    return list(_keyed(rows, name, key or "id"))


def _read(file: Path, name: str) -> bytes:
    data = bytearray()
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else open(file, "rb") as stream:
            while chunk := stream.read(2**20):
                data += chunk
                if len(data) > FILE_LIMIT:
                    raise UsageError(f"{name} holds more than {FILE_LIMIT >> 20} MiB. Split it, or move data to files.")
    except FileNotFoundError:
        raise UsageError(f"The cases file {name} does not exist (looked for {file}).") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{name} cannot be read: {error}") from None
    return bytes(data)


def _checked(found: Iterable[tuple[int, Any]], name: str) -> list[tuple[int, Any]]:
    rows = list(itertools.islice(found, MOST_ATTEMPTS + 1))
    if not rows:
        raise UsageError(f"{name} holds no cases.")
    if len(rows) > MOST_ATTEMPTS:
        raise UsageError(f"{name}:{rows[-1][0]}: a file may hold at most {MOST_ATTEMPTS:,} cases.")
    for line, row in rows:
        if not isinstance(row, Mapping):
            raise UsageError(f"{name}:{line}: a case must be a mapping of names to values, not {type(row).__name__}.")
        if not row:
            raise UsageError(f"{name}:{line}: this case is empty.")
    return rows


def _keyed_by_content(rows: Iterable[Any]) -> list[dict[str, Any]]:
    """A case keeps its key when rows move or others are added, so that runs stay comparable. A repeat gets -2, -3..."""
    seen: Counter[str] = Counter()
    cases = []
    for row in rows:
        fields = sorted((str(name).casefold(), _as_cell(value)) for name, value in row.items())
        filled = [field for field in fields if field[1]]
        key = hashlib.sha256(json.dumps(filled).encode()).hexdigest()[:12]
        seen[key] += 1
        case = row.copy()
        case["key"] = key if seen[key] == 1 else f"{key}-{seen[key]}"
        cases.append(case)
    return cases


def _as_cell(value: Any) -> str:
    """The same whichever format the value came in, though a table has only text."""
    if value is None:
        return ""
    if isinstance(value, dict):
        return json.dumps(sorted((str(name), _as_cell(item)) for name, item in value.items()))
    if isinstance(value, list | tuple):
        return json.dumps(list(map(_as_cell, value)))
    if isinstance(value, set):
        return json.dumps(sorted(map(_as_cell, value)))
    text = unicodedata.normalize("NFC", str(value).strip())
    return text.lower() if text.lower() in ("true", "false") else text


def _keyed(rows: Iterable[tuple[int, Any]], name: str, key: str) -> Iterable[dict[str, Any]]:
    lines: dict[str, int] = {}
    for line, row in rows:
        where = f"{name}:{line}"
        value = row.get(key, row.get("key") if key == "id" else None)
        if type(value) not in (str, int) or not str(value).strip():
            has = f"is {value!r}" if key in row else f"is missing (the case has {', '.join(map(str, row))})"
            raise UsageError(f"{where}: {key!r} must name the case, and {has}. load_cases(key=...) picks the field.")
        text = str(value).strip()
        if str(row.get("key", text)).strip() != text:
            raise UsageError(f'{where}: the field "key" would be overwritten by {key!r}. Rename it, or use key="key".')
        if text in lines:
            raise UsageError(f"{where}: the key {text!r} was already used on line {lines[text]}.")
        lines[text] = line
        case = row.copy()
        case["key"] = text
        yield case
