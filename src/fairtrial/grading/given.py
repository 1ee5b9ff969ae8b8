"""What the body itself put into the sandbox, which counts as the evaluation's."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from fairtrial.core import runner_files
from fairtrial.core.diffs import FileChange
from fairtrial.grading.handover import times
from fairtrial.grading.packages import is_installed
from fairtrial.grading.request import as_changes
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.files import Entry


class Prepared:
    """The sandbox as the body's commands left it before the first turn."""

    def __init__(self, entries: dict[str, Entry], files: list[FileChange]) -> None:
        self.entries, self.files = entries, files

    @classmethod
    async def of(cls, box: Box) -> "Prepared":
        """It keeps the tests and the runner's settings, since the agent may change those."""
        snapshot = await Snapshot.of(box)
        paths = [path for path in snapshot.entries if snapshot.is_file(path) and _is_worth_keeping(path)]
        files = []
        async for batch in snapshot.batches(path for path in paths if not snapshot.is_cache(path)):
            for path, content in batch.items():
                files.append(FileChange(path, "added", "file", snapshot.entries[path].mode & 0o777, content))
        return cls(snapshot.entries, files)


def _is_worth_keeping(path: str) -> bool:
    if path.startswith((HOME, ".git/")) or is_installed(path):
        return False
    is_settings = runner_files.is_configuration(path) or posixpath.basename(path) in runner_files.SHARED_FILES
    return is_settings or runner_files.has_test_name(path) or runner_files.may_be_test(path)


class Given:
    def __init__(self, writes: dict[str, tuple[bytes | Path, int]], turns: int, prepared: Prepared | None, box: Box):
        """Each write comes with the number of turns before it."""
        self._prepared = prepared
        self._writes: list[tuple[str, bytes | Path]] = []
        self._early_writes: list[tuple[str, bytes | Path]] = []
        self._late = set()
        for place, (content, turns_before) in writes.items():
            path = posixpath.normpath(place).removeprefix(f"{box.workspace}/")
            if turns_before or prepared is None or path.startswith(("/", HOME)) or path == "~":
                self._writes.append((path, content))
            else:
                self._early_writes.append((path, content))
            if turns_before == turns:
                self._late.add(path)

    @property
    def is_prepared(self) -> bool:
        return self._prepared is not None

    def written(self) -> Iterator[FileChange]:
        """It may block."""
        if self._prepared:
            # A command may have moved or removed one since.
            yield from (each for each in as_changes(self._early_writes) if each.path in self._prepared.entries)
            yield from self._prepared.files
        yield from as_changes(self._writes)

    def is_after_last_turn(self, path: str) -> bool:
        return not self._late.isdisjoint([".", *folders_above(f"{path}/")])

    def is_as_prepared(self, path: str, theirs: Snapshot) -> bool:
        if self._prepared is None:
            return False
        then, now = self._prepared.entries.get(path), theirs.entries.get(path)
        if then is None or now is None:
            return then is now and not self.is_after_last_turn(path)
        return then.size == now.size and times(then) == times(now)
