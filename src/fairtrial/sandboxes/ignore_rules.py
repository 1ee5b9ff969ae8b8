"""Reads files of ignore rules as git does."""

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from fairtrial.core.generated import DEPENDENCY_FOLDERS
from fairtrial.sandboxes.baseline import Baseline

GITIGNORE, EXCLUDE = ".gitignore", ".git/info/exclude"
RULES_LIMIT = 2**17
"""Of one file of rules. A larger one ignores nothing."""
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")
_MATCHES_NOTHING = re.compile(r"(^|/)\.{0,2}(/|$)|(?<!\\)\\$")


class _Rule(NamedTuple):
    matches: Callable[[str], bool]
    ignores: bool
    is_for_folders: bool
    is_anchored: bool


def holds_rules(path: str) -> bool:
    if path != EXCLUDE and path.rpartition("/")[2] != GITIGNORE:
        return False
    return DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))


class IgnoreRules:
    """The environment's files of rules, with later versions of some."""

    def __init__(self, base: Baseline, files: Mapping[str, bytes], name: str = GITIGNORE) -> None:
        self.files, self._name = files, name
        self._base = base
        self._rules: dict[str, list[_Rule]] = {}

    def text(self, file: str) -> bytes:
        if file in self.files:
            return self.files[file]
        version = self._base.version(file)
        if version and version.kind == "file" and version.size <= RULES_LIMIT:
            return version.read() or b""
        return b""

    def ignores(self, path: str) -> bool:
        """This very path, whatever is said of the folders above it. A folder's path ends with a slash."""
        is_folder, path = path.endswith("/"), path.rstrip("/")
        folder = path
        while folder:
            folder = folder.rpartition("/")[0]
            prefix = f"{folder}/" if folder else ""
            if rule := self._deciding(prefix + self._name, path.removeprefix(prefix), is_folder):
                return rule.ignores
        rule = self._deciding(EXCLUDE, path, is_folder)
        return rule is not None and rule.ignores

    def _deciding(self, file: str, path: str, is_folder: bool) -> _Rule | None:
        if file not in self._rules:
            self._rules[file] = _parsed(self.text(file))
        name = path.rpartition("/")[2]
        for rule in reversed(self._rules[file]):
            if (is_folder or not rule.is_for_folders) and rule.matches(path if rule.is_anchored else name):
                return rule
        return None


@lru_cache(maxsize=256)
def _parsed(text: bytes) -> list[_Rule]:
    """Not by pathspec, to which `data/**` ignores `data` itself, and so a file that a later rule takes back."""
    rules = []
    for line in text.removeprefix(b"\xef\xbb\xbf").splitlines():
        written = _TRAILING_SPACES.sub("", os.fsdecode(line))
        pattern = written.removeprefix("!").removesuffix("/")
        if not written.startswith("#") and not _MATCHES_NOTHING.search(pattern.removeprefix("/")):
            rules.append(
                _Rule(
                    matches=_matcher(pattern.removeprefix("/")),
                    ignores=not written.startswith("!"),
                    is_for_folders=written.endswith("/"),
                    is_anchored="/" in pattern,
                )
            )
    return rules


def _matcher(pattern: str) -> Callable[[str], bool]:
    if not re.search(r"[*?\[\\]", pattern):
        return pattern.__eq__
    from wcmatch import glob

    if pattern.endswith("/**"):
        pattern += "/*"
    return glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX).match
