"""Whether a shell line runs the command that an evaluation asks about."""

import enum
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from fairtrial.authoring.findings import Mistake, short
from fairtrial.authoring.ledger import current_ledger
from fairtrial.sandboxes.base import WORKSPACE
from fairtrial.shell.arguments import arguments_of, wider_names
from fairtrial.shell.commands import Command, Word, family, flattened, usual_name
from fairtrial.shell.reading import commands_in

T = TypeVar("T")

_ANY_PROGRAM = "fairtrial-any-program"
_RUN_A_SCRIPT = ("python", "python3", "node", "sh", "bash")
_PACKAGE_SCRIPT = re.compile(r"(?:^|/)node_modules/(?:@[^/]+/)?([^/]+)/(?:[^/]+/)*?([^/]+?)(?:\.[cm]?js)?$")


class Fit(enum.IntEnum):
    """`min` is "and", and `max` is "or"."""

    NO = 0
    MAYBE = 1
    YES = 2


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
        return _fit_of_flags(wanted, found)
    if found.is_computed and found.name.text != wanted.name.text:
        return _fit_of_computed(wanted, found)
    if _is_a_script(wanted) and found.program != wanted.program:
        return _fit(wanted.inner[0], found)
    if not _has_name(found, wanted.name.text) or not set(wanted.settings) <= set(found.settings):
        return Fit.NO
    own = _fit_of_arguments(wanted, found)
    if own is Fit.NO or not wanted.inner:
        return own
    return min(own, _in_order(wanted.inner, flattened(found.inner), _fit, may_repeat=_is_open))


def _is_a_script(wanted: Command) -> bool:
    """Such as `python manage.py`, which `./manage.py` runs too."""
    return wanted.name.text in _RUN_A_SCRIPT and not wanted.arguments and len(wanted.inner) == 1


def _fit_of_flags(wanted: Command, found: Command) -> Fit:
    """They are read as the program that was found would read them."""
    if found.program == "echo":
        return Fit.NO
    subcommand = arguments_of(found).subcommand
    if subcommand is None:
        return _fit_of_arguments(Command(found.name, wanted.arguments), found)
    return _fit_of_arguments(Command(found.name, [subcommand, *wanted.arguments]), found)


def _is_spelled_in(wanted: Command, text: str) -> bool:
    text = re.sub(r"""['"\\]""", "", text)
    for command in wanted.all():
        words = [word.text for word in arguments_of(command).operands]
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
    if script := _PACKAGE_SCRIPT.search(path):
        package, stem = script.groups()
        if wanted == stem or (wanted == package and stem in ("cli", "bin", "index")):
            return True
    return usual_name(wanted) in (usual_name(name), family(name))


def _as_path(text: str) -> str:
    if not text or "://" in text:
        return text
    ledger = current_ledger.get()
    return posixpath.normpath(text).removeprefix(f"{ledger.workspace if ledger else WORKSPACE}/")


def _fit_of_arguments(wanted_command: Command, found_command: Command) -> Fit:
    wanted, found, program = arguments_of(wanted_command), arguments_of(found_command), found_command.program
    if not wanted.flags <= found.flags:
        return Fit.NO
    fit = Fit.YES
    if wanted.subcommand:
        fit = _fit_of_word(wanted.subcommand, found.subcommand) if found.subcommand else Fit.NO
    for flag, value in wanted.values:
        fits = [_fit_of_word(value, given) for other, given in found.values if other == flag]
        fit = min(fit, max(fits, default=Fit.NO))

    def fit_of_operand(one: Word, other: Word) -> Fit:
        wider = wider_names(program, found.subcommand, other.text)
        return max(_fit_of_word(one, each) for each in [other, *map(Word, wider)])

    operands = found.operands
    # A value may stand in for an operand, as in `grep -e x`, but that of `make -C` is no target.
    if program != "make":
        operands = [*(value for _, value in found.values), *operands]
    return min(fit, _in_order(wanted.operands, operands, fit_of_operand, lambda word: word.shape is not None))


def _fit_of_word(wanted: Word, found: Word) -> Fit:
    if _as_path(wanted.text) == _as_path(found.text):
        return Fit.YES
    if found.may_be(wanted.text) or found.may_be(f"./{wanted.text}"):
        return Fit.MAYBE
    return Fit.NO
