"""What the command-line agents share."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.efforts import check_effort
from fairtrial.agents.clis.install import EXACT_VERSION, RIPGREP, Package, lack_of_npm
from fairtrial.agents.clis.options import (
    CliOptions,
    checked_executable,
    checked_settings,
    checked_words,
    flags_in,
    refuse_own_flags,
    refuse_own_settings,
    settings_named,
)
from fairtrial.agents.clis.readers.base import EventReader
from fairtrial.agents.clis.rewrites import undoing_rewrites
from fairtrial.agents.clis.settings_files import Settings, Whole, merge_into, merged
from fairtrial.agents.clis.turn import run_turn
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.placement import place
from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import InfraError, UsageError, refuse_unknown
from fairtrial.core.text import clip
from fairtrial.core.trees import digest, file_digest
from fairtrial.core.turns import Reply
from fairtrial.route.provider import Provider, provider, split_model
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box, Launch
from fairtrial.sandboxes.cache import made_once, section

# The gateway may hold a call for ten minutes, and the model may then think for as long. An agent that
# gave up sooner would send the call again. The attempt's own timeout still ends a call that hangs.
MODEL_WAIT_MS = 30 * 60 * 1000
# For a stream that breaks in the middle. The gateway retries all that fails before then.
STREAM_RETRIES = 2
_LACKS_A_LIBRARY = re.compile(r"GLIBC\w*_[\d.]+. not found|error while loading shared|Error (loading|relocating)")


@dataclass(frozen=True)
class Wiring:
    """What an agent's settings files must point at."""

    url: str
    key: str
    servers: dict[str, dict[str, Any]]

    def servers_with(self, **more: Any) -> dict[str, Whole]:
        """Each takes the place of one of its name in the environment's own settings."""
        return {name: Whole(server, **more) for name, server in self.servers.items()}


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
    settings_file: ClassVar[str]
    defaults: ClassVar[Settings] = {}
    """For that file. They yield to the environment's settings, and to the user's."""
    own_flags: ClassVar[tuple[str, ...]]
    """Those that choose the model, the session or the output."""
    permission_options: ClassVar[tuple[str, ...]] = ()
    """The flags and settings by which a user says what it may do. Without one it may do anything."""
    ripgrep_file: ClassVar[str | None] = None
    """Where in the home it would download ripgrep to, which it cannot do with no network."""
    rewrites: ClassVar[tuple[str, ...]] = ()
    """The files of a repository that it may rewrite as it starts."""
    reader: ClassVar[type[EventReader]]

    needs_sandbox = True
    typical_seconds = 180.0
    provider: Provider

    def __init__(self, model: str, options: CliOptions) -> None:
        refuse_unknown(options, CliOptions.__annotations__)
        if self.provider_name:
            name, bare = self.provider_name, model
        else:
            name, bare = split_model(model, options.get("base_url"))
        self.provider = provider(name, bare, options.get("base_url"), options.get("api_key"), options.get("headers"))
        self.model = model
        self.dialect = self.reader.dialect

        self.effort = options.get("effort")
        check_effort(self.effort, self.efforts(), self.name, model)

        self.version = options.get("version", self.pinned)
        if not re.fullmatch(EXACT_VERSION, str(self.version)):
            raise UsageError(f'version must be exact, such as "{self.pinned}", not {self.version!r}.')

        usual_id = f"{self.name}:{model}"
        if self.effort:
            usual_id += f":{self.effort}"
        self.id = options.get("id", usual_id)

        self._args = checked_words("args", options.get("args", ()))
        refuse_own_flags(self._args, self.own_flags)
        self._settings = checked_settings(options["settings"], self.settings_file) if "settings" in options else {}
        named = settings_named(self._settings, self._args)
        refuse_own_settings(named, self.wired_files(Wiring("", "", {})).get(self.settings_file, {}))
        self._may_do_anything = (named | flags_in(self._args)).isdisjoint(self.permission_options)

        self._executable = checked_executable(options.get("executable"))
        self._inside: dict[Path, str] = {}
        """For each mount, the rest of the path to its program."""

    @abstractmethod
    def efforts(self) -> Sequence[str]:
        """The efforts that it can send to this model."""

    @abstractmethod
    def variables(self, wiring: Wiring) -> dict[str, str]:
        """Those of its own process."""

    @abstractmethod
    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        """The settings that it must have, by the path of their file in the home."""

    @abstractmethod
    def arguments(self, session: str | None, home: str) -> list[str]:
        """Its command line, with the user's `_args`. A prompt comes on stdin."""

    def describe(self) -> dict[str, Any]:
        described: dict[str, Any] = {"agent": self.name, "version": self._build, "effort": self.effort}
        if self._args:
            described["agent's args"] = self._args
        if self._settings:
            described["agent's settings"] = self._settings
        return described | self.provider.describe()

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
        if self.to_install(sandbox) and (problem := lack_of_npm(self.name)):
            return problem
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
        wiring = Wiring(box.gateway_url, conversation.resources.placeholder_key, servers)
        conversation.memory["env"] = self.variables(wiring)
        files = self.wired_files(wiring)
        ours = merged(self._settings, files.pop(self.settings_file, {}))
        present = await merge_into(box, self.settings_file, ours, self.defaults)
        await self._fit_to(merged(present, self._settings), conversation)
        for file, settings in files.items():
            await merge_into(box, file, settings, defaults={})
        if RIPGREP in self._packages():
            mount = conversation.resources.mounts[-1]
            target = box.mounts[mount] + self._inside[mount]
            link = f"{box.home}/{self.ripgrep_file}"
            await box.apply([FileChange(link, "added", kind="link", content=target.encode())])

    async def _fit_to(self, settings: Settings, conversation: Conversation) -> None:
        """Make up for what the user's own settings change."""

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        return await self._run(prompt, conversation)

    async def _run(self, prompt: str, conversation: Conversation, *options: str) -> Reply:
        box, memory = await conversation.box(), conversation.memory
        program = self._program_in(box, conversation.resources.mounts)
        argv = [program, *self.arguments(memory.get("session"), box.home), *options]
        try:
            async with undoing_rewrites(self.rewrites, conversation):
                return await self._take_turn(argv, prompt, conversation)
        except InfraError:
            if self.oldest_node:
                found = (await box.exec("node --version")).stdout.strip() or "none"
                if problem := self._node_problem(found, "in the sandbox"):
                    raise InfraError(problem, cause="agent", stops_run=True) from None
            raise

    async def _take_turn(self, argv: list[str], prompt: str, conversation: Conversation) -> Reply:
        return await run_turn(self.name, argv, prompt, self.reader, conversation)


def _folder_around(program: Path) -> Path:
    """A script from npm needs the packages around it. Any other program is mounted alone."""
    for parent in reversed(program.parents):
        if parent.name == "node_modules":
            return parent
    return program
