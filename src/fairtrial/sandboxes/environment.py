"""What an attempt starts from: files, set-up commands, variables, rules, skills, MCP servers and services."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Required, TypedDict, Unpack

import msgspec

from fairtrial.core.callers import caller, from_caller
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError, refuse_unknown
from fairtrial.core.remote_mcp import RemoteMcpServer, RemoteMcpSettings, remote_server
from fairtrial.core.secrets import Secret, as_text
from fairtrial.sandboxes.home import checked_path
from fairtrial.sandboxes.search_paths import stacked

Variables = Mapping[str, str | Secret]


class Git(msgspec.Struct, frozen=True):
    url: str
    ref: str


def git(url: str | Path, ref: str) -> Git:
    """A checkout of a repository at a commit, tag or branch, with no later history and no remote."""
    if not isinstance(url, str | Path) or not isinstance(ref, str) or not ref:
        raise UsageError("git() takes a URL or path, and a commit, tag or branch.")
    if isinstance(url, Path) or ":" not in url:
        url = str(_existing(url, "repository"))
    return Git(url, ref)


class McpSettings(TypedDict, total=False):
    command: Required[str]
    args: Sequence[str]
    env: Variables
    type: Literal["stdio"]


class McpServer(msgspec.Struct, frozen=True):
    """A stdio server, started inside the sandbox with the workspace as its folder."""

    argv: tuple[str, ...]
    env: Variables = {}

    @property
    def secrets(self) -> list[Secret]:
        return [value for value in self.env.values() if isinstance(value, Secret)]


class Service:
    """A server that runs in the sandbox from before the body until the attempt ends.

    It is up when it listens on `port`, and when the command `ready` succeeds. It needs one of the two.
    """

    def __init__(
        self,
        command: str | Sequence[str],
        *,
        port: int | None = None,
        ready: str | Sequence[str] | None = None,
        env: Variables | None = None,
        timeout: float | str = 60,
    ) -> None:
        self.command = _command("A service's command", command)
        self.ready = None if ready is None else _command("ready", ready)
        if port is None and ready is None:
            raise UsageError("A service needs port= or ready=, to tell when it is up.")
        if port is not None and (type(port) is not int or not 0 < port < 2**16):
            raise UsageError(f"port must be a whole number from 1 to 65535, not {port!r}.")
        self.port, self.env, self.timeout = port, variables(env or {}), seconds(timeout)

    def __repr__(self) -> str:
        return f"Service({self.command!r}, port={self.port}, ready={self.ready!r}, env={self.env!r})"


def _command(what: str, value: object) -> str | tuple[str, ...]:
    words = strings(what, value)
    if not words or not words[0].strip():
        raise UsageError(f"{what} is empty.")
    return value if isinstance(value, str) else words


FileSource = str | bytes | Path | Git


class Parts(TypedDict, total=False):
    files: Mapping[str, FileSource]
    setup: Sequence[str]
    env: Variables
    rules: str | Path
    skills: Sequence[Path | str]
    mcp: Mapping[str, McpSettings | RemoteMcpSettings | Sequence[str]]
    services: Mapping[str, Service]


class Environment:
    """The starting state of a sandbox. Later `files` are laid over earlier ones, and `~/` starts at the home."""

    def __init__(self, name: str, **parts: Unpack[Parts]) -> None:
        self.files: dict[str, FileSource] = {}
        self.setup: tuple[str, ...] = ()
        self.env: dict[str, str | Secret] = {}
        self.rule_sources: tuple[str | Path, ...] = ()
        self.rules = ""
        self.skills: dict[str, Path] = {}
        self.mcp: dict[str, McpServer | RemoteMcpServer] = {}
        self.services: dict[str, Service] = {}
        self.skills_in_image = ""
        """A folder of more skills, inside the sandbox."""
        self._add(name, parts)

    def extend(self, name: str, **parts: Unpack[Parts]) -> "Environment":
        """A copy with more: `setup` and `rules` are appended, and the rest merges by name."""
        extended = copy.copy(self)
        extended._add(name, parts)
        return extended

    def read_rules(self) -> None:
        """Again after an experiment's setup, which may have rewritten their files."""
        self.rules = _joined(self.rule_sources)

    def __repr__(self) -> str:
        return f"Environment({self.name!r})"

    def _add(self, name: str, parts: Parts) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"An environment needs a name, not {name!r}.")
        refuse_unknown(parts, Parts.__annotations__)
        self.name = name
        self.place = caller()
        files = _files(parts.get("files", {}))
        self.files = {dest: source for dest, source in self.files.items() if dest not in files} | files
        self.setup += strings("setup", parts.get("setup", ()))
        self.env = stacked(self.env, variables(parts.get("env", {})))
        rules = _rules(parts.get("rules", ""))
        self.rule_sources += (rules,)
        self.rules = _joined([self.rules, rules])
        self.skills = self.skills | _skills(parts.get("skills", ()))
        servers = _mapping("mcp", parts.get("mcp", {}))
        self.mcp = self.mcp | {key: _server(key, value) for key, value in servers.items()}
        self.services = self.services | _services(parts.get("services", {}))


def strings(option: str, value: object) -> tuple[str, ...]:
    """One string or several, since a bare string would otherwise be read letter by letter."""
    if isinstance(value, str):
        return (value,)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return tuple(value)
    raise UsageError(f"{option} must be a list of strings, not {value!r}.")


def variables(value: object) -> dict[str, str | Secret]:
    env = _mapping("env", value)
    for name, item in env.items():
        if not name or "=" in name or "\0" in name:
            raise UsageError(f"env has {name!r}, which cannot be the name of a variable.")
        if not isinstance(item, str | Secret):
            raise UsageError(f"env[{name!r}] must be a string or secret(...), not {type(item).__name__}.")
    return env


def revealed(env: Variables) -> dict[str, str]:
    return {name: as_text(value) for name, value in env.items()}


def _mapping(option: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise UsageError(f"{option} must be a mapping with string keys, not {type(value).__name__}.")
    return dict(value)


def _existing(path: str | Path, what: str) -> Path:
    resolved = from_caller(path)
    if not resolved.exists():
        raise UsageError(f"The {what} {path} does not exist (looked for {resolved}).")
    return resolved


def _files(value: object) -> dict[str, FileSource]:
    files: dict[str, FileSource] = {}
    for name, source in _mapping("files", value).items():
        dest = PurePosixPath(checked_path(name))
        if dest.is_absolute() or ".." in dest.parts:
            cure = "Use a relative path, or one that starts with ~/ for the home, and no '..'."
            raise UsageError(f"files has {name!r}, which is outside the workspace. {cure}")
        if isinstance(source, os.PathLike):
            source = _existing(Path(source), "fixture")
        elif not isinstance(source, str | bytes | Git):
            raise UsageError(f"files[{name!r}] must be text, bytes, a Path or git(...), not {source!r}.")
        top = {".": "workspace", "~": "home"}.get(str(dest))
        if top and isinstance(source, Path) and source.is_file():
            dest /= source.name
        if top and isinstance(source, str | bytes):
            raise UsageError(f"files[{name!r}] is text, but the {top} is a folder. Write Path(...).")
        files[str(dest)] = source
    return files


def _rules(value: object) -> str | Path:
    if isinstance(value, Path):
        return _existing(value, "rules file")
    if not isinstance(value, str):
        raise UsageError(f"rules must be text or a Path, not {type(value).__name__}.")
    return value


def _joined(rules: Sequence[str | Path]) -> str:
    texts = (each.read_text(encoding="utf-8-sig") if isinstance(each, Path) else each for each in rules)
    return "\n\n".join(filter(None, texts))


def _skills(value: object) -> dict[str, Path]:
    skills = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(item, str | Path):
            raise UsageError(f"skills must be paths of folders that hold a SKILL.md, not {item!r}.")
        folder = _existing(item, "skill")
        folder = folder.parent if folder.name == "SKILL.md" else folder
        if not (folder / "SKILL.md").is_file():
            raise UsageError(f"The skill {item} has no SKILL.md.")
        skills[folder.name] = folder
    return skills


def _services(value: object) -> dict[str, Service]:
    services = _mapping("services", value)
    for name, service in services.items():
        if not isinstance(service, Service):
            raise UsageError(f"services[{name!r}] must be a Service(command, port=...), not {service!r}.")
    return services


def _server(name: str, value: object) -> McpServer | RemoteMcpServer:
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
        raise UsageError(f"The MCP server name {name!r} may hold only letters, digits, '-' and '_'.")
    if isinstance(value, list | tuple) and value:
        return McpServer(strings(f"mcp[{name!r}]", value))
    if isinstance(value, Mapping) and "url" in value:
        return remote_server(value)
    if not isinstance(value, Mapping) or "command" not in value or value.keys() - McpSettings.__annotations__.keys():
        forms = "a list such as ['node', 'server.js'], or have command, args, env, or have url, headers"
        raise UsageError(f"mcp[{name!r}] must be {forms}.")
    argv = strings("command", value["command"]) + strings("args", value.get("args", ()))
    return McpServer(argv, variables(value.get("env", {})))
