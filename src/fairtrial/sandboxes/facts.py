"""What a diff does not say of a path: its time, its special bits, its other names, and whether it is a FIFO."""

import stat
from collections.abc import Mapping

from fairtrial.core.remains import Item
from fairtrial.sandboxes.files import Entry

_FURTHEST = 2**63 - 1
"""What a record can hold."""


def mtime_of(entry: Entry) -> int:
    """0 for a folder, whose time follows from what is in it."""
    if not entry.firm_stamp:
        return 0
    return max(-_FURTHEST, min(int(entry.stamp.partition(b".")[0]), _FURTHEST))


def items_of(entries: Mapping[bytes, Entry]) -> list[Item]:
    """Making a hard link changes the stamp of each name, so they are all among these."""
    items = []
    first_names: dict[bytes, bytes] = {}
    for path in sorted(entries):
        entry = entries[path]
        item = Item(path, entry.mode, mtime_of(entry))
        if stat.S_ISREG(entry.mode) and (first := first_names.setdefault(entry.firm_stamp, path)) != path:
            item.same_as = first
        items.append(item)
    return items


def is_special(mode: int) -> bool:
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def is_same_time(one: int, other: int) -> bool:
    """A copy into or out of a container keeps only whole seconds."""
    second = 10**9
    if one % second and other % second:
        return one == other
    return abs(one - other) < second
