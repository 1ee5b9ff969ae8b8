"""Makes the image that attempts start from, so that the engine's own copy-on-write serves each of them."""

import asyncio
import errno
import os
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fairtrial.core.errors import InfraError
from fairtrial.core.remains import is_within
from fairtrial.core.trees import digest
from fairtrial.sandboxes.base import HOME, Built
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.cache import discard, made_once, section
from fairtrial.sandboxes.containers.engine import IMAGE_PREFIX, Engine, new_name
from fairtrial.sandboxes.containers.images import EMULATION
from fairtrial.sandboxes.containers.spec import Spec
from fairtrial.sandboxes.containers.starting import layout_of, start_container
from fairtrial.sandboxes.processors import hosts_processor

_RECORD = "start.json"
_WHOLE = "whole"
"""A built environment with this file came out of a container, so it has all that the image had in its places."""


class Start(msgspec.Struct):
    """It is kept in a folder of the cache, beside a copy of that image's workspace."""

    image: str
    home: str


class Layers:
    def __init__(self, engine: Engine, spec: Spec) -> None:
        self._engine, self._spec = engine, spec
        self._starts: dict[Built | None, tuple[Start, Path]] = {}
        self._making = asyncio.Lock()

    async def start_for(self, built: Built | None) -> tuple[Start, Path]:
        """With the folder that it is kept in."""
        async with self._making:
            if built not in self._starts:
                self._starts[built] = await self._find_or_make(built)
            return self._starts[built]

    async def _find_or_make(self, built: Built | None) -> tuple[Start, Path]:
        spec = self._spec
        if built and (start := await self._usable_start(built.folder)):
            return start, built.folder
        if built and (built.folder / _RECORD).exists():
            raise InfraError("The image of the built environment has been removed.", cause="sandbox")
        inputs = [spec.image.id, built and built.folder.name, spec.user, spec.workdir, spec.keeps_owners]
        folder = section("environments") / digest(repr(inputs))
        if start := await self._usable_start(folder):
            return start, folder
        if folder.exists():
            discard(folder)
        await made_once(folder, partial(self._make, built))
        return _start_in(folder), folder

    async def has_lost(self, built: Path) -> bool:
        """Whether it was kept as an image, and that has been removed."""
        return (built / _RECORD).exists() and not await self._usable_start(built)

    async def _usable_start(self, folder: Path) -> Start | None:
        if not (folder / _RECORD).exists():
            return None
        start = _start_in(folder)
        if start.image == self._spec.image.id:
            return start
        found = await asyncio.to_thread(self._engine.inspect_image, start.image)
        return start if found else None

    async def _make(self, built: Built | None, dest: Path) -> None:
        engine, name, spec = self._engine, new_name(), self._spec
        launch = Launch(mounts=[built.folder] if built else [])
        as_root = replace(spec, user=spec.actual_user, env={}, disk=0)
        layout = replace(layout_of(engine, as_root, name, launch), dispose=lambda _: None)
        engine.remove_all_at_exit()
        try:
            box = await start_container(engine, as_root, spec.image.tag, name, layout, launch, ["--network=none"])
            try:
                home = HOME if spec.is_confined else box.home
                is_changed = await self._furnish(box, built, home)
            finally:
                await box.close()
            await asyncio.to_thread(self._keep, name, home, dest, is_changed)
        finally:
            await asyncio.to_thread(engine.remove, "container", name)

    async def _furnish(self, box: Box, built: Built | None, home: str) -> bool:
        """Whether the image had to be changed."""
        spec = self._spec
        try:
            await box.exec("exit")
        except OSError as error:
            if error.errno == errno.ENOEXEC and spec.image.processor != hosts_processor():
                why = f"is for {spec.image.processor}, which this machine cannot run. {EMULATION}"
                raise InfraError(f"The image {spec.image.tag} {why}", cause="sandbox") from None
            raise InfraError(f"The image {spec.image.tag} has no /bin/sh.", cause="sandbox") from None
        hands_over = not spec.keeps_owners and not box.is_root
        if not (built or hands_over):
            return False
        if box.workspace == "/" and hands_over:
            raise InfraError("The working folder / cannot be given to a user. Set workdir=.", cause="sandbox")
        is_whole = built is not None and (built.folder / _WHOLE).exists()
        for part, place in (("workspace", box.workspace), ("home", home)):
            for volume in spec.image.defaults.volumes or ():
                if is_within(place.encode(), volume.encode()):
                    advice = "so nothing can be put there ahead of an attempt. Remove that line, or set workdir=."
                    raise InfraError(f"The image has VOLUME {volume}, {advice}", cause="sandbox")
            source = f"{box.mounts[built.folder]}/{part}" if built else ""
            flags = (b"yes" if flag else b"" for flag in (is_whole, hands_over))
            await box.files.channel.ask(b"furnish", os.fsencode(source), os.fsencode(place), *flags)
        return True

    def _keep(self, container: str, home: str, dest: Path, is_changed: bool) -> None:
        image = self._commit(container) if is_changed else self._spec.image.id
        self._copy_out(container, home, dest)
        (dest / _RECORD).write_bytes(msgspec.json.encode(Start(str(image), home)))

    def export(self, container: str, home: str, dest: Path) -> None:
        """After set-up commands. Root may have installed anything anywhere, so its whole container is kept."""
        if self._spec.is_confined:
            self._copy_out(container, home, dest)
        else:
            self._keep(container, home, dest, is_changed=True)

    def _commit(self, container: str) -> str:
        tag = f"{IMAGE_PREFIX}environment:{os.urandom(12).hex()}"
        self._save("commit", container, tag)
        return tag

    def _copy_out(self, container: str, home: str, dest: Path) -> None:
        """A diff needs the files that the workspace began with."""
        for part in ("workspace", "home"):
            (dest / part).mkdir()
        if self._spec.actual_workdir != "/":
            self._save("cp", f"{container}:{self._spec.actual_workdir}/.", dest / "workspace")
        if self._spec.is_confined:
            self._save("cp", f"{container}:{home}/.", dest / "home")
            (dest / _WHOLE).touch()

    def _save(self, *arguments: str | Path) -> None:
        is_saved, complaint = self._engine.ask(*arguments, timeout=3600)
        if not is_saved:
            raise InfraError(f"The built environment could not be saved: {complaint}", cause="sandbox")


def _start_in(folder: Path) -> Start:
    return msgspec.json.decode((folder / _RECORD).read_bytes(), type=Start)
