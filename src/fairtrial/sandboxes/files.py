"""Lists, reads and writes many files of a running sandbox at once, through its guest."""

import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fairtrial.core.diffs import FileChange, Unseen
from fairtrial.core.trees import Item
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel

_BATCH_BYTES = 8 * 2**20


class Entry(NamedTuple):
    mode: int
    size: int
    stamp: bytes

    @property
    def mtime(self) -> int:
        """In nanoseconds. A listing has none for a folder."""
        return 0 if stat.S_ISDIR(self.mode) else int(self.stamp.partition(b".")[0])

    @property
    def firm_stamp(self) -> bytes:
        """The whole stamp of a file that was written a moment ago differs from any later one, to be safe."""
        return self.stamp.rpartition(b".")[0]


class Survey(NamedTuple):
    entries: dict[str, Entry]
    unseen: list[Unseen]
    """What could not be listed."""
    contents: dict[str, bytes]
    """Those that came along."""
    outside: bytes = b""
    """The guest's report on the rest of the sandbox, if that was asked for."""


class Files:
    """Files and folders that were made unreadable are read all the same, and keep their permissions."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel

    async def listing(self, top: str, is_overlay: bool = False) -> dict[str, Entry]:
        """Everything under a folder, by its path from there."""
        return (await self.survey(top, is_overlay)).entries

    async def stamps(self, top: str) -> dict[str, bytes]:
        """They tell whether a file under it has been written since. Those of folders are empty."""
        entries = await self.listing(top) if await self.entry(top) else {}
        return {path: b"" if stat.S_ISDIR(entry.mode) else entry.firm_stamp for path, entry in entries.items()}

    async def survey(
        self, top: str, is_overlay: bool = False, with_contents: bool = False, with_outside: bool = False
    ) -> Survey:
        flags = (b"yes" if flag else b"" for flag in (is_overlay, with_contents))
        reply = await self.channel.ask(b"scan_all" if with_outside else b"scan", os.fsencode(top), *flags)
        survey = Survey({}, [], {}, reply.pop(0) if with_outside else b"")
        listing, unseen, *contents = reply
        for path, facts in _in_pairs(listing.split(b"\0")):
            mode, size, stamp = facts.split()
            survey.entries[os.fsdecode(path)] = Entry(int(mode), 0 if stat.S_ISDIR(int(mode)) else int(size), stamp)
        for path, why in _in_pairs(unseen.split(b"\0")):
            survey.unseen.append(Unseen(os.fsdecode(path), why.decode().lower()))
        for path, content in _in_pairs(contents):
            if content:
                survey.contents[os.fsdecode(path)] = content[1:]
        return survey

    async def entry(self, path: str) -> Entry | None:
        """Of what a path leads to, through any links."""
        try:
            mode, size, stamp = await self.channel.ask(b"entry", os.fsencode(path))
        except OSError:
            return None
        return Entry(int(mode), int(size), stamp)

    async def end_of(self, path: str, most: int) -> bytes:
        """The last bytes of a file, or none when it cannot be read."""
        try:
            return (await self.channel.ask(b"end_of", os.fsencode(path), b"%d" % most))[0]
        except OSError:
            return b""

    async def way_to(self, path: str) -> list[bytes]:
        """Each place that the kernel passes to reach it, through any links."""
        return await self.channel.ask(b"way_to", os.fsencode(path))

    async def writable_places(self) -> list[bytes]:
        """It walks the whole system."""
        return await self.channel.ask(b"writable_places")

    async def contents(self, paths: Sequence[str], limit: int) -> dict[str, bytes]:
        """The bytes or link target of each path that can be read and is within the limit."""
        replies = await self.channel.ask(b"contents", b"%d" % min(limit, FILE_LIMIT), *map(os.fsencode, paths))
        return {path: reply[1:] for path, reply in zip(paths, replies, strict=True) if reply}

    async def digests(self, paths: Sequence[str], limit: int) -> dict[str, str]:
        """The same, as SHA-256 in hexadecimal."""
        replies = await self.channel.ask(b"digests", b"%d" % limit, *map(os.fsencode, paths))
        return {path: reply.decode() for path, reply in zip(paths, replies, strict=True) if reply}

    async def put(self, changes: Iterable[FileChange]) -> None:
        """Folders get the usual permissions."""
        batch: list[bytes] = []
        size = 0
        for change in changes:
            how = f"{'nothing' if change.status == 'deleted' else change.kind} {change.mode}"
            batch += (os.fsencode(change.path), how.encode(), change.content or b"")
            size += len(batch[-1]) + 100
            if size > _BATCH_BYTES:
                await self.channel.ask(b"put", *batch)
                batch, size = [], 0
        await self.channel.ask(b"put", *batch)

    async def put_items(self, items: Iterable[Item], dest: str) -> None:
        await self.put(item.as_change(os.path.normpath(f"{dest}/{item.path}")) for item in items)

    async def set_facts(self, entries: Mapping[str, Entry]) -> None:
        """Their permissions and times."""
        rows = ((os.fsencode(path), b"%d" % each.mode, b"%d" % each.mtime, b"") for path, each in entries.items())
        await self.channel.ask(b"set_facts", *(field for row in rows for field in row))

    async def restore(self, changes: Sequence[FileChange]) -> None:
        """Make recorded changes again, with the permissions of folders. A file that lacks its content is removed."""
        removals = [
            FileChange(each.path, "deleted") for each in changes if each.status == "deleted" or each.lacks_content
        ]
        others = [change for change in changes if change.status != "deleted" and not change.lacks_content]
        # Under what has become a link, a path would now lead elsewhere. So all removals come first.
        await self.put([*removals, *others])
        modes: list[bytes] = []
        for change in reversed(others):
            if change.kind == "folder":
                modes += (os.fsencode(change.path), b"mode %d" % change.mode, b"")
        if modes:
            await self.channel.ask(b"put", *modes)


def _in_pairs(fields: list[bytes]) -> Iterable[tuple[bytes, bytes]]:
    return zip(fields[::2], fields[1::2], strict=False)
