"""Ends an agent that ran out of time, and spares the servers that it had started for the tests."""

from __future__ import annotations

import os

from .processes import SIGKILL, family, groups, mark_of, signal

_LISTENING = "0A"


def listening_sockets() -> set[str]:
    sockets = set()
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as lines:
            sockets |= {f"socket:[{row[9]}]" for row in map(str.split, lines) if row[3] == _LISTENING}
    return sockets


def serves(pid: int, sockets: set[str]) -> bool:
    try:
        return any(os.readlink(f"/proc/{pid}/fd/{name}") in sockets for name in os.listdir(f"/proc/{pid}/fd"))
    except OSError:
        return False


def parent_of(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0


def do_kill_but_servers(_: int, request: bytes) -> list[bytes]:
    leader, sockets = groups[int(request)], listening_sockets()
    members = family({leader}, mark_of(int(request)))
    # An agent may listen too.
    spared = {pid for pid in members - {leader} if serves(pid, sockets)}
    while workers := {pid for pid in members - spared if parent_of(pid) in spared}:
        spared |= workers
    for pid in members - spared:
        signal(pid, SIGKILL)
    return []
