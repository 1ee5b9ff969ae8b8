"""Counts how often each file in some folders is written and read, by whichever process."""

from __future__ import annotations

import os

from .inotify import CLOSED_READ, CLOSED_WRITTEN, IS_FOLDER, MADE, MODIFIED, MOVED_HERE, OPENED, OVERFLOW, Watcher

KINDS = OPENED | MODIFIED | CLOSED_READ | CLOSED_WRITTEN | MADE | MOVED_HERE


class Activity(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.skipped: set[bytes] = set()
        self.folders: dict[int, bytes] = {}
        self.counts: dict[bytes, list[int]] = {}
        """By path: how many writes began, how many ended, and how many reads."""
        self.being_written: set[bytes] = set()
        self.opened_again: set[bytes] = set()
        """While being written. If the file is then modified, that is a second write."""
        self.has_lost_events = self.lacks_a_watch = False

    def add_tree(self, top: bytes, is_new: bool) -> None:
        for folder, inner, _ in os.walk(top):
            inner[:] = [name for name in inner if self.is_watched(name)]
            try:
                self.folders[self.watch(folder, KINDS)] = folder
                # These were there before the watch. Listed again, since the first listing was too.
                for name in os.listdir(folder) if is_new else ():
                    self.count(os.path.join(folder, name))
            except OSError:
                self.lacks_a_watch |= os.path.exists(folder)

    def is_watched(self, name: bytes) -> bool:
        return name not in self.skipped and not name.startswith(b".")

    def count(self, path: bytes, begun: int = 0, ended: int = 0, read: int = 0) -> None:
        counts = self.counts.setdefault(path, [0, 0, 0])
        counts[:] = counts[0] + begun, counts[1] + ended, counts[2] + read

    def has_written(self, names: list[bytes]) -> bool:
        with self:
            return any(ended and os.path.basename(path) in names for path, (_, ended, _) in self.counts.items())

    def take(self, watch: int, kind: int, name: bytes) -> None:
        if kind & OVERFLOW:
            self.has_lost_events = True
            return
        path = os.path.join(self.folders[watch], name)
        if kind & IS_FOLDER:
            if kind & (MADE | MOVED_HERE) and self.is_watched(name):
                self.add_tree(path, is_new=True)
        elif kind & OPENED and path in self.being_written:
            self.opened_again.add(path)
        elif kind & CLOSED_READ:
            self.opened_again.discard(path)
            self.count(path, read=1)
        elif kind & MOVED_HERE or (kind & MADE and os.path.islink(path)):
            self.count(path, begun=1, ended=1)
        elif kind & MODIFIED and (path not in self.being_written or path in self.opened_again):
            self.being_written.add(path)
            self.opened_again.discard(path)
            self.count(path, begun=1)
        elif kind & CLOSED_WRITTEN and path in self.being_written:
            self.being_written.remove(path)
            self.opened_again.discard(path)
            self.count(path, ended=1)


activity = Activity()


def discount_own_read(path: bytes) -> None:
    if activity.folders:
        with activity:
            activity.count(os.path.realpath(path), read=-1)


def do_watch_activity(_: int, skipped: bytes, *tops: bytes) -> list[bytes]:
    """Begins the count afresh. Folders with these names, or a dot in front, are passed over."""
    with activity:
        activity.skipped = set(skipped.split(b"/"))
        for top in tops if not activity.folders else ():
            activity.add_tree(top, is_new=False)
    with activity:
        activity.counts, activity.has_lost_events = {}, False
    return []


def do_activity(_: int) -> list[bytes]:
    """Whether any of it was missed, and then each file's counts and path, since the last time."""
    with activity:
        counts, activity.counts = activity.counts, {}
        lines = [b"%d %d %d %s" % (begun, ended, reads, path) for path, (begun, ended, reads) in counts.items()]
        return [b"lost" if activity.has_lost_events or activity.lacks_a_watch else b"", *lines]
