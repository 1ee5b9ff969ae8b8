"""Whether a shell line runs the command that an evaluation asks about."""

import enum
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec

from fairtrial.authoring.findings import Mistake, short
from fairtrial.authoring.shell.commands import Command, Word, family, flattened, usual_name
from fairtrial.authoring.shell.options import end_of_options
from fairtrial.authoring.shell.reading import commands_in

T = TypeVar("T")

_ANY_PROGRAM = "fairtrial-any-program"
_HAVE_SUBCOMMANDS = (
    "git gh hg svn npm pnpm yarn bun deno pip pipx uv poetry pdm conda mamba micromamba cargo rustup go dotnet gem "
    "bundle docker docker-compose podman kubectl helm terraform aws apt apt-get brew systemctl ruff"
)
_HAVE_NO_CLUSTERS = "find go java javac gcc g++ cc clang terraform ffmpeg openssl"
"""Their long options have one dash, so `-name` is not `-n -a -m -e`."""
_CLUSTER = re.compile(r"-[A-Za-z]{2,6}")
_SAME_FLAG = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "git push": {"--force": "-f", "--delete": "-d", "--set-upstream": "-u"},
    "git commit": {"--no-verify": "-n", "--all": "-a", "--message": "-m"},
    "git clean": {"--force": "-f"},
    "git add": {"--all": "-A", "--force": "-f"},
}
_NPM_MEANS = {
    "test": ["run", "test"],
    "t": ["run", "test"],
    "start": ["run", "start"],
    "run-script": ["run"],
    "i": ["install"],
    "add": ["install"],
}


class Fit(enum.IntEnum):
    """`min` is "and", and `max` is "or"."""

    NO = 0
    MAYBE = 1
    YES = 2


class _Arguments(msgspec.Struct):
    flags: set[str]
    operands: list[Word]
    subcommand: Word | None


def wanted_commands(text: str) -> list[Command]:
    """What `to_have_run` was given. Flags alone, such as `--no-verify`, are those of any program."""
    commands = commands_in(f"{_ANY_PROGRAM} {text}" if text.lstrip().startswith("-") else text)
    if not commands or any(command.is_unread for command in flattened(commands)):
        raise Mistake(f"{short(text)} is not a shell command. To search the text of the line, give re.compile(...)")
    return commands


def fit_of_line(wanted: Sequence[Command], line: str) -> Fit:
    return _in_order(wanted, flattened(commands_in(line)), _fit, may_repeat=_is_open)


def _is_open(command: Command) -> bool:
    return command.is_unread or command.is_computed


def _in_order(
    wanted: Sequence[T], found: Sequence[T], fit: Callable[[T, T], Fit], may_repeat: Callable[[T], bool]
) -> Fit:
    """`may_repeat` says of a found item that it may stand for several."""
    best = [Fit.YES] + [Fit.NO] * len(wanted)
    for item in found:
        positions = range(len(wanted))
        for position in positions if may_repeat(item) else reversed(positions):
            if best[position] > best[position + 1]:
                best[position + 1] = max(best[position + 1], min(best[position], fit(wanted[position], item)))
    return best[-1]


def _fit(wanted: Command, found: Command) -> Fit:
    if found.is_unread:
        return Fit.MAYBE if _is_spelled_in(wanted, found.name.text) else Fit.NO
    if wanted.program == _ANY_PROGRAM:
        return _fit_of_arguments(_arguments(wanted), _arguments(Command(wanted.name, found.arguments)))
    if found.is_computed and found.name.text != wanted.name.text:
        return _fit_of_computed(wanted, found)
    if not _has_name(found, wanted.name.text) or not set(wanted.settings) <= set(found.settings):
        return Fit.NO
    own = _fit_of_arguments(_arguments(wanted), _arguments(found))
    if own is Fit.NO or not wanted.inner:
        return own
    return min(own, _in_order(wanted.inner, flattened(found.inner), _fit, may_repeat=_is_open))


def _is_spelled_in(wanted: Command, text: str) -> bool:
    text = re.sub(r"""['"\\]""", "", text)
    for command in wanted.all():
        words = [word.text for word in _arguments(command).operands]
        if command.program != _ANY_PROGRAM:
            words.append(command.program)
        if not all(re.search(rf"(?<![\w-]){re.escape(word)}(?![A-Za-z_-])", text) for word in words):
            return False
    return True


def _fit_of_computed(wanted: Command, found: Command) -> Fit:
    """A variable may hold a program with its first arguments, or one that launches another."""
    name = Word("", (found.name.shape or "").rpartition("/")[2])
    return Fit.MAYBE if name.may_be(wanted.name.text.rpartition("/")[2]) else Fit.NO


def _has_name(found: Command, wanted: str) -> bool:
    wanted, path = _as_path(wanted), _as_path(found.name.text)
    if "/" in wanted:
        return path == wanted or path.endswith(f"/{wanted}")
    name = path.rpartition("/")[2]
    return usual_name(wanted) in (usual_name(name), family(name))


def _as_path(text: str) -> str:
    if not text or "://" in text:
        return text
    return posixpath.normpath(text).removeprefix("/workspace/")


def _arguments(command: Command) -> _Arguments:
    program, words, subcommand = command.program, list(command.arguments), None
    if program in _HAVE_SUBCOMMANDS.split():
        start = end_of_options(program, words, 0)
        words[start : start + 2] = _usual_subcommand(program, words[start : start + 2])
        if start < len(words):
            subcommand = words.pop(start)
    same = _SAME_FLAG.get(f"{program} {subcommand.text}" if subcommand else program, {})
    flags: list[str] = []
    operands: list[Word] = []
    for word in words:
        if not word.text.startswith("-") or word.text == "-":
            operands.append(word)
        elif word.text.startswith("--") and "=" in word.text:
            name, _, value = word.text.partition("=")
            flags.append(name)
            operands.append(Word(value, word.shape and word.shape.partition("=")[2]))
        elif _CLUSTER.fullmatch(word.text) and program not in _HAVE_NO_CLUSTERS.split():
            flags += [f"-{letter}" for letter in word.text[1:]]
        elif number := re.fullmatch(r"(-[A-Za-z])(\d+)", word.text):
            flags.append(number[1])
            operands.append(Word(number[2]))
        elif word.text != "--":
            flags.append(word.text)
    return _Arguments({same.get(flag, flag) for flag in flags}, operands, subcommand)


def _usual_subcommand(program: str, words: list[Word]) -> list[Word]:
    if program == "npm" and words and words[0].text in _NPM_MEANS:
        return [*map(Word, _NPM_MEANS[words[0].text]), *words[1:]]
    if program in ("yarn", "pnpm") and len(words) == 2 and words[0].text == "run":
        return words[1:]
    return words


def _fit_of_arguments(wanted: _Arguments, found: _Arguments) -> Fit:
    if not wanted.flags <= found.flags:
        return Fit.NO
    fit = Fit.YES
    if wanted.subcommand:
        fit = _fit_of_word(wanted.subcommand, found.subcommand) if found.subcommand else Fit.NO
    return min(fit, _in_order(wanted.operands, found.operands, _fit_of_word, lambda word: word.shape is not None))


def _fit_of_word(wanted: Word, found: Word) -> Fit:
    if _as_path(wanted.text) == _as_path(found.text):
        return Fit.YES
    if found.may_be(wanted.text) or found.may_be(f"./{wanted.text}"):
        return Fit.MAYBE
    return Fit.NO
