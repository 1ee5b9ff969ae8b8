"""How much of the host's memory and disk one sandbox may take."""

import os
import re
import shutil
from functools import cache

import msgspec

from fairtrial.core.errors import InfraError, UsageError
from fairtrial.sandboxes.cache import scratch

MOST_DISK = 32 * 2**30
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30}


class Quota(msgspec.Struct, frozen=True):
    """In bytes. 0 is no limit."""

    memory: int = 0
    disk: int = 0
    kills: bool = False
    """The memory is part of the task, so to pass it kills the largest process, as in a container."""
    disk_option: str = ""
    disk_folders: tuple[str, ...] = ()
    """With none, the workspace and the home."""

    def passed(self, which: str) -> InfraError:
        most = f"{getattr(self, which) / 2**20:,.0f} MiB"
        option = self.disk_option or f'bubblewrap({which}="...")'
        message = f"The sandbox used more than {most} of {which}. To allow more, set {option}."
        return InfraError(message, cause="disk" if which == "disk" else "sandbox")


def size_in_bytes(option: str, size: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kmg])i?b?", str(size).lower())
    if not match or not float(match[1]):
        raise UsageError(f'{option} must be a size such as "512m" or "4g", not {size!r}.')
    return int(float(match[1]) * _UNITS[match[2]])


@cache
def default_quota() -> Quota:
    """Half of what there is, so that one attempt leaves room for the others."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return Quota(memory=memory // 2, disk=min(MOST_DISK, shutil.disk_usage(scratch()).free // 2))
