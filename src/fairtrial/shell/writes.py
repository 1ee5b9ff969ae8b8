"""The files that a shell line says that it writes."""

import re

from fairtrial.shell.commands import flattened
from fairtrial.shell.reading import commands_in

_REDIRECT = re.compile(r"[\d&]?>[>|]?(.+)", re.DOTALL)
_MAY_WRITE_ARGUMENTS = frozenset({"tee", "cp", "mv", "ln", "install", "patch", "sed", "perl", "curl", "wget"})


def files_written_by(line: str) -> list[str]:
    """Once for each write. It errs towards too many: the source of a `cp` is among them."""
    files = []
    for command in flattened(commands_in(line)):
        for setting in command.settings:
            if redirect := _REDIRECT.fullmatch(setting):
                files.append(redirect[1])
        if command.program in _MAY_WRITE_ARGUMENTS:
            files += [argument.text for argument in command.arguments]
    return files
