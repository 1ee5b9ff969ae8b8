"""Reads a Compose file. We run its services ourselves, so a field that is not known here is refused by name."""

import re
import shlex
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml
from msgspec.structs import replace

from fairtrial.core import answers
from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, as_text, remember_variable
from fairtrial.core.text import one_line
from fairtrial.core.yaml_loader import Loader
from fairtrial.sandboxes.containers import compose_fields as fields
from fairtrial.sandboxes.containers.engine import Engine
from fairtrial.sandboxes.containers.images import Build, Image
from fairtrial.sandboxes.containers.spec import MAIN, OF_THE_IMAGE, Spec, Volume
from fairtrial.sandboxes.health import HealthCheck
from fairtrial.sandboxes.interpolation import Lookup, expanded

LARGEST_FILE = 2**20
MOST_SERVICES = 32
_HARMLESS_CAPABILITIES = ("NET_ADMIN", "NET_RAW", "NET_BIND_SERVICE", "IPC_LOCK", "SYS_NICE")


class Compose:
    def __init__(
        self, file: Path, engine: Engine, lookup: Lookup, build_timeout: float | None = None, is_whole: bool = False
    ) -> None:
        """`is_whole` when its folder is a task's own. Any other may hold the project's answers and keys."""
        self._is_whole = is_whole
        self._file, self._folder, self._engine, self._build_timeout = file, file.parent, engine, build_timeout
        self._given = lookup
        self._defaults: dict[str, str] = self._explained("", self._dot_env)
        self._services: dict[str, fields.Service] = self._explained(
            "", lambda: fields.services_in(self._document(), self._text)
        )

    def _dot_env(self) -> dict[str, str]:
        values = self._values_in(".env") if (self._folder / ".env").is_file() else {}
        for name, value in values.items():
            remember_variable(name, value)
        if values and not self._is_whole:
            answers.note_private(self._folder / ".env")
        return values

    def _values_in(self, env_file: str) -> dict[str, str]:
        from dotenv import dotenv_values

        return {name: value or "" for name, value in dotenv_values(self._inside(env_file), interpolate=False).items()}

    def _lookup(self, name: str, is_optional: bool) -> str | Secret | None:
        given = self._given(name, is_optional or name in self._defaults)
        return self._defaults.get(name) if given is None else given

    def _document(self) -> Any:
        if self._file.stat().st_size > LARGEST_FILE:
            raise UsageError("it is larger than 1 MiB")
        return yaml.load(self._file.read_bytes(), Loader)

    def _explained(self, service: str, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except (UsageError, OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            where = f"{self._file}: {f'the service {service!r}: ' if service else ''}"
            raise UsageError(where + one_line(str(error), 500).rstrip(".") + ".") from None

    def main_image(self, only_if_built: bool = False) -> Image | None:
        service = self._services.get(MAIN)
        if service and only_if_built and not service.build:
            return None
        image: Image | None = self._explained(MAIN, lambda: service and self._image(service))
        return image

    def main_workdir(self) -> str:
        return self._services[MAIN].working_dir if MAIN in self._services else ""

    def specs(self, main: Spec) -> dict[str, Spec]:
        """Each after those that it depends on. The file's `main` is laid over the one that is given."""
        specs = {MAIN: main}
        if len(self._services) > MOST_SERVICES:
            raise UsageError(f"{self._file} has more than {MOST_SERVICES} services.")
        for name, service in self._services.items():
            specs[name] = self._explained(name, lambda: self._spec(service, specs.get(name)))  # noqa: B023
        try:
            order = list(TopologicalSorter({name: spec.depends_on for name, spec in specs.items()}).static_order())
        except CycleError as error:
            raise UsageError(f"{self._file}: {' and '.join(error.args[1][1:])} depend on each other.") from None
        if unknown := set(order) - specs.keys():
            raise UsageError(f"{self._file}: depends_on names {min(unknown)!r}, which is no service.")
        return {name: specs[name] for name in order}

    def _spec(self, service: fields.Service, main: Spec | None) -> Spec:
        if main:
            spec = main
        elif image := self._image(service):
            spec = Spec(image, user=OF_THE_IMAGE, workdir=OF_THE_IMAGE, runs_entrypoint=True)
        else:
            raise UsageError("it has neither `image` nor `build`")
        limits = service.deploy.resources.limits
        memory, cpus = service.mem_limit or limits.memory, service.cpus or limits.cpus
        return replace(
            spec,
            user=spec.user if service.user is None else spec.user or OF_THE_IMAGE,
            own_user="" if service.user is None else str(service.user),
            workdir=main.workdir if main and main.workdir else service.working_dir or spec.workdir,
            memory=spec.memory or (str(memory) if memory else None),
            cpus=spec.cpus or (float(cpus) if cpus else None),
            pids=service.pids_limit or spec.pids,
            options=_options(service),
            volumes=[self._volume(each) for each in service.volumes if not _is_anonymous(each)],
            env={**self._variables(service), **spec.env},
            runs_entrypoint=spec.runs_entrypoint or bool(service.command or service.entrypoint),
            entrypoint=_words(service.entrypoint),
            command=_words(service.command),
            restarts=_restarts(service.restart),
            health=_health(service.healthcheck),
            ports=[int(port) for each in (*service.expose, *service.ports) for port in _port_in(each)],
            aliases=fields.aliases_of(service),
            depends_on=_dependencies(service.depends_on),
        )

    def _image(self, service: fields.Service) -> Image | None:
        build = fields.Build(service.build) if isinstance(service.build, str) else service.build
        if build is None:
            return Image(self._engine, service.image, self._build_timeout) if service.image else None
        context = self._inside(build.context)
        dockerfile = self._inside(str(context / build.dockerfile))
        arguments = {name: as_text(value) for name, value in self._pairs(build.args).items()}
        return Image(
            self._engine, Build(dockerfile, context, self._is_whole, arguments, build.target), self._build_timeout
        )

    def _inside(self, name: str) -> Path:
        """Whatever else the host has, such as a task's tests or your keys, is not the file's to give away."""
        path = (self._folder / name).resolve()
        if name.startswith("~") or not path.is_relative_to(self._folder.resolve()):
            raise UsageError(f"{name} is outside the folder of the Compose file")
        if not path.exists():
            raise UsageError(f"{name} does not exist")
        return path

    def _volume(self, volume: str | fields.Volume) -> Volume:
        if isinstance(volume, str):
            source, target, *mode = volume.split(":")
            volume = fields.Volume(target, source, read_only="ro" in "".join(mode).split(","))
        is_path = volume.type == "bind" or volume.source.startswith((".", "/", "~"))
        place = self._inside(volume.source) if is_path else volume.source
        return Volume(place, volume.target, volume.read_only, self._is_whole)

    def _variables(self, service: fields.Service) -> dict[str, str | Secret]:
        variables: dict[str, str | Secret] = {}
        for name in fields.listed(service.env_file):
            variables |= self._values_in(name)
        return variables | self._pairs(service.environment)

    def _pairs(self, given: fields.Pairs) -> dict[str, str | Secret]:
        """A name alone asks for the variable of that name."""
        if isinstance(given, list):
            given = {name: value if sign else None for name, sign, value in (each.partition("=") for each in given)}
        pairs: dict[str, str | Secret] = {}
        for name, value in given.items():
            if value is None:
                pairs[name] = expanded(f"${{{name}}}", self._lookup)
            else:
                pairs[name] = str(value).lower() if isinstance(value, bool) else str(value)
        return pairs

    def _text(self, written: str) -> str:
        return as_text(expanded(written, self._lookup))


def _is_anonymous(volume: str | fields.Volume) -> bool:
    """It only keeps files out of the container's own layer, and both are thrown away."""
    return ":" not in volume if isinstance(volume, str) else not volume.source


def _words(command: str | list[str] | None) -> list[str] | None:
    return shlex.split(command) if isinstance(command, str) else command


def _restarts(policy: str | bool) -> Literal["no", "on-failure", "always"]:
    if policy in ("always", "unless-stopped"):
        return "always"
    return "on-failure" if str(policy).startswith("on-failure") else "no"


def _port_in(port: int | str | dict[str, Any]) -> list[str]:
    """The container's side. None is published on the host, where attempts would collide."""
    return re.findall(r"(?:^|:)(\d+)(?:/tcp)?$", str(port.get("target") if isinstance(port, dict) else port))


def _dependencies(given: list[str] | Mapping[str, fields.Dependency]) -> dict[str, Any]:
    if isinstance(given, list):
        return dict.fromkeys(given, "service_started")
    return {name: each.condition for name, each in given.items()}


def _options(service: fields.Service) -> list[str]:
    for name in service.cap_add:
        if name.upper().removeprefix("CAP_") not in _HARMLESS_CAPABILITIES:
            raise UsageError(f"`cap_add` has {name}, and may have only {', '.join(_HARMLESS_CAPABILITIES)}")
    hosts = service.extra_hosts
    options = [f"--cap-add={name}" for name in service.cap_add]
    options += [f"--tmpfs={place}" for place in fields.listed(service.tmpfs)]
    options += [f"--add-host={each}" for each in (map(":".join, hosts.items()) if isinstance(hosts, dict) else hosts)]
    if service.hostname:
        options.append(f"--hostname={service.hostname}")
    if service.shm_size:
        options.append(f"--shm-size={service.shm_size}")
    return options


def _health(check: fields.HealthCheck | None) -> HealthCheck | Literal[False] | None:
    if check is None:
        return None
    # With no test of its own, it runs the image's.
    command = None if check.disable else command_of(check.test) if check.test else ()
    if command is None:
        return False
    times = {name: value for name, value in msgspec.structs.asdict(check).items() if name in _TIMES and value}
    return HealthCheck(command, retries=check.retries, **{name: _seconds(value) for name, value in times.items()})


_TIMES = ("interval", "timeout", "start_period", "start_interval")
_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


def _seconds(duration: str) -> float:
    if not re.fullmatch(r"([\d.]+(us|ms|s|m|h))+", duration):
        raise UsageError(f"{duration!r} is no duration, such as 1m30s")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)([a-z]+)", duration))


def command_of(test: str | list[str]) -> str | list[str] | None:
    """Of a health check, as Compose and images both spell it."""
    if isinstance(test, str):
        return test
    kind, *words = test or ["NONE"]
    if kind == "CMD-SHELL":
        return " ".join(words)
    return words if kind == "CMD" else None
