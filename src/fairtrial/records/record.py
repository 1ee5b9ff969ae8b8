"""Finds stored runs and reads them."""

import os
import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Usage
from fairtrial.records.format import (
    FORMAT,
    Analysed,
    Attempt,
    Began,
    Ended,
    Entry,
    Limits,
    Reads,
    Repeated,
    Spent,
    StoredCell,
    StoredEvaluation,
    StoredPlan,
)

_ENTRY = msgspec.json.Decoder(Entry)
_BLANK = Attempt.empty("", None, 1, "skipped")


class _Version(msgspec.Struct):
    format: int


class Record(msgspec.Struct):
    folder: Path
    plan: StoredPlan
    attempts: dict[int, Attempt] = {}
    spent: dict[str, Usage] = {}
    reads: list[tuple[str, str, str]] = []
    """In format 1."""
    damaged_lines: list[int] = []
    seconds: float = 0
    counted_to: float = 0
    """The time up to which `seconds` has been counted."""
    limits: Limits | None = None
    concurrency: int = 0
    ended: Ended | None = None
    """None while the run goes on, or when it was killed."""
    repeated: list[str] = []
    analysis: Analysed | None = None
    _places: list[tuple[StoredEvaluation, StoredCell]] = []

    @property
    def root(self) -> Path:
        return self.folder.parents[2]

    def may_have_written(self, file: Path) -> bool:
        """It was last changed while the run went on."""
        try:
            changed = file.stat().st_ctime_ns
            began, ended = ((self.folder / name).stat().st_mtime_ns for name in ("plan.json", "journal.jsonl"))
        except OSError:
            return False
        return began <= changed <= ended

    def place_of(self, number: int) -> tuple[StoredEvaluation, StoredCell]:
        """The numbers past the plan's size are those of reruns, in the same order."""
        if not self._places:
            self._places = [(each, cell) for each in self.plan.evaluations for cell in each.cells]
        last = self._places[-1][1]
        number = (number - 1) % (last.first + last.size - 1) + 1
        return self._places[bisect_right(self._places, number, key=lambda place: place[1].first) - 1]

    def add(self, entry: Entry) -> None:
        """The journal's next line."""
        match entry:
            case Attempt():
                self.add_attempt(entry.number, entry)
            case Spent():
                self.spent[entry.by] = self.spent.get(entry.by, Usage()) + entry.usage
            case Reads():
                self.reads += entry.edges
            case Began():
                self.counted_to, self.limits, self.concurrency = entry.time, entry.limits, entry.concurrency
                self.ended = self.analysis = None
            case Ended():
                self.ended = entry
                self._count_time(entry.time)
            case Repeated():
                self.repeated = entry.keys
            case Analysed():
                self.analysis = entry

    def add_attempt(self, number: int, attempt: Attempt) -> None:
        self.attempts[number] = attempt
        if attempt.carried_from is None and attempt.ended:
            self._count_time(attempt.ended)

    def _count_time(self, time: float) -> None:
        if time > self.counted_to:
            # Unless the line that began it is damaged.
            self.seconds += time - self.counted_to if self.counted_to else 0
            self.counted_to = time


def runs_folder(root: Path) -> Path:
    return root / ".fairtrial" / "runs"


def run_ids(root: Path) -> list[str]:
    """Oldest first."""
    folder = runs_folder(root)
    return sorted(name for name in os.listdir(folder) if name[0].isdigit()) if folder.is_dir() else []


def find_run(root: Path, name: str) -> Path:
    """By id, unique prefix, `latest` or `latest~N`."""
    ids = run_ids(root)
    if not ids:
        raise UsageError(f"There are no runs in {root} yet. Start one with: fairtrial run")
    if match := re.fullmatch(r"latest(?:~(\d{1,9}))?", name):
        if (back := int(match[1] or 0)) >= len(ids):
            raise UsageError(f"There is no {name}: the oldest run is latest~{len(ids) - 1}.")
        return runs_folder(root) / ids[-1 - back]
    found = [each for each in ids if each.startswith(name)]
    if len(found) == 1:
        return runs_folder(root) / found[0]
    problem = f"{name!r} fits {len(found)} runs:" if found else f"No run starts with {name!r}. The newest are:"
    raise UsageError("\n  ".join([problem, *(found[-20:] or ids[-5:])]))


def read_plan(folder: Path) -> StoredPlan:
    try:
        data = (folder / "plan.json").read_bytes()
        if msgspec.json.decode(data, type=_Version).format > FORMAT:
            raise UsageError(f"The run {folder.name} was written by a newer fairtrial. Upgrade to open it.")
        return msgspec.json.decode(data, type=StoredPlan)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise UsageError(f"The run {folder.name} has a damaged plan.json: {error}") from None


def entries(folder: Path) -> Iterator[Entry | None]:
    """None stands for a damaged line."""
    path = folder / "journal.jsonl"
    if not path.exists():
        raise UsageError(f"The run {folder.name} has lost its journal.jsonl.")
    with path.open("rb") as journal:
        for line in journal:
            # A last line with no end was torn by a kill or a full disk, and was never reported.
            if line.endswith(b"\n"):
                try:
                    yield _ENTRY.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    yield None


def read_record(folder: Path, *, brief: bool = False) -> Record:
    """A damaged line costs only itself. `brief` keeps of each attempt only what rates, scores and costs need."""
    record = Record(folder, read_plan(folder))
    for number, entry in enumerate(entries(folder), 1):
        try:
            if entry is None:
                raise ValueError
            if brief and isinstance(entry, Attempt):
                _shorten(entry)
            record.add(entry)
        except ValueError:
            record.damaged_lines.append(number)
    return record


def _shorten(attempt: Attempt) -> None:
    """Even empty values are shared, since they would be half of what is left."""
    attempt.assertions, attempt.turns, attempt.observations = _BLANK.assertions, _BLANK.turns, _BLANK.observations
    attempt.case = attempt.case and sys.intern(attempt.case)
    if attempt.usage == _BLANK.usage:
        attempt.usage = _BLANK.usage
    if attempt.scores == _BLANK.scores:
        attempt.scores = _BLANK.scores
