"""What the five command-line agents share."""

import re
import shutil
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypedDict

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.efforts import check_effort
from fairtrial.agents.clis.install import RIPGREP, Package
from fairtrial.agents.clis.readers.base import EventReader
from fairtrial.agents.clis.turn import run_turn
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.placement import place
from fairtrial.core.callers import from_caller
from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import InfraError, UsageError, refuse_unknown
from fairtrial.core.text import clip
from fairtrial.core.trees import digest, file_digest
from fairtrial.core.turns import Reply
from fairtrial.route.provider import PROVIDERS, Provider, provider
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.cache import made_once, section

# The gateway may hold a call for ten minutes, and the model may then think for as long. An agent that
# gave up sooner would send the call again. The attempt's own timeout still ends a call that hangs.
MODEL_WAIT_MS = 30 * 60 * 1000
# For a stream that breaks in the middle. The gateway retries all that fails before then.
STREAM_RETRIES = 2
_LACKS_A_LIBRARY = re.compile(r"GLIBC\w*_[\d.]+. not found|error while loading shared|Error (loading|relocating)")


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
    ripgrep_file: ClassVar[str | None] = None
    """Where in the home it would download ripgrep to, which it cannot do with no network."""
    reader: ClassVar[type[EventReader]]

    needs_sandbox = True
    typical_seconds = 180.0
    provider: Provider

    def __init__(self, model: str, settings: CliSettings) -> None:
        refuse_unknown(settings, CliSettings.__annotations__)
        if self.provider_name:
            name, bare = self.provider_name, model
        else:
            name, bare = _split(model)
        self.provider = provider(name, bare, settings.get("base_url"))
        self.model = model
        self.dialect = self.reader.dialect

        self.effort = settings.get("effort")
        check_effort(self.effort, self.efforts(), self.name, model)

        self.version = settings.get("version", self.pinned)
        if not re.fullmatch(r"\d+\.\d+\.\d+(-[\w.-]+)?", str(self.version)):
            raise UsageError(f'version must be exact, such as "{self.pinned}", not {self.version!r}.')

        usual_id = f"{self.name}:{model}"
        if self.effort:
            usual_id += f":{self.effort}"
        self.id = settings.get("id", usual_id)

        self._executable = _resolve(settings.get("executable"))
        self._inside: dict[Path, str] = {}
        """For each mount, the rest of the path to its program."""

    @abstractmethod
    def efforts(self) -> Sequence[str]:
        """The efforts that it can send to this model."""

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
        if isinstance(self._executable, Path):
            return file_digest(self._executable)
        return self._executable or self.version

    @property
    def provider_id(self) -> str:
        """An agent's built-in provider knows each model's limits. An imitation of OpenAI gets Chat Completions."""
        if self.provider.name == "openai" and not self.provider.is_openai_itself:
            return "gateway"
        return self.provider.name

    def _packages(self) -> list[Package]:
        """What it needs from npm. The agent itself is first."""
        if self._executable:
            return []
        packages = [Package(self.package, self.version, self.program)]
        if self.ripgrep_file:
            packages.append(RIPGREP)
        return packages

    def to_install(self, sandbox: Sandbox) -> str | None:
        missing = [str(package) for package in self._packages() if not package.folder(sandbox).exists()]
        return " and ".join(missing) or None

    def problem(self, sandbox: Sandbox) -> str | None:
        if self.to_install(sandbox) and not shutil.which("npm"):
            return f"{self.name} is installed with npm, which is not on PATH. Install Node.js."
        if self.oldest_node and not self._executable and (node := sandbox.describe().get("node")):
            return self._node_problem(node, "on PATH")
        return None

    def _node_problem(self, found: str, where: str) -> str | None:
        if tuple(map(int, re.findall(r"\d+", found)[:3])) >= self.oldest_node:
            return None
        oldest = ".".join(map(str, self.oldest_node))
        return f"{self.name} needs Node {oldest} or newer, and the Node {where} is: {found}. Install a newer one."

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        if isinstance(self._executable, Path):
            return [self._mount(_folder_around(self._executable), self._executable)]
        mounts = []
        for package in self._packages():
            modules, program = await package.install(sandbox)
            mounts.append(self._mount(modules, program))
        return mounts

    async def try_in(self, sandbox: Sandbox, mounts: Sequence[Path]) -> None:
        if not mounts:
            return  # The environment's files may bring it.
        facts = sandbox.describe()

        async def try_once(_: Path) -> None:
            box = await sandbox.start(None, Launch(mounts=mounts, is_for_set_up=True))
            try:
                problem = await self._problem_in(box, mounts)
            finally:
                await box.close()
            if problem:
                raise InfraError(f"The image {facts['image']} cannot run {self.name}. {problem}", cause="agent")

        await made_once(section("environments") / digest(repr([self.name, self._build, facts])), try_once)

    async def _problem_in(self, box: Box, mounts: Sequence[Path]) -> str | None:
        if self.oldest_node and not self._executable:
            found = (await box.exec("node --version")).stdout.strip() or "none"
            if problem := self._node_problem(found, "in the image"):
                return problem
        result = await box.exec([self._program_in(box, mounts), "--version"], timeout=120)
        if result.exit_code not in (126, 127) and not _LACKS_A_LIBRARY.search(result.stderr):
            return None
        return f"It needs glibc, as Debian and Ubuntu have. {clip(result.stderr.strip(), 500)}"

    def _program_in(self, box: Box, mounts: Sequence[Path]) -> str:
        return next((box.mounts[mount] + self._inside[mount] for mount in mounts), str(self._executable))

    def _mount(self, mount: Path, program: Path) -> Path:
        self._inside[mount] = str(program).removeprefix(str(mount))
        return mount

    async def begin(self, conversation: Conversation) -> None:
        box = await conversation.box()
        servers = await place(conversation, self.rules_file, self.skills_folder)
        env, files = self.settings(Wiring(box.gateway_url, conversation.resources.placeholder_key, servers))
        conversation.memory["env"] = env
        for path, text in files.items():
            await box.write_bytes(f"{box.home}/{path}", text.encode())
        if RIPGREP in self._packages():
            mount = conversation.resources.mounts[-1]
            target = box.mounts[mount] + self._inside[mount]
            link = f"{box.home}/{self.ripgrep_file}"
            await box.apply([FileChange(link, "added", kind="link", content=target.encode())])

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        return await self._run(prompt, conversation)

    async def _run(self, prompt: str, conversation: Conversation, *options: str) -> Reply:
        box, memory = await conversation.box(), conversation.memory
        program = self._program_in(box, conversation.resources.mounts)
        argv = [program, *self.arguments(memory.get("session"), box.home), *options]
        try:
            return await run_turn(self.name, argv, prompt, self.reader, conversation)
        except InfraError:
            if self.oldest_node:
                found = (await box.exec("node --version")).stdout.strip() or "none"
                if problem := self._node_problem(found, "in the sandbox"):
                    raise InfraError(problem, cause="agent", stops_run=True) from None
            raise


def _split(model: str) -> tuple[str, str]:
    """The provider, and the model's name there."""
    parts = re.split("[/:]", str(model), maxsplit=1)
    prefix = parts[0]
    if prefix in PROVIDERS and len(parts) == 2:
        return prefix, parts[1]
    if prefix.startswith("claude"):
        return "anthropic", model
    if prefix.startswith("gemini"):
        return "google", model
    return "openai", model


def _resolve(executable: str | Path | None) -> str | Path | None:
    """A path is a file of the host. A bare name stays text, and is found inside the sandbox."""
    if executable is None or (isinstance(executable, str) and "/" not in executable):
        return executable
    path = from_caller(executable).resolve()
    if not path.is_file():
        raise UsageError(f"The executable {path} does not exist.")
    return path


def _folder_around(program: Path) -> Path:
    """A script from npm needs the packages around it. Any other program is mounted alone."""
    for parent in reversed(program.parents):
        if parent.name == "node_modules":
            return parent
    return program
