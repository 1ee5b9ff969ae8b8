"""Any program that speaks the Agent Client Protocol as an agent."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairtrial.agents.acp_client.reader import AcpReader
from fairtrial.agents.acp_client.turn import START_SECONDS, Start, end_session, load_sdk, run_acp_turn
from fairtrial.agents.base import Agent
from fairtrial.agents.clis.install import EXACT_VERSION, Package, lack_of_npm
from fairtrial.agents.clis.options import checked_words
from fairtrial.agents.clis.settings_files import add_text
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.placement import place
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret
from fairtrial.core.turns import Reply
from fairtrial.route import provider as providers
from fairtrial.route.provider import Provider
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.environment import Variables, variables

_FIELD = re.compile(r"\{(base_url|api_key|model|npm)\}")
_NEEDS = {"base_url": "provider", "api_key": "provider", "model": "model", "npm": "npm"}


def acp(
    argv: Sequence[str],
    *,
    provider: str | None = None,
    model: str | None = None,
    env: Variables | None = None,
    npm: str | None = None,
    files: Mapping[str, str] | None = None,
    rules_file: str | None = None,
    skills_folder: str = "~/.agents/skills",
    base_url: str | None = None,
    api_key: Secret | None = None,
    headers: Mapping[str, str | Secret] | None = None,
    start_timeout: float | str = START_SECONDS,
    id: str | None = None,
    version: str | None = None,
) -> Agent:
    """An agent that speaks the Agent Client Protocol on stdio, started in the sandbox with `argv`.

    `{base_url}`, `{api_key}`, `{model}` and `{npm}` expand in `argv`, `env` and the text of `files`.
    """
    words = checked_words("argv", argv)
    if not words:
        raise UsageError('acp() takes the command that starts the agent, such as ["kimi", "acp"].')
    if not isinstance(files or {}, Mapping) or not all(isinstance(text, str) for text in (files or {}).values()):
        raise UsageError("An agent's files map paths in the home to text. Others belong to the environment.")
    route = _provider_for(provider, model, base_url, api_key, headers)
    agent = Acp(
        argv=words,
        provider=route,
        env=variables(env or {}),
        package=None if npm is None else _package(npm),
        files={_in_home("files", path): text for path, text in (files or {}).items()},
        rules_file=None if rules_file is None else _in_home("rules_file", rules_file),
        skills_folder=_in_home("skills_folder", skills_folder),
        start_seconds=seconds(start_timeout, "start_timeout"),
        version=version,
    )
    agent.model = model
    agent.id = id or ":".join(filter(None, [_name_in(words), model]))
    return agent


class Acp(Agent):
    needs_sandbox = True
    typical_seconds = 180.0
    dialect = AcpReader.dialect

    def __init__(
        self,
        *,
        argv: Sequence[str],
        provider: Provider | None,
        env: Variables,
        package: Package | None,
        files: Mapping[str, str],
        rules_file: str | None,
        skills_folder: str,
        start_seconds: float,
        version: str | None,
    ) -> None:
        self.provider, self.secrets = provider, [value for value in env.values() if isinstance(value, Secret)]
        self._argv, self._env, self._package, self._files = argv, env, package, files
        self._rules_file, self.skills_folder = rules_file, skills_folder
        self._start_seconds, self._version = start_seconds, version
        given = {"provider": provider, "model": provider and provider.model, "npm": package}
        for name in _FIELD.findall(" ".join([*argv, *map(str, env.values()), *files.values()])):
            if not given[_NEEDS[name]]:
                raise UsageError(f"{{{name}}} stands for nothing, since acp() has no {_NEEDS[name]}=.")

    def describe(self) -> dict[str, Any]:
        return {
            "agent": self._argv,
            "version": [self._version, self._package and str(self._package)],
            "agent's settings": [repr(self._env), self._files, self._rules_file, self.skills_folder],
            **({"provider": self.provider.name, **self.provider.describe()} if self.provider else {}),
        }

    def to_install(self, sandbox: Sandbox) -> str | None:
        return str(self._package) if self._package and not self._package.folder(sandbox).exists() else None

    def problem(self, sandbox: Sandbox) -> str | None:
        return lack_of_npm(self.id) if self.to_install(sandbox) else None

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        await load_sdk()
        return [(await self._package.install(sandbox))[0]] if self._package else []

    async def begin(self, conversation: Conversation) -> None:
        box, resources = await conversation.box(), conversation.resources
        servers = await place(conversation, self._rules_file, self.skills_folder)
        values, env = {}, {}
        if self.provider:
            url, key = self.provider.client_url(box.gateway_url), resources.placeholder_key
            values = {"base_url": url, "api_key": key, "model": self.provider.model}
            env = self.provider.client_variables(box.gateway_url, key)
        if self._package:
            values["npm"] = box.mounts[resources.mounts[0]]

        def filled(text: str) -> str:
            return _FIELD.sub(lambda found: values[found[1]], text)

        env |= box.variables(
            {name: filled(each) if isinstance(each, str) else each for name, each in self._env.items()}
        )
        if self._package:
            env["PATH"] = f"{values['npm']}/.bin:{env.get('PATH', box.env['PATH'])}"
        for path, text in self._files.items():
            await add_text(box, path, filled(text))
        rules = conversation.ctx.environment.rules
        conversation.memory["start"] = Start(
            name=self.id,
            argv=list(map(filled, self._argv)),
            env=env,
            reader=AcpReader,
            is_routed=self.provider is not None,
            servers=servers,
            # The protocol has no place for standing instructions.
            first_words=[f"{rules}\n\n"] if rules and not self._rules_file else [],
            seconds=self._start_seconds,
        )

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        return await run_acp_turn(conversation.memory["start"], prompt, conversation)

    async def end(self, conversation: Conversation) -> None:
        await end_session(conversation)


def _provider_for(
    name: str | None, model: str | None, base_url: str | None, api_key: Secret | None, headers: object
) -> Provider | None:
    if name is None and model is None:
        if base_url or api_key or headers:
            raise UsageError("base_url, api_key and headers are a provider's. Give acp() a provider= too.")
        return None
    if model is None:
        return providers.any_model_of(str(name), base_url, api_key, headers)
    if name is None:
        name, model = providers.split_model(model, base_url)
    return providers.provider(name, model, base_url, api_key, headers)


def _package(text: object) -> Package:
    found = re.fullmatch(rf"((?:@[\w.-]+/)?\w[\w.-]*)@({EXACT_VERSION})", str(text))
    if not found:
        cure = "`npm view NAME version` gives the newest."
        raise UsageError(f'npm takes a package and its exact version, as in "cline@3.0.76", not {text!r}. {cure}')
    return Package(found[1], found[2], program=".bin")


def _in_home(option: str, path: object) -> str:
    if not isinstance(path, str) or not path.startswith("~/") or ".." in path.split("/") or path == "~/":
        raise UsageError(f'{option} takes a path in the sandbox\'s home, which starts with "~/", not {path!r}.')
    return path.removeprefix("~/")


def _name_in(argv: Sequence[str]) -> str:
    """That of the script, where an interpreter comes first."""
    is_interpreter = re.fullmatch(r"python[\d.]*|node|npx|uvx|bun|deno|(ba)?sh", os.path.basename(argv[0]))
    scripts = [word for word in argv[1:] if re.fullmatch(r"[^-\s]\S*", word)] if is_interpreter else []
    return os.path.basename(scripts[0] if scripts else argv[0])
