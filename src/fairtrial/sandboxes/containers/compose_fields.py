"""The fields of a Compose file that are honoured, or that make no difference to an attempt."""

import re
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.fields import Fields, converted
from fairtrial.sandboxes.containers.spec import Condition

MOST_VALUES = 100_000
"""An anchor that is used again and again can make a small file huge."""
Pairs = dict[str, str | int | float | bool | None] | list[str]


class Build(Fields):
    context: str = "."
    dockerfile: str = "Dockerfile"
    args: Pairs = {}
    target: str = ""


class Volume(Fields):
    target: str
    source: str = ""
    type: Literal["bind", "volume"] = "volume"
    read_only: bool = False


class HealthCheck(Fields):
    test: str | list[str] = []
    interval: str = ""
    timeout: str = ""
    start_period: str = ""
    start_interval: str = ""
    retries: int = 3
    disable: bool = False


class Dependency(Fields):
    condition: Condition = "service_started"
    restart: bool = False
    required: bool = True

    def __post_init__(self) -> None:
        if not self.required:
            raise ValueError("`required: false` is not supported")


class Amounts(Fields):
    cpus: float | str | None = None
    memory: int | str | None = None


class Resources(Fields):
    limits: Amounts = msgspec.field(default_factory=Amounts)
    reservations: Amounts | None = None


class Deploy(Fields):
    resources: Resources = msgspec.field(default_factory=Resources)


class Attachment(Fields):
    aliases: list[str] = []


class Service(Fields):
    image: str = ""
    build: str | Build | None = None
    entrypoint: str | list[str] | None = None
    command: str | list[str] | None = None
    environment: Pairs = {}
    env_file: str | list[str] = []
    user: str | int | None = None
    working_dir: str = ""
    volumes: list[str | Volume] = []
    tmpfs: str | list[str] = []
    depends_on: list[str] | dict[str, Dependency] = []
    healthcheck: HealthCheck | None = None
    restart: str | bool = False
    expose: list[int | str] = []
    ports: list[int | str | dict[str, Any]] = []
    networks: list[str] | dict[str, Attachment | None] = []
    hostname: str = ""
    container_name: str = ""
    extra_hosts: list[str] | dict[str, str] = []
    cap_add: list[str] = []
    cpus: float | str | None = None
    mem_limit: int | str | None = None
    pids_limit: int | None = None
    shm_size: int | str | None = None
    deploy: Deploy = msgspec.field(default_factory=Deploy)
    # The guest is each container's first process, and reaps orphans.
    init: bool = False
    stdin_open: bool = False
    tty: bool = False
    labels: Any = None
    logging: Any = None
    pull_policy: str = ""
    stop_grace_period: str = ""


class Network(Fields):
    driver: Literal["bridge"] = "bridge"
    internal: bool = False

    def __post_init__(self) -> None:
        if self.internal:
            raise ValueError("`internal: true` is not supported. The egress policy says what can be reached")


class NamedVolume(Fields):
    driver: Literal["local"] = "local"


class Document(Fields):
    services: dict[str, Any]
    volumes: dict[str, NamedVolume | None] | None = None
    networks: dict[str, Network | None] | None = None
    name: str = ""
    version: str | float = ""


def services_in(document: Any, expand: Callable[[str], str]) -> dict[str, Service]:
    room = iter(range(MOST_VALUES))

    def opened(value: Any) -> Any:
        if next(room, None) is None:
            raise UsageError(f"it has more than {MOST_VALUES:,} values")
        if isinstance(value, dict):
            return {key: opened(item) for key, item in value.items() if not str(key).startswith("x-")}
        if isinstance(value, list):
            return list(map(opened, value))
        return expand(value) if isinstance(value, str) else value

    services = {}
    for name, given in converted(opened(document), Document).services.items():
        services[name] = converted(given or {}, Service, f"services.{name}")
        for each in (name, *aliases_of(services[name])):
            if not re.fullmatch(r"\w[\w.-]*", each):
                raise UsageError(f"{each!r} cannot be the name of a service")
    networks = {frozenset(each.networks or ["default"]) for each in services.values()}
    if len(networks | ({frozenset(["default"])} if "main" not in services else set())) > 1:
        raise UsageError("`networks` keeps some services apart, and here all of them share one")
    return services


def listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def aliases_of(service: Service) -> list[str]:
    attachments = service.networks.values() if isinstance(service.networks, dict) else ()
    aliases = [alias for each in attachments if each for alias in each.aliases]
    return [name for name in (service.hostname, service.container_name, *aliases) if name]
