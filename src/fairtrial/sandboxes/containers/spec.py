"""How one container is to be run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from fairtrial.sandboxes.base import UID, WORKSPACE
from fairtrial.sandboxes.containers.images import Image
from fairtrial.sandboxes.environment import Variables
from fairtrial.sandboxes.health import HealthCheck

MAIN = "main"
"""The service of a Compose file in which the agent works."""
OF_THE_IMAGE = ""
Condition = Literal["service_started", "service_healthy", "service_completed_successfully"]


class Volume(msgspec.Struct, frozen=True):
    source: Path | str
    """A file or folder of the host, or the name of a volume."""
    target: str
    is_read_only: bool
    is_whole: bool
    """Otherwise a folder is given without the answers and keys that it may hold."""


class Spec(msgspec.Struct, frozen=True, eq=False):
    image: Image
    user: str | None = None
    """With none, all in it is uid 1000 and has no capability. With one, the guest is root and acts for that user."""
    own_user: str = ""
    """The one that a Compose file puts in the place of the image's."""
    workdir: str = WORKSPACE
    memory: str | None = None
    cpus: float | None = None
    pids: int = 2048
    disk: int = 0
    keeps_owners: bool = False
    """Otherwise what the image has in the working folder is given to the user."""
    options: Sequence[str] = ()
    """Further ones for the engine's `run`."""
    volumes: Sequence[Volume] = ()
    env: Variables = {}
    runs_entrypoint: bool = False
    entrypoint: Sequence[str] | None = None
    command: Sequence[str] | None = None
    """With none of these two, the image's own."""
    restarts: Literal["no", "on-failure", "always"] = "no"
    health: HealthCheck | Literal[False] | None = None
    ports: Sequence[int] = ()
    aliases: Sequence[str] = ()
    depends_on: Mapping[str, Condition] = {}

    @property
    def is_confined(self) -> bool:
        return self.user is None

    @property
    def actual_user(self) -> str:
        if self.user is None:
            return f"{UID}:{UID}"
        return self.user or self.images_user

    @property
    def images_user(self) -> str:
        return self.own_user or self.image.defaults.user or "0"

    @property
    def actual_workdir(self) -> str:
        return self.workdir or self.image.defaults.working_dir or "/"
