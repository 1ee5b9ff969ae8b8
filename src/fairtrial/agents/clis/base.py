"""What the five command-line agents share."""

import re
import shutil
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypedDict

from fairtrial.agents.base import Agent, Conversation
from fairtrial.agents.clis.install import folder_of, install, target_of
from fairtrial.agents.clis.readers.base import EventReader
from fairtrial.agents.clis.turn import run_turn
from fairtrial.agents.placement import place
from fairtrial.core.callers import from_caller
from fairtrial.core.errors import InfraError, UsageError, refuse_unknown
from fairtrial.core.trees import file_digest
from fairtrial.core.turns import Reply
from fairtrial.route.provider import PROVIDERS, Provider, provider
from fairtrial.sandboxes.base import Sandbox


class CliSettings(TypedDict, total=False):
    version: str
    """An exact npm version, in place of the one that fairtrial pins."""
    effort: str
    """The reasoning effort, in the agent's own words."""
    base_url: str
    executable: str | Path
    """A program of the host to mount, or a bare name to find inside the sandbox. Nothing is installed."""
    id: str


@dataclass(frozen=True)
class Wiring:
    """What an agent's settings files must point at."""

    url: str
    key: str
    servers: dict[str, dict[str, Any]]


class CliAgent(Agent):
    name: ClassVar[str]
    package: ClassVar[str]
    pinned: ClassVar[str]
    program: ClassVar[str]
    """A pattern under node_modules, with {system} and {cpu} in it."""
    provider_name: ClassVar[str | None] = None
    """None for an agent that serves several, and takes `provider/model`."""
    oldest_node: ClassVar[tuple[int, ...]] = ()
    rules_file: ClassVar[str]
    skills_folder: ClassVar[str]
    reader: ClassVar[type[EventReader]]

    needs_sandbox = True
    typical_seconds = 180.0
    provider: Provider

    def __init__(self, model: str, settings: CliSettings) -> None:
        refuse_unknown(settings, CliSettings.__annotations__)
        name, bare = (self.provider_name, model) if self.provider_name else _split(model)
        self.provider = provider(name, bare, settings.get("base_url"))
        self.model = model
        self.effort = settings.get("effort")
        self.version = settings.get("version", self.pinned)
        self.id = settings.get("id", ":".join(filter(None, [self.name, model, self.effort])))
        if not re.fullmatch(r"\d+\.\d+\.\d+(-[\w.-]+)?", str(self.version)):
            raise UsageError(f'version must be exact, such as "{self.pinned}", not {self.version!r}.')
        self._executable = settings.get("executable")
        if isinstance(self._executable, Path) or "/" in (self._executable or ""):
            self._executable = from_caller(self._executable or "").resolve()
            if not self._executable.is_file():
                raise UsageError(f"The executable {self._executable} does not exist.")
        self._inside: dict[Path, str] = {}

    @abstractmethod
    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        """Its variables, and its files by their path in the home."""

    @abstractmethod
    def arguments(self, session: str | None, home: str) -> list[str]:
        """The command line of one turn. The prompt comes on stdin."""

    def describe(self) -> dict[str, Any]:
        return {"agent": self.name, "version": self._build, "effort": self.effort, **self.provider.describe()}

    @cached_property
    def _build(self) -> str:
        return file_digest(self._executable) if isinstance(self._executable, Path) else self._executable or self.version

    @property
    def provider_id(self) -> str:
        """An agent's built-in provider knows each model's limits. Any other server gets Chat Completions."""
        imitation = self.provider.wire == "openai" and not self.provider.is_openai_itself
        return "gateway" if imitation else self.provider.name

    def to_install(self, sandbox: Sandbox) -> str | None:
        installed = self._executable or folder_of(self.package, self.version, sandbox).exists()
        return None if installed else f"{self.package}@{self.version}"

    def problem(self, sandbox: Sandbox) -> str | None:
        if self.to_install(sandbox) and not shutil.which("npm"):
            return f"{self.name} is installed with npm, which is not on PATH. Install Node.js."
        node = sandbox.describe().get("node") if self.oldest_node and not self._executable else None
        return self._node_problem(node, "on PATH") if node else None

    def _node_problem(self, found: str, where: str) -> str | None:
        if tuple(map(int, re.findall(r"\d+", found)[:3])) >= self.oldest_node:
            return None
        oldest = ".".join(map(str, self.oldest_node))
        return f"{self.name} needs Node {oldest} or newer, and the Node {where} is: {found}. Install a newer one."

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        if isinstance(self._executable, str):
            return ()
        if program := self._executable:
            # A script from npm needs the packages around it.
            mount = next((up for up in reversed(program.parents) if up.name == "node_modules"), program)
        else:
            mount = await install(self.package, self.version, sandbox) / "node_modules"
            system, cpu = target_of(sandbox)
            program = next(mount.glob(self.program.format(system=system, cpu=cpu)), None)
            if program is None:
                raise InfraError(f"{self.package}@{self.version} has no program for {system}-{cpu}.", cause="agent")
        self._inside[mount] = "" if program == mount else f"/{program.relative_to(mount)}"
        return [mount]

    async def begin(self, conversation: Conversation) -> None:
        box = await conversation.box()
        servers = await place(conversation, self.rules_file, self.skills_folder)
        env, files = self.settings(Wiring(box.gateway_url, conversation.placeholder_key, servers))
        conversation.memory["env"] = env
        for path, text in files.items():
            await box.write_bytes(f"{box.home}/{path}", text.encode())

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        box, memory = await conversation.box(), conversation.memory
        program = next((box.mounts[mount] + self._inside[mount] for mount in conversation.mounts), None)
        argv = [program or str(self._executable), *self.arguments(memory.get("session"), box.home)]
        try:
            return await run_turn(self.name, argv, prompt, self.reader, conversation)
        except InfraError:
            if self.oldest_node:
                found = (await box.exec("node --version")).stdout.strip() or "none"
                if problem := self._node_problem(found, "in the sandbox"):
                    raise InfraError(problem, cause="agent", stops_run=True) from None
            raise


def _split(model: str) -> tuple[str, str]:
    prefix, bare = [*re.split("[/:]", str(model), maxsplit=1), ""][:2]
    if prefix in PROVIDERS and bare:
        return prefix, bare
    return "anthropic" if prefix.startswith("claude") else "google" if prefix.startswith("gemini") else "openai", model
