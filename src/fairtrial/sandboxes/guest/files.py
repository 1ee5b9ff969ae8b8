"""Reads, writes and lists files."""

from __future__ import annotations

import os
import time

FILE_TYPE, FOLDER, FILE = 0o170000, 0o040000, 0o100000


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
