"""Makes recorded changes again in another sandbox, with their modes, links and order of time."""

import os
import stat

from fairtrial.core.diffs import Diff, FileChange
from fairtrial.core.remains import Item, Remains
from fairtrial.sandboxes.box import Box

_WIDEST_STEP, _NARROWEST_STEP, _SPAN = 10**6, 10**3, 2 * 10**8
"""In nanoseconds: between the times of two files, and of all files together."""


class Restorer:
    def __init__(self, box: Box) -> None:
        self._box = box
        self._times: dict[int, int] = {}
        """What each recorded time has become. A file that is moved later keeps its place in the order."""

    async def restore(self, diff: Diff, remains: Remains | None) -> None:
        items = remains.items if remains else []
        if removals := [self._change(item) for item in items if not item.mode]:
            await self._box.files.put(removals)
        await self._box.files.restore(diff.recorded)
        if outside := [self._change(item) for item in items if _has_all_it_takes(item)]:
            await self._box.files.put(outside)
        if remains and items:
            await self._set_facts(remains)

    def match_times(self, recorded: Remains, made: Remains) -> None:
        """For changes that the body has made again by itself."""
        times = {item.path: item.mtime for item in made.items}
        for item in recorded.items:
            if item.path in times:
                self._times[item.mtime] = max(times[item.path], self._times.get(item.mtime, times[item.path]))

    def _change(self, item: Item) -> FileChange:
        place = os.fsdecode(self._box.outside.place(item.path))
        if not item.mode:
            return FileChange(place, "deleted")
        if stat.S_ISDIR(item.mode):
            return FileChange(place, "added", "folder")
        return FileChange(place, "added", "link" if stat.S_ISLNK(item.mode) else "file", content=item.content)

    async def _set_facts(self, remains: Remains) -> None:
        items, place = [item for item in remains.items if item.mode], self._box.outside.place
        new_times = sorted({item.mtime for item in items if remains.is_of_the_moment(item)} - self._times.keys())
        step = max(_NARROWEST_STEP, min(_WIDEST_STEP, _SPAN // (len(new_times) + 1)))
        offsets = {mtime: rank * step for rank, mtime in enumerate(new_times)}
        fields: list[bytes] = []
        for item in reversed(items):
            if item.mtime in offsets:
                when = b"+%d" % offsets[item.mtime]
            else:
                when = b"%d" % self._times.get(item.mtime, item.mtime)
            fields += (place(item.path), b"%d" % item.mode, when, item.same_as and place(item.same_as))
        [now] = await self._box.files.channel.ask(b"set_facts", *fields)
        for mtime, offset in offsets.items():
            self._times[mtime] = int(now) + offset


def _has_all_it_takes(item: Item) -> bool:
    return item.content is not None or (stat.S_ISDIR(item.mode) and not item.path.startswith(b"./"))
