"""An agent whose process lives from turn to turn. It sleeps between them, and is then no process that it has left."""

from __future__ import annotations

import sys

from .pausing import go_on, is_moving, stop
from .processes import SIGKILL, asleep, groups, left_by_others, open_inputs, signal, started_by, stat_of
from .servers import servers_among

births: dict[int, bytes] = {}
"""When each of its processes started, since another process may get the id of one that has ended."""


def birth_of(pid: int) -> bytes:
    fields = stat_of(pid)
    return fields[19] if fields else b""


def living_residents() -> set[int]:
    return {pid for pid, birth in births.items() if birth and birth_of(pid) == birth}


def do_note_residents(_: int) -> list[bytes]:
    if sys.platform == "linux":
        births.update({pid: birth_of(pid) for pid in started_by(list(open_inputs))})
    return []


def do_rest(_: int, *own_commands: bytes) -> list[bytes]:
    """Not while another process of the agent's runs, which may write to their pipes, nor if one is a server."""
    residents = living_residents()
    if not residents or servers_among(residents - set(groups.values())):
        return []
    stop(sorted(residents))
    if any(map(is_moving, left_by_others(list(map(int, own_commands))))):
        go_on(sorted(residents))
    else:
        asleep.update(residents)
    return []


def do_wake(_: int) -> list[bytes]:
    go_on(sorted(asleep))
    asleep.clear()
    return []


def do_end_residents(_: int) -> list[bytes]:
    for pid in living_residents():
        signal(pid, SIGKILL)
    births.clear()
    return []
