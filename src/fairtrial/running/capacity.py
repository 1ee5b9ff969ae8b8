"""How many attempts run at once when the user has not said."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fairtrial.planning.plan import Cell
from fairtrial.planning.readiness import needs_sandbox

USUAL = 8
BYTES_PER_SANDBOX = 2**30


def sandboxes_that_fit(
    cells: Iterable[Cell], cgroups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> int:
    """One for each CPU and each GB, within the limits of the container that we may be in, and of an engine's VM."""
    cpus = [float(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)]
    memory = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _control_groups(cgroups, own):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        cpus += [quota[0] / quota[1]] if quota else []
        memory += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    for cell in filter(needs_sandbox, cells):
        # By name, so that a run with no container does not load their code.
        engine = getattr(cell.sandbox, "engine", None)
        if machine := getattr(engine, "machine", None):
            cpus.append(machine.cpus)
            memory.append(machine.memory)
    return max(1, min(math.floor(min(cpus)), round(min(memory) / BYTES_PER_SANDBOX)))


def _control_groups(cgroups: Path, own: Path) -> Iterator[Path]:
    """Ours and those above it, in either version of cgroups."""
    with suppress(OSError):
        for line in own.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            inside = Path(path.lstrip("/"))
            yield from (cgroups / controllers / each for each in (inside, *inside.parents))


def _numbers(*files: Path) -> list[int]:
    """Nothing where there is no limit, which is written "max" or -1."""
    try:
        words = [word for file in files for word in file.read_text().split()]
    except OSError:
        return []
    return list(map(int, words)) if all(word.isdecimal() for word in words) else []
