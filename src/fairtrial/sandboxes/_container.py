"""Sandboxes in Docker or Podman. Only read-only folders are mounted, so the host may be any system."""

import asyncio
import json
import os
import re
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

from fairtrial.core import answers
from fairtrial.core.callers import from_caller
from fairtrial.core.errors import InfraError, UsageError, refuse_unknown
from fairtrial.core.trees import digest, remove_tree, tree_digest
from fairtrial.sandboxes import certificates
from fairtrial.sandboxes.base import HOME, UID, WORKSPACE, Built, Sandbox, mount_points
from fairtrial.sandboxes.box import Box, Launch, Layout
from fairtrial.sandboxes.cache import made_once, new_scratch, section
from fairtrial.sandboxes.contexts import BuildContext
from fairtrial.sandboxes.engine import IMAGE_PREFIX, engine
from fairtrial.sandboxes.folders import fresh_folder
from fairtrial.sandboxes.guests import GUEST_ARGUMENTS, start_guest
from fairtrial.sandboxes.limits import size_in_bytes

_DEFAULT_DOCKERFILE = Path(__file__).with_name("default.Dockerfile")
_PLACES = {"workspace": WORKSPACE, "home": HOME}
_WHOLE = "whole"
"""A built environment with this file came out of a container, so it has all that the image had in its places."""
# WORKDIR and COPY make files that belong to root. An image need have no chown, but it must have Python.
_HAND_OVER = f"""
import os, shutil, sys
for place in sys.argv[2:]:
    if sys.argv[1] == "clear":
        shutil.rmtree(place, ignore_errors=True)
    os.makedirs(place, exist_ok=True)
    os.chown(place, {UID}, {UID})
    for top, folders, files in os.walk(place):
        for name in folders + files:
            os.lchown(os.path.join(top, name), {UID}, {UID})
"""


class _Start(NamedTuple):
    image: str
    base: Path
    """The host's copy of the image's workspace."""


class ContainerSettings(TypedDict, total=False):
    dockerfile: str | Path
    """Built with its own folder as the context."""
    memory: str
    """Such as "512m" or "4g"."""
    cpus: float
    pids: int
    id: str


def docker(image: str | None = None, **settings: Unpack[ContainerSettings]) -> Sandbox:
    """A container from an image or a Dockerfile, which must have python3. With neither, a default image."""
    return Container("docker", image, settings)


def podman(image: str | None = None, **settings: Unpack[ContainerSettings]) -> Sandbox:
    """A container from an image or a Dockerfile, which must have python3. With neither, a default image."""
    return Container("podman", image, settings)


class Container:
    isolated = True

    def __init__(self, engine_name: str, image: str | None, settings: ContainerSettings) -> None:
        _check(image, settings)
        self.id = settings.get("id", engine_name)
        self._engine = engine(engine_name)
        self._image = image
        self._dockerfile = from_caller(settings.get("dockerfile", _DEFAULT_DOCKERFILE))
        if not self._dockerfile.is_file():
            raise UsageError(f"The Dockerfile {self._dockerfile} does not exist.")
        self._limits = {name: settings.get(name) for name in ("memory", "cpus")}
        self._limits["pids"] = settings.get("pids", 2048)
        self._image_id: str | None = None
        self._derived: dict[Built | None, _Start] = {}
        self._building = asyncio.Lock()

    def describe(self) -> dict[str, Any]:
        # A tag can be moved to other content, so the id counts too.
        self._image_id = self._image_id or self._engine.image_id(self._tag)
        return {"sandbox": self._engine.name, "image": self._tag, "imageId": self._image_id, **self._limits}

    def problem(self) -> str | None:
        return self._engine.problem

    @cached_property
    def _tag(self) -> str:
        if self._image:
            return self._image
        content = (
            self._context.digest if self._context else digest(self._dockerfile.name + tree_digest(self._dockerfile))
        )
        return f"{IMAGE_PREFIX}image:{content}"

    @cached_property
    def _context(self) -> BuildContext | None:
        return None if self._dockerfile == _DEFAULT_DOCKERFILE else BuildContext(self._dockerfile)

    async def prepare(self) -> None:
        await asyncio.to_thread(self._engine.remove_orphans)
        if self.describe()["imageId"]:
            return
        if self._image:
            await self._engine.run("pull", "--", self._image)
            return
        staged = new_scratch()
        try:
            if self._context:
                await asyncio.to_thread(self._context.stage, staged)
            await self._build(self._tag, self._dockerfile, staged)
        finally:
            remove_tree(staged)

    async def _build(self, tag: str, dockerfile: Path, context: Path, *options: str) -> None:
        options = (*options, *self._engine.build_options())
        await self._engine.run("build", *options, "--tag", tag, "--file", dockerfile, context)

    async def _start_from(self, built: Built | None) -> _Start:
        """The environment becomes a layer, so the engine's own copy-on-write serves each attempt."""
        async with self._building:
            if built not in self._derived:
                name = digest(f"{self.describe()['imageId']} {built and built.folder.name} {_HAND_OVER}")
                tag = f"{IMAGE_PREFIX}environment:{name}"
                is_whole = built is not None and (built.folder / _WHOLE).exists()
                if not await asyncio.to_thread(self._engine.image_id, tag):
                    await self._derive(tag, built, is_whole)
                if built and is_whole:
                    base = built.folder
                else:
                    # The image may have files of its own in the workspace, and those are none of the agent's changes.
                    base = await made_once(section("environments") / name, partial(self._export_image, tag))
                self._derived[built] = _Start(tag, base / "workspace")
            return self._derived[built]

    async def _derive(self, tag: str, built: Built | None, is_whole: bool) -> None:
        hand_over = ["python3", "-I", "-S", "-c", _HAND_OVER, "clear" if is_whole else "keep", *_PLACES.values()]
        lines = [f"FROM {self._tag}", "USER 0", f"RUN {json.dumps(hand_over)}"]
        for part, place in _PLACES.items():
            lines.append(f"COPY --chown={UID}:{UID} {part} {place}")
        folder = await fresh_folder(None)
        (folder / "Dockerfile").write_text("\n".join(lines))
        try:
            await self._build(tag, folder / "Dockerfile", built.folder if built else folder, "--network=none")
        except InfraError as error:
            hint = f" The image {self._tag} must have python3." if "not found" in error.message else ""
            raise InfraError(error.message + hint, cause="sandbox") from None
        finally:
            remove_tree(folder)

    async def _export_image(self, tag: str, dest: Path) -> None:
        name = _container_name()
        try:
            await self._engine.run("create", "--name", name, *self._engine.run_options(), "--entrypoint=python3", tag)
            await asyncio.to_thread(self._export, name, dest)
        finally:
            await asyncio.to_thread(self._engine.ask, "rm", "--force", "--volumes", name)

    def _export(self, container: str, dest: Path) -> None:
        for part, place in _PLACES.items():
            copied, complaint = self._engine.ask("cp", f"{container}:{place}", dest / part, timeout=3600)
            if not copied:
                raise InfraError(f"The built environment could not be saved: {complaint}", cause="sandbox")
        (dest / _WHOLE).touch()

    async def start(self, built: Built | None, launch: Launch) -> Box:
        answers.note_copies(self._context.copies if self._context else ())
        image, base = await self._start_from(built)
        name = _container_name()
        bundles, certificate_variables = _certificates()
        mounts = mount_points(launch)
        argv = [*self._engine.command, "run", "--rm", "--interactive", "--name", name, "--log-driver", "none"]
        argv += [*self._engine.run_options(), "--user", f"{UID}:{UID}", "--workdir", WORKSPACE]
        argv += ["--cap-drop", "ALL", "--security-opt", "no-new-privileges", *self._limit_options()]
        argv += ["--network", "host" if launch.network else "none"]
        for source, inside in {**mounts, bundles: certificates.INSIDE}.items():
            argv += ["--volume", f"{source}:{inside}:ro"]
        argv += ["--entrypoint", "python3", image, *GUEST_ARGUMENTS]

        layout = Layout(
            WORKSPACE,
            HOME,
            certificate_variables,
            mounts,
            export=partial(self._export, name),
            dispose=lambda cleanly: None if cleanly else self._engine.remove(name),
            base=base,
        )
        try:
            box = await Box(start_guest(argv, env=os.environ, cwd=None, our_python=False), layout).open(launch)
        except InfraError as error:
            hint = f" The image {self._tag} must have python3." if "python3" in error.message else ""
            raise InfraError(error.message + hint, cause="sandbox") from None
        try:
            box.outside.places = await _writable_places(box, image)
        except BaseException:
            await box.close()
            raise
        return box

    def _limit_options(self) -> list[str]:
        # Without the same limit on swap, a container would page instead of stopping.
        names = {"memory": ("--memory", "--memory-swap"), "cpus": ("--cpus",), "pids": ("--pids-limit",)}
        return [f"{flag}={value}" for name, value in self._limits.items() if value for flag in names[name]]


async def _writable_places(box: Box, image: str) -> list[str]:
    """An image may open any folder to its user. Its tag names its content, so it is searched only once."""

    async def find(dest: Path) -> None:
        (dest / "places").write_bytes(b"\0".join(await box.files.writable_places()))

    folder = await made_once(section("environments") / digest(f"writable in {image}"), find)
    return os.fsdecode((folder / "places").read_bytes()).split("\0")


def _container_name() -> str:
    return f"fairtrial-{os.urandom(6).hex()}"


@cache
def _certificates() -> tuple[Path, dict[str, str]]:
    folder = new_scratch() / "certificates"
    return folder, certificates.stage_certificates(folder)


def _check(image: object, settings: ContainerSettings) -> None:
    refuse_unknown(settings, ContainerSettings.__annotations__)
    if image is not None and not (isinstance(image, str) and re.fullmatch(r"\w[\w./:@-]*", image)):
        raise UsageError(f'image must be a name such as "python:3.13", not {image!r}. A file is dockerfile=...')
    if image and "dockerfile" in settings:
        raise UsageError("Give an image or a dockerfile, not both.")
    size_in_bytes("memory", settings.get("memory", "1g"))
    for name, value in (("cpus", settings.get("cpus", 1)), ("pids", settings.get("pids", 1))):
        if not isinstance(value, int | float) or value <= 0:
            raise UsageError(f"{name} must be a number above 0, not {value!r}.")
