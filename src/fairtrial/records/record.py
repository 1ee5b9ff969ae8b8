"""Finds stored runs and reads them."""

import os
import re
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


class _Version(msgspec.Struct):
    format: int


class Record(msgspec.Struct):
    folder: Path
    plan: StoredPlan
    attempts: dict[int, Attempt] = {}
    executed: int = 0
    """Attempts that ran to an end, those that were retried too."""
    spent: dict[str, Usage] = {}
    reads: list[tuple[str, str, str]] = []
    seconds: float = 0
    counted_to: float = 0
    """The time up to which `seconds` has been counted."""
    limits: Limits | None = None
    concurrency: int = 0
    ended: Ended | None = None
    """None while the run goes on, or when it was killed."""
    repeated: list[str] = []
    analysis: Analysed | None = None

    @property
    def root(self) -> Path:
        return self.folder.parents[2]

    def place_of(self, number: int) -> tuple[StoredEvaluation, StoredCell]:
        for evaluation in self.plan.evaluations:
            for cell in evaluation.cells:
                if cell.first <= number < cell.first + cell.size:
                    return evaluation, cell
        raise UsageError(f"The run {self.plan.id} is damaged: its plan has no attempt {number}.")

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
            self.executed += attempt.outcome != "cancelled"
            self._count_time(attempt.ended)

    def _count_time(self, time: float) -> None:
        if time > self.counted_to:
            self.seconds += time - self.counted_to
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
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"The run {folder.name} has a damaged plan.json: {error}") from None


def entries(folder: Path) -> Iterator[Entry]:
    path = folder / "journal.jsonl"
    if not path.exists():
        raise UsageError(f"The run {folder.name} has lost its journal.jsonl.")
    with path.open("rb") as journal:
        for number, line in enumerate(journal, 1):
            # A last line with no end was torn by a kill or a full disk, and was never reported.
            if line.endswith(b"\n"):
                try:
                    yield _ENTRY.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise UsageError(f"{path}:{number} is damaged ({error}). Delete that line to go on.") from None


def read_record(folder: Path) -> Record:
    record = Record(folder, read_plan(folder))
    record.reads += record.plan.loaded
    for entry in entries(folder):
        record.add(entry)
    return record
