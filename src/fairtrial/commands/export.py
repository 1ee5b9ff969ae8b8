"""`export`: a file for each attempt of a run, with its ATIF trajectory."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.core.errors import RunError, UsageError
from fairtrial.core.events import ModelCall
from fairtrial.core.secrets import mask
from fairtrial.core.text import one_line, plural
from fairtrial.records.artifacts import load_turns
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.records.latest_attempts import LatestAttempts
from fairtrial.records.record import Record, find_run, read_plan
from fairtrial.records.traces import DAMAGE, load_trace_file
from fairtrial.reporting.atif.trajectory import encoded, trajectory_of
from fairtrial.reporting.terminal import Terminal

MOST_NAMED = 5
LONGEST_TITLE = 80


@dataclass
class _Some:
    """Counts all, and remembers only the first few."""

    count: int = 0
    names: list[str] = field(default_factory=list)

    def add(self, name: str) -> None:
        self.count += 1
        if len(self.names) < MOST_NAMED:
            self.names.append(one_line(name))

    def __str__(self) -> str:
        more = self.count - len(self.names)
        return ", ".join(self.names) + (f" and {more:,} more" if more else "")


@dataclass
class _Tally:
    written: int = 0
    already_there: int = 0
    without_turn: int = 0
    damaged_lines: _Some = field(default_factory=_Some)
    damaged: _Some = field(default_factory=_Some)
    in_the_way: _Some = field(default_factory=_Some)


def export(terminal: Terminal, root: Path, name: str, folder: Path) -> int:
    run, has_number, number = name.partition("/")
    run_folder = find_run(root, run)
    record = Record(run_folder, read_plan(run_folder))
    latest, tally = LatestAttempts(record), _Tally()
    for line in latest.damaged_lines:
        tally.damaged_lines.add(str(line))
    attempts: Iterable[Attempt] = latest
    if has_number:
        attempts = [_one_attempt(record, latest, number, tally)]
    elif not latest and not latest.damaged_lines:
        raise UsageError(f"The run {record.plan.id} has no finished attempt.")

    _make_folder(folder)
    for attempt in attempts:
        _export_attempt(record, attempt, folder, tally)
    terminal.show(_summary(tally, folder))
    if problems := _problems(tally):
        raise RunError("\n  ".join(["The export is not complete.", *problems]))
    return 0


def _one_attempt(record: Record, latest: LatestAttempts, number: str, tally: _Tally) -> Attempt:
    if not (number.isdecimal() and len(number) < 10 and int(number) in latest):
        hint = f"To list them: fairtrial trace {record.plan.id}"
        if tally.damaged_lines.count:
            hint = f"Its journal.jsonl is damaged in line {tally.damaged_lines}."
        raise UsageError(f"The run {record.plan.id} has no attempt {number!r}. {hint}")
    # This attempt was found, whatever else the journal has lost.
    tally.damaged_lines = _Some()
    return next(attempt for attempt in latest if attempt.number == int(number))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise UsageError(f"{folder} is not a folder. --atif takes the folder for the trajectories.") from None
    except OSError as error:
        raise UsageError(f"The folder {folder} cannot be made: {error.strerror}.") from None


def _export_attempt(record: Record, attempt: Attempt, folder: Path, tally: _Tally) -> None:
    if not attempt.turns:
        tally.without_turn += 1
        return
    turns, calls = _load(record.root, attempt)
    if not turns:
        tally.damaged.add(f"{attempt.id} ({attempt.artifacts})")
        return
    content = encoded(trajectory_of(record, attempt, turns, calls))
    path = folder / _file_name(record, attempt)
    try:
        _write_new(path, content)
        tally.written += 1
    except FileExistsError:
        if _holds(path, content):
            tally.already_there += 1
        else:
            tally.in_the_way.add(path.name)
    except OSError as error:
        done = plural(tally.written, "file")
        raise RunError(f"{path} cannot be written: {error.strerror}. The export stopped after {done}.") from None


def _load(root: Path, attempt: Attempt) -> tuple[list[TurnRecord], list[ModelCall]]:
    """Nothing when its files are gone or damaged. The journal's brief turns would pass for whole ones."""
    try:
        turns = load_turns(root, attempt)
        # A trace that is short enough for the journal has no model call.
        events = load_trace_file(root, attempt) or []
    except (OSError, ValueError, *DAMAGE):
        return [], []
    return turns, [event for event in events if isinstance(event, ModelCall)]


def _file_name(record: Record, attempt: Attempt) -> str:
    """The run and the number make it unique. The rest is for the reader, in characters that every system takes."""
    evaluation, _ = record.place_of(attempt.number)
    title = mask(f"{evaluation.name} {attempt.case or ''}")
    words = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:LONGEST_TITLE]
    return f"{record.folder.name}-{attempt.number}-{words}".rstrip("-") + ".json"


def _write_new(path: Path, content: bytes) -> None:
    """Raises FileExistsError for anything of that name, a link too."""
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        # Half a file would be in the way of the next export.
        path.unlink(missing_ok=True)
        raise


def _holds(path: Path, content: bytes) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    return path.stat().st_size == len(content) and path.read_bytes() == content


def _summary(tally: _Tally, folder: Path) -> list[str]:
    lines = [f"Wrote {plural(tally.written, 'trajectory file')} to {one_line(str(folder), 1000)}"]
    if tally.already_there:
        lines.append(f"It already had {plural(tally.already_there, 'file')} with the same content.")
    if tally.without_turn:
        lines.append(f"Left out {plural(tally.without_turn, 'attempt')} with no turn, since a trajectory needs a step.")
    return lines


def _problems(tally: _Tally) -> list[str]:
    problems = []
    if tally.damaged_lines.count:
        problems.append(f"journal.jsonl is damaged in line {tally.damaged_lines}, so attempts may be missing.")
    if tally.damaged.count:
        attempts = plural(tally.damaged.count, "attempt")
        problems.append(f"Left out {attempts} whose files are gone or damaged: {tally.damaged}")
    if tally.in_the_way.count:
        files = plural(tally.in_the_way.count, "file")
        problems.append(f"Did not overwrite {files} with other content. Name another folder: {tally.in_the_way}")
    return problems
