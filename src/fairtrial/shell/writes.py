"""How often a shell line may write a file, as far as it says so."""

import fnmatch
import math
import posixpath
import re

from fairtrial.shell.commands import flattened
from fairtrial.shell.reading import commands_in

_REDIRECT = re.compile(r"[\d&]?(>>|>\|?)(.+)", re.DOTALL)
_WRITE_ARGUMENTS = frozenset({"tee", "rm", "cp", "mv", "ln", "install", "sed", "perl", "curl", "wget"})
_WRITE_ANYTHING = frozenset({"git", "patch", "tar", "unzip", "rsync", "ruff", "black", "prettier", "eslint", "gofmt"})


class Writes:
    """It errs towards too many: the source of a `cp` is among them."""

    def __init__(self, line: str) -> None:
        self.names: list[str] = []
        """Of files, without their folders, once for each write. They may be globs."""
        self._appended: set[str] = set()
        self._unnamed = 0
        for command in flattened(commands_in(line)):
            for redirect in filter(None, map(_REDIRECT.fullmatch, command.settings)):
                self.names.append(posixpath.basename(redirect[2]))
                if redirect[1] == ">>":
                    self._appended.add(self.names[-1])
            if command.program in _WRITE_ARGUMENTS:
                self.names += [posixpath.basename(argument.text) for argument in command.arguments]
            self._unnamed += command.program in _WRITE_ANYTHING

    def named(self, name: str) -> float:
        # Appending is mostly done in a loop.
        if name in self._appended:
            return math.inf
        return sum(each == name or fnmatch.fnmatchcase(name, each) for each in self.names)

    def at_most(self, name: str) -> float:
        return self.named(name) + self._unnamed
