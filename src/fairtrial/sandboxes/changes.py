"""Finds what changed in a workspace between two moments."""

import asyncio
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from fairtrial.core.diffs import FileChange
from fairtrial.sandboxes.files import Entry, Files
from fairtrial.sandboxes.patches import Version, describe

CONTENT_LIMIT = 64 * 2**20
"""How much changed content one look at the workspace keeps, smallest files first."""


GONE = Entry(0, 0, b"")


class ChangeTracker:
    """Only the guest reads the live workspace, so no link that an agent makes can lead to a host file."""

    def __init__(self, files: Files, base: Path | None, upper: str | None) -> None:
        """`base` is the built workspace on the host. `upper` is an overlay's changed layer, from inside."""
        self._files = files
        self._base = base
        self._upper = upper
        self._entries: dict[str, Entry] = {}
        self._versions: dict[str, Version | None] = {}

    async def begin(self) -> None:
        if self._base and not self._upper:
            self._entries = await self._scan()

    async def mark(self) -> None:
        """Make the workspace as it is now the base of the next `changes`. A new box starts marked."""
        await self._look()

    async def changes(self) -> list[FileChange]:
        pairs = await self._look()
        # Only a comparison of two versions can take long.
        if len(pairs) > 10 or any(old and new for _, old, new in pairs):
            return await asyncio.to_thread(describe, pairs)
        return describe(pairs)

    async def _look(self) -> list[tuple[str, Version | None, Version | None]]:
        before, now = self._entries, await self._scan()
        touched = sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path))
        contents = await self._contents({path: now.get(path, GONE) for path in touched})
        pairs = []
        for path in touched:
            entry = now.get(path, GONE)
            old = self._versions[path] if path in self._versions else self._in_base(path, contents)
            new = self._versions[path] = _version(entry.mode, contents.get(path))
            if old != new or (new and new.kind != "folder" and new.content is None):
                pairs.append((path, old, new))
        self._entries = now
        return pairs

    async def _scan(self) -> dict[str, Entry]:
        entries = await self._files.listing(self._upper or ".", is_overlay=bool(self._upper))
        if self._upper:
            # Anything in the changed layer but a plain folder hides what the base has below that path.
            covers = [path for path, entry in entries.items() if entry.stamp != b"-"]
            entries = {path: GONE for cover in covers for path in self._base_paths_under(cover)} | entries
        return entries

    async def _contents(self, entries: dict[str, Entry]) -> dict[str, bytes]:
        paths, room = [], CONTENT_LIMIT
        for path, entry in sorted(entries.items(), key=lambda item: item[1].size):
            if (stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)) and entry.size <= room:
                paths.append(path)
                room -= entry.size
        if not paths:
            return {}
        return await self._files.contents(paths, CONTENT_LIMIT)

    def _base_path(self, path: str) -> str | None:
        """None when the way there leads through a link, which may point anywhere on the host."""
        if not self._base:
            return None
        full = os.path.join(self._base, path)
        folder = os.path.dirname(full)
        return full if os.path.lexists(full) and os.path.realpath(folder) == folder else None

    def _base_paths_under(self, path: str) -> Iterator[str]:
        full = self._base_path(path)
        if full and not os.path.islink(full):
            for folder, folders, files in os.walk(full):
                yield from (os.path.relpath(os.path.join(folder, name), self._base) for name in folders + files)

    def _in_base(self, path: str, contents: dict[str, bytes]) -> Version | None:
        full = self._base_path(path)
        if full is None:
            return None
        facts, content = os.lstat(full), None
        if stat.S_ISLNK(facts.st_mode):
            content = os.fsencode(os.readlink(full))
        elif stat.S_ISREG(facts.st_mode) and facts.st_size <= max(len(contents.get(path, b"")), 2**20):
            content = Path(full).read_bytes()
        return _version(facts.st_mode, content)


def _version(mode: int, content: bytes | None) -> Version | None:
    if stat.S_ISDIR(mode):
        return Version("folder", 0o755, None)
    if stat.S_ISLNK(mode):
        return Version("link", 0o777, content)
    return Version("file", mode & 0o777, content) if stat.S_ISREG(mode) else None
