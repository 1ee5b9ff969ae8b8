"""What every sandbox back end provides."""

import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fairtrial.core.turns import ExecResult, FileChange


@dataclass(frozen=True)
class Launch:
    """How one sandbox is wired to the host."""

    connect: Callable[[socket.socket], None]
    """Takes over the host's end of each connection that is made to `Box.gateway_url`."""
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Path] = ()
    """Host folders to show read-only, such as an installed agent."""
    hidden: Sequence[Path] = ()
    """Host folders that must stay unseen even inside a system folder: the project."""
    network: bool = False
    """The host's own network. Without it there is only loopback, and proxy variables name the gateway."""


class Box(Protocol):
    """A running sandbox. Relative paths start at the workspace, and every path resolves inside.

    A broken sandbox raises InfraError. A path that cannot be read or written raises OSError.
    """

    workspace: str
    home: str
    gateway_url: str
    python: str
    """An interpreter that runs inside, for small helper scripts."""

    def mounted(self, folder: Path) -> str:
        """Where one of `Launch.mounts` is, seen from inside."""

    async def exec(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | None = None,
        background: bool = False,
        on_stdout: Callable[[bytes], None] | None = None,
    ) -> ExecResult:
        """Run a shell line or an argv. `on_stdout` gets the whole stream in place of the result."""

    async def read_bytes(self, path: str) -> bytes | None: ...

    async def write_bytes(self, path: str, data: bytes) -> None: ...

    async def upload(self, source: Path, dest: str) -> None: ...

    async def mark(self) -> None:
        """Make the workspace as it is now the base of the next `changes`. A new box starts marked."""

    async def changes(self) -> list[FileChange]: ...

    async def apply(self, changes: Sequence[FileChange]) -> None: ...

    async def close(self) -> None:
        """End every process and remove every file. Safe to call twice."""


@runtime_checkable
class Sandbox(Protocol):
    """A back end with its settings, as an evaluation declares it. Making one starts nothing."""

    @property
    def id(self) -> str: ...

    @property
    def isolated(self) -> bool: ...

    @property
    def platform(self) -> str:
        """The system inside, spelled as `sys.platform` spells it."""

    def describe(self) -> dict[str, Any]:
        """Every setting that can change a result, as JSON data with no host path. Starts nothing."""

    def problem(self) -> str | None:
        """Why it cannot run on this machine, with the fix."""

    async def prepare(self) -> None:
        """Do the slow work that all attempts share, such as building an image."""

    async def start(self, workspace: Path | None, launch: Launch) -> Box:
        """A fresh sandbox that starts from a built environment, or from nothing."""
