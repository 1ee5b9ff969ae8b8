"""An image that is pulled or built, and what it says of how to run it."""

import asyncio
import json
import re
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
from fairtrial.sandboxes.containers.build_proxy import proxy_options
from fairtrial.sandboxes.containers.contexts import BuildContext
from fairtrial.sandboxes.containers.engine import IMAGE_PREFIX, Engine
from fairtrial.sandboxes.processors import processor_name

_FROM = re.compile(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)")
_OF_ANOTHER_PROCESSOR = re.compile(r"(?i)no matching manifest|no image found in|exec format error")
EMULATION = "That takes an emulator, such as the package qemu-user-static on Linux, or Rosetta on a Mac."


class Build(msgspec.Struct, frozen=True):
    dockerfile: Path
    context: Path
    is_whole: bool = False
    """The context is a task's own. Any other may be the project, so the answers are left out of it."""
    arguments: Mapping[str, str] = {}
    target: str = ""


DEFAULT = Build(Path(__file__).with_name("default.Dockerfile"), Path(__file__).parent)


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
        """Known once its id is, like the processor that it was built for."""
        self.processor = ""
        self._engine, self._timeout = engine, timeout
        self._id: str | None = None
        self._failure = ""
        self._was_built = False

    @cached_property
    def tag(self) -> str:
        if isinstance(self.source, str):
            return self.source
        return f"{IMAGE_PREFIX}image:{self._content_digest(self.source)}"

    def _content_digest(self, build: Build) -> str:
        if self._filtered:
            content = self._filtered.digest
        elif build.is_whole:
            content = " ".join(Tree(path, is_whole=True).digest() for path in (build.context, build.dockerfile))
        else:
            return digest(build.dockerfile.name + tree_digest(build.dockerfile))
        return digest(json.dumps([content, build.arguments, build.target]))

    @cached_property
    def _filtered(self) -> BuildContext | None:
        if isinstance(self.source, str) or self.source.is_whole or self.source == DEFAULT:
            return None
        return BuildContext(self.source.dockerfile, self.source.context)

    @property
    def id(self) -> str | None:
        """None until the engine has it."""
        if self._id is None and (found := self._engine.known_image(self.tag)) and not self._is_outdated(found):
            self._id, self.defaults = found["Id"], msgspec.convert(found.get("Config") or {}, Defaults)
            self.processor = processor_name(found.get("Architecture") or "")
            # Podman keeps it apart.
            self.defaults.healthcheck = self.defaults.healthcheck or found.get("Healthcheck")
        return self._id

    def _is_outdated(self, found: dict[str, Any]) -> bool:
        """Whether the image that it is built from has changed since."""
        if isinstance(self.source, str) or self.source.target or self._was_built:
            return False
        bases = _FROM.findall(self.source.dockerfile.read_text(errors="replace"))
        base = self._engine.known_image(bases[-1]) if bases else None
        layers = base["RootFS"].get("Layers", []) if base else []
        return bool(found["RootFS"].get("Layers", [])[: len(layers)] != layers)

    def note_copies(self) -> None:
        answers.note_copies(self._filtered.copies if self._filtered else ())

    async def prepare(self) -> None:
        """One that has failed is not tried again."""
        async with self._engine.making(self.tag):
            if not (self._id or self._failure or await self._is_there()):
                self._failure = await self._why_not_made()
        if self._failure:
            raise InfraError(self._failure, cause="sandbox")

    async def _is_there(self) -> bool:
        await asyncio.to_thread(self._engine.inspect_image, self.tag)
        return self.id is not None

    async def _why_not_made(self) -> str:
        what = f"The image {self.tag} could not be pulled"
        if isinstance(self.source, Build):
            what = f"{self.source.dockerfile} could not be built"
            if not self.tag.endswith(await asyncio.to_thread(self._content_digest, self.source)):
                return f"{what}, since its folder has changed during the run."
        try:
            async with asyncio.timeout(self._timeout):
                await self._get()
        except TimeoutError:
            return f"{what} within {spell(self._timeout or 0)}."
        except InfraError as error:
            return f"{what}. {error.message}{self._advice(error.message)}"
        self._was_built = True
        return "" if await self._is_there() else f"{what}: {self._engine.name} does not have it afterwards."

    async def _get(self) -> None:
        build = self.source
        if isinstance(build, str):
            await self._engine.make_image("pull", "--", build)
            return
        options = [*self._engine.build_options(), "--tag", self.tag, "--file", str(build.dockerfile)]
        options += [f"--build-arg={name}={value}" for name, value in build.arguments.items()]
        if build.target:
            options.append(f"--target={build.target}")
        staged = new_scratch()
        try:
            if self._filtered:
                await asyncio.to_thread(self._filtered.stage, staged)
            async with proxy_options(self._engine) as proxy:
                await self._engine.make_image("build", *proxy, *options, build.context if build.is_whole else staged)
        finally:
            remove_tree(staged)

    def _advice(self, complaint: str) -> str:
        if _OF_ANOTHER_PROCESSOR.search(complaint):
            return f"\nIt may be for another processor. {EMULATION} Pull it with --platform first."
        if isinstance(self.source, Build) and b"<<" in self.source.dockerfile.read_bytes():
            return "\nA heredoc in a Dockerfile takes Docker with BuildKit, or Podman 4.8."
        return ""
