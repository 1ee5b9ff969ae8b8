"""Finds what has changed outside the workspace, and gives files back what a diff does not say of them."""

from __future__ import annotations

import os
import sys
import time

from .files import ENTER, FILE, FILE_TYPE, FOLDER, LINK, READ, WRITE, Access, do_scan, remove, stamp_of
from .forking import root_fixtures, root_folders
from .processes import OWN_MARK, WORKSPACE, asleep, family, groups

FIFO, CHARACTER_DEVICE, BLOCK_DEVICE, SOCKET = 0o010000, 0o020000, 0o060000, 0o140000
OF_THE_KERNEL = (b"/proc", b"/sys", b"/dev/pts")
MOST_ENTRIES = 500_000
MOST_LINKS = 40
"""Linux follows no more."""
NOTHING = b"0 0 -"


def is_read_only(path: bytes, stat: os.stat_result, parents_device: int) -> bool:
    return stat.st_dev != parents_device and bool(os.statvfs(path).f_flag & os.ST_RDONLY)


class Outside:
    def __init__(self, home: bytes, layer: bytes, places: list[bytes], unwalked: list[bytes]) -> None:
        """`layer` is the changed layer of a home on an overlay. `unwalked` has names, paths, and starts with a `*`."""
        self.home, self.layer, self.places = home, layer, places
        self.workspace = os.fsencode(WORKSPACE)
        self.unwalked = set(unwalked)
        self.unwalked_starts = tuple(each[:-1] for each in unwalked if each.endswith(b"*"))
        self.fixed = set(OF_THE_KERNEL)
        """What no command can change."""
        self.began = self.looked_at = time.time_ns()
        # A fork's root is a file system of its own, with /tmp in it. It need not be walked while it has no new file.
        self.free_in_root = os.statvfs("/").f_ffree if root_folders else 0
        self.entries = self.walk(now=0)

    def walk(self, now: int) -> dict[bytes, bytes]:
        entries: dict[bytes, bytes] = {}
        places = self.places
        if self.free_in_root:
            places = [self.workspace, self.home, *(place for place in places if place != b"/")]
        pending = [(place, os.path.basename(place), -1) for place in places]
        with Access() as access:
            while pending:
                path, name, parents_device = pending.pop()
                if path in self.fixed:
                    continue
                in_layer = bool(self.layer) and (path + b"/").startswith(self.home + b"/")
                source = self.layer + path[len(self.home) :] if in_layer else path
                try:
                    stat = os.lstat(source)
                    kind = stat.st_mode & FILE_TYPE
                    if kind in (CHARACTER_DEVICE, BLOCK_DEVICE):
                        if in_layer:
                            entries[path] = NOTHING
                        else:
                            self.fixed.add(path)
                    elif name in self.unwalked or path in self.unwalked or path.startswith(self.unwalked_starts):
                        entries[path] = b"0 0 unwalked"
                    elif kind != FOLDER:
                        # What the sandbox was made with is new too, and is not about to be written again.
                        stamp = stamp_of(stat, now if stat.st_mtime_ns > self.began else 0)
                        entries[path] = b"%d %d %s" % (stat.st_mode, stat.st_size, stamp)
                    elif path == self.workspace:
                        entries[path] = b"%d 0 -" % stat.st_mode
                    elif not in_layer and is_read_only(path, stat, parents_device):
                        self.fixed.add(path)
                    else:
                        if stat.st_mode & (READ | ENTER) != READ | ENTER:
                            access.grant(path, READ | ENTER)
                        opaque = in_layer and "user.overlay.opaque" in os.listxattr(source)
                        entries[path] = b"%d 0 %s" % (stat.st_mode, b"opaque" if opaque else b"-")
                        if len(entries) > MOST_ENTRIES:
                            raise OSError(7, "Too many files to list")
                        prefix = path.rstrip(b"/") + b"/"
                        for inner in os.listdir(source):
                            pending.append((prefix + inner, inner, stat.st_dev))
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError:
                    entries[path] = b"0 0 unseen"
        return entries

    def report(self) -> bytes:
        """The times of the last look and of this one, a running process, and each entry that differs or is unknown."""
        began, self.looked_at = self.looked_at, time.time_ns()
        process = running_process()
        is_root_new = self.free_in_root and self.free_in_root != os.statvfs("/").f_ffree
        if is_root_new:
            self.free_in_root = 0
            self.fixed |= root_fixtures
        before, self.entries = self.entries, self.walk(self.looked_at)
        for folder in root_folders if is_root_new else ():
            if folder in self.entries:
                before.setdefault(folder, self.entries[folder])
        fields = [b"%d %d" % (began, time.time_ns()), process]
        for path, entry in self.entries.items():
            earlier = before.pop(path, None)
            if entry != earlier or entry.endswith(b"unwalked"):
                if entry.endswith(b" -") and earlier and int(earlier.split()[0]) & FILE_TYPE == LINK:
                    # A folder has taken the place of a link, which a replay must not follow.
                    entry = entry[:-1] + b"opaque"
                fields += (path, entry)
        for path in before:
            fields += (path, NOTHING)
        return b"\0".join(fields)


watched: list[Outside] = []


def running_process() -> bytes:
    """The name of any that a command has left."""
    if sys.platform != "linux":
        return b"a process" if any(is_alive(-group) for group in list(groups.values())) else b""
    if os.getpid() != 1:
        pids = family(set(groups.values()), OWN_MARK) if groups else set()
    elif is_alive(-1):
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1}
    else:
        return b""
    for pid in sorted(pids - asleep):
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                name, _, rest = stat.read().partition(b"(")[2].rpartition(b")")
        except OSError:
            continue
        if not rest.startswith(b" Z"):
            return name or b"a process"
    return b""


def is_alive(target: int) -> bool:
    try:
        os.kill(target, 0)
    except OSError:
        return False
    return True


def do_watch_outside(_: int, home: bytes, layer: bytes, places: bytes, unwalked: bytes) -> list[bytes]:
    watched.append(Outside(home, layer, places.split(b"\0"), unwalked.split(b"\0")))
    return []


def do_scan_all(request: int, *arguments: bytes) -> list[bytes]:
    """A report on the outside, and then a scan."""
    return [watched[0].report(), *do_scan(request, *arguments)]


def do_writable_places(_: int) -> list[bytes]:
    """The outermost files and folders of the whole system that a command can change."""
    places, pending, user = [], [(b"/", -1)], os.getuid()
    while pending:
        path, parents_device = pending.pop()
        try:
            stat = os.lstat(path)
            kind = stat.st_mode & FILE_TYPE
            if kind not in (FOLDER, FILE) or path in OF_THE_KERNEL or is_read_only(path, stat, parents_device):
                continue
            if stat.st_uid == user or (stat.st_mode & 0o022 and os.access(path, os.W_OK)):
                places.append(path)
            elif kind == FOLDER:
                pending += [(os.path.join(path, name), stat.st_dev) for name in os.listdir(path)]
        except OSError:
            continue
    return places


def do_way_to(_: int, path: bytes) -> list[bytes]:
    """All that the kernel passes to reach it, through any links."""
    places, links, reached = [], 0, b"/"
    pending = os.path.join(os.fsencode(WORKSPACE), path).split(b"/")
    while pending and links < MOST_LINKS:
        place = os.path.normpath(os.path.join(reached, pending.pop(0)))
        places.append(place)
        if os.path.islink(place):
            target, links = os.readlink(place), links + 1
            pending[:0] = target.split(b"/")
            if os.path.isabs(target):
                reached = b"/"
        else:
            reached = place
    return places


def do_set_facts(_: int, *fields: bytes) -> list[bytes]:
    """Each path with its mode, its time, and another name of its file. Folders come after what is in them.

    A time with a `+` counts from now, which is the answer.
    """
    now = latest = time.time_ns()
    with Access() as access:
        for start in range(0, len(fields), 4):
            path, mode, when, same_as = fields[start : start + 4]
            kind = int(mode) & FILE_TYPE
            if same_as or kind in (FIFO, SOCKET):
                if not os.access(os.path.dirname(path), os.W_OK | os.X_OK):
                    access.reach(path, WRITE | ENTER)
                remove(path)
                if same_as:
                    os.link(same_as, path, follow_symlinks=False)
                else:
                    os.mknod(path, int(mode))
            elif not os.path.lexists(path):
                access.reach(path, ENTER)
            access.forget(path)
            if kind != LINK and os.lstat(path).st_mode != int(mode):
                os.chmod(path, int(mode) & 0o7777)
            if kind != FOLDER:
                mtime = int(when)
                if when.startswith(b"+"):
                    mtime += now
                    latest = max(latest, mtime)
                os.utime(path, ns=(mtime, mtime), follow_symlinks=False)
    # Whatever is written next must be newer, by the kernel's coarser clock.
    time.sleep(max(0, latest - time.time_ns()) / 1e9 + 0.011)
    return [b"%d" % now]
