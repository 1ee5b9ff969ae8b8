"""Holds the agent's processes still while the body writes a check.

The kernel reports two writes that overlap as one, so theirs could otherwise hide in the body's.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from .activity import activity
from .processes import left_by_others

LONGEST = 0.25
"""Seconds. The command may be waiting for one of them, as `curl localhost > app.js` does."""

paused: list[int] = []


def signal(pid: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, number)
    except OSError:
        pass


def do_pause(_: int, *own_commands: bytes) -> list[bytes]:
    for pid in left_by_others(list(map(int, own_commands))) - {0}:
        signal(pid, _signal.SIGSTOP)
        paused.append(pid)
    return []


def do_resume(_: int, *names: bytes) -> list[bytes]:
    """Given file names, it first waits until one of those has been written."""
    deadline = time.monotonic() + LONGEST
    while names and paused and time.monotonic() < deadline and not activity.has_written(names):
        time.sleep(0.002)
    with activity:
        while paused:
            signal(paused.pop(), _signal.SIGCONT)
    return []
