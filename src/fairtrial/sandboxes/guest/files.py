"""Reads, writes and lists files."""

from __future__ import annotations

import os
import time

from .activity import discount_own_read

FILE_TYPE, FOLDER, FILE, LINK = 0o170000, 0o040000, 0o100000, 0o120000
READ, WRITE, ENTER = 0o400, 0o200, 0o100
LISTING_LIMIT = 128 * 2**20
TINY_FILES, TINY_BYTES = 32, 2**16
"""The content of so small a workspace comes with its listing, which saves a request."""


class Access:
    """Gives us back the rights that a command took from our own files, until the block ends."""

    def __init__(self) -> None:
        self._modes: list[tuple[bytes, int]] = []

    def __enter__(self) -> Access:
        return self

    def __exit__(self, *_: object) -> None:
        for path, mode in reversed(self._modes):
            try:  # noqa: SIM105
                os.chmod(path, mode)
            except OSError:
                pass

    def grant(self, path: bytes, rights: int) -> None:
        """What cannot be granted shows when the path is used."""
        try:
            mode = os.lstat(path).st_mode
            if mode & FILE_TYPE != LINK and mode & rights != rights:
                os.chmod(path, mode | rights)
                self._modes.append((path, mode))
        except OSError:
            pass

    def reach(self, path: bytes, rights: int) -> None:
        """To each folder from the workspace down to this path."""
        self.grant(os.getcwdb(), rights)
        names = path.split(b"/")
        for depth in range(1, len(names)):
            self.grant(b"/".join(names[:depth]), rights)

    def forget(self, path: bytes) -> None:
        """It has been replaced or given a new mode."""
        self._modes = [each for each in self._modes if each[0] != path]

    def open(self, path: bytes) -> None:
        if not os.access(path, os.R_OK):
            self.reach(path, ENTER)
            self.grant(path, READ)


def read(path: bytes, limit: int, start: int = 0, most: int = 0) -> bytes:
    # Without O_NONBLOCK, opening a FIFO would wait for ever.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        discount_own_read(path)
        stat = os.fstat(file.fileno())
        if stat.st_mode & FILE_TYPE != FILE:
            raise OSError(22, "Not a regular file")
        if stat.st_size > limit:
            raise OSError(27, f"Larger than {limit >> 20} MiB")
        if start:
            file.seek(start)
        return file.read(most or stat.st_size or limit)


def do_read(_: int, path: bytes, limit: bytes) -> list[bytes]:
    return [read(path, int(limit))]


def content(path: bytes, limit: int, access: Access) -> bytes:
    """'+' and the bytes or the link target, or nothing when it cannot be read."""
    try:
        access.open(path)
        return b"+" + (os.readlink(path) if os.path.islink(path) else read(path, limit))
    except OSError:
        return b""


def do_contents(_: int, limit: bytes, *paths: bytes) -> list[bytes]:
    with Access() as access:
        return [content(path, int(limit), access) for path in paths]


def do_end_of(_: int, path: bytes, most: bytes) -> list[bytes]:
    size = os.stat(path).st_size
    return [read(path, size + 2**40, max(0, size - int(most)), int(most)) if size else b""]


def do_entry(_: int, path: bytes) -> list[bytes]:
    stat = os.stat(path)
    return [b"%d" % stat.st_mode, b"%d" % stat.st_size, stamp_of(stat, 0)]


def digest(path: bytes, limit: int) -> bytes:
    # Only large files are hashed here, so most guests never pay for the import.
    from hashlib import sha256

    if os.path.islink(path):
        return sha256(os.readlink(path)).hexdigest().encode()
    hashed, start, step = sha256(), 0, 2**20
    while True:
        chunk = read(path, limit, start, step)
        hashed.update(chunk)
        start += len(chunk)
        if len(chunk) < step:
            return hashed.hexdigest().encode()


def do_digests(_: int, limit: bytes, *paths: bytes) -> list[bytes]:
    digests = []
    with Access() as access:
        for path in paths:
            try:
                access.open(path)
                digests.append(digest(path, int(limit)))
            except OSError:
                digests.append(b"")
    return digests


def do_write(_: int, path: bytes, data: bytes) -> list[bytes]:
    os.makedirs(os.path.dirname(path) or b".", exist_ok=True)
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(22, "Not a regular file")
    with open(path, "wb") as file:
        file.write(data)
    return []


def is_folder(path: bytes) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def remove(top: bytes) -> None:
    pending, folders = [top], []
    while pending:
        path = pending.pop()
        if is_folder(path):
            Access().grant(path, READ | WRITE | ENTER)
            folders.append(path)
            pending += [os.path.join(path, name) for name in os.listdir(path)]
        elif os.path.lexists(path):
            os.unlink(path)
    for path in reversed(folders):
        os.rmdir(path)


def do_put(request: int, *fields: bytes) -> list[bytes]:
    """Make each path what the next two fields say: a kind with a mode, and the content."""
    with Access() as access:
        for path, how, data in zip(fields[::3], fields[1::3], fields[2::3]):  # noqa: B905
            kind, mode = how.split()
            if not os.access(os.path.dirname(path) or b".", os.W_OK | os.X_OK):
                access.reach(path, WRITE | ENTER)
            if kind == b"mode":
                if is_folder(path):
                    os.chmod(path, int(mode))
            elif kind != b"folder" or not os.path.isdir(path):
                remove(path)
            if kind != b"folder":
                access.forget(path)
            if kind == b"folder":
                os.makedirs(path, exist_ok=True)
            elif kind == b"link":
                os.makedirs(os.path.dirname(path) or b".", exist_ok=True)
                os.symlink(data, path)
            elif kind == b"file":
                do_write(request, path, data)
                os.chmod(path, int(mode))
    return []


def stamp_of(stat: os.stat_result, now: int) -> bytes:
    # A second write within one clock tick would leave the times as they are.
    recent = now if abs(now - stat.st_mtime_ns) < 20_000_000 else 0
    # Moving a folder changes no time of the files in it.
    return b"%d.%d.%d.%d" % (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino, recent)


def do_scan(_: int, top: bytes, is_overlay: bytes, with_contents: bytes) -> list[bytes]:
    """Each path under `top` with its mode, size and a stamp that changes when it does, then each that cannot be
    seen with the reason, then in a tiny workspace the paths and contents of its files."""
    listing: list[bytes] = []
    unseen: list[bytes] = []
    files: list[bytes] = []
    folders, now, room, size = [b""], time.time_ns(), LISTING_LIMIT, 0
    prefix = b"" if top == b"." else top + b"/"
    # An overlay's changed layer is read-only, so its rights are changed through the workspace.
    writable = b"" if is_overlay else prefix
    with Access() as access:
        access.grant(writable or os.getcwdb(), READ | ENTER)
        while folders:
            folder = folders.pop()
            try:
                if room < 0:
                    raise OSError(7, "The workspace has too many files to list")
                names = os.listdir(prefix + folder or b".")
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                unseen += (folder[:-1], str(error.strerror).encode())
                continue
            for name in names:
                path = folder + name
                try:
                    stat = os.lstat(prefix + path)
                    if stat.st_mode & FILE_TYPE == FOLDER:
                        if stat.st_mode & (READ | ENTER) != READ | ENTER:
                            access.grant(writable + path, READ | ENTER)
                        opaque = is_overlay and "user.overlay.opaque" in os.listxattr(prefix + path)
                        stamp = b"opaque" if opaque else b"-"
                        folders.append(path + b"/")
                    else:
                        stamp = stamp_of(stat, now)
                        files.append(path)
                        size += stat.st_size
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    unseen += (path, str(error.strerror).encode())
                    continue
                listing.append(b"%s\0%d %d %s" % (path, stat.st_mode, stat.st_size, stamp))
                room -= len(listing[-1])
        reply = [b"\0".join(listing), b"\0".join(unseen)]
        if with_contents and len(files) <= TINY_FILES and size <= TINY_BYTES:
            for path in files:
                reply += (path, content(path, TINY_BYTES, access))
    return reply
