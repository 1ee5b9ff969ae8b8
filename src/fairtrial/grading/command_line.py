"""What a test command names: its programs, scripts, folders and settings files."""

import json
import posixpath
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from fairtrial.shell.commands import Command
from fairtrial.shell.reading import commands_in

Read = Callable[[str], Awaitable[bytes | None]]

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|tsx|ruby|perl|source|\.")
_SHELLS = ("sh", "bash", "dash", "zsh")
_FILE_OPTIONS = {"-c", "--config", "--config-file", "-f", "--file", "--makefile", "--rcfile", "--global-setup"}
_FILTER_OPTIONS = {"-k", "-t", "-run", "--testNamePattern", "--test-name-pattern"}
_RUNS_TESTS = re.compile(
    r"(?i)\b(pytest|unittest|jest|vitest|junit\w*|testsuite|(go|cargo|p?npm|yarn|make)( run)? test)\b|--test\b"
)
CHECKS = re.compile(r"(?i)test|jest|junit|check|lint|verify|spec\b")
_DEEPEST = 4


@dataclass
class CommandLine:
    paths: set[str] = field(default_factory=set)
    """Every word, as the path from the workspace that it would be."""
    folders: set[str] = field(default_factory=lambda: {"."})
    """Where its commands run, and what it puts on PYTHONPATH."""
    programs: set[str] = field(default_factory=set)
    own_files: set[str] = field(default_factory=set)
    """The scripts, Makefiles and settings through which it runs the tests."""
    package_scripts: set[str] = field(default_factory=set)
    """Without those that only build."""
    makefiles: set[str] = field(default_factory=set)
    make_goals: set[str] = field(default_factory=set)
    """The default goal has no name."""
    arguments: set[str] = field(default_factory=set)
    filters: set[str] = field(default_factory=set)
    """The patterns by which it selects tests."""
    runs: int = 0
    """How many times it starts a runner. Where one fails, the next may not start."""
    entered: set[str] = field(default_factory=set)
    """The folders that it changes to."""
    sets_node_options: bool = False
    modules: set[str] = field(default_factory=set)
    """What it has Python run by name."""


async def follow(line: str, read: Read, workspace: str) -> CommandLine:
    """Through the scripts that it runs, as the environment has them."""
    found = CommandLine()
    # From here on, paths are told by the usual name of the workspace.
    line = re.sub(rf"(?<![\w./~-]){re.escape(workspace)}/", "/workspace/", line)
    await _follow(found, line, ".", read, depth=0)
    return found


def _commands(commands: list[Command]) -> Iterator[list[str]]:
    """The words of each, with its assignments first, and without a launcher such as `env` or `uv run`."""
    for command in commands:
        words = _words_of(command)
        is_shell_line = command.program in _SHELLS and any(word.endswith("c") for word in words[1:])
        if not command.inner or command.program in PACKAGE_MANAGERS:
            yield [*command.settings, *words]
        elif _INTERPRETER.fullmatch(command.program) and not is_shell_line and len(command.inner) == 1:
            # Its script or module is still told by the interpreter's words.
            yield [*command.settings, *_whole(command)]
        else:
            yield [command.program]
            yield from _commands(command.inner)


def _words_of(command: Command) -> list[str]:
    if command.is_unread:
        return command.name.text.split()
    words = [word.text for word in (command.name, *command.arguments)]
    return words[1:] if command.is_computed else words


def _whole(command: Command) -> list[str]:
    return _words_of(command) + [word for inner in command.inner for word in _whole(inner)]


def _within(folder: str, word: str) -> str:
    return posixpath.normpath(posixpath.join(folder, word)).removeprefix("/workspace/")


async def _follow(
    found: CommandLine, text: str, folder: str, read: Read, depth: int, tests_follow: bool = False
) -> None:
    if depth > _DEEPEST:
        return
    commands = list(_commands(commands_in(text)))
    for position, words in enumerate(commands):
        is_last = depth == 0 and words is commands[-1]
        for word in words:
            found.paths.add(_within(folder, word.rpartition("=")[2].partition("::")[0]))
            found.sets_node_options |= word.startswith("NODE_OPTIONS=")
            if word.startswith("PYTHONPATH="):
                found.folders.update(_within(folder, part) for part in word.partition("=")[2].split(":"))
        while words and re.match(r"\w+=|[-<>\d]|&>", words[0]):
            words = words[1:]
        if not words:
            continue
        program, arguments = posixpath.basename(words[0]) or ".", words[1:]
        found.programs.add(program)
        found.arguments.update(arguments)
        if program.startswith("python") and arguments[:1] == ["-m"]:
            names = arguments[2:] if arguments[1:2] == ["unittest"] else arguments[1:2]
            found.modules.update(name for name in names if re.fullmatch(r"\w[\w.]*(?<!\.py)", name))
        if program in ("make", *PACKAGE_MANAGERS) and not CHECKS.search(" ".join(arguments)) and arguments != ["t"]:
            # In `make build && pytest`, the build is the agent's work.
            if tests_follow or any(_RUNS_TESTS.search(" ".join(later)) for later in commands[position + 1 :]):
                continue
        options = [part for word in arguments for part in word.split("=", 1)]
        named = {option: _within(folder, value) for option, value in pairwise(options)}
        found.filters.update(value for option, value in pairwise(options) if option in _FILTER_OPTIONS)
        if program == "cd" and arguments:
            folder = _within(folder, arguments[0])
            found.folders.add(folder)
            found.entered.add(folder)
        elif program == "make":
            goals = [word for word in arguments if not re.search(r"^[-\d]|=", word)]
            found.make_goals.update(
                [goal for goal in goals if _within(folder, goal) not in (named.get("-C"), named.get("-f"))] or [""]
            )
            await _follow_make(found, named.get("-C", folder), named.get("-f"), read, depth)
        elif program in PACKAGE_MANAGERS:
            await _follow_scripts(found, arguments, named.get("--prefix", folder), read, depth)
        elif script := _script(words):
            await _follow_script(found, _within(folder, script), folder, read, depth, is_last)
        if _RUNS_TESTS.search(" ".join(words)):
            if program not in ("make", *PACKAGE_MANAGERS):
                found.runs += 1
            found.own_files.update(path for option, path in named.items() if option in _FILE_OPTIONS)


def _script(words: list[str]) -> str | None:
    if not _INTERPRETER.fullmatch(posixpath.basename(words[0])):
        return words[0] if "/" in words[0] else None
    if {"-m", "-c", "-e", "--test"}.isdisjoint(words[:2]):
        return next((word for word in words[1:] if not word.startswith("-")), None)
    return None


async def _follow_script(found: CommandLine, path: str, folder: str, read: Read, depth: int, is_last: bool) -> None:
    """In `python3 solve.py && pytest`, the first is the agent's work."""
    content = await read(path)
    if content is None:
        return
    text = content.decode(errors="replace")
    if is_last or re.search(r"test|check", posixpath.basename(path)) or _RUNS_TESTS.search(text):
        found.own_files.add(path)
        found.folders.add(posixpath.dirname(path) or ".")
        if path.endswith(".sh") or re.match(r"#!.*sh\b", text):
            await _follow(found, text, folder, read, depth + 1)


async def _follow_make(found: CommandLine, folder: str, file: str | None, read: Read, depth: int) -> None:
    for path in [file] if file else [_within(folder, name) for name in MAKEFILES]:
        if path not in found.own_files:
            found.own_files.add(path)
            found.makefiles.add(path)
            text = (await read(path) or b"").decode(errors="replace")
            for included in re.findall(r"(?m)^[-s]?include +(.+)", text):
                found.own_files.update(_within(folder, name) for name in included.split() if not name.endswith(".d"))
            for recipe in re.findall(r"(?m)^\t.*", text.replace("\\\n", " ")):
                line = re.sub(r"\$\((\w+)\)", r"${\1}", recipe.lstrip("\t @+-").replace("$(MAKE)", "make"))
                await _follow(found, line.replace("$$", "$"), folder, read, depth + 1)


async def _follow_scripts(found: CommandLine, arguments: list[str], folder: str, read: Read, depth: int) -> None:
    try:
        scripts = dict(json.loads(await read(_within(folder, "package.json")) or b"{}").get("scripts", {}))
    except (ValueError, TypeError, AttributeError):
        return
    for word in arguments:
        name = "test" if word == "t" else word
        if name not in found.package_scripts:
            found.package_scripts.add(name)
            for when in ("pre", "", "post"):
                await _follow(found, str(scripts.get(when + name, "")), folder, read, depth + 1, when == "pre")
