"""Another package's back end as a `Sandbox`. Whatever goes wrong in its code is told with the package's name."""

import asyncio
import inspect
import os
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.plugins import Plugin
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.trees import remove_tree
from fairtrial.core.values import plain
from fairtrial.sandboxes.backend import SandboxBackend, SandboxCommand, SandboxRequest
from fairtrial.sandboxes.base import Built, mount_points
from fairtrial.sandboxes.box import Box, Launch, Layout
from fairtrial.sandboxes.folders import fresh_folder, move_parts
from fairtrial.sandboxes.guests import GUEST_ARGUMENTS, start_guest

USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"


class Plugged:
    def __init__(self, plugin: Plugin, given: Mapping[str, Any]) -> None:
        options = {name: value for name, value in given.items() if name != "id"}
        self.id: str = given.get("id") or plugin.name
        self._plugin = plugin
        self._backend = plugin.make(SandboxBackend, **options)  # type: ignore[type-abstract]
        self.isolated = self._backend.isolated is True
        try:
            settings = plain(self._backend.describe())
        except Exception as error:
            raise UsageError(f"{plugin} cannot describe itself: {summary_of(error)}") from None
        # Its settings are one level down, since a key such as "image" has a meaning of ours.
        self._description = {"sandbox": plugin.name, "package": plugin.identity(options), "settings": settings}

    def describe(self) -> dict[str, Any]:
        return self._description

    def problem(self) -> str | None:
        try:
            problem = self._backend.problem()
        except Exception as error:
            problem = summary_of(error)
        return f"{self._plugin} cannot run here. {problem}" if problem else None

    async def prepare(self) -> None:
        with self._blamed("could not be prepared"):
            await self._backend.prepare()

    async def has_lost(self, built: Path) -> bool:
        return False

    async def start(self, built: Built | None, launch: Launch) -> Box:
        folder, command, loop = await fresh_folder(built), None, asyncio.get_running_loop()
        mounts = mount_points(launch) if self.isolated else {mount: str(mount) for mount in launch.mounts}
        request = SandboxRequest(
            workspace=folder / "workspace",
            home=folder / "home",
            python_arguments=GUEST_ARGUMENTS,
            mounts=mounts,
            hidden=launch.hidden,
            network=launch.network,
        )
        try:
            with self._blamed("could not start"):
                command = _checked(await self._backend.start(request))
                layout = Layout(
                    workspace=str(command.workspace),
                    home=str(command.home),
                    env={"PATH": USUAL_PATH, **command.env},
                    mounts=mounts,
                    export=partial(self._export, command, folder, loop),
                    dispose=lambda _: self._dispose(command, folder, loop),
                    base=built.folder / "workspace" if built else None,
                    is_on_the_host=not self.isolated,
                )
                env = {"PATH": os.environ.get("PATH", os.defpath), **command.host_env}
                guest = start_guest(command.argv, env=env, cwd=request.workspace, our_python=False)
        except BaseException:
            await asyncio.to_thread(self._dispose, command, folder, loop)
            raise
        with self._blamed("could not start"):
            return await Box(guest, layout).open(launch)

    def _export(self, command: SandboxCommand, folder: Path, loop: asyncio.AbstractEventLoop, dest: Path) -> None:
        if command.copy_back:
            with self._blamed("could not copy its files back"):
                _call(command.copy_back, loop)
        move_parts(folder, dest)

    def _dispose(self, command: SandboxCommand | None, folder: Path, loop: asyncio.AbstractEventLoop) -> None:
        try:
            if command and command.remove:
                _call(command.remove, loop)
        except Exception as error:
            # The attempt's result stands, and the user may be paying for what is left.
            print(f"warning: {self._plugin} could not be removed: {summary_of(error)}", file=sys.stderr)
        finally:
            remove_tree(folder)

    @contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        """Left as it is, an exception would reach the body, and count as the agent's failure."""
        try:
            yield
        except Exception as error:
            said = error.message if isinstance(error, InfraError) else summary_of(error)
            raise InfraError(f"{self._plugin} {what}: {said}", cause="sandbox") from None


def _call(function: Callable[[], Awaitable[None] | None], loop: asyncio.AbstractEventLoop) -> None:
    """From a thread. An async one runs on the loop that `start` ran on, to which its client may be bound."""
    result = function()
    if inspect.isawaitable(result):
        asyncio.run_coroutine_threadsafe(asyncio.wait_for(result, None), loop).result()


def _checked(command: object) -> SandboxCommand:
    if not isinstance(command, SandboxCommand):
        raise InfraError(f"start() must return a SandboxCommand, not {type(command).__name__}.")
    return command
