"""`history` and `query`."""

import sqlite3
import time
from itertools import islice
from pathlib import Path
from typing import Any

from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line
from fairtrial.core.values import plain
from fairtrial.reporting.styles import Styled, table, word
from fairtrial.reporting.terminal import Terminal
from fairtrial.reporting.words import amount
from fairtrial.results.index import is_damage, read_index

MOST_ROWS = 100_000
QUERY_SECONDS = 60
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_RUNS = """
    SELECT id AS run, kind, status, passed, failed, infra_errors AS infraErrors, planned,
           round(seconds, 1) AS seconds, tokens, round(usd, 4) AS usd, commit_id AS "commit", branch
    FROM runs ORDER BY id DESC LIMIT :limit"""
_CELLS = """
    SELECT run, evaluation, coalesce(experiment || ': ', '') || cell AS cell, outcome, passed, failed,
           infra_errors AS infraErrors, executed, id AS scores
    FROM cells WHERE instr(evaluation, :text) ORDER BY run DESC, id LIMIT :limit"""
_SCORES = "SELECT name, mean, low, high, n, missing FROM mean_rows WHERE cell_id = ?"


def history(terminal: Terminal, root: Path, text: str | None, limit: int) -> int:
    columns, rows = read_index(root, lambda index: _history(index, text, limit))
    if text and not rows:
        raise UsageError(f"No stored run has an evaluation whose id holds {text!r}.")
    if text and terminal.settings.ui != "json":
        rows = [(*row[:-1], _scores_text(row[-1])) for row in rows]
        if not any(row[-1] for row in rows):
            columns, rows = columns[:-1], [row[:-1] for row in rows]
    if not text and terminal.settings.ui != "json":
        rows = [(*row, commit and commit[:7], branch) for *row, commit, branch in rows]
        if not any(row[-2] for row in rows):
            columns, rows = columns[:-2], [row[:-2] for row in rows]
    _show(terminal, columns, rows, "There are no runs yet.")
    return 0


def _history(index: sqlite3.Connection, text: str | None, limit: int) -> tuple[list[str], list[Any]]:
    columns, rows = _table(index.execute(_CELLS if text else _RUNS, {"text": text, "limit": limit}), limit)
    if text:
        rows = [(*row[:-1], _scores(index, row[-1])) for row in rows]
    return columns, rows


def _scores(index: sqlite3.Connection, cell_id: int) -> dict[str, dict[str, Any]]:
    scores = {}
    for name, mean, low, high, n, missing in index.execute(_SCORES, [cell_id]):
        scores[name] = {"mean": mean, "interval": None if low is None else [low, high], "n": n, "missing": missing}
    return scores


def _scores_text(scores: dict[str, dict[str, Any]]) -> str:
    parts = []
    for name, each in scores.items():
        parts.append(f"{name} {amount(each['mean'])}" + (f" ({each['missing']:,} missing)" if each["missing"] else ""))
    return ", ".join(parts)


def query(terminal: Terminal, root: Path, sql: str) -> int:
    def authorize(action: int, name: str | None, *_: object) -> int:
        allowed = action in _READING or (action == sqlite3.SQLITE_PRAGMA and name in ("table_info", "table_list"))
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    def ask(index: sqlite3.Connection) -> tuple[list[str], list[Any]]:
        deadline = time.monotonic() + QUERY_SECONDS
        names = [name for [name] in index.execute("SELECT name FROM sqlite_master WHERE type != 'index'")]
        index.set_authorizer(authorize)
        index.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        try:
            return _table(index.execute(sql), MOST_ROWS + 1)
        except (sqlite3.Error, ValueError) as error:
            if is_damage(error):
                raise
            hints = {
                "authoriz": "query is read-only.",
                "modify": "query is read-only.",
                "no such table": f"There are: {', '.join(name for name in names if not name.endswith('_rows'))}.",
                "interrupted": f"A query may take {QUERY_SECONDS} seconds.",
            }
            hint = next((text for sign, text in hints.items() if sign in str(error)), "")
            raise UsageError(f"The query failed: {error}. {hint}".strip()) from None

    columns, rows = read_index(root, ask)
    if len(rows) > MOST_ROWS:
        raise UsageError(f"The query gives more than {MOST_ROWS:,} rows. Add a LIMIT.")
    _show(terminal, columns, rows, "No rows.")
    return 0


def _table(cursor: sqlite3.Cursor, most: int) -> tuple[list[str], list[Any]]:
    return [column[0] for column in cursor.description or ()], list(islice(cursor, most))


def _show(terminal: Terminal, columns: list[str], rows: list[Any], when_empty: str) -> None:
    if terminal.settings.ui == "json":
        terminal.document([dict(zip(columns, plain(row), strict=True)) for row in rows])
        return

    def cell(column: str, value: object) -> str | Styled:
        text = "" if value is None else one_line(str(value), 200)
        return word(text) if column in ("status", "outcome") else text

    terminal.show(table(columns, (list(map(cell, columns, row)) for row in rows)) if rows else [when_empty])
