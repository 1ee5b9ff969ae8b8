"""Where an attempt's commands run."""

from typing import TYPE_CHECKING

from fairtrial.core.exports import lazily

if TYPE_CHECKING:
    from fairtrial.sandboxes._bubblewrap import bubblewrap
    from fairtrial.sandboxes._container import docker, podman
    from fairtrial.sandboxes._host import host
    from fairtrial.sandboxes.base import Sandbox
else:
    __getattr__ = lazily(
        __name__,
        {
            "sandboxes._bubblewrap": "bubblewrap",
            "sandboxes._container": "docker podman",
            "sandboxes._host": "host",
            "sandboxes.base": "Sandbox",
        },
    )

__all__ = ["Sandbox", "bubblewrap", "docker", "host", "podman"]
