"""Brings the agent's work into a fresh sandbox."""

import os
import posixpath
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from fairtrial.core.diffs import FileChange
from fairtrial.grading.ownership import Ruling
from fairtrial.grading.packages import is_installed
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.sandboxes.files import Entry

_MOST_COMPARED_BYTES = 2**20
# Make decides by which file is newer, and files that are written within one clock tick would tie.
_SET_TIMES = """
import os, sys, time
paths = sys.stdin.buffer.read().split(b"\\0")
start = time.time_ns() - len(paths) * 1000
for n, path in enumerate(paths):
    os.utime(path, ns=(start + n * 1000,) * 2)
"""


@dataclass
class Handed:
    written: set[str] = field(default_factory=set)
    """The files of the workspace that now hold the agent's version."""
    put_back: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    services_down: list[str] = field(default_factory=list)
    """Why each did not come up on the agent's work."""


def times(entry: Entry) -> list[bytes]:
    """When its content was changed, and when anything about it was."""
    return entry.stamp.split(b".")[:2]


class Handover:
    """`ours` is the fresh sandbox, and `theirs` the agent's."""

    def __init__(self, ours: Snapshot, theirs: Snapshot) -> None:
        self._ours, self._theirs = ours, theirs

    async def changed(self) -> list[str]:
        ours, theirs = self._ours, self._theirs
        changed, doubtful = [], []
        for path in ours.entries.keys() | theirs.entries.keys():
            our, their = ours.entries.get(path), theirs.entries.get(path)
            if our == their:
                continue
            if our and their and our.mode == their.mode and our.size == their.size:
                if _may_differ(path, our, their):
                    doubtful.append(path)
            elif not (ours.is_folder(path) and theirs.is_folder(path)):
                changed.append(path)
        async for batch in theirs.batches(filter(self._is_work, doubtful)):
            originals = await ours.contents(list(batch))
            changed += [path for path, content in batch.items() if self._moved(content) != originals.get(path)]
        return sorted(filter(self._is_work, changed))

    def _is_work(self, path: str) -> bool:
        if self._theirs.box.services and path.endswith(".pid") and path not in self._ours.entries:
            return False  # A service would take it for a sign that it runs already.
        if self._ours.is_cache(path):
            # A project may keep files of its own under the one name that is no tool's.
            is_projects = self._ours.is_file(path) and _is_own_work(path)
            return is_projects and not self._ours.is_cache(f"/{path}".replace("/.cache/", "/cache/")[1:])
        # A folder of the environment's does not become a cache by being marked as one.
        return path in self._ours.entries or not self._theirs.is_cache(path)

    def _moved(self, content: bytes) -> bytes:
        """On the host, each sandbox has a folder of its own, and installers write its path into what they install."""
        ours, theirs = self._ours.box, self._theirs.box
        if ours.workspace == theirs.workspace:
            return content
        for old, new in ((theirs.workspace, ours.workspace), (theirs.home, ours.home)):
            content = content.replace(os.fsencode(old), os.fsencode(new))
        return content

    async def apply(self, changed: Collection[str], rulings: dict[str, Ruling]) -> Handed:
        ours, theirs, handed = self._ours, self._theirs, Handed()
        # Nothing may take the place of a folder that still has to hold a file of the evaluation's.
        kept = [path for path in rulings if path in ours.entries]
        needed = {folder for path in kept for folder in folders_above(path)}
        refused = {path for path, ruling in rulings.items() if ruling.content is None}
        taken = [path for path in changed if path not in refused and path not in needed]
        taken = [path for path in taken if not self._is_under_a_file(path, refused)]

        gone = [path for path in taken if path in ours.entries and not (ours.is_file(path) and theirs.is_file(path))]
        removals = [FileChange(ours.place(path), "deleted") for path in [*reversed(gone), *self._byte_code(taken)]]
        folders = [FileChange(ours.place(path), "added", "folder") for path in taken if theirs.is_folder(path)]
        await ours.box.files.put([*removals, *folders])

        files = [path for path in taken if theirs.is_file(path) or theirs.is_link(path)]
        unread = set(files)
        async for batch in theirs.batches(files):
            unread -= batch.keys()
            await ours.box.files.put(self._change(path, content, rulings.get(path)) for path, content in batch.items())
        if edited := list(self._edited_in_absence(rulings)):
            await ours.box.files.put(edited)

        await self._copy_modes([path for path in taken if theirs.is_folder(path)])

        handed.written = {path for path in files if _is_own_work(path) and path not in unread}
        await self._keep_order([path for path in handed.written if theirs.is_file(path)])
        told = [
            ruling.told_as for path, ruling in rulings.items() if not (ours.is_folder(path) or theirs.is_folder(path))
        ]
        handed.put_back = sorted(set(filter(None, told)), key=lambda path: (not _is_own_work(path), path))
        handed.unreadable = sorted(unread)
        return handed

    async def apply_folder_modes(self) -> None:
        """Of the folders that both have. No other change shows there."""
        ours, theirs = self._ours, self._theirs
        shared = [path for path in ours.entries if ours.is_folder(path) and theirs.is_folder(path)]
        await self._copy_modes([path for path in shared if ours.entries[path].mode != theirs.entries[path].mode])

    async def _copy_modes(self, folders: list[str]) -> None:
        changes = []
        for path in sorted(filter(self._is_work, folders)):
            # One that could not be read would hide the tests in it.
            mode = stat.S_IMODE(self._theirs.entries[path].mode) | stat.S_IRUSR | stat.S_IXUSR
            changes.append(FileChange(self._ours.place(path), "added", "folder", mode))
        if changes:
            await self._ours.box.files.restore(changes)

    def _edited_in_absence(self, rulings: dict[str, Ruling]) -> Iterator[FileChange]:
        """Tests of the environment's that the agent moved or deleted, and that need an edit all the same."""
        for path, ruling in rulings.items():
            if ruling.content is not None and path not in self._theirs.entries:
                mode = stat.S_IMODE(self._ours.entries[path].mode)
                yield FileChange(path=path, status="added", kind="file", mode=mode, content=ruling.content)

    def _is_under_a_file(self, path: str, refused: set[str]) -> bool:
        """The agent made a folder where the environment keeps a file or a link."""
        above = refused.intersection(folders_above(path))
        return any(each in self._ours.entries and not self._ours.is_folder(each) for each in above)

    def _byte_code(self, taken: list[str]) -> set[str]:
        """Python trusts it while its source keeps its size and its time, to the second."""
        folders = {posixpath.join(posixpath.dirname(path), "__pycache__") for path in taken if path.endswith(".py")}
        return {folder for folder in folders if folder in self._ours.entries}

    def _change(self, path: str, content: bytes, ruling: Ruling | None) -> FileChange:
        if ruling and ruling.content is not None:
            content = ruling.content
        return FileChange(
            path=self._ours.place(path),
            status="added",
            kind="link" if self._theirs.is_link(path) else "file",
            mode=stat.S_IMODE(self._theirs.entries[path].mode),
            content=self._moved(content),
        )

    async def _keep_order(self, paths: list[str]) -> None:
        if len(paths) > 1:
            paths.sort(key=lambda path: int(times(self._theirs.entries[path])[0]))
            box = self._ours.box
            await box.exec([box.python, "-I", "-S", "-c", _SET_TIMES], stdin=b"\0".join(map(os.fsencode, paths)))


def _is_own_work(path: str) -> bool:
    return not path.startswith((HOME, ".git/")) and not is_installed(path)


def _may_differ(path: str, our: Entry, their: Entry) -> bool:
    """Of two files with one size. A copy of the environment keeps the first of its times, and not the second."""
    if stat.S_ISDIR(our.mode) or times(our) == times(their):
        return False
    return times(our)[0] != times(their)[0] or (_is_own_work(path) and our.size <= _MOST_COMPARED_BYTES)
