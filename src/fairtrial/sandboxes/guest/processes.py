"""Starts commands, streams their output, and ends them with all that they started."""

from __future__ import annotations

import _thread
import os
import select
import sys
import time

from .limits import disk_was_full
from .users import become_user, enter_workspace
from .wire import send

WORKSPACE = os.getcwd()
# Commands inherit this variable, which finds them again after they leave their process group.
MARK = b"FAIRTRIAL_COMMAND"
OWN_MARK = os.urandom(8).hex().encode()
SIGINT, SIGKILL, SIGPIPE, SIGSTOP, SIGXFSZ = 2, 9, 13, 19, 25

spawning = _thread.allocate_lock()
no_children = _thread.allocate_lock()
exit_pipes: dict[int, int] = {}
groups: dict[int, int] = {}
open_inputs: dict[int, int] = {}
"""By request, the stdin of each command that the host goes on talking to."""
asleep: set[int] = set()
"""The own processes of an agent that lives from turn to turn, while they are stopped between its turns."""


def reap() -> None:
    """As the first process we inherit every orphan, so one thread waits for all children."""
    while True:
        try:
            pid, status = os.wait()
        except ChildProcessError:
            no_children.acquire()
            continue
        with spawning:
            pipe = exit_pipes.pop(pid, None)
        if pipe is not None:
            os.write(pipe, b"%d" % (128 + (status & 127) if status & 127 else status >> 8))
            os.close(pipe)


def spawn(request: int, argv: list[bytes], env: dict[bytes, bytes]) -> tuple[int, int, int, int]:
    """Start a command in a process group of its own. Returns our ends of stdin, stdout, stderr and its exit."""
    enter_workspace(may_make_it=True)
    become_user()
    with spawning:
        stdin, stdout, stderr, ended = os.pipe(), os.pipe(), os.pipe(), os.pipe()
        theirs = (stdin[0], stdout[1], stderr[1])
        try:
            os.chdir(WORKSPACE)
            pid = os.posix_spawnp(
                argv[0],
                argv,
                {**os.environb, **env, MARK: mark_of(request)},
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, to) for to, fd in enumerate(theirs)],
                # Not setsid, which Pythons built for an old C library lack, such as conda's and uv's.
                setpgroup=0,
                setsigdef=(SIGINT, SIGPIPE, SIGXFSZ),
            )
        finally:
            for fd in theirs:
                os.close(fd)
        groups[request], exit_pipes[pid] = pid, ended[1]
        if no_children.locked():
            no_children.release()
    return stdin[1], stdout[0], stderr[0], ended[0]


def feed(pipe: int, data: bytes) -> None:
    try:
        with open(pipe, "wb") as stdin:
            stdin.write(data)
    except BrokenPipeError:
        pass


def variables_in(env: bytes) -> dict[bytes, bytes]:
    pairs = (entry.partition(b"=") for entry in env.split(b"\0") if entry)
    return {name: value for name, _, value in pairs}


def do_exec(request: int, data: bytes, env: bytes, *argv: bytes) -> None:
    stdin, stdout, stderr, ended = spawn(request, list(argv), variables_in(env))
    send(request, b"started", b"")
    if data:
        _thread.start_new_thread(feed, (stdin, data))
    else:
        os.close(stdin)
    pass_output(request, stdout, stderr, ended)


def do_converse(request: int, _: bytes, env: bytes, *argv: bytes) -> None:
    """As `exec`, with the input coming from `tell`."""
    open_inputs[request], stdout, stderr, ended = spawn(request, list(argv), variables_in(env))
    send(request, b"started", b"")
    pass_output(request, stdout, stderr, ended)


def do_tell(_: int, request: bytes, data: bytes) -> list[bytes]:
    """No data ends the input."""
    if not data:
        os.close(open_inputs.pop(int(request)))
    while data:
        data = data[os.write(open_inputs[int(request)], data) :]
    return []


def pass_output(request: int, stdout: int, stderr: int, ended: int) -> None:
    streams = {stdout: b"stdout", stderr: b"stderr"}
    awaited = [ended]
    # A server that outlives its command would die of SIGPIPE if nobody went on reading its output.
    while awaited or streams:
        ready = select.select([*streams, *awaited], [], [])[0]
        # After the exit, one read of a whole pipe gets all that the command itself wrote.
        for pipe in select.select(list(streams), [], [], 0)[0]:
            chunk = os.read(pipe, 1 << 20)
            if not chunk:
                del streams[pipe]
                os.close(pipe)
            elif awaited:
                send(request, streams[pipe], chunk)
        if awaited and ended in ready:
            with open(awaited.pop(), "rb") as code:
                send(request, b"done", code.read(), b"disk full" if disk_was_full() else b"")


def mark_of(request: int) -> bytes:
    return b"%s-%d-" % (OWN_MARK, request)


def stat_of(pid: int) -> list[bytes]:
    """The fields that follow its name in /proc, from its state on. There are none once it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()
    except OSError:
        return []


def family(leaders: set[int], *marks: bytes) -> set[int]:
    """Living processes in these groups or with one of these marks, and their descendants."""
    found, parents = set(), {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                state, parent, group = stat.read().rpartition(b")")[2].split()[:3]
            if state == b"Z":
                continue
            parents[int(name)] = int(parent)
            if int(group) in leaders:
                found.add(int(name))
            with open(f"/proc/{name}/environ", "rb") as environ:
                if environ.read().partition(MARK + b"=")[2].startswith(marks):
                    found.add(int(name))
        except (OSError, ValueError):
            continue
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def left_by_others(requests: list[int]) -> set[int]:
    """Living processes that these commands did not start."""
    if os.getpid() == 1:
        # One that keeps forking can slip through a listing, but not past a signal to all.
        try:
            os.kill(-1, 0)
        except ProcessLookupError:
            return set()
        everyone = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1} or {0}
    else:
        everyone = family(set(groups.values()), OWN_MARK)
    return everyone - started_by(requests)


def started_by(requests: list[int]) -> set[int]:
    return family({groups[each] for each in requests if each in groups}, *map(mark_of, requests))


def do_own_processes(_: int, *own_commands: bytes) -> list[bytes]:
    return [b"%d" % pid for pid in started_by(list(map(int, own_commands)))]


def do_strangers(_: int, *own_commands: bytes) -> list[bytes]:
    """The command line of each process that none of these commands started."""
    lines = []
    for pid in sorted(left_by_others(list(map(int, own_commands))) - asleep) if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                lines.append(file.read(4000).replace(b"\0", b" "))
        except OSError:
            # It may have started another before it ended.
            lines.append(b"")
    return lines


def do_kill_strangers(_: int, *own_commands: bytes) -> list[bytes]:
    for _round in range(200):
        victims = left_by_others(list(map(int, own_commands))) - {0}
        if not victims:
            break
        # All are stopped first, so that none starts another meanwhile.
        for number in (SIGSTOP, SIGKILL):
            for pid in victims:
                signal(pid, number)
        time.sleep(0.005)
    return []


def do_stirrings(_: int, *own_commands: bytes) -> list[bytes]:
    """Two answers are equal only if no process that these commands did not start has run between them."""
    lines = []
    try:
        for pid in sorted(left_by_others(list(map(int, own_commands))) - asleep):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{thread}/status", "rb") as status:
                    lines += [line for line in status if line.startswith((b"Pid:", b"State:")) or b"ctxt_" in line]
    except OSError:
        return [os.urandom(8)]
    return [os.urandom(8)] if any(b"(running)" in line for line in lines) else lines


def signal(pid: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, number)
    except OSError:
        pass


def kill(requests: list[int], mark: bytes) -> None:
    with spawning:
        # The id of a finished command may belong to a stranger by now.
        leaders = {groups[request] for request in requests if groups.get(request) in exit_pipes}
    for _ in range(200):
        on_linux = sys.platform == "linux"
        victims = family(leaders, mark) if on_linux else {-groups[request] for request in requests}
        # A shell that saw its child die would print "Killed", and go on with its next command.
        for pid in sorted(victims) if on_linux else ():
            signal(pid, SIGSTOP)
        for pid in victims:
            signal(pid, SIGKILL)
        if not victims or not on_linux:
            return
        time.sleep(0.005)


def do_kill(_: int, request: bytes) -> list[bytes]:
    kill([int(request)], mark_of(int(request)))
    return []


def do_kill_all(_: int) -> list[bytes]:
    kill(list(groups), OWN_MARK)
    return []
