"""Notices a full disk, and a sandbox that takes more than its share of the disk or the memory."""

from __future__ import annotations

import os
import time

LOOK_SECONDS = 0.2
RECOUNT_SECONDS = 5
RECOUNT_SHARE = 0.01
"""Of one core, at most."""
NOT_ON_THE_DISK = (b"/proc", b"/sys", b"/dev", b"/opt/fairtrial")
PAGE = os.sysconf("SC_PAGE_SIZE")

was_full = False


def disk_was_full() -> bool:
    """Now, or at an earlier look. Whoever filled it, a write of this sandbox may have failed."""
    global was_full
    try:
        disk = os.statvfs(".")
    except OSError:
        return was_full
    # A file system refuses writes a little before it has no room at all.
    if disk.f_bavail * disk.f_frsize < min(4 << 20, disk.f_blocks * disk.f_frsize // 100):
        was_full = True
    if disk.f_files and not disk.f_favail:
        was_full = True
    return was_full


def do_watch(_: int, most_memory: bytes, kills: bytes, most_disk: bytes, *folders: bytes) -> list[bytes]:
    """Answers only when a limit is passed, with its name. A limit of 0 is none."""
    disk = DiskUse(folders)
    while True:
        disk_was_full()
        if int(most_memory) and uses_more_memory(int(most_memory)):
            if not kills or memory_in_files() > int(most_memory) or not pids():
                return [b"memory"]
            kill_largest()
        if int(most_disk) and disk.is_above(int(most_disk)):
            return [b"disk"]
        time.sleep(LOOK_SECONDS)


def pids() -> list[str]:
    return [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def uses_more_memory(limit: int) -> bool:
    in_files = memory_in_files()
    if in_files + sum(map(resident, pids())) <= limit:
        return False
    # That counts a page once for each process that shares it. The exact figure takes far longer to get.
    return in_files + sum(map(own_share, pids())) > limit


def memory_in_files() -> int:
    used = 0
    for folder in {os.stat(folder).st_dev: folder for folder in ("/", "/tmp", "/dev")}.values():
        files = os.statvfs(folder)
        used += (files.f_blocks - files.f_bfree) * files.f_frsize
    return used


def kill_largest() -> None:
    try:  # noqa: SIM105
        os.kill(int(max(pids(), key=own_share)), 9)
    except (OSError, ValueError):
        pass


def resident(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/statm", "rb") as file:
            return int(file.read().split()[1]) * PAGE
    except (OSError, IndexError):
        return 0


def own_share(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/smaps_rollup", "rb") as file:
            return sum(int(line.split()[1]) << 10 for line in file if line.startswith(b"Pss_Anon:"))
    except PermissionError:
        return resident(pid)
    except OSError:
        return 0


class DiskUse:
    """Adds up the files when the whole disk has lost enough room for them to be past the limit.

    Others free room too, which hides that loss, so it also adds them up now and then.
    """

    def __init__(self, folders: tuple[bytes, ...]) -> None:
        self.folders = folders
        self.free: int | None = None
        self.at_most = 0
        self.next_count = time.monotonic() + RECOUNT_SECONDS

    def is_above(self, limit: int) -> bool:
        disk = os.statvfs(".")
        free = disk.f_bavail * disk.f_frsize
        if self.free is not None:
            self.at_most += max(0, self.free - free)
        if self.at_most > limit or (self.free is None and free < limit) or time.monotonic() > self.next_count:
            began = time.thread_time()
            self.at_most = self.written()
            self.next_count = time.monotonic() + max(RECOUNT_SECONDS, (time.thread_time() - began) / RECOUNT_SHARE)
        self.free = free
        return self.at_most > limit

    def written(self) -> int:
        """What came with the environment is older than the sandbox's first process."""
        began, size, folders = os.stat("/proc").st_ctime_ns, 0, list(self.folders)
        while folders:
            try:
                for entry in os.scandir(folders.pop()):
                    facts = entry.stat(follow_symlinks=False)
                    if facts.st_ctime_ns >= began:
                        size += facts.st_blocks * 512 // max(1, facts.st_nlink)
                    if entry.is_dir(follow_symlinks=False) and entry.path not in NOT_ON_THE_DISK:
                        folders.append(entry.path)
            except OSError:
                continue
        return size + held_open()


def held_open() -> int:
    """A deleted file takes its room for as long as it is open."""
    sizes = {}
    for pid in pids():
        try:
            for entry in os.scandir(f"/proc/{pid}/fd"):
                facts = entry.stat()
                if not facts.st_nlink and os.readlink(entry).startswith(("/workspace/", "/home/")):
                    sizes[facts.st_ino] = facts.st_blocks * 512
        except OSError:
            continue
    return sum(sizes.values())
