"""The default sandbox on Linux: namespaces around the host's own toolchains."""

import platform
import shutil
import sys
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from fairtrial.core.callers import from_caller
from fairtrial.core.errors import UsageError
from fairtrial.core.trees import remove_tree
from fairtrial.sandboxes import system_view
from fairtrial.sandboxes.base import HOME, UID, WORKSPACE, Built, Sandbox, mount_points
from fairtrial.sandboxes.box import Box, Launch, Layout
from fairtrial.sandboxes.cache import cache_folder, new_scratch
from fairtrial.sandboxes.channel import GUEST_ARGUMENTS, Channel
from fairtrial.sandboxes.folders import fresh_folder, move_parts
from fairtrial.sandboxes.programs import ask_program

INSTALL = "sudo apt-get install bubblewrap (or: sudo dnf install bubblewrap)"
_UPPER = "/run/fairtrial/changed"
# As the first process, the guest cannot be killed from inside, and nothing outlives it.
_ISOLATION = f"--unshare-all --unshare-user --uid {UID} --gid {UID} --cap-drop ALL --as-pid-1 --new-session"
_DEVICES = "--hostname sandbox --proc /proc --dev /dev --tmpfs /tmp --dir /var/tmp"


def bubblewrap(*, tools: Sequence[str | Path] = ()) -> Sandbox:
    """`tools` are more host folders to show read-only. Each, or its `bin`, is put on PATH."""
    folders = [from_caller(tool) for tool in tools]
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"The tools folder {folder} does not exist.")
    return Bubblewrap(folders)


class Bubblewrap:
    id = "bubblewrap"
    isolated = True

    def __init__(self, tools: Sequence[Path]) -> None:
        self._tools = tools

    def describe(self) -> dict[str, Any]:
        return {"sandbox": self.id, "tools": [str(tool) for tool in self._tools], **host_versions()}

    def problem(self) -> str | None:
        return _problem()

    async def prepare(self) -> None:
        pass

    async def start(self, built: Built | None, launch: Launch) -> Box:
        overlaid = built if built and built.large and built.overlay and _can_overlay() else None
        folder = await fresh_folder(None if overlaid else built)
        etc, certificates = system_view.etc()
        argv = [*_command(), *etc, *_hiding(*launch.hidden)]
        argv += self._toolchains
        for part, inside in (("workspace", WORKSPACE), ("home", HOME)):
            if overlaid:
                argv += _overlay(overlaid.folder / part, folder / part, inside)
            else:
                argv += ["--bind", str(folder / part), inside]
        if overlaid:
            argv += ["--ro-bind", str(folder / "workspace"), _UPPER]
        mounts = mount_points(launch)
        for source, inside in mounts.items():
            argv += ["--ro-bind", str(source), inside]
        argv += ["--share-net"] if launch.network else []
        argv += ["--chdir", WORKSPACE, system_view.PYTHON, *GUEST_ARGUMENTS]
        layout = Layout(
            WORKSPACE,
            HOME,
            {"PATH": system_view.search_path(self._tools), **certificates},
            mounts,
            export=lambda dest: move_parts(folder, dest),
            dispose=lambda _: remove_tree(folder),
            base=built.folder / "workspace" if built else None,
            upper=_UPPER if overlaid else None,
        )
        return await Box(Channel(argv, env={}, cwd=None, our_python=True), layout).open(launch)

    @cached_property
    def _toolchains(self) -> list[str]:
        return system_view.toolchain_binds(self._tools)


@cache
def host_versions() -> dict[str, str]:
    """The host's toolchains are part of a sandbox that borrows them."""
    found, node = ask_program("node", "--version")
    system = f"{sys.platform} {platform.machine()}"
    return {"system": system, "python": platform.python_version(), "node": node if found else "none"}


@cache
def _command() -> list[str]:
    program = shutil.which("bwrap") or "bwrap"
    return [program, *_ISOLATION.split(), *system_view.system_binds(), *_DEVICES.split()]


@cache
def _hiding(*folders: Path) -> list[str]:
    arguments = []
    for path in (*folders, Path.home(), cache_folder()):
        if system_view.in_system(path) and path.is_dir():
            arguments += ["--tmpfs", str(path)]
    return arguments


def _overlay(lower: Path, upper: Path, inside: str) -> list[str]:
    work = upper.with_suffix(".work")
    work.mkdir()
    return ["--overlay-src", str(lower), "--overlay", str(upper), str(work), inside]


@cache
def _problem() -> str | None:
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux. Use docker() or podman()."
    if not shutil.which("bwrap"):
        return f"bubblewrap is not installed. Install it with: {INSTALL}"
    works, complaint = ask_program(*_command(), "/bin/sh", "-c", ":")
    if works:
        return None
    return (
        f"bubblewrap cannot start a sandbox ({complaint}). It needs user namespaces; on Ubuntu allow them "
        "with: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    )


@cache
def _can_overlay() -> bool:
    """It takes bubblewrap 0.11, and a kernel and a file system that allow it."""
    folder = new_scratch()
    for name in ("lower/folder", "upper"):
        (folder / name).mkdir(parents=True)
    mount = _overlay(folder / "lower", folder / "upper", WORKSPACE)
    works, _ = ask_program(*_command(), *mount, "/bin/sh", "-c", "cd /workspace; rmdir folder && mkdir folder")
    remove_tree(folder)
    return works
