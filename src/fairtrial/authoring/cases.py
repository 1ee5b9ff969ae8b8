"""`load_cases`: a file of cases, in any of the formats."""

import gzip
import os
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fairtrial.authoring.case_documents import json_rows, yaml_rows
from fairtrial.authoring.case_tables import table_rows
from fairtrial.authoring.decoding import decoded
from fairtrial.authoring.options import MOST_ATTEMPTS
from fairtrial.core.callers import from_caller
from fairtrial.core.errors import UsageError

FILE_LIMIT = 128 * 2**20
_READERS = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], json_rows),
    **dict.fromkeys([".yaml", ".yml"], yaml_rows),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], table_rows),
}


def load_cases(path: str | os.PathLike[str], key: str = "id", *, encoding: str | None = None) -> list[dict[str, Any]]:
    """Read JSON, JSON Lines, YAML, CSV or TSV, gzipped or not. The field `key` becomes each case's "key"."""
    file, name = from_caller(path), os.fspath(path)
    reader = _READERS.get(Path(file.name.lower().removesuffix(".gz")).suffix)
    if reader is None:
        raise UsageError(f"{name}: a cases file must end in {', '.join(_READERS)}, or in one of those and .gz.")
    text = decoded(_read(file, name), name, encoding, ', or name its encoding, as in encoding="cp1252"')
    cases = list(_keyed(reader(text.removeprefix("\ufeff"), name, key), name, key))
    if not cases:
        raise UsageError(f"{name} holds no cases.")
    return cases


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


def _keyed(rows: Iterable[tuple[int, Any]], name: str, key: str) -> Iterable[dict[str, Any]]:
    lines: dict[str, int] = {}
    for line, row in rows:
        where = f"{name}:{line}"
        if not isinstance(row, Mapping):
            raise UsageError(f"{where}: a case must be a mapping of names to values, not {type(row).__name__}.")
        value = row.get(key, row.get("key") if key == "id" else None)
        if type(value) not in (str, int) or not str(value).strip():
            has = f"is {value!r}" if key in row else f"is missing (the case has {', '.join(map(str, row))})"
            raise UsageError(f"{where}: {key!r} must name the case, and {has}. load_cases(key=...) picks the field.")
        text = str(value).strip()
        if str(row.get("key", text)).strip() != text:
            raise UsageError(f'{where}: the field "key" would be overwritten by {key!r}. Rename it, or use key="key".')
        if text in lines:
            raise UsageError(f"{where}: the key {text!r} was already used on line {lines[text]}.")
        if len(lines) >= MOST_ATTEMPTS:
            raise UsageError(f"{where}: a file may hold at most {MOST_ATTEMPTS:,} cases.")
        lines[text] = line
        case = row.copy()  # type: ignore[attr-defined]
        case["key"] = text
        yield case
