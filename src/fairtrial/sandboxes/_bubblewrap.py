"""The default sandbox on Linux: namespaces around the host's own toolchains."""

import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fairtrial.core.callers import from_caller
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.trees import remove_tree
from fairtrial.sandboxes import system_view
from fairtrial.sandboxes.base import HOME, UID, WORKSPACE, Built, Sandbox, mount_points
from fairtrial.sandboxes.box import Box, Launch, Layout
from fairtrial.sandboxes.cache import cache_folder, new_scratch
from fairtrial.sandboxes.folders import fresh_folder, move_parts
from fairtrial.sandboxes.fork_server import ForkServer, Mount
from fairtrial.sandboxes.guests import GUEST_ARGUMENTS, Guest, start_guest
from fairtrial.sandboxes.limits import default_quota, size_in_bytes
from fairtrial.sandboxes.programs import ask_program

INSTALL = "sudo apt-get install bubblewrap (or: sudo dnf install bubblewrap)"
_UPPER = "/run/fairtrial/changed"
_HOME_UPPER = "/run/fairtrial/changed-home"
# As the first process, the guest cannot be killed from inside, and nothing outlives it.
_ISOLATION = "--unshare-all --unshare-user --as-pid-1 --new-session"
_USER = ["--uid", str(UID), "--gid", str(UID), "--cap-drop", "ALL"]
_DEVICES = "--hostname sandbox --proc /proc --dev /dev --tmpfs /tmp --dir /var/tmp"


def bubblewrap(*, tools: Sequence[str | Path] = (), memory: str | None = None, disk: str | None = None) -> Sandbox:
    """`tools` are more host folders to show read-only. Each, or its `bin`, is put on PATH.

    `memory` and `disk`, such as "4g", are the most that one sandbox may take.
    """
    folders = [from_caller(tool) for tool in tools]
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"The tools folder {folder} does not exist.")
    limits = {}
    for option, size in (("memory", memory), ("disk", disk)):
        if size is not None:
            limits[option] = size_in_bytes(option, size)
    return Bubblewrap(folders, limits)


class Bubblewrap:
    id = "bubblewrap"
    isolated = True

    def __init__(self, tools: Sequence[Path], limits: dict[str, int]) -> None:
        self._tools = tuple(tools)
        self._limits = limits

    def describe(self) -> dict[str, Any]:
        return {"sandbox": self.id, "tools": [str(tool) for tool in self._tools], **self._limits, **host_versions()}

    def problem(self) -> str | None:
        return _problem()

    async def prepare(self) -> None:
        pass

    async def has_lost(self, built: Path) -> bool:
        return False

    async def start(self, built: Built | None, launch: Launch) -> Box:
        view = _view(self._tools, tuple(launch.hidden), tuple(mount_points(launch).items()), launch.network)
        server = _fork_server(view)
        if server.is_usable:
            try:
                return await self._start(built, launch, lambda mounts: server.fork(mounts, launch.network))
            except InfraError:
                server.is_usable = False
        return await self._start(built, launch, lambda mounts: _start_alone(view, mounts))

    async def _start(self, built: Built | None, launch: Launch, start: Callable[[list[Mount]], Guest]) -> Box:
        overlaid = built if built and built.large and built.overlay and _can_overlay() else None
        folder = await fresh_folder(None if overlaid else built)
        mounts = []
        for part, inside in (("workspace", WORKSPACE), ("home", HOME)):
            if overlaid:
                mounts.append(_overlay(overlaid.folder / part, folder / part, inside))
            else:
                mounts.append(Mount("bind", inside, [folder / part]))
        if overlaid:
            mounts.append(Mount("ro-bind", _UPPER, [folder / "workspace"]))
            mounts.append(Mount("ro-bind", _HOME_UPPER, [folder / "home"]))
        layout = Layout(
            WORKSPACE,
            HOME,
            self._variables,
            mount_points(launch),
            export=lambda dest: move_parts(folder, dest),
            dispose=lambda _: remove_tree(folder),
            base=built.folder / "workspace" if built else None,
            upper=_UPPER if overlaid else None,
            home_upper=_HOME_UPPER if overlaid else None,
            limits=replace(default_quota(), **self._limits, kills="memory" in self._limits),
        )
        return await Box(start(mounts), layout).open(launch)

    @cached_property
    def _variables(self) -> dict[str, str]:
        _, certificates = system_view.etc()
        return {"PATH": system_view.search_path(self._tools), **certificates}


@cache
def _view(
    tools: tuple[Path, ...], hidden: tuple[Path, ...], shown: tuple[tuple[Path, str], ...], network: bool
) -> tuple[str, ...]:
    """The bubblewrap command, with all that a sandbox may only read."""
    etc, _ = system_view.etc()
    argv = [*_command(), *etc]
    for path in (*hidden, Path.home(), cache_folder()):
        if system_view.in_system(path) and path.is_dir():
            argv += ["--tmpfs", str(path), "--remount-ro", str(path)]
    argv += system_view.toolchain_binds(tools)
    for source, inside in shown:
        argv += ["--ro-bind", str(source), inside]
    if network:
        argv.append("--share-net")
    return (*argv, "--dir", WORKSPACE, "--chdir", WORKSPACE)


@cache
def _fork_server(view: tuple[str, ...]) -> ForkServer:
    return ForkServer(view, system_view.PYTHON)


def _start_alone(view: Sequence[str], mounts: Sequence[Mount]) -> Guest:
    """For a system that lets only bubblewrap itself make namespaces, as Ubuntu's AppArmor profile does."""
    argv = [*view, *_USER, *_arguments(mounts), system_view.PYTHON, *GUEST_ARGUMENTS]
    return start_guest(argv, env={}, cwd=None, our_python=True)


def _arguments(mounts: Sequence[Mount]) -> list[str]:
    arguments = []
    for mount in mounts:
        folders = list(map(str, mount.folders))
        if mount.kind == "overlay":
            arguments += ["--overlay-src", folders.pop(0)]
        arguments += [f"--{mount.kind}", *folders, mount.inside]
    return arguments


def probes() -> list[list[str]]:
    """The commands that tell whether it works here, and what it would show of the host."""
    return [_trial_command(), _node_question()] if sys.platform == "linux" else []


def _node_question() -> list[str]:
    return [shutil.which("node") or "node", "--version"]


def _trial_command() -> list[str]:
    return [*_command(), *_USER, "/bin/sh", "-c", ":"]


@cache
def host_versions() -> dict[str, str]:
    """The host's toolchains are part of a sandbox that borrows them."""
    found, node = ask_program(*_node_question())
    system = f"{sys.platform} {platform.machine()}"
    return {"system": system, "python": platform.python_version(), "node": node if found else "none"}


@cache
def _command() -> list[str]:
    program = shutil.which("bwrap") or "bwrap"
    return [program, *_ISOLATION.split(), *system_view.system_binds(), *_DEVICES.split()]


def _overlay(lower: Path, upper: Path, inside: str) -> Mount:
    work = upper.with_suffix(".work")
    work.mkdir()
    return Mount("overlay", inside, [lower, upper, work])


@cache
def _problem() -> str | None:
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux. Use docker() or podman()."
    if not shutil.which("bwrap"):
        return f"bubblewrap is not installed. Install it with: {INSTALL}"
    works, complaint = ask_program(*_trial_command())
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
    mount = _arguments([_overlay(folder / "lower", folder / "upper", WORKSPACE)])
    works, _ = ask_program(*_command(), *_USER, *mount, "/bin/sh", "-c", "cd /workspace; rmdir folder && mkdir folder")
    remove_tree(folder)
    return works
