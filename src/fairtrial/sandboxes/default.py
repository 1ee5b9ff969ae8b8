"""The sandbox of an evaluation that names none."""

from functools import cache

from fairtrial.sandboxes._bubblewrap import INSTALL, bubblewrap
from fairtrial.sandboxes._container import docker, podman
from fairtrial.sandboxes._host import host
from fairtrial.sandboxes.base import Sandbox


@cache
def default_sandbox() -> Sandbox:
    """The first that works here. The host comes last, and only trusted agents may use it unasked."""
    return next(sandbox for make in (bubblewrap, docker, podman, host) if not (sandbox := make()).problem())


def no_sandbox_advice() -> str:
    return (
        f"This machine has no working sandbox. {bubblewrap().problem() or INSTALL}\n"
        "Docker or Podman also works. To run with no isolation, set sandbox=host()."
    )
