"""Lets a folder that came with the environment be renamed on an overlay.

The kernel refuses that with EXDEV, which `mv` gets around and `git mv` does not. So each rename waits for us, and we
first move such a folder's content into the changed layer.
"""

from __future__ import annotations

import _thread
import errno
import os
import sys

from . import libc, seccomp
from .files import FILE_TYPE, FOLDER

OVERLAY = 0x794C7630
RECEIVE, RESPOND, GO_ON = -0x3FAFDF00, -0x3FE7DEFF, 1
"""The first two are the ioctls 0xC0502100 and 0xC0182101, as C's int."""
CURRENT_FOLDER = -100


def help_with_renames() -> None:
    """For every process that this thread, or a later one, starts. Where the system refuses, EXDEV stays."""
    if sys.platform != "linux" or not is_on_overlay():
        return
    listeners: list[int] = []
    ready = _thread.allocate_lock()
    ready.acquire()
    # Before the filter, which must not hold up that thread's own renames.
    _thread.start_new_thread(serve_renames, (ready, listeners))
    # The second flag keeps a signal from breaking a rename off, and takes Linux 5.19.
    new_listener, only_fatal_signals = 8, 32
    for flags in (new_listener | only_fatal_signals, new_listener):
        try:
            listeners.append(seccomp.install(("rename", "renameat", "renameat2"), seccomp.NOTIFY, flags))
            break
        except OSError:
            continue
    ready.release()


def is_on_overlay() -> bool:
    facts = libc.buffer(256)
    libc.call("statfs", b".", facts)
    return int.from_bytes(facts[:4], sys.byteorder) == OVERLAY


def serve_renames(ready: _thread.LockType, listeners: list[int]) -> None:
    ready.acquire()
    began = os.stat("/proc").st_ctime_ns
    while listeners:
        notice = libc.buffer(80)
        try:
            libc.call("ioctl", listeners[0], RECEIVE, notice)
        except OSError:
            # The caller was killed meanwhile.
            continue
        try:  # noqa: SIM105
            prepare(*paths_in(notice), began)
        except (OSError, OverflowError, ValueError, RecursionError):
            # The kernel's own answer is then the right one.
            pass
        try:  # noqa: SIM105
            libc.call("ioctl", listeners[0], RESPOND, notice[:8] + bytes(12) + seccomp.packed(GO_ON, 4))
        except OSError:
            pass


def paths_in(notice: bytes) -> tuple[bytes, bytes]:
    _, _, pid, _, call = memoryview(notice[:20]).cast("i")
    arguments = list(memoryview(notice[32:64]).cast("q"))
    if call == seccomp.CALLS.get("rename"):
        arguments = [CURRENT_FOLDER, arguments[0], CURRENT_FOLDER, arguments[1]]
    paths = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for folder, address in (arguments[:2], arguments[2:]):
            path = os.pread(memory.fileno(), 4096, address).partition(b"\0")[0]
            descriptor = memoryview(folder.to_bytes(8, sys.byteorder, signed=True)).cast("i")[0]
            start = b"cwd" if descriptor == CURRENT_FOLDER else b"fd/%d" % descriptor
            paths.append(os.path.join(b"/proc/%d/%s" % (pid, start), path).rstrip(b"/"))
    return paths[0], paths[1]


def prepare(source: bytes, target: bytes, began: int) -> None:
    facts = os.lstat(source)
    # A folder in both layers has one link. One in the lower layer alone is older than the sandbox.
    if facts.st_mode & FILE_TYPE != FOLDER or (facts.st_nlink != 1 and facts.st_ctime_ns >= began):
        return
    if os.stat(os.path.dirname(target)).st_dev != facts.st_dev or os.path.basename(source) in (b".", b".."):
        return
    source = os.path.realpath(source)
    if os.path.ismount(source):
        return
    aside = os.path.join(os.path.dirname(source), b".fairtrial-%s" % os.urandom(6).hex().encode())
    try:
        move(source, aside)
    except OSError:
        if os.path.isdir(aside):
            move_content(aside, source)
            os.rmdir(aside)
        raise
    os.rename(aside, source)


def move(source: bytes, target: bytes) -> None:
    facts = os.lstat(source)
    if facts.st_mode & FILE_TYPE != FOLDER:
        return os.rename(source, target)
    os.chmod(source, facts.st_mode | 0o700)
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        os.mkdir(target)
        move_content(source, target)
        os.rmdir(source)
    os.chmod(target, facts.st_mode)
    os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def move_content(source: bytes, target: bytes) -> None:
    for name in os.listdir(source):
        inside, there = os.path.join(source, name), os.path.join(target, name)
        if os.path.lexists(there):
            # A move that broke off left half of this folder on each side.
            move_content(inside, there)
            os.rmdir(inside)
        else:
            move(inside, there)
