"""Notices when files that the evaluation put in are changed, even if they are changed back."""

from __future__ import annotations

import _thread
import os
import select
import sys

from . import libc
from .processes import left_by_others

WRITTEN = 0x2 | 0x8
"""inotify's events for a write, and for closing a file that was open for writing."""
RENAMED = 0x40 | 0x80 | 0x100 | 0x200
"""For a name in a folder: moved away, moved there, made, removed."""
OVERFLOW, ADD_TO_MASK = 0x4000, 0x20000000

lock = _thread.allocate_lock()
events = -1
guarded: dict[tuple[int, bytes], set[bytes]] = {}
"""By watch and name, the paths that an event concerns. A file's own watch has no name."""
changed: set[bytes] = set()


def do_strangers(_: int, *own_commands: bytes) -> list[bytes]:
    """The command line of each process that none of these commands started."""
    lines = []
    for pid in sorted(left_by_others(list(map(int, own_commands)))) if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                lines.append(file.read(200).replace(b"\0", b" "))
        except OSError:
            # It may have started another before it ended.
            lines.append(b"")
    return lines


def do_guard(_: int, *paths: bytes) -> list[bytes]:
    global events
    with lock:
        if events < 0:
            events = libc.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
            _thread.start_new_thread(keep_reading, ())
        read_events()
        for path in paths:
            try:
                watch(path, WRITTEN, b"", path)
                # Another folder, or another link, on the way there would do as well as another file.
                for step in {os.path.abspath(path), os.path.realpath(path)}:
                    while step != b"/":
                        step, name = os.path.split(step)
                        watch(step, RENAMED, name, path)
            except OSError:
                changed.add(path)
    return []


def watch(target: bytes, kinds: int, name: bytes, path: bytes) -> None:
    number = libc.call("inotify_add_watch", events, target, kinds | ADD_TO_MASK)
    guarded.setdefault((number, name), set()).add(path)


def do_release(_: int, *paths: bytes) -> list[bytes]:
    released = set(paths)
    with lock:
        read_events()
        for each in guarded.values():
            each -= released
        changed.difference_update(released)
    return []


def do_tampered(_: int) -> list[bytes]:
    with lock:
        read_events()
        return sorted(changed)


def keep_reading() -> None:
    """Or a busy server would fill the kernel's queue."""
    while select.select([events], [], []):
        with lock:
            read_events()


def read_events() -> None:
    while events >= 0 and select.select([events], [], [], 0)[0]:
        data, start = os.read(events, 1 << 16), 0
        while start < len(data):
            number, kind, _, size = memoryview(data[start : start + 16]).cast("i")
            name = data[start + 16 : start + 16 + size].rstrip(b"\0")
            start += 16 + size
            if kind & OVERFLOW:
                changed.update(*guarded.values())
            elif kind & (WRITTEN | RENAMED):
                changed.update(guarded.get((number, name), ()))
