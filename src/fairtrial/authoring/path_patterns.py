"""The paths, globs and regexes that name files of a workspace."""

import itertools
import os
import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from fairtrial.authoring.findings import Mistake, short
from fairtrial.authoring.foreign_checks import REGEXES, Regex

_WILDCARD = re.compile(r"[*?\[{]")
MOST_BRACKETED = 8
"""Each such part of a pattern doubles its readings."""


class PathPattern(NamedTuple):
    fits: Callable[[str], bool]
    names: frozenset[str]
    """The names of files and folders that it spells out."""
    folder: str = ""
    """All that it matches is this path or lies under it."""


ANYTHING = PathPattern(lambda path: True, frozenset())


def path_pattern(pattern: object) -> PathPattern:
    if isinstance(pattern, os.PathLike):
        pattern = os.fspath(pattern)
    if isinstance(pattern, str):
        return _from_text(pattern)
    if isinstance(pattern, REGEXES) and isinstance(pattern.pattern, str) and pattern.pattern:
        return _from_regex(pattern)
    hint = ". Write to_have_changed(*paths)" if isinstance(pattern, list | tuple | set) else ""
    raise Mistake(f"a pattern is a path, a glob or a regex, not {short(pattern)}{hint}")


def _from_regex(regex: Regex) -> PathPattern:
    names = frozenset(re.findall(r"[\w.-]+", re.sub(r"\\\w|\.[*+]", "/", regex.pattern).replace("\\", "")))
    folder = ""
    if "|" not in regex.pattern and (start := re.match(r"\^([\w/-]+)/(?![*?{])", regex.pattern)):
        folder = start[1]
    return PathPattern(lambda path: regex.search(path) is not None, names, folder)


@lru_cache(maxsize=1024)
def _from_text(text: str) -> PathPattern:
    if not text.strip():
        raise Mistake("a pattern is blank")
    if text.startswith("!"):
        raise Mistake(f"{short(text)} starts with !, which excludes nothing here. Use not_")
    path = posixpath.normpath(text)
    if f"{path}/".startswith("/workspace/"):
        path = path.removeprefix("/workspace/").removeprefix("/workspace") or "."
    if f"{path}/".startswith(("/", "../", "~/")):
        raise Mistake(f"{short(text)} is outside the workspace, and a diff has nothing from there")
    if path == ".":
        return ANYTHING
    names = frozenset(re.split(r"[/{},]", path))

    def is_inside(changed: str) -> bool:
        return f"{changed}/".startswith(f"{path}/")

    wildcard = _WILDCARD.search(path)
    if wildcard is None:
        return PathPattern(is_inside, names, path)
    is_anchored = "/" in text.rstrip("/")
    matches = _glob(path if is_anchored else f"**/{path}", text)
    # A file may have any wildcard in its name.
    return PathPattern(
        lambda changed: is_inside(changed) or matches(changed), names, path[: wildcard.start()].rpartition("/")[0]
    )


def _glob(pattern: str, text: str) -> Callable[[str], bool]:
    """One that matches a folder matches all in it."""
    from wcmatch import glob

    patterns = []
    for spelling in _spellings(pattern, text):
        patterns.append(f"{spelling}/**/*")
        if not text.endswith("/"):
            patterns.append(spelling)
    try:
        return glob.compile(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX).match
    except Exception as error:  # Its own has no public name.
        raise Mistake(f"{short(text)} cannot be read as a glob: {error}") from None


def _spellings(pattern: str, text: str) -> list[str]:
    """In each part, brackets are a set of letters, or are themselves as in app/[id]/page.tsx."""
    parts = [{part, re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", part)} for part in pattern.split("/")]
    if sum(len(readings) > 1 for readings in parts) > MOST_BRACKETED:
        raise Mistake(f"{short(text)} has brackets in more than {MOST_BRACKETED} parts. Use a regex")
    return ["/".join(choice) for choice in itertools.product(*parts)]
