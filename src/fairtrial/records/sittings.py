"""What the process of one sitting started from, and what it was seen to use. Each resume is another sitting.

It is kept apart from the journal, so that damage to a line there costs one attempt and not all.
"""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from fairtrial.core.answers import is_within
from fairtrial.core.turns import Data

Use = Literal[
    "read",
    "read back",  # After the process wrote it.
    "loaded",  # Read by an eval file as it loaded.
    "checked",  # Read by a body.
    "judged",  # Read by a judge.
    "written",
    "listed",
    "imported",  # After the project had loaded.
    "program",  # One was started, so reads may have gone unheard.
    "started",  # That program, by its name on PATH.
    "commit",  # The project's, when that program was git, and that of each branch or tag that it was given.
    "packages",  # Those of node_modules and other virtual environments, which such a program could load.
    "node package",  # Node imported one.
    "given",  # A file or a folder outside the project, which such a program or an extension may have read.
    "found",  # A file that was there.
    "filled",  # A file that they made there, or a log that they added to.
    "made",  # A folder.
    "moved",  # It was changed during the run, and not by the process.
    "built",  # A file or a part of an environment, as an experiment's setup left it.
    "edited",  # An environment, whose files were edited before it was built.
]
Sighting = tuple[Use, str, str]
"""With the file's name, and its digest at the time. A name in the project is a path from its root."""


class Module(Data, omit_defaults=True):
    source: str
    code: str = ""
    """A digest that comments and layout do not change."""
    effects: str | None = None
    """Of the statements that may change something outside it. Empty when it has none, and None if not known."""
    lines: list[int] = []
    """A checksum of each line, by which a recorded assertion is found again."""


class Snapshot(Data, omit_defaults=True):
    root: str
    modules: dict[str, Module]
    """The user's, as they were loaded with the project."""
    is_broad: bool = False
    """False when nothing in the run could depend on the rest, which is then empty."""
    may_be_adopted: bool = False
    """Otherwise a large file is known by its size and time, and a module by its bytes."""
    files: dict[str, str] = {}
    variables: dict[str, str] = {}
    packages: dict[str, str] = {}


class Sitting:
    def __init__(self, snapshot: Snapshot, sightings: Sequence[Sighting]) -> None:
        self.snapshot, self.count = snapshot, len(sightings)
        self._seen: dict[Use, dict[str, set[str]]] = {}
        for use, name, digest in sightings:
            self._seen.setdefault(use, {}).setdefault(name, set()).add(digest)

    def seen(self, use: Use) -> dict[str, set[str]]:
        """By name, the digests that it had."""
        return self._seen.get(use, {})

    def may_have_written(self, name: str) -> bool:
        """A program or an extension writes unheard. That shows in a file that differed from one read to another."""
        if is_within(name, self.seen("written")) or name in self.seen("moved"):
            return True
        start = self.snapshot.files.get(name)
        if start is None and self.seen("program"):
            return True
        return len({*self.seen("checked").get(name, ()), *filter(None, [start])}) > 1

    @cached_property
    def may_have_made_files(self) -> bool:
        """Other than by adding to a log."""
        writes = self.seen("written").values()
        return bool(self.seen("program") or self.seen("moved")) or any(how != {"appended"} for how in writes)


def _path(run: Path, number: int) -> Path:
    return run / f"inputs-{number}.jsonl"


def add_sitting(run: Path, snapshot: Snapshot) -> int:
    """Returns its number."""
    number = 1 + max((int(path.stem.rpartition("-")[2]) for path in run.glob("inputs-*[0-9].jsonl")), default=0)
    _path(run, number).write_bytes(msgspec.json.encode(snapshot) + b"\n")
    return number


def add_sightings(run: Path, number: int, sightings: Sequence[Sighting]) -> None:
    path = _path(run, number)
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(msgspec.json.encode(sightings) + b"\n")
    except OSError:
        # Half a line would spoil the next one, should the disk have room again.
        os.truncate(path, size)
        raise


def read_sitting(run: Path, number: int) -> Sitting | None:
    """None when it is missing or damaged."""
    try:
        # What follows the last line's end was torn by a kill, before any attempt that depends on it was recorded.
        first, *others, _ = _path(run, number).read_bytes().split(b"\n")
        sightings = [each for line in others for each in msgspec.json.decode(line, type=list[Sighting])]
        return Sitting(msgspec.json.decode(first, type=Snapshot), sightings)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
