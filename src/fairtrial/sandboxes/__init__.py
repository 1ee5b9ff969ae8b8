"""Where an attempt's commands run."""

from typing import TYPE_CHECKING

from fairtrial.core.exports import lazily

BUILT_IN = ("bubblewrap", "docker", "podman", "host")
"""In the order in which they are tried for the default."""

if TYPE_CHECKING:
    from fairtrial.sandboxes._bubblewrap import bubblewrap
    from fairtrial.sandboxes._container import docker, podman
    from fairtrial.sandboxes._host import host
    from fairtrial.sandboxes.backend import SandboxBackend as SandboxBackend
    from fairtrial.sandboxes.backend import SandboxCommand as SandboxCommand
    from fairtrial.sandboxes.backend import SandboxRequest as SandboxRequest
    from fairtrial.sandboxes.base import Sandbox
    from fairtrial.sandboxes.default import named_sandbox
else:
    __getattr__ = lazily(
        __name__,
        {
            "sandboxes._bubblewrap": "bubblewrap",
            "sandboxes._container": "docker podman",
            "sandboxes._host": "host",
            "sandboxes.backend": "SandboxBackend SandboxCommand SandboxRequest",
            "sandboxes.base": "Sandbox",
            "sandboxes.default": "named_sandbox",
        },
    )

# What eval files use. A package that adds a sandbox imports the rest by name.
__all__ = ["Sandbox", "bubblewrap", "docker", "host", "named_sandbox", "podman"]
