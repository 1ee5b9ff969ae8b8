"""The SQLite index of all runs. The journals are the truth, so it may be deleted at any time."""

import itertools
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Usage
from fairtrial.records.format import Attempt, StoredCell
from fairtrial.records.identities import body_digest, fingerprint, starts_afresh, work_digest
from fairtrial.records.record import Record, read_record, run_ids, runs_folder
from fairtrial.results.briefs import brief_of, brief_verdict
from fairtrial.results.outlines import outline_of
from fairtrial.results.shapes import CellResult, RunResult
from fairtrial.results.verdict import verdict_of

VERSION = 10
T = TypeVar("T")
_MOST_VALUES = 999
"""In one statement. SQLite has always allowed this many."""


def read_index(
    root: Path,
    question: Callable[[sqlite3.Connection], T],
    *,
    write: bool = True,
    newest: tuple[Record, RunResult] | None = None,
) -> T:
    """Up to date with the journals. `newest` saves reading a run that the caller has just read.

    Without `write`, or on a disk that takes no more, whatever is missing is added to a copy in memory.
    """
    try:
        with _opened(root, write, newest) as index:
            return question(index)
    except sqlite3.DatabaseError as error:
        # Damage shows only when the page that has it is read.
        if not is_damage(error):
            raise
    with suppress(OSError):
        (root / ".fairtrial" / "index.sqlite").unlink()
    with _opened(root, True, newest) as index:
        return question(index)


def read_brief(root: Path, run: str, part: Literal["brief", "verdict"], kind: type[T]) -> T | None:
    """None unless the index has the run as it is now. It reads nothing else, and writes nothing."""
    address = f"{(root / '.fairtrial' / 'index.sqlite').as_uri()}?mode=ro"
    question = f"SELECT {part} FROM brief_rows JOIN runs ON id = run WHERE run = ? AND stamp = ?"
    with suppress(sqlite3.Error, OSError, ValueError), closing(sqlite3.connect(address, uri=True)) as database:
        if database.execute("PRAGMA user_version").fetchone()[0] == VERSION:
            for [brief] in database.execute(question, [run, _stamp(f"{runs_folder(root)}/{run}")]):
                return msgspec.json.decode(brief, type=kind)
    return None


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def _opened(root: Path, write: bool, newest: tuple[Record, RunResult] | None) -> Iterator[sqlite3.Connection]:
    path, stamps = root / ".fairtrial" / "index.sqlite", _stamps(root)
    database = None
    if stamps and (write or path.exists()):
        database = _open_file(path, write)
    if database and write:
        with suppress(sqlite3.Error):
            _update(database, root, stamps, newest)
    if not database or _outdated(database, stamps):
        copy = sqlite3.connect(":memory:")
        if database:
            database.backup(copy)
            database.close()
        else:
            _create(copy)
        _update(database := copy, root, stamps, newest)
    with closing(database):
        yield database


def _open_file(path: Path, write: bool) -> sqlite3.Connection | None:
    for last_try in (False, True):
        with suppress(sqlite3.Error):
            database = sqlite3.connect(f"{path.as_uri()}?mode={'rwc' if write else 'ro'}", uri=True, timeout=60)
            database.execute("PRAGMA synchronous = OFF")
            if write and not database.execute("PRAGMA user_version").fetchone()[0]:
                _create(database)
            if database.execute("PRAGMA user_version").fetchone()[0] == VERSION:
                _outdated(database, {})
                return database
        if not write or last_try:
            break
        with suppress(OSError):
            path.unlink()
    return None


def _create(database: sqlite3.Connection) -> None:
    # Two runs may both find it missing.
    schema = Path(__file__).with_name("index.sql").read_text()
    for kind in ("TABLE", "INDEX", "VIEW"):
        schema = schema.replace(f"CREATE {kind} ", f"CREATE {kind} IF NOT EXISTS ")
    database.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {VERSION}; COMMIT;")


def _stamps(root: Path) -> dict[str, str]:
    """They tell whether the index has each journal as it is now."""
    stamps, folder = {}, runs_folder(root)
    for run in run_ids(root):
        with suppress(OSError):
            stamps[run] = _stamp(f"{folder}/{run}")
    return stamps


def _stamp(run: str) -> str:
    facts = os.stat(f"{run}/journal.jsonl")
    return f"{facts.st_size} {facts.st_mtime_ns}"


def _outdated(database: sqlite3.Connection, stamps: dict[str, str]) -> set[str]:
    return {run for run, _ in set(database.execute("SELECT id, stamp FROM runs")) ^ stamps.items()}


def _update(
    database: sqlite3.Connection, root: Path, stamps: dict[str, str], newest: tuple[Record, RunResult] | None
) -> None:
    if not _outdated(database, stamps):
        return
    with database:
        database.execute("BEGIN IMMEDIATE")
        for run in sorted(_outdated(database, stamps)):
            for table in ("attempt_rows", "failure_rows", "score_rows", "mean_rows"):
                database.execute(f"DELETE FROM {table} WHERE cell_id IN (SELECT id FROM cells WHERE run = ?)", [run])
            for table in ("cells", "remarks", "outline_rows", "brief_rows"):
                database.execute(f"DELETE FROM {table} WHERE run = ?", [run])
            database.execute("DELETE FROM runs WHERE id = ?", [run])
            if newest and newest[1].id == run:
                _add(database, run, stamps[run], *newest)
            elif run in stamps:
                try:
                    record = read_record(runs_folder(root) / run)
                except UsageError:
                    # One damaged run must not hide the others. `show` says what is wrong with it.
                    database.execute(
                        "INSERT INTO runs (id, status, stamp) VALUES (?, 'damaged', ?)", [run, stamps[run]]
                    )
                else:
                    _add(database, run, stamps[run], record, verdict_of(record))


def _add(database: sqlite3.Connection, run: str, stamp: str, record: Record, result: RunResult) -> None:
    counts, usage = result.counts, result.usage + result.judge_usage
    about = (run, result.created, result.kind, result.status, result.stopped_by, result.seconds)
    totals = (counts.passed, counts.failed, counts.infra_error, counts.total, usage.total_tokens, usage.usd)
    reuse = (stamp, result.failed_in, starts_afresh(record.plan.request))
    is_pull_request = bool(record.plan.origin and record.plan.origin.is_pull_request)
    row = (*about, *totals, *reuse, result.commit, result.branch, result.dirty, is_pull_request)
    database.execute(f"INSERT INTO runs VALUES (?{',?' * (len(row) - 1)})", row)
    briefs = map(msgspec.json.encode, (brief_of(record, result), brief_verdict(result)))
    database.execute("INSERT INTO brief_rows VALUES (?,?,?)", (run, *briefs))
    if origin := record.plan.origin:
        outline = msgspec.json.encode(outline_of(record.plan)).decode()
        paths = map(json.dumps, (origin.untracked, origin.modified))
        database.execute("INSERT INTO outline_rows VALUES (?,?,?,?)", (run, *paths, outline))
    remarks = ((run, each.key, each.rule, each.evaluation, each.text) for each in result.remarks)
    database.executemany("INSERT INTO remarks VALUES (?,?,?,?,?)", remarks)
    for stored, evaluation in zip(record.plan.evaluations, result.evaluations, strict=True):
        for planned, cell in zip(stored.cells, evaluation.cells, strict=True):
            _add_cell(database, run, evaluation.id, planned, cell)


def _add_cell(database: sqlite3.Connection, run: str, evaluation: str, planned: StoredCell, cell: CellResult) -> None:
    ran = [each for each in cell.attempts if each.counted and not (each.carried_from or each.regraded_from)]
    seconds = sum(each.seconds for each in ran) / len(ran) if ran else None
    spent = sum(filter(None, (usage for each in ran for usage in (each.usage, each.judge_usage))), Usage())
    # One that crashed before it spent anything says nothing of the price.
    priced = sum(bool(each.usage or not each.error) for each in ran)
    usd = (spent.usd if spent else 0) if priced else None
    about = (run, evaluation, cell.key, cell.experiment, cell.agent, cell.model, cell.environment, cell.outcome)
    counts = (cell.counts.passed, cell.counts.failed, cell.counts.infra_error, len(ran))
    inputs = (fingerprint(planned.inputs, planned.sources), json.dumps(planned.inputs))
    reuse = (work_digest(planned), body_digest(planned))
    values = (*about, *counts, seconds, *inputs, *reuse, usd and usd / priced)
    cell_id = database.execute(f"INSERT INTO cells VALUES (NULL{',?' * len(values)})", values).lastrowid
    _add_attempts(database, cell_id, planned, range(planned.first, planned.first + planned.size), cell.attempts)
    _add_attempts(database, cell_id, planned, [each.number for each in cell.reruns], cell.reruns)
    _add_scores(database, cell_id, cell)
    failures = (
        (cell_id, attempt.number, each.matcher, each.label, each.at, each.message)
        for attempt in cell.attempts
        if attempt.outcome == "fail" and not attempt.carried_from
        for each in attempt.assertions
        if each.status == "failed"
    )
    database.executemany("INSERT INTO failure_rows VALUES (?,?,?,?,?,?)", failures)


def _add_scores(database: sqlite3.Connection, cell_id: int | None, cell: CellResult) -> None:
    if not cell.scores:
        return
    means = (
        (cell_id, name, each.mean, *(each.interval or (None, None)), each.n, each.missing, each.better)
        for name, each in cell.scores.items()
    )
    database.executemany("INSERT INTO mean_rows VALUES (?,?,?,?,?,?,?,?)", means)
    values = (
        (cell_id, attempt.number, name, (attempt.scores or {}).get(name))
        for attempt in cell.attempts
        if attempt.counted
        for name in cell.scores
    )
    database.executemany("INSERT INTO score_rows VALUES (?,?,?,?)", values)


def _add_attempts(
    database: sqlite3.Connection,
    cell_id: int | None,
    planned: StoredCell,
    numbers: Iterable[int],
    attempts: list[Attempt],
) -> None:
    def column(field: str) -> list[Any]:
        return list(map(attrgetter(field), attempts))

    if not attempts:
        return
    cases = column("case")
    columns: dict[str, list[Any]] = {
        "number": list(numbers),
        "case_key": cases,
        "case_digest": list(map((planned.cases or {}).get, cases)),
        "cause": [error and error.cause for error in column("error")],
        "tokens": column("usage.total_tokens"),
        "usd": column("usage.usd"),
        "observations": [json.dumps(each) if each else None for each in column("observations")],
    }
    for name in ("n", "outcome", "seconds", "tool_calls", "carried_from", "regraded_from", "rerun_of"):
        columns[name] = column(name)
    # sqlite3 takes several times as long over None as over any other value, and most columns hold nothing else.
    columns = {name: values for name, values in columns.items() if any(values) or values.count(None) < len(values)}
    insert = f"INSERT INTO attempt_rows (cell_id, {', '.join(columns)}) VALUES "
    row = f"({cell_id}{', ?' * len(columns)})"
    values = itertools.chain.from_iterable(zip(*columns.values(), strict=True))
    # Many rows in one statement take half the time.
    while batch := list(itertools.islice(values, _MOST_VALUES - _MOST_VALUES % len(columns))):
        database.execute(insert + ",".join([row] * (len(batch) // len(columns))), batch)
