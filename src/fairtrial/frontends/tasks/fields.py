"""The fields of task.toml. One that is not here, or that asks for what we cannot give, is refused by name."""

import tomllib
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from fairtrial.core.errors import UsageError
from fairtrial.core.fields import Fields, converted
from fairtrial.sandboxes._container import IMAGE_NAME, USER_NAME
from fairtrial.sandboxes.health import HealthCheck
from fairtrial.sandboxes.limits import size_in_bytes

NEWEST_SCHEMA = (1, 4)
Seconds = Annotated[float, Meta(gt=0, le=10**7)]
Pause = Annotated[float, Meta(ge=0, le=10**7)]
Size = Annotated[int, Meta(gt=0)]
User = Annotated[str, Meta(pattern=f"^{USER_NAME.pattern}$")] | Annotated[int, Meta(ge=0)] | None
Name = Annotated[str, Meta(pattern=r"^(?!\.+$)[^/\\\x00-\x1f]+$")]


class Network(Fields):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: list[str] | None = None

    def __post_init__(self) -> None:
        if self.allowed_hosts and self.network_mode != "allowlist":
            raise ValueError('allowed_hosts goes only with network_mode = "allowlist"')


class Health(Fields):
    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: Size = 3

    def as_check(self, shell: list[str]) -> HealthCheck:
        return HealthCheck(
            command=[*shell, self.command],
            interval=self.interval_sec,
            timeout=self.timeout_sec,
            start_period=self.start_period_sec,
            start_interval=self.start_interval_sec,
            retries=self.retries,
        )


class McpServer(Fields):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$")]
    transport: Literal["stdio", "sse", "streamable-http", "http"] = "sse"
    url: Annotated[str, Meta(pattern="^https?://")] | None = None
    command: str | None = None
    args: list[str] = []
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        needed, other = ("command", "url") if self.transport == "stdio" else ("url", "command")
        if not getattr(self, needed):
            raise ValueError(f"the transport {self.transport} needs `{needed}`")
        if getattr(self, other):
            raise ValueError(f"the transport {self.transport} takes no `{other}`")
        if self.headers if self.command else self.args:
            raise ValueError(f"the transport {self.transport} takes no `{'headers' if self.command else 'args'}`")


class Environment(Network):
    docker_image: Annotated[str, Meta(pattern=f"^{IMAGE_NAME.pattern}$")] | None = None
    build_timeout_sec: Seconds = 600
    workdir: Annotated[str, Meta(pattern="^/")] | None = None
    cpus: Annotated[float, Meta(gt=0)] | None = None
    memory_mb: Size | None = None
    storage_mb: Size | None = None
    env: dict[str, str] = {}
    skills_dir: str | None = None
    mcp_servers: list[McpServer] = []
    healthcheck: Health | None = None
    os: str = "linux"
    gpus: int | None = None
    gpu_types: list[str] | None = None
    tpu: Any = None
    # The spellings of older schemas.
    memory: str | None = None
    storage: str | None = None
    allow_internet: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gpus or self.tpu is not None:
            raise ValueError(f"`{'gpus' if self.gpus else 'tpu'}` is not supported: a sandbox has no accelerator")
        if self.os.lower() != "linux":
            raise ValueError(f'`os` = "{self.os}" is not supported: a sandbox runs Linux')
        for old in ("memory", "storage"):
            if getattr(self, old):
                megabytes = size_in_bytes(old, getattr(self, old)) >> 20
                if getattr(self, f"{old}_mb") not in (None, megabytes):
                    raise ValueError(f"`{old}` and `{old}_mb` differ")
                setattr(self, f"{old}_mb", megabytes)
        if self.network_mode is None:
            self.network_mode = "no-network" if self.allow_internet is False else "public"


class Agent(Network):
    timeout_sec: Seconds | None = None
    user: User = None


class Collect(Fields):
    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: User = None


class Verifier(Network):
    timeout_sec: Seconds | None = None
    user: User = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.environment and self.environment_mode == "shared":
            raise ValueError('`environment` does not go with environment_mode = "shared"')
        if self.environment:
            self.environment_mode = "separate"


class Artifact(Fields):
    source: str
    destination: str | None = None
    exclude: list[str] = []
    service: str | None = None

    def __post_init__(self) -> None:
        if ".." in f"{self.source}/{self.destination}".split("/") or not self.source.strip("/"):
            raise ValueError(f"{self.source!r} must name a file or a folder, and no path of an artifact may have ..")


class Step(Fields):
    name: Name
    agent: Agent = field(default_factory=Agent)
    verifier: Verifier = field(default_factory=Verifier)
    min_reward: float | dict[str, float] | None = None
    healthcheck: Health | None = None
    artifacts: list[str | Artifact] = []


class Solution(Fields):
    env: dict[str, str] = {}


class Package(Fields):
    name: str
    version: str | None = None
    description: str = ""
    authors: list[Any] = []
    keywords: list[str] = []


class TaskFile(Fields):
    schema_version: str | None = None
    version: str | None = None
    source: str | None = None
    task: Package | None = None
    metadata: dict[str, Any] = {}
    agent: Agent = field(default_factory=Agent)
    verifier: Verifier = field(default_factory=Verifier)
    environment: Environment = field(default_factory=Environment)
    solution: Solution = field(default_factory=Solution)
    artifacts: list[str | Artifact] = []
    steps: list[Step] = []
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"

    def __post_init__(self) -> None:
        spelled = self.schema_version or self.version or "1"
        if spelled.partition(".")[0].isdecimal() and int(spelled.partition(".")[0]) > NEWEST_SCHEMA[0]:
            raise ValueError(f"`schema_version` {spelled} is not supported. The newest that is: 1.4")
        names = [step.name.casefold() for step in self.steps]
        if len(set(names)) < len(names):
            raise ValueError(f"`steps` has the name {max(names, key=names.count)!r} twice")


def task_file(text: str) -> TaskFile:
    try:
        return converted(tomllib.loads(text), TaskFile)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"this is not valid TOML: {error}") from None


def as_artifacts(given: list[str | Artifact]) -> list[Artifact]:
    try:
        return [Artifact(each) if isinstance(each, str) else each for each in given]
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"`artifacts`: {error}") from None
