"""Finds the servers that an agent has started, and spares them when the agent is ended."""

from __future__ import annotations

import os

from .processes import SIGKILL, exit_pipes, family, groups, mark_of, signal, started_by
from .residents import residents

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


def do_cpu_of_servers(_: int, *own_commands: bytes) -> list[bytes]:
    """The seconds used by the background jobs of the agent's running command, if each of them is a server."""
    running = [
        each for each, leader in list(groups.items()) if leader in exit_pipes and b"%d" % each not in own_commands
    ]
    sockets, jobs, servers, ticks = listening_sockets(), set(), set(), 0
    for pid in started_by(running) - residents if sockets else ():
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                fields = stat.read().rpartition(b")")[2].split()
        except OSError:
            return []
        # A job has a process group of its own. The agent's MCP servers are in the agent's.
        if (group := int(fields[2])) not in groups.values():
            jobs.add(group)
            ticks += sum(map(int, fields[11:15]))
            if serves(pid, sockets):
                servers.add(group)
    return [b"%f" % (ticks / os.sysconf("SC_CLK_TCK"))] if jobs and jobs == servers else []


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
