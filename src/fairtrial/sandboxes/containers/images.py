"""An image that is pulled or built, and what it says of how to run it."""

import asyncio
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.core import answers
from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.trees import Tree, digest, remove_tree, tree_digest
from fairtrial.sandboxes.cache import new_scratch
from fairtrial.sandboxes.containers.contexts import BuildContext
from fairtrial.sandboxes.containers.engine import IMAGE_PREFIX, Engine

DEFAULT_DOCKERFILE = Path(__file__).with_name("default.Dockerfile")


class Build(msgspec.Struct, frozen=True):
    dockerfile: Path
    context: Path | None = None
    """Taken as it is. With none, the Dockerfile's folder without the project's answers."""
    arguments: Mapping[str, str] = {}
    target: str = ""


class Defaults(msgspec.Struct, rename="pascal"):
    env: list[str] | None = None
    entrypoint: list[str] | None = None
    cmd: list[str] | None = None
    user: str | None = None
    working_dir: str | None = None
    volumes: dict[str, Any] | None = None
    exposed_ports: dict[str, Any] | None = None
    healthcheck: dict[str, Any] | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {name: value for name, _, value in (entry.partition("=") for entry in self.env or ())}


class Image:
    def __init__(self, engine: Engine, source: str | Build, timeout: float | None = None) -> None:
        self.source = source
        self.defaults = Defaults()
        """Known once its id is."""
        self._engine, self._timeout = engine, timeout
        self._id: str | None = None

    @cached_property
    def tag(self) -> str:
        if isinstance(self.source, str):
            return self.source
        return f"{IMAGE_PREFIX}image:{self._content_digest(self.source)}"

    def _content_digest(self, build: Build) -> str:
        if build.context:
            content = [Tree(path, is_whole=True).digest() for path in (build.context, build.dockerfile)]
            return digest(json.dumps([content, build.arguments, build.target]))
        if self._filtered:
            return self._filtered.digest
        return digest(build.dockerfile.name + tree_digest(build.dockerfile))

    @cached_property
    def _filtered(self) -> BuildContext | None:
        if isinstance(self.source, str) or self.source.context or self.source.dockerfile == DEFAULT_DOCKERFILE:
            return None
        return BuildContext(self.source.dockerfile)

    @property
    def id(self) -> str | None:
        """None until the engine has it."""
        if self._id is None and (found := self._engine.inspect_image(self.tag)):
            self._id, self.defaults = found["Id"], msgspec.convert(found.get("Config") or {}, Defaults)
            # Podman keeps it apart.
            self.defaults.healthcheck = self.defaults.healthcheck or found.get("Healthcheck")
        return self._id

    def note_copies(self) -> None:
        answers.note_copies(self._filtered.copies if self._filtered else ())

    async def prepare(self) -> None:
        async with self._engine.making(self.tag):
            if await asyncio.to_thread(lambda: self.id):
                return
            what = f"The image {self.tag} could not be pulled"
            if isinstance(self.source, Build):
                what = f"{self.source.dockerfile} could not be built"
            try:
                async with asyncio.timeout(self._timeout):
                    await self._get()
            except TimeoutError:
                raise InfraError(f"{what} within {spell(self._timeout or 0)}.", cause="sandbox") from None
            except InfraError as error:
                raise InfraError(f"{what}. {error.message}{self._advice()}", cause="sandbox") from None
            self._engine.note_image(self.tag)
            if not await asyncio.to_thread(lambda: self.id):
                raise InfraError(f"{what}: {self._engine.name} does not have it afterwards.", cause="sandbox")

    async def _get(self) -> None:
        build = self.source
        if isinstance(build, str):
            await self._engine.run("pull", "--", build)
            return
        options = [*self._engine.build_options(), "--tag", self.tag, "--file", str(build.dockerfile)]
        options += [f"--build-arg={name}={value}" for name, value in build.arguments.items()]
        if build.target:
            options.append(f"--target={build.target}")
        staged = new_scratch()
        try:
            if self._filtered:
                await asyncio.to_thread(self._filtered.stage, staged)
            await self._engine.run("build", *options, build.context or staged)
        finally:
            remove_tree(staged)

    def _advice(self) -> str:
        if isinstance(self.source, Build) and b"<<" in self.source.dockerfile.read_bytes():
            return "\nA heredoc in a Dockerfile takes Docker with BuildKit, or Podman 4.8."
        return ""
