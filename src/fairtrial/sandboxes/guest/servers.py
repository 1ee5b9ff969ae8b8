"""Finds the servers that an agent has started, and spares them when the agent is ended."""

from __future__ import annotations

import _thread
import os
import sys

from .processes import SIGKILL, exit_pipes, family, groups, mark_of, signal, started_by, stat_of

_LISTENING = "0A"
_TEST_RUNNERS = {b"pytest", b"unittest", b"tox", b"jest", b"vitest", b"mocha", b"--test"}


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
    fields = stat_of(pid)
    return int(fields[1]) if fields else 0


def pipes_of(pid: int) -> dict[str, str]:
    """Those that its output goes to, each with a path that opens it."""
    try:
        links = {os.readlink(path): path for path in (f"/proc/{pid}/fd/1", f"/proc/{pid}/fd/2")}
    except OSError:
        return {}
    return {link: path for link, path in links.items() if link.startswith("pipe:")}


def reads_from(pid: int, pipes: set[str]) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/fd/0") in pipes
    except OSError:
        return False


def runs_tests(pid: int) -> bool:
    """Tests may listen on a port and wait, and they end by themselves."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            line = file.read().split(b"\0")
    except OSError:
        return False
    # npm writes its whole command into its first word.
    words = [os.path.basename(word) for word in line[0].split() + line[1:]]
    # As in `make test`, and unlike `vite --mode test`.
    before_test = [words[place - 1] for place, word in enumerate(words[:4]) if word == b"test"]
    return not _TEST_RUNNERS.isdisjoint(words) or any(not word.startswith(b"-") for word in before_test)


def servers_among(members: set[int]) -> set[int]:
    """Those that listen, with their workers, and with what they write to, as in `server | tee log`."""
    sockets = listening_sockets()
    found: set[int] = set()
    more = {pid for pid in members if serves(pid, sockets)}
    while more:
        found |= more
        pipes = {pipe for pid in found for pipe in pipes_of(pid)}
        more = {pid for pid in members - found if parent_of(pid) in found or reads_from(pid, pipes)}
    return found


def do_cpu_of_servers(_: int, *own_commands: bytes) -> list[bytes]:
    """The seconds used by all that the agent's running command has started, if its jobs are only servers."""
    leaders = {each: leader for each, leader in list(groups.items()) if leader in exit_pipes}
    running = [each for each in leaders if b"%d" % each not in own_commands]
    jobs, ticks = set(), 0
    for pid in started_by(running) - set(leaders.values()) if sys.platform == "linux" else ():
        if not (fields := stat_of(pid)):
            return []
        ticks += sum(map(int, fields[11:15]))
        # A job has a process group of its own. The agent's MCP servers are in the agent's.
        if int(fields[2]) not in leaders.values():
            jobs.add(pid)
    servers = set() if any(map(runs_tests, jobs)) else servers_among(jobs)
    while shells := set(map(parent_of, servers)) & jobs - servers:
        servers |= shells
    return [b"%f" % (ticks / os.sysconf("SC_CLK_TCK"))] if jobs and jobs == servers else []


def do_kill_but_servers(_: int, request: bytes) -> list[bytes]:
    leader = groups[int(request)]
    members = family({leader}, mark_of(int(request)))
    # An agent may listen too.
    servers = servers_among(members - {leader})
    # Where the agent has read their output, their next line would end them.
    outputs = {pipe: path for pid in servers for pipe, path in pipes_of(pid).items()}
    for pipe, path in outputs.items():
        if not any(reads_from(pid, {pipe}) for pid in servers):
            discard_all_of(path)
    for pid in members - servers:
        signal(pid, SIGKILL)
    return []


def discard_all_of(pipe_path: str) -> None:
    def drain(pipe: int) -> None:
        os.set_blocking(pipe, True)
        while os.read(pipe, 1 << 16):
            pass
        os.close(pipe)

    try:  # noqa: SIM105
        _thread.start_new_thread(drain, (os.open(pipe_path, os.O_RDONLY | os.O_NONBLOCK),))
    except OSError:
        pass  # The server has just ended.
