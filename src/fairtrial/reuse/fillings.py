"""The files that a program or an extension makes or adds to during a run, which no audit event tells of."""

import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from fairtrial.core.remains import CLOCK_TICK_NS
from fairtrial.core.trees import digest
from fairtrial.records.sittings import Use
from fairtrial.reuse.files import Files
from fairtrial.reuse.places import may_be_a_log

_NAMED_AS_A_LOG = re.compile(r"log|call|count|trace|event|invocation|attempt|runs|\.out$|\.jsonl$", re.I)


class Fillings:
    def __init__(self, files: Files, note: Callable[[Use, str, str], None]) -> None:
        self._files, self._note = files, note
        self.has_program = False
        """Until one has started, every write in the project is heard."""
        self._looked_at: dict[str, int] = {}
        """When each place was last looked at."""
        self._found: dict[str, tuple[int, str]] = {}
        """The size and digest that each file had."""
        self._next_look = 0.0

    def follow(self, place: str) -> dict[str, str]:
        """One outside the project. Returns the digests of the files that are there now, by name."""
        self._looked_at[place] = _a_tick_ago()
        name, digests = self._files.name_of(place), {}
        for rest, found in self._files.of_outside(place).items():
            digests[name + rest] = found
            with suppress(OSError):
                self._found.setdefault(name + rest, (os.path.getsize(place + rest), found))
        return digests

    def follow_logs(self, project: Mapping[str, str]) -> None:
        """A program may keep its log in the project too. It is given the digests of the project's files."""
        self._looked_at[str(self._files.root)] = _a_tick_ago()
        for name, found in project.items():
            if may_be_a_log(name):
                with suppress(OSError):
                    self._found[name] = (os.path.getsize(self._files.root / name), found)

    def look_if_due(self) -> None:
        """As the run goes on, so that a kill does not leave a log looking like an input."""
        began = time.monotonic()
        if began >= self._next_look:
            self.look()
            # Large folders are looked at less often, to keep this to a fiftieth of the time.
            self._next_look = began + 50 * (time.monotonic() - began)

    def look(self) -> None:
        """What is new or was added to. What changes in another way is a database, or was edited meanwhile."""
        for path, moment in list(self._looked_at.items()):
            is_project = path == str(self._files.root)
            if is_project and not self.has_program:
                continue
            self._looked_at[path] = _a_tick_ago()
            for name in self._files.touched_since(moment, path):
                # A prompt that the user adds a line to meanwhile has only grown as well.
                if is_project and not (may_be_a_log(name) and _NAMED_AS_A_LOG.search(os.path.basename(name))):
                    continue
                if not may_be_a_log(name) and name not in self._found:
                    self._note("filled", name, self._files.of_outside(name).get("", ""))
                elif may_be_a_log(name) and self._has_only_grown(name):
                    self._found.pop(name, None)
                    self._note("filled", name, "")

    def _has_only_grown(self, name: str) -> bool:
        if name not in self._found:
            return True
        size, before = self._found[name]
        with suppress(OSError):
            if os.path.getsize(path := self._files.root / name) > size:
                # One that was known only by its size and time is not opened now either.
                if not before.isalnum():
                    return True
                with open(path, "rb") as file:
                    return digest(file.read(size)) == before
        return False


def _a_tick_ago() -> int:
    return time.time_ns() - CLOCK_TICK_NS
