"""All that another package needs to add a sandbox. These names are public."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class SandboxRequest:
    """What one sandbox must have."""

    workspace: Path
    home: Path
    """Two host folders that are this sandbox's alone, with the files that it starts from. Mount them, or copy them."""
    python_arguments: Sequence[str]
    """With these, Python 3 becomes the guest, which does all the rest over its stdin and stdout."""
    mounts: Mapping[Path, str]
    """Host folders, such as an installed agent, and where an isolated sandbox must show each, read-only."""
    hidden: Sequence[Path]
    """Host folders that an isolated sandbox must not show, even inside a folder that it does."""
    network: bool
    """When false, an isolated sandbox has its own loopback and nothing else."""


@dataclass(frozen=True, kw_only=True)
class SandboxCommand:
    """How to enter the sandbox."""

    argv: Sequence[str]
    """Run on the host. It starts Python in the workspace with `python_arguments`, and passes stdin and stdout on."""
    workspace: str
    home: str
    """Both as they are seen from inside."""
    env: Mapping[str, str] = field(default_factory=dict)
    """For the commands inside. PATH has a usual default."""
    host_env: Mapping[str, str] = field(default_factory=dict)
    """For `argv`, which otherwise gets only PATH, so that no key of the host can slip in."""
    copy_back: Callable[[], Awaitable[None] | None] | None = None
    """Where the two folders were copied in: make the host's the same as those inside. It may block, or be async."""
    remove: Callable[[], Awaitable[None] | None] | None = None
    """Remove the sandbox, after the guest has gone. It may block, or be async."""


class SandboxBackend(ABC):
    """One object serves many attempts at once. Making it must start nothing."""

    isolated: bool = False
    """Set it only if commands reach none of the host's files, processes and network but what was requested."""

    def describe(self) -> Mapping[str, Any]:
        """What can change a result apart from its options, such as the version of an image, as JSON data."""
        return {}

    def problem(self) -> str | None:
        """Why it cannot run on this machine, with the fix."""
        return None

    async def prepare(self) -> None:  # noqa: B027
        """Do the slow work that all attempts share."""

    @abstractmethod
    async def start(self, request: SandboxRequest) -> SandboxCommand:
        """Make a fresh sandbox, and say how to enter it."""
