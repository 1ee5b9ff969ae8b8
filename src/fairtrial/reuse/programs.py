"""What the command line of a program on the host shows of the files that it may use."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from fairtrial.core.callers import is_installed
from fairtrial.reuse.packages import is_other_venv
from fairtrial.reuse.places import OF_THE_SYSTEM

SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh")
_MOST_WORDS = 50
"""Of one argument, which may be a shell line or a whole prompt."""


class Started(NamedTuple):
    words: Sequence[str]
    folder: str

    @classmethod
    def of(cls, event: str, arguments: tuple[Any, ...]) -> "Started":
        """From its audit event."""
        command = () if event == "os.fork" else arguments[0 if event == "os.system" else 1]
        parts = command if isinstance(command, list | tuple) else [command]
        words = [word for part in parts for word in os.fsdecode(part).split()[:_MOST_WORDS]]
        folder = os.fsdecode(arguments[2] or ".") if event == "subprocess.Popen" else "."
        return cls(words, os.path.abspath(folder))

    def own_programs(self) -> dict[str, str]:
        """By name, where each is. With those that a shell line starts."""
        later = (word for before, word in pairwise(self.words) if before in ("-c", "|", "&&", "||", ";"))
        return {name: path for name in (*self.words[:1], *later) if (path := own_program(name))}

    def paths(self) -> list[str]:
        named = (word for word in self.words[1:] if word.endswith(SCRIPTS) or "/" in word)
        paths = (os.path.normpath(os.path.join(self.folder, word)) for word in named)
        return [path for path in paths if os.path.exists(path) and not path.startswith(OF_THE_SYSTEM)]


def own_program(name: str) -> str | None:
    """Where PATH finds it, unless that is the system's own or runs what it is given with no packages of its own."""
    path = shutil.which(name)
    if path and is_other_venv(Path(path).absolute().parent.parent):
        return os.path.abspath(path)
    if path is None or is_interpreter(path) or path.startswith(("/usr/bin/", "/bin/", sys.prefix)):
        return None
    return os.path.abspath(path)


def is_script(path: str) -> bool:
    """Not one that is installed, which counts with its package."""
    if is_installed(path) or path.startswith(f"{sys.prefix}/") or not os.path.isfile(path):
        return False
    if path.endswith(SCRIPTS):
        return True
    with suppress(OSError):
        if os.access(path, os.X_OK) and not os.path.splitext(path)[1]:
            with open(path, "rb") as file:
                return file.read(2) == b"#!"
    return False


def is_interpreter(program: str) -> bool:
    return os.path.basename(program).rstrip("0123456789.") in ("python", "node", "sh", "bash", "env", "uv", "npx")
