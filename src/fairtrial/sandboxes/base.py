"""What every sandbox back end provides."""

from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import msgspec

from fairtrial.sandboxes.box import Box, Launch

WORKSPACE = "/workspace"
HOME = "/home/agent"
UID = 1000


class Built(msgspec.Struct, frozen=True):
    """A finished environment: a host folder with `workspace` and `home` in it, which never changes."""

    folder: Path
    large: bool
    overlay: bool = True
    """False when the sandbox's files will be exported, which takes a real copy."""


@runtime_checkable
class Sandbox(Protocol):
    """A back end with its settings, as an evaluation declares it. Making one starts nothing."""

    id: str
    isolated: bool

    def describe(self) -> dict[str, Any]:
        """Every setting that can change a result, as JSON data with no path of the project."""

    def problem(self) -> str | None:
        """Why it cannot run on this machine, with the fix."""

    async def prepare(self) -> None:
        """Do the slow work that all attempts share, such as building an image."""

    async def has_lost(self, built: Path) -> bool:
        """Whether a part of this built environment that it keeps elsewhere is gone."""

    async def start(self, built: Built | None, launch: Launch) -> Box:
        """A fresh sandbox that starts from a built environment, or from nothing."""


def mount_points(launch: Launch) -> dict[Path, str]:
    return {folder: f"/opt/fairtrial/{n}/{folder.name}" for n, folder in enumerate(launch.mounts)}
