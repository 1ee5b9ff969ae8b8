"""An agent whose process lives from turn to turn. It sleeps between them, and is then no process that it has left."""

from __future__ import annotations

import sys

from .pausing import go_on, is_moving, stop
from .processes import SIGKILL, asleep, groups, left_by_others, open_inputs, residents, signal, started_by
from .servers import servers_among


def do_note_residents(_: int) -> list[bytes]:
    residents.update(started_by(list(open_inputs)) if sys.platform == "linux" else ())
    return []


def do_rest(_: int, *own_commands: bytes) -> list[bytes]:
    """Not while another process of the agent's runs, which may write to their pipes, nor if one is a server."""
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
    while residents:
        signal(residents.pop(), SIGKILL)
    return []
