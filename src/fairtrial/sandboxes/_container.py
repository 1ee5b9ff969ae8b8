"""Sandboxes in Docker or Podman. Only read-only folders are mounted, so the host may be any system."""

import asyncio
import os
import posixpath
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from fairtrial.core.callers import from_caller
from fairtrial.core.errors import UsageError, refuse_unknown
from fairtrial.core.trees import Tree, digest
from fairtrial.sandboxes.base import WORKSPACE, Built, Sandbox
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.cache import made_once, section
from fairtrial.sandboxes.containers.booting import boot
from fairtrial.sandboxes.containers.compose import Compose
from fairtrial.sandboxes.containers.engine import Engine, engine, new_name
from fairtrial.sandboxes.containers.images import DEFAULT, Build, Image
from fairtrial.sandboxes.containers.layers import Layers
from fairtrial.sandboxes.containers.sidecars import Sidecars
from fairtrial.sandboxes.containers.spec import MAIN, Spec
from fairtrial.sandboxes.containers.starting import layout_of, start_container
from fairtrial.sandboxes.interpolation import of_the_host
from fairtrial.sandboxes.limits import size_in_bytes
from fairtrial.sandboxes.processors import hosts_processor

IMAGE_NAME = re.compile(r"\w[\w./:@-]*")
USER_NAME = re.compile(r"\w[\w.-]*(:\w[\w.-]*)?")


class ContainerSettings(TypedDict, total=False):
    dockerfile: str | Path
    """Built with its own folder as the context."""
    user: str | int
    """A user of the image, such as "root", in place of uid 1000."""
    workdir: str
    """The workspace, in place of /workspace."""
    compose: str | Path
    """A Compose file. Its service `main` is this container, and the others answer by name."""
    memory: str
    """Such as "512m" or "4g"."""
    cpus: float
    pids: int
    id: str


def docker(image: str | None = None, **settings: Unpack[ContainerSettings]) -> Sandbox:
    """A container from an image or a Dockerfile, which must have /bin/sh. With neither, a default image."""
    return _declared(engine("docker"), image, settings)


def podman(image: str | None = None, **settings: Unpack[ContainerSettings]) -> Sandbox:
    """A container from an image or a Dockerfile, which must have /bin/sh. With neither, a default image."""
    return _declared(engine("podman"), image, settings)


def _declared(chosen: Engine, name: str | None, settings: ContainerSettings) -> Sandbox:
    _check(name, settings)
    compose = None
    if "compose" in settings:
        compose = Compose(_existing(settings["compose"], "Compose file"), chosen, lambda name, _: of_the_host(name))
    image = compose and compose.main_image()
    if name or "dockerfile" in settings or not image:
        file = _existing(settings["dockerfile"], "Dockerfile") if "dockerfile" in settings else None
        image = Image(chosen, name or (Build(file, file.parent) if file else DEFAULT))
    spec = Spec(
        image=image,
        user=str(settings["user"]) if "user" in settings else None,
        workdir=posixpath.normpath(settings.get("workdir", (compose and compose.main_workdir()) or WORKSPACE)),
        memory=settings.get("memory"),
        cpus=settings.get("cpus"),
        pids=settings.get("pids", 2048),
    )
    return Container(chosen, spec, compose, settings.get("id", chosen.name))


class Container:
    isolated = True

    def __init__(self, engine: Engine, spec: Spec, compose: Compose | None, id: str) -> None:
        self.id, self.engine = id, engine
        self.specs = compose.specs(spec) if compose else {MAIN: spec}
        self.spec = self.specs[MAIN]
        self.companions: Sequence[Container] = ()
        """Others that its attempts start, and that are prepared with it."""
        self.keeps_to_the_gateway = False
        """Even under "allow-all", since a part of its attempts must have less."""
        self._has_compose = compose is not None
        self._sidecars: WeakKeyDictionary[Box, Sidecars] = WeakKeyDictionary()
        self._layers = Layers(engine, self.spec)
        self._facts: dict[str, Any] | None = None

    def describe(self) -> dict[str, Any]:
        if self._facts is None:
            self._facts = self._settings()
        # A tag can be moved to other content, so the id counts too.
        ids = [spec.image.id for each in (self, *self.companions) for spec in each.specs.values()]
        facts = {**self._facts, "imageId": None}
        if all(ids):
            facts["imageId"] = digest(repr(ids)) if len(ids) > 1 else ids[0]
        if self.spec.image.processor not in ("", hosts_processor()):
            facts["processor"] = self.spec.image.processor
        return facts

    def _settings(self) -> dict[str, Any]:
        spec = self.spec
        facts = {"sandbox": self.engine.name, "image": spec.image.tag, "memory": spec.memory, "cpus": spec.cpus}
        extras = {
            "pids": spec.pids,
            "disk": spec.disk or None,
            "user": spec.user,
            "variables": digest(repr(spec.env)) if spec.env else None,
            "workdir": None if spec.workdir == WORKSPACE else spec.workdir,
            "verifiers": digest(repr([each._settings() for each in self.companions])) if self.companions else None,
            "compose": digest(repr(list(map(_inputs_of, self.specs.items())))) if self._has_compose else None,
        }
        return facts | {name: value for name, value in extras.items() if value is not None}

    def problem(self) -> str | None:
        return self.engine.problem

    async def prepare(self) -> None:
        await self.engine.remove_orphans_once()
        for each in (self, *self.companions):
            for spec in each.specs.values():
                await spec.image.prepare()

    async def has_lost(self, built: Path) -> bool:
        return await self._layers.has_lost(built)

    async def start(self, built: Built | None, launch: Launch) -> Box:
        if self.keeps_to_the_gateway:
            launch = replace(launch, network=False)
        if not self._has_compose or launch.is_for_set_up:
            return await self._start_main(built, launch, None)
        if launch.beside:
            return await self._start_main(built, launch, self._sidecars[launch.beside])
        await self._layers.start_for(built)
        sidecars, box = Sidecars(self.engine, self.specs, launch), None
        try:
            await sidecars.start()
            box = await self._start_main(built, launch, sidecars)
            box.sidecars, self._sidecars[box] = sidecars.boxes, sidecars
            await sidecars.join(box)
            return box
        except BaseException:
            await asyncio.gather(*(each.close() for each in (box, *sidecars.boxes.values()) if each))
            await asyncio.to_thread(sidecars.remove)
            raise

    async def _start_main(self, built: Built | None, launch: Launch, sidecars: Sidecars | None) -> Box:
        spec, name = self.spec, new_name()
        spec.image.note_copies()
        start, folder = await self._layers.start_for(built)
        layout = replace(
            layout_of(self.engine, spec, name, launch),
            home=start.home,
            base=folder / "workspace",
            export=partial(self._layers.export, name, start.home),
            why_unseen="the working folder is the whole container" if spec.actual_workdir == "/" else "",
            is_users_image=spec.image.source != DEFAULT,
            boot=partial(boot, {MAIN: replace(spec, depends_on={})} if launch.beside else self.specs),
            volumes=list(spec.image.defaults.volumes or ()),
        )
        options = ["--rm"]
        if not (sidecars and sidecars.has_network):
            options += self._network_options(launch)
        if sidecars:
            options += sidecars.options_for(MAIN, is_second=launch.beside is not None)
            layout = replace(
                layout, neighbours=sidecars.names(), dispose_of_shared=None if launch.beside else sidecars.remove
            )
        box = await start_container(self.engine, spec, start.image, name, layout, launch, options)
        try:
            if sidecars and launch.beside:
                await sidecars.admit(box)
            if spec.is_confined:
                box.outside.places = await _writable_places(box, start.image)
            if not spec.is_confined or self._has_compose:
                box.outside.give_up_on_the_system()
        except BaseException:
            await box.close()
            raise
        return box

    def _network_options(self, launch: Launch) -> list[str]:
        if not launch.network:
            # With no network, the engine would leave its name out of /etc/hosts.
            return ["--network=none", f"--hostname={MAIN}", f"--add-host={MAIN}:127.0.0.1"]
        # A task's servers have fixed ports, and its attempts run side by side.
        return [] if self.spec.runs_entrypoint else ["--network=host"]


def _inputs_of(service: tuple[str, Spec]) -> list[object]:
    name, spec = service
    volumes = [
        (
            Tree(each.source, is_whole=each.is_whole).digest() if isinstance(each.source, Path) else each.source,
            each.target,
        )
        for each in spec.volumes
    ]
    settings = [getattr(spec, field) for field in Spec.__struct_fields__ if field not in ("image", "volumes")]
    return [name, spec.image.tag, volumes, [each.is_read_only for each in spec.volumes], settings]


async def _writable_places(box: Box, image: str) -> list[str]:
    """An image may open any folder to its user. Its tag names its content, so it is searched only once."""

    async def find(dest: Path) -> None:
        (dest / "places").write_bytes(b"\0".join(await box.files.writable_places()))

    folder = await made_once(section("environments") / digest(f"writable in {image}"), find)
    return os.fsdecode((folder / "places").read_bytes()).split("\0")


def _existing(name: str | Path, what: str) -> Path:
    file = from_caller(name)
    if not file.is_file():
        raise UsageError(f"The {what} {file} does not exist.")
    return file


def _check(image: object, settings: ContainerSettings) -> None:
    refuse_unknown(settings, ContainerSettings.__annotations__)
    if image is not None and not (isinstance(image, str) and IMAGE_NAME.fullmatch(image)):
        raise UsageError(f'image must be a name such as "python:3.13", not {image!r}. A file is dockerfile=...')
    if image and "dockerfile" in settings:
        raise UsageError("Give an image or a dockerfile, not both.")
    user, workdir = settings.get("user", 0), settings.get("workdir", WORKSPACE)
    if type(user) not in (str, int) or not USER_NAME.fullmatch(str(user)):
        raise UsageError(f'user must be a name or a number, such as "root", not {user!r}.')
    if not isinstance(workdir, str) or not workdir.startswith("/") or not workdir.isprintable():
        raise UsageError(f'workdir must be an absolute path, such as "/app", not {workdir!r}.')
    size_in_bytes("memory", settings.get("memory", "1g"))
    for name, value in (("cpus", settings.get("cpus", 1)), ("pids", settings.get("pids", 1))):
        if not isinstance(value, int | float) or value <= 0:
            raise UsageError(f"{name} must be a number above 0, not {value!r}.")
