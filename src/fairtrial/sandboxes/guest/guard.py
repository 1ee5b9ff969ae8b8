"""Notices when files that the evaluation put in are changed, even if they are changed back."""

from __future__ import annotations

import os

from .inotify import CLOSED_WRITTEN, MADE, MODIFIED, MOVED_AWAY, MOVED_HERE, OVERFLOW, REMOVED, Watcher

WRITTEN = MODIFIED | CLOSED_WRITTEN
RENAMED = MOVED_AWAY | MOVED_HERE | MADE | REMOVED


class Guarded(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.paths: dict[tuple[int, bytes], set[bytes]] = {}
        """By watch and name, the paths that an event concerns. A file's own watch has no name."""
        self.changed: set[bytes] = set()

    def add(self, path: bytes) -> None:
        self.paths.setdefault((self.watch(path, WRITTEN), b""), set()).add(path)
        # Another folder, or another link, on the way there would do as well as another file.
        for step in {os.path.abspath(path), os.path.realpath(path)}:
            while step != b"/":
                step, name = os.path.split(step)
                self.paths.setdefault((self.watch(step, RENAMED), name), set()).add(path)

    def take(self, watch: int, kind: int, name: bytes) -> None:
        if kind & OVERFLOW:
            self.changed.update(*self.paths.values())
        elif kind & (WRITTEN | RENAMED):
            self.changed.update(self.paths.get((watch, name), ()))


guarded = Guarded()


def do_guard(_: int, *paths: bytes) -> list[bytes]:
    with guarded:
        for path in paths:
            try:
                guarded.add(path)
            except OSError:
                guarded.changed.add(path)
    return []


def do_release(_: int, *paths: bytes) -> list[bytes]:
    released = set(paths)
    with guarded:
        for each in guarded.paths.values():
            each -= released
        guarded.changed -= released
    return []


def do_tampered(_: int) -> list[bytes]:
    with guarded:
        return sorted(guarded.changed)
