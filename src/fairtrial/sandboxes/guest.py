"""The one process that fairtrial runs inside a sandbox. It serves commands, files and the tunnel.

It runs on whatever Python 3.8+ the sandbox has, and starts once per attempt, so it imports only
built-in modules. A message is an id and a list of byte strings. Each request gets its own thread.
"""

from __future__ import annotations

import _socket
import _thread
import os
import select
import sys
import time

WORKSPACE = os.getcwd()
# Commands inherit this variable, which finds them again after they leave their process group.
MARK = b"FAIRTRIAL_COMMAND"
OWN_MARK = os.urandom(8).hex().encode()
FILE_TYPE, FOLDER, FILE = 0o170000, 0o040000, 0o100000
SIGINT, SIGKILL, SIGPIPE, SIGXFSZ = 2, 9, 13, 25

incoming = open(os.dup(0), "rb")  # noqa: SIM115
outgoing = open(os.dup(1), "wb")  # noqa: SIM115
sending = _thread.allocate_lock()
spawning = _thread.allocate_lock()
no_children = _thread.allocate_lock()
exit_pipes: dict[int, int] = {}
groups: dict[int, int] = {}
connections: dict[bytes, _socket.socket] = {}
listener = _socket.socket()


def send(request: int, *fields: bytes) -> None:
    with sending:
        outgoing.write(request.to_bytes(4, "big") + len(fields).to_bytes(4, "big"))
        for field in fields:
            outgoing.write(len(field).to_bytes(4, "big"))
            outgoing.write(field)
        outgoing.flush()


def number() -> int:
    data = incoming.read(4)
    if len(data) < 4:
        raise EOFError
    return int.from_bytes(data, "big")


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
    with spawning:
        stdin, stdout, stderr, ended = os.pipe(), os.pipe(), os.pipe(), os.pipe()
        theirs = (stdin[0], stdout[1], stderr[1])
        try:
            os.chdir(WORKSPACE)
            pid = os.posix_spawn(
                argv[0],
                argv,
                {**os.environb, **env, MARK: b"%s-%d-" % (OWN_MARK, request)},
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


def do_exec(request: int, data: bytes, env: bytes, *argv: bytes) -> None:
    pairs = (entry.partition(b"=") for entry in env.split(b"\0") if entry)
    stdin, stdout, stderr, ended = spawn(request, list(argv), {name: value for name, _, value in pairs})
    send(request, b"started", b"")
    if data:
        _thread.start_new_thread(feed, (stdin, data))
    else:
        os.close(stdin)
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
                send(request, b"done", code.read())


def family(leaders: set[int], mark: bytes) -> set[int]:
    """Living processes in these groups or with this mark, and their descendants."""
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
                if MARK + b"=" + mark in environ.read():
                    found.add(int(name))
        except (OSError, ValueError):
            continue
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def kill(requests: list[int], mark: bytes) -> None:
    with spawning:
        # The id of a finished command may belong to a stranger by now.
        leaders = {groups[request] for request in requests if groups.get(request) in exit_pipes}
    for _ in range(200):
        on_linux = sys.platform == "linux"
        victims = family(leaders, mark) if on_linux else {-groups[request] for request in requests}
        for pid in victims:
            try:  # noqa: SIM105
                os.kill(pid, SIGKILL)
            except OSError:
                pass
        if not victims or not on_linux:
            return
        time.sleep(0.005)


def do_kill(_: int, request: bytes) -> list[bytes]:
    kill([int(request)], b"%s-%s-" % (OWN_MARK, request))
    return []


def do_kill_all(_: int) -> list[bytes]:
    kill(list(groups), OWN_MARK)
    return []


def read(path: bytes, limit: int) -> bytes:
    # Without O_NONBLOCK, opening a FIFO would wait for ever.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        stat = os.fstat(file.fileno())
        if stat.st_mode & FILE_TYPE != FILE:
            raise OSError(22, "Not a regular file")
        if stat.st_size > limit:
            raise OSError(27, f"Larger than {limit >> 20} MiB")
        return file.read(stat.st_size or limit)


def do_read(_: int, path: bytes, limit: bytes) -> list[bytes]:
    return [read(path, int(limit))]


def do_contents(_: int, limit: bytes, *paths: bytes) -> list[bytes]:
    """For each path, '+' and its bytes or link target, or nothing when it cannot be read."""
    contents = []
    for path in paths:
        try:
            contents.append(b"+" + (os.readlink(path) if os.path.islink(path) else read(path, int(limit))))
        except OSError:
            contents.append(b"")
    return contents


def do_write(_: int, path: bytes, data: bytes) -> list[bytes]:
    os.makedirs(os.path.dirname(path) or b".", exist_ok=True)
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(22, "Not a regular file")
    with open(path, "wb") as file:
        file.write(data)
    return []


def remove(path: bytes) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def do_put(request: int, *fields: bytes) -> list[bytes]:
    """Make each path what the next two fields say: a kind with a mode, and the content."""
    for path, how, data in zip(fields[::3], fields[1::3], fields[2::3]):  # noqa: B905
        kind, mode = how.split()
        if kind != b"folder" or not os.path.isdir(path):
            remove(path)
        if kind == b"folder":
            os.makedirs(path, exist_ok=True)
        elif kind == b"link":
            os.makedirs(os.path.dirname(path) or b".", exist_ok=True)
            os.symlink(data, path)
        elif kind == b"file":
            do_write(request, path, data)
            os.chmod(path, int(mode))
    return []


def do_scan(_: int, top: bytes, is_overlay: bytes) -> list[bytes]:
    """Each path under `top`, followed by its mode, size and a stamp that changes when it does."""
    listing, folders, now = [], [b""], time.time_ns()
    while folders:
        folder = folders.pop()
        try:
            names = os.listdir(os.path.join(top, folder))
        except OSError:
            continue
        for name in names:
            path = folder + name
            try:
                stat = os.lstat(os.path.join(top, path))
                if stat.st_mode & FILE_TYPE == FOLDER:
                    folders.append(path + b"/")
                    opaque = is_overlay and "user.overlay.opaque" in os.listxattr(os.path.join(top, path))
                    stamp = b"opaque" if opaque else b"-"
                else:
                    # A second write within one clock tick would leave the times as they are.
                    recent = now if abs(now - stat.st_mtime_ns) < 20_000_000 else 0
                    stamp = b"%d.%d.%d" % (stat.st_mtime_ns, stat.st_ctime_ns, recent)
            except OSError:
                continue
            listing.append(b"%s\0%d %d %s" % (path, stat.st_mode, stat.st_size, stamp))
    return [b"\0".join(listing)]


def do_accept(request: int) -> list[bytes]:
    connection = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    connections[b"%d" % request] = connection
    return [b"%d" % request]


def do_recv(_: int, name: bytes) -> list[bytes]:
    return [connections[name].recv(1 << 18)]


def do_send(_: int, name: bytes, data: bytes) -> list[bytes]:
    connections[name].sendall(data)
    return []


def do_hang_up(_: int, name: bytes) -> list[bytes]:
    # The socket closes with its last reference, once a waiting recv has returned.
    connections.pop(name).shutdown(_socket.SHUT_RDWR)
    return []


def serve(request: int, fields: list[bytes]) -> None:
    try:
        answer = globals()["do_" + fields[0].decode()](request, *fields[1:])
        if answer is None:
            return
        reply = [b"done", *answer]
    except OSError as error:
        reply = [b"error", b"%d" % (error.errno or 0), str(error.strerror).encode()]
    except Exception as error:
        reply = [b"error", b"0", repr(error).encode()]
    send(request, *reply)


def shield() -> None:
    """Commands run as our user. Keep them from tracing us, opening our pipes or interrupting us."""
    import _ctypes
    import _signal  # type: ignore[import-not-found]

    _signal.signal(SIGINT, _signal.SIG_DFL)
    if sys.platform == "linux":
        prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type, attr-defined, unused-ignore]
        set_dumpable = 4
        _ctypes.call_function(prctl, (set_dumpable, 0, 0, 0, 0))


def main() -> None:
    shield()
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    _thread.start_new_thread(reap, ())
    send(0, b"done", b"%d" % listener.getsockname()[1], os.fsencode(sys.executable))
    try:
        while True:
            request = number()
            fields = [incoming.read(number()) for _ in range(number())]
            try:
                _thread.start_new_thread(serve, (request, fields))
            except RuntimeError:
                # The agent has used up the limit of processes. Killing and looking must still work.
                if fields[0] in (b"exec", b"accept", b"recv", b"send"):
                    send(request, b"error", b"11", b"The sandbox's limit of processes is used up")
                else:
                    serve(request, fields)
    except (EOFError, ConnectionError):
        # The host closed its end, or died. The kernel ends a first process's children; we end ours.
        if os.getpid() != 1:
            do_kill_all(0)
        os._exit(0)


if __name__ == "__main__":
    main()
