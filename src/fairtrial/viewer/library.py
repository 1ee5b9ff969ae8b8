"""A project's runs, each read when a page first needs it and again when it has changed."""

import os
import time
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from fairtrial.core.locks import is_locked
from fairtrial.records.record import find_run, read_record, run_ids, runs_folder
from fairtrial.results.briefs import Brief, BriefVerdict, brief_of, brief_verdict
from fairtrial.results.index import read_brief
from fairtrial.results.verdict import verdict_of
from fairtrial.viewer.open_run import OpenRun

T = TypeVar("T")
MOST_OPEN = 3
LIVE_SECONDS = 0.5
"""A live run that has just been read is taken as it was for this long, since a page asks for several documents."""


class Version(NamedTuple):
    """Of a run's files. Whatever was read from them holds while this is the same."""

    run: str
    journal: tuple[int, int] | None
    plan: tuple[int, int] | None
    """Each file's time and size."""
    is_live: bool


class Library:
    def __init__(self, root: Path, only: OpenRun | None = None) -> None:
        """`only` is the run of an offline page, which is never read again and knows of no later one."""
        self.root, self._only = root, only
        self._open: dict[str, tuple[Version, OpenRun]] = {}
        self._versions: dict[str, Version] = {}
        self._held_until: dict[str, float] = {}
        self._brief = lru_cache(1000)(self._read_brief)
        self._verdict = lru_cache(40)(self._read_verdict)

    def ids(self) -> list[str]:
        """Newest first."""
        return [run for run in reversed(run_ids(self.root)) if not self._only or run <= self._only.id]

    def find(self, name: str) -> str:
        if self._only and name == self._only.id:
            return name
        return find_run(self.root, name).name

    def look_again(self) -> None:
        """Between two calls of this, every run stays as it was, so that one document is of one moment."""
        now = time.monotonic()
        self._held_until = {run: until for run, until in self._held_until.items() if until > now}
        self._versions = {run: self._versions[run] for run in self._held_until}

    def version(self, run: str) -> Version:
        if run not in self._versions:
            folder = runs_folder(self.root) / run
            # The lock comes first, or a run that ends just now would seem to have died.
            is_live = is_locked(folder)
            journal, plan = _time_and_size(folder / "journal.jsonl"), _time_and_size(folder / "plan.json")
            self._versions[run] = Version(run, journal, plan, is_live)
        return self._versions[run]

    def open(self, name: str) -> OpenRun:
        run = self.find(name)
        if self._only and run == self._only.id:
            return self._only
        version = self.version(run)
        known, opened = self._open.pop(run, (None, None))
        if opened is None or known != version:
            record = read_record(runs_folder(self.root) / run)
            opened = OpenRun(record, verdict_of(record), version.is_live and record.ended is None)
            if opened.is_live:
                self._held_until[run] = time.monotonic() + LIVE_SECONDS
        self._open[run] = version, opened
        if len(self._open) > MOST_OPEN:
            del self._open[next(iter(self._open))]
        return opened

    def brief(self, run: str) -> Brief:
        return self._brief(self.version(run))

    def is_live(self, run: str) -> bool:
        return self.version(run).is_live and not self.brief(run).is_finished

    def verdict(self, run: str) -> BriefVerdict:
        return self._verdict(self.version(run))

    def _read_brief(self, version: Version) -> Brief:
        if brief := self._indexed(version, "brief", Brief):
            return brief
        opened = self.open(version.run)
        return brief_of(opened.record, opened.result)

    def _read_verdict(self, version: Version) -> BriefVerdict:
        return self._indexed(version, "verdict", BriefVerdict) or brief_verdict(self.open(version.run).result)

    def _indexed(self, version: Version, part: Literal["brief", "verdict"], kind: type[T]) -> T | None:
        # The index watches only the journal. A plan that is newer than it may have been damaged.
        if not version.plan or not version.journal or version.plan[0] > version.journal[0]:
            return None
        return read_brief(self.root, version.run, part, kind)


def _time_and_size(path: Path) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_mtime_ns, facts.st_size
