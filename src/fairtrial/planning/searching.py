"""Finds the files of a project that match a pattern."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path

from fairtrial.core.errors import UsageError

_NEVER_SEARCHED = ("node_modules", "__pycache__", "site-packages")


def _matching(folder: str, parts: list[str], above: frozenset[str] = frozenset()) -> Iterator[str]:
    """A glob that follows links once, and stays out of hidden folders and installed packages."""
    part, rest = parts[0], parts[1:]
    try:
        entries = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise UsageError(f"{folder} cannot be searched for evaluations: {error.strerror}.") from None
    if part == "**":
        yield from _matching(folder, rest or ["*"])
        above |= {os.path.realpath(folder)}
    for entry in entries:
        if entry.name != part and (entry.name.startswith(".") or entry.name in _NEVER_SEARCHED):
            continue
        if part == "**":
            if entry.is_dir() and os.path.realpath(entry.path) not in above:
                yield from _matching(entry.path, parts, above)
        elif fnmatch.fnmatchcase(entry.name, part):
            if rest:
                yield from _matching(entry.path, rest)
            elif not entry.is_dir():
                yield entry.path


def files_matching(root: Path, pattern: str) -> list[Path]:
    return [Path(file) for file in sorted(set(_matching(str(root), pattern.removeprefix("./").split("/"))))]
