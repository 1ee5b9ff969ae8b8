"""The files of a sandbox that tests can depend on: the workspace, and what is installed in the home."""

import asyncio
import posixpath
import re
import stat
from collections.abc import AsyncIterator, Iterable

from fairtrial.core.generated import CACHE_FOLDERS, CACHE_MARKS, DEPENDENCY_MARKS
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.channel import FILE_LIMIT
from fairtrial.sandboxes.files import Entry

HOME = "~/"
_BATCH_BYTES = 16 * 2**20
_BATCH_FILES = 2000
# The other hidden entries of a home are settings, caches and the agent's own records.
_INSTALLED_IN_HOME = re.compile(
    r"~/([^.]|\.local/(bin|lib|share/(uv|virtualenvs|pnpm))/|\.(venvs?|virtualenvs)/|\.cache/pypoetry/virtualenvs/"
    r"|\.cargo/(registry|git|bin)/|\.m2/repository/|\.gradle/caches/modules-2/)"
)
_CACHE = re.compile(rf"(^|/)({'|'.join(map(re.escape, CACHE_FOLDERS))}|\.vite|\.vite-temp|\.tox|\.nox)(/|$)")


def may_hold_installed(path: str) -> bool:
    """Of a file or folder that starts with `~`."""
    is_above_some = path in ("~", "~/.local", "~/.local/share", "~/.cache", "~/.cargo", "~/.m2", "~/.gradle")
    return is_above_some or _INSTALLED_IN_HOME.match(f"{path}/") is not None


def folders_above(path: str) -> Iterable[str]:
    """From the nearest, without the workspace itself."""
    while path := path.rpartition("/")[0]:
        yield path


class Snapshot:
    """Paths start at the workspace, or with `~/` at the home."""

    def __init__(self, box: Box, entries: dict[str, Entry], unlisted: set[str]) -> None:
        self.box, self.entries, self.unlisted = box, entries, unlisted
        self.venvs = {posixpath.dirname(path) for path in entries if path.rpartition("/")[2] in DEPENDENCY_MARKS}
        self.caches = {posixpath.dirname(path) for path in entries if path.rpartition("/")[2] in CACHE_MARKS}
        self.caches -= self.venvs
        self._contents: dict[str, bytes | None] = {}

    @classmethod
    async def of(cls, box: Box) -> "Snapshot":
        workspace, home = await asyncio.gather(box.files.survey("."), box.files.listing(box.home))
        entries = {path: entry for path, entry in workspace.entries.items() if not f"{path}/".startswith(HOME)}
        for path, entry in home.items():
            if _INSTALLED_IN_HOME.match(HOME + path):
                entries[HOME + path] = entry
        return cls(box, entries, {each.path for each in workspace.unseen})

    def is_cache(self, path: str) -> bool:
        if _CACHE.search(path.removeprefix("~/.cache")):
            return True
        return bool(self.caches) and not path.startswith(HOME) and not self.caches.isdisjoint(folders_above(f"{path}/"))

    def is_folder(self, path: str) -> bool:
        return path in self.entries and stat.S_ISDIR(self.entries[path].mode)

    def is_file(self, path: str) -> bool:
        return path in self.entries and stat.S_ISREG(self.entries[path].mode)

    def is_link(self, path: str) -> bool:
        return path in self.entries and stat.S_ISLNK(self.entries[path].mode)

    def place(self, path: str) -> str:
        """The path as the sandbox takes it."""
        return self.box.home + path[1:] if path.startswith(HOME) else path

    async def read(self, path: str) -> bytes | None:
        """For the few small files that are looked into. What was read once is kept."""
        await self.load([path])
        return self._contents[path]

    async def load(self, paths: Iterable[str]) -> None:
        wanted = [path for path in paths if path not in self._contents]
        self._contents |= dict.fromkeys(wanted)
        small = [path for path in wanted if self.is_file(path) and self.entries[path].size <= _BATCH_BYTES]
        async for batch in self.batches(small):
            self._contents |= batch

    async def batches(self, paths: Iterable[str]) -> AsyncIterator[dict[str, bytes]]:
        """The bytes or link target of each path that can be read, a bounded amount at a time."""
        batch: list[str] = []
        size = 0
        for path in paths:
            if batch and (size + self.entries[path].size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
                yield await self.contents(batch)
                batch, size = [], 0
            batch.append(path)
            size += self.entries[path].size
        if batch:
            yield await self.contents(batch)

    async def contents(self, paths: list[str]) -> dict[str, bytes]:
        """A file that was looked into is not read again, since a process of the agent's may have changed it."""
        known = {path: content for path in paths if (content := self._contents.get(path)) is not None}
        unread = [path for path in paths if path not in known]
        contents = await self.box.files.contents([self.place(path) for path in unread], FILE_LIMIT)
        return known | {path: contents[self.place(path)] for path in unread if self.place(path) in contents}
