"""Runs in format 1 have no sittings. They list what each file imported and read, with digests of another kind."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairtrial.core.trees import digest
from fairtrial.planning.fingerprints import value_digests
from fairtrial.planning.plan import Cell
from fairtrial.records.format import StoredCell
from fairtrial.records.record import Record

_NO_INPUT = {"runs", "description", "labels", "evals", "budget", "concurrency", "include", "analysis"}
_SETTINGS = {"Experiment", "Config", "Profile"}


def changed_files(record: Record, sources: Sequence[str], root: Path) -> Iterator[str]:
    """Among those that these sources led to."""
    edges = [*record.plan.loaded, *(edge for edge in record.reads if not _may_be_its_own(record, edge[1], root))]
    readers = [*sources, "*"]
    for reader in readers:
        for name, before in {(name, before) for asker, name, before in edges if asker == reader}:
            kind, _, path = name.partition(":")
            if name not in readers:
                readers.append(name)
            if kind in ("file", "cases") and _digest_now(root, path) != before:
                yield path


def migrate_agent_digest(old: StoredCell, now: StoredCell, cell: Cell, root: Path) -> None:
    """An experiment's command was digested with the project's path in it."""
    if old.inputs.get("agent") == value_digests(cell.agent.describe(), root)["agent"]:
        old.inputs["agent"] = now.inputs["agent"]


def _may_be_its_own(record: Record, name: str, root: Path) -> bool:
    """Writes were not recorded, so a change of a data file may be the run's own."""
    return not name.endswith(".py") and record.may_have_written(root / name.partition(":")[2])


def _digest_now(root: Path, path: str) -> str:
    try:
        return _source_digest(path, (root / path).read_bytes())
    except OSError:
        return "missing"


def _source_digest(path: str, source: bytes) -> str:
    try:
        if (path.endswith(".py") and b"Experiment(" in source) or path == "fairtrial.config.py":
            return digest(_without_settings(source))
        if path.endswith(".eval.py") and re.search(rb"runs\s*=", source):
            return digest(_without_runs(source))
    except (SyntaxError, ValueError):
        pass
    return digest(source)


def _calls(tree: ast.AST, names: set[str]) -> list[ast.Call]:
    """Of fairtrial's own names. An application may have a Config too."""
    ours: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "fairtrial":
            ours |= names if node.names[0].name == "*" else {each.name for each in node.names if not each.asname}
        elif isinstance(node, ast.ImportFrom):
            ours -= {each.asname or each.name for each in node.names}
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            ours.discard(node.name)
    spellings = tuple(f"{prefix}{name}." for name in names for prefix in ["fairtrial.", *[""] * (name in ours)])
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if f"{ast.unparse(call.func)}.".startswith(spellings)]


def _without_settings(source: bytes) -> str:
    tree = ast.parse(source)
    for call in _calls(tree, _SETTINGS):
        call.keywords = [keyword for keyword in call.keywords if keyword.arg not in _NO_INPUT]
    tree.body = [node for node in tree.body if not (isinstance(node, ast.ImportFrom) and node.module == "fairtrial")]
    return ast.unparse(tree)


def _without_runs(source: bytes) -> bytes:
    lines = source.splitlines(keepends=True)
    for call in _calls(ast.parse(source), {"evaluate", "group"}):
        for value in (keyword.value for keyword in call.keywords if keyword.arg == "runs"):
            if value.lineno == value.end_lineno:
                line = lines[value.lineno - 1]
                lines[value.lineno - 1] = line[: value.col_offset] + line[value.end_col_offset :]
    return b"".join(lines)
