"""The sandbox of an evaluation that names none, and the one that a name stands for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from fairtrial import sandboxes
from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.sandboxes._bubblewrap import INSTALL, bubblewrap, probes
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.programs import asking_ahead


@cache
def default_sandbox() -> Sandbox:
    """The first that works here. The host comes last, and only trusted agents may use it unasked."""
    candidates: Iterator[Sandbox] = (getattr(sandboxes, name)() for name in sandboxes.BUILT_IN)
    return next(sandbox for sandbox in candidates if not sandbox.problem())


def named_sandbox(name: str, **options: Any) -> Sandbox:
    """The sandbox that `--sandbox NAME` means: a built-in one, or one that an installed package adds."""
    if not isinstance(name, str):
        raise UsageError(f'A sandbox is named by text, such as "docker", not by a {type(name).__name__}.')
    if name in sandboxes.BUILT_IN:
        built_in: Sandbox = getattr(sandboxes, name)(**options)
        return built_in

    from fairtrial.core import plugins
    from fairtrial.sandboxes._plugged import Plugged

    if plugin := plugins.find("sandbox", name.replace("_", "-")):
        return Plugged(plugin, options)
    known = list(dict.fromkeys([*sandboxes.BUILT_IN, *(each.name for each in plugins.installed("sandbox"))]))
    raise UsageError(f"There is no sandbox {name!r}. There are {', '.join(known)}.{did_you_mean(name, known)}")


def probing_meanwhile() -> AbstractContextManager[None]:
    """Nearly every plan asks about bubblewrap, and the answers can come while the project loads."""
    return asking_ahead(*probes())


def no_sandbox_advice() -> str:
    return (
        f"This machine has no working sandbox. {bubblewrap().problem() or INSTALL}\n"
        "Docker or Podman also works. To run with no isolation, set sandbox=host()."
    )
