"""The sandbox of an evaluation that names none."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache

from fairtrial import sandboxes
from fairtrial.sandboxes._bubblewrap import INSTALL, bubblewrap, probes
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.programs import asking_ahead


@cache
def default_sandbox() -> Sandbox:
    """The first that works here. The host comes last, and only trusted agents may use it unasked."""
    candidates: Iterator[Sandbox] = (getattr(sandboxes, name)() for name in ("bubblewrap", "docker", "podman", "host"))
    return next(sandbox for sandbox in candidates if not sandbox.problem())


def probing_meanwhile() -> AbstractContextManager[None]:
    """Nearly every plan asks about bubblewrap, and the answers can come while the project loads."""
    return asking_ahead(*probes())


def no_sandbox_advice() -> str:
    return (
        f"This machine has no working sandbox. {bubblewrap().problem() or INSTALL}\n"
        "Docker or Podman also works. To run with no isolation, set sandbox=host()."
    )
