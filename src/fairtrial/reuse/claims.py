"""Keeps two commands from paying for the same attempts at the same time."""

import fcntl
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fairtrial.core.errors import RunError
from fairtrial.planning.plan import Plan


@contextmanager
def claimed(plan: Plan, note: Callable[[str], None]) -> Iterator[None]:
    """Waits for whoever runs one of the plan's evaluations in the same experiment. The kernel drops a dead one's."""
    names = {f"{cell.evaluation.id} in {cell.experiment.id}" for cell in plan.cells if cell.experiment}
    if not names:
        yield
        return
    folder = plan.root / ".fairtrial"
    try:
        folder.mkdir(exist_ok=True)
        descriptor = os.open(folder / "claims", os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise RunError(f"The run cannot be recorded in {folder}: {error.strerror}. Nothing ran.") from None
    try:
        # Each has one byte of the file. Everyone takes them in the same order, so nobody waits in a circle.
        for place, name in sorted((zlib.crc32(name.encode(errors="replace")) >> 1, name) for name in names):
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
            except (BlockingIOError, PermissionError):
                note(f"waiting for another fairtrial process, which runs {name}")
                fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, place)
        yield
    finally:
        os.close(descriptor)
