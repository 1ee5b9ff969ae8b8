"""Holds the agent's processes still while the body writes a check, or while a service's files are copied.

The kernel reports two writes that overlap as one, so theirs could otherwise hide in the body's.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import sys
import time

from .activity import activity
from .processes import left_by_others, signal
from .wire import send

LONGEST = 0.25
"""Seconds. The command may be waiting for one of them, as `curl localhost > app.js` does."""

one_pause = _thread.allocate_lock()
is_needed = False


def do_pause(request: int, names: bytes, *own_commands: bytes) -> None:
    """Answers once they are still. They go on when a file with one of these names has been written, or at `resume`."""
    global is_needed
    with one_pause:
        is_needed = True
        paused = stop_others(list(map(int, own_commands)))
        try:
            send(request, b"done")
            deadline = time.monotonic() + LONGEST
            while is_needed and time.monotonic() < deadline and not activity.has_written(names.split(b"/")):
                time.sleep(0.002)
        finally:
            go_on(paused)


def do_resume(_: int) -> list[bytes]:
    global is_needed
    is_needed = False
    with one_pause:
        return []


def do_stop_all(_: int) -> list[bytes]:
    """Until `continue` is given the ids that this returns."""
    return [b"%d" % pid for pid in stop_others([])] if sys.platform == "linux" else []


def do_continue(_: int, *pids: bytes) -> list[bytes]:
    go_on(list(map(int, pids)))
    return []


def stop_others(own_commands: list[int]) -> list[int]:
    paused: list[int] = []
    deadline = time.monotonic() + LONGEST
    # One may start another before it is stopped, so they are listed again.
    while moving := [pid for pid in sorted(left_by_others(own_commands)) if pid not in paused and is_moving(pid)]:
        stop(moving)
        paused += moving
        if time.monotonic() > deadline:
            break
    return paused


def stop(pids: list[int]) -> None:
    """Parents stop first and go on last, or a shell with job control would take its job for ended."""
    deadline = time.monotonic() + LONGEST
    for pid in pids:
        signal(pid, _signal.SIGSTOP)
        while is_moving(pid) and time.monotonic() < deadline:
            time.sleep(0.001)


def go_on(paused: list[int]) -> None:
    for pid in reversed(paused):
        signal(pid, _signal.SIGCONT)


def is_moving(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[0] not in b"TtZ"
    except (OSError, IndexError):
        return False
