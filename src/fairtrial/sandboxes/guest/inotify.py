"""The kernel's reports of what happens to files."""

from __future__ import annotations

import _thread
import os
import select

from . import libc

MODIFIED, CLOSED_WRITTEN, CLOSED_READ, OPENED = 0x2, 0x8, 0x10, 0x20
MOVED_AWAY, MOVED_HERE, MADE, REMOVED = 0x40, 0x80, 0x100, 0x200
OVERFLOW, ADD_TO_MASK, IS_FOLDER = 0x4000, 0x20000000, 0x40000000


class Watcher:
    """Inside `with`, every event so far has been given to `take`, and no more are until the end."""

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        self._events = -1

    def take(self, watch: int, kind: int, name: bytes) -> None:
        raise NotImplementedError

    def __enter__(self) -> None:
        self._lock.acquire()
        while self._events >= 0 and select.select([self._events], [], [], 0)[0]:
            data, start = os.read(self._events, 1 << 16), 0
            while start < len(data):
                watch, kind, _, size = memoryview(data[start : start + 16]).cast("i")
                self.take(watch, kind, data[start + 16 : start + 16 + size].rstrip(b"\0"))
                start += 16 + size

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def watch(self, path: bytes, kinds: int) -> int:
        if self._events < 0:
            self._events = libc.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
            _thread.start_new_thread(self._keep_reading, ())
        return libc.call("inotify_add_watch", self._events, path, kinds | ADD_TO_MASK)

    def _keep_reading(self) -> None:
        """Or a busy server would fill the kernel's queue."""
        while select.select([self._events], [], []):
            with self:
                pass
