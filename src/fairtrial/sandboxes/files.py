"""Lists, reads and writes many files of a running sandbox at once, through its guest."""

import os
import stat
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fairtrial.core.diffs import FileChange
from fairtrial.sandboxes.channel import Channel

_BATCH_BYTES = 8 * 2**20


class Entry(NamedTuple):
    mode: int
    size: int
    stamp: bytes


class Files:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def listing(self, top: str, is_overlay: bool = False) -> dict[str, Entry]:
        """Everything under a folder, by its path from there."""
        [listing] = await self._channel.ask(b"scan", os.fsencode(top), b"overlay" if is_overlay else b"")
        fields = listing.split(b"\0")
        entries = {}
        for path, facts in zip(fields[::2], fields[1::2], strict=False):
            mode, size, stamp = facts.split()
            entries[os.fsdecode(path)] = Entry(int(mode), 0 if stat.S_ISDIR(int(mode)) else int(size), stamp)
        return entries

    async def contents(self, paths: Sequence[str], limit: int) -> dict[str, bytes]:
        """The bytes or link target of each path that can be read and is within the limit."""
        replies = await self._channel.ask(b"contents", b"%d" % limit, *map(os.fsencode, paths))
        return {path: reply[1:] for path, reply in zip(paths, replies, strict=True) if reply}

    async def put(self, changes: Iterable[FileChange]) -> None:
        batch: list[bytes] = []
        size = 0
        for change in changes:
            how = f"{'nothing' if change.status == 'deleted' else change.kind} {change.mode}"
            batch += (os.fsencode(change.path), how.encode(), change.content or b"")
            size += len(batch[-1]) + 100
            if size > _BATCH_BYTES:
                await self._channel.ask(b"put", *batch)
                batch, size = [], 0
        await self._channel.ask(b"put", *batch)
