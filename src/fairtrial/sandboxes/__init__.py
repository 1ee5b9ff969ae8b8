"""Where an attempt's commands run."""

from fairtrial.sandboxes._bubblewrap import bubblewrap
from fairtrial.sandboxes._container import docker, podman
from fairtrial.sandboxes._host import host
from fairtrial.sandboxes.base import Sandbox

__all__ = ["Sandbox", "bubblewrap", "docker", "host", "podman"]
