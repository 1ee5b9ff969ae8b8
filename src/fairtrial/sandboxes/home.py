"""Paths that start with `~`, which means the sandbox's home."""

import re
from pathlib import PurePosixPath

from fairtrial.core.errors import UsageError

# Not a name such as ~$report.docx or ~draft.txt, which editors give to ordinary files.
_OF_A_USER = re.compile(r"~[A-Za-z_][\w.-]*/|~[A-Za-z_][\w-]*$")


def checked_path(path: str) -> str:
    if _OF_A_USER.match(path):
        cure = f"Start with ~/ for the sandbox's home, or write {f'./{path}'!r} for that name in the workspace."
        raise UsageError(f"{path!r} names the home of another user. {cure}")
    return path


def is_in_home(path: str) -> bool:
    return "~" in path and PurePosixPath(path).parts[:1] == ("~",)


def with_home(path: str, home: str) -> str:
    """The path as the sandbox takes it."""
    if not is_in_home(path):
        return path
    return home + path.partition("~")[2]


def part_and_path(dest: str) -> tuple[str, str]:
    """Which folder of a built environment holds this key of `files`, and where."""
    if is_in_home(dest):
        return "home", with_home(dest, ".")
    return "workspace", dest
