"""The fork server: a guest that serves no attempt, and forks a sandbox for each.

bubblewrap builds the read-only view once, and leaves this process the capabilities of its user namespace.
A child gets namespaces and a root of its own, with the same view, and then gives those capabilities up.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys

from . import libc, seccomp
from .wire import incoming, outgoing

OWN = "/fork-server"
"""It holds the folders of all sandboxes, so no child keeps it."""
NEW_ROOT = f"{OWN}/root"
NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXEC, REMOUNT, BIND, RECURSIVE = 1, 2, 4, 8, 0x20, 0x1000, 0x4000
DETACH = 2
SAFE = NO_SETUID | NO_DEVICES

root_folders: set[bytes] = set()
root_fixtures: set[bytes] = set()
"""What a child's root starts with: its plain folders, and its links and mounts. Both are empty in any other guest."""


def serve_forks() -> int:
    """Returns only in a child, whose stdin and stdout are then its own connection to the host.

    It returns a socket on which the host awaits the child's listener.
    """
    view = list_view("", {os.stat(folder).st_dev for folder in ("/", "/dev", "/tmp")})
    for path, kind in view:
        (root_folders if kind == "folder" else root_fixtures).add(os.fsencode(path))
    covers = covered_in_proc()
    skip_syncing()
    control = _socket.socket(fileno=os.dup(0))
    own_pids = os.open("/proc/self/ns/pid", os.O_RDONLY)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(wake)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    # The host reads a child's errors from this pipe, and knows from its end that the whole sandbox has gone.
    errors_of: dict[int, int] = {}
    while True:
        ready = select.select([control.fileno(), woken], [], [])[0]
        if woken in ready:
            os.read(woken, 4096)
            while errors_of and (ended := os.waitpid(-1, os.WNOHANG)[0]):
                os.close(errors_of.pop(ended))
        if control.fileno() not in ready:
            continue
        request, connection, errors, handover = next_request(control)
        libc.call("unshare", NEW_PIDS)
        child = os.fork()
        if not child:
            break
        libc.call("setns", own_pids, NEW_PIDS)
        errors_of[child] = errors
        os.close(connection)
        os.close(handover)

    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    _signal.set_wakeup_fd(-1)
    control.close()
    os.dup2(errors, 2)
    for descriptor in (0, 1, incoming.fileno(), outgoing.fileno()):
        os.dup2(connection, descriptor, inheritable=descriptor < 2)
    for descriptor in (connection, errors, own_pids, woken, wake, *errors_of.values()):
        os.close(descriptor)
    isolate(view, covers, *marshal.loads(request))
    return handover


def skip_syncing() -> None:
    """A sandbox's files are thrown away, so nothing in it need wait for the disk, or make the host wait."""
    try:  # noqa: SIM105
        seccomp.install(("fsync", "fdatasync", "sync", "syncfs"), seccomp.SUCCEED)
    except OSError:
        pass


def next_request(control: _socket.socket) -> tuple[bytes, int, int, int]:
    size, passed, _, _ = control.recvmsg(8, _socket.CMSG_SPACE(12), _socket.MSG_CMSG_CLOEXEC)
    if not size:
        os._exit(0)
    connection, errors, handover = memoryview(passed[0][2]).cast("i")
    return control.recv(int(size), _socket.MSG_WAITALL), connection, errors, handover


def list_view(top: str, own_devices: set[int]) -> list[tuple[str, str]]:
    """What bubblewrap made, as paths and their kinds. What lies on its own file systems is made again in a child."""
    view = []
    for entry in os.scandir(top or "/"):
        if entry.path == OWN:
            continue
        if entry.is_symlink():
            view.append((entry.path, "link"))
        elif entry.path in ("/proc", "/dev/pts"):
            view.append((entry.path, "folder"))
        elif entry.stat().st_dev in own_devices:
            view += [(entry.path, "folder"), *list_view(entry.path, own_devices)]
        else:
            view.append((entry.path, "bound folder" if entry.is_dir() else "bound file"))
    return view


def covered_in_proc() -> list[str]:
    """What bubblewrap made read-only there, since root could change the host through it."""
    with open("/proc/self/mountinfo", "rb") as mounts:
        points = [os.fsdecode(line.split()[4]) for line in mounts]
    return [point for point in points if os.path.dirname(point) == "/proc"]


def isolate(
    view: list[tuple[str, str]], covers: list[str], mounts: list[tuple[str, ...]], shares_network: bool, user: int
) -> None:
    workspace = os.getcwd()
    libc.call("unshare", NEW_MOUNTS | NEW_IPC | (0 if shares_network else NEW_NETWORK))
    if not shares_network:
        raise_loopback()
    build_root(view, covers)
    for kind, inside, *folders in mounts:
        add_mount(kind, NEW_ROOT + inside, folders)
        while inside != "/":
            inside = os.path.dirname(inside)
            root_folders.add(os.fsencode(inside))
    os.chdir(NEW_ROOT)
    libc.call("pivot_root", b".", b".")
    libc.call("umount2", b".", DETACH)
    os.chdir(workspace)
    os.setsid()
    become(user)


def raise_loopback() -> None:
    set_flags, up_and_running = 0x8914, 0x49
    request = b"lo".ljust(16, b"\0") + up_and_running.to_bytes(2, sys.byteorder).ljust(24, b"\0")
    handle = _socket.socket()
    libc.call("ioctl", handle.fileno(), set_flags, request)
    handle.close()


def build_root(view: list[tuple[str, str]], covers: list[str]) -> None:
    """A bind keeps the flags of what it shows, so all that bubblewrap made read-only stays so."""
    libc.mount("tmpfs", NEW_ROOT, "tmpfs", SAFE, "mode=0755")
    for path, kind in view:
        target = NEW_ROOT + path
        if kind == "link":
            os.symlink(os.readlink(path), target)
        elif kind == "bound file":
            os.mknod(target)
        else:
            os.mkdir(target, 0o755)
        if kind.startswith("bound"):
            libc.mount(path, target, flags=BIND | RECURSIVE)
    libc.mount("devpts", f"{NEW_ROOT}/dev/pts", "devpts", NO_SETUID | NO_EXEC, "newinstance,ptmxmode=0666,mode=620")
    libc.mount("proc", f"{NEW_ROOT}/proc", "proc", SAFE | NO_EXEC)
    for path in covers:
        libc.mount(path, NEW_ROOT + path, flags=BIND | RECURSIVE)


def add_mount(kind: str, target: str, folders: list[str]) -> None:
    os.makedirs(target, exist_ok=True)
    if kind == "overlay":
        libc.mount("overlay", target, "overlay", SAFE, "lowerdir={},upperdir={},workdir={},userxattr".format(*folders))
        return
    libc.mount(folders[0], target, flags=BIND)
    if kind == "ro-bind":
        no_exec = os.statvfs(target).f_flag & NO_EXEC
        libc.mount("", target, flags=REMOUNT | BIND | READ_ONLY | SAFE | no_exec)


def become(user: int) -> None:
    """The new user namespace owns none of the others, so nothing in it can change a mount or the network."""
    libc.call("unshare", NEW_USER)
    for name, text in (("setgroups", b"deny"), ("uid_map", b"%d 0 1" % user), ("gid_map", b"%d 0 1" % user)):
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text)
    with open("/proc/sys/kernel/cap_last_cap", "rb", buffering=0) as file:
        last_capability = int(file.read(16))
    drop_from_bounding_set, third_version = 24, 0x20080522
    for capability in range(last_capability + 1):
        libc.call("prctl", drop_from_bounding_set, capability, 0, 0, 0)
    libc.call("capset", third_version.to_bytes(4, sys.byteorder) + bytes(4), bytes(24))
