"""Decides which folders a diff leaves out.

The environment and the body are trusted to say so, with ignore rules and marker files. The agent's word counts
only for a new folder that also looks the part, since it could otherwise hide its work.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from fairtrial.core.diffs import Filling
from fairtrial.core.generated import (
    CACHE_FILES,
    CACHE_FOLDERS,
    CACHE_MARKS,
    DEPENDENCY_FOLDERS,
    DEPENDENCY_MARKS,
    OPENCODE_FILES,
    OUTPUT_FOLDERS,
    PROJECT_FILES,
)
from fairtrial.sandboxes.ignore_rules import IgnoreRules

_ANY_NAME = "\u2063"
"""No rule names this file, so a rule that ignores it ignores whatever is in its folder."""
_ANY_CACHE = ".cache"
"""Any project may keep files of its own under the one name that is no tool's."""


class Cover(NamedTuple):
    """The left-out folder that a path is in."""

    folder: str
    filling: Filling
    on_agents_word: bool = False
    hides_edits: bool = False
    """Tools rewrite their caches whenever they run. Anywhere else, an edit to a file that was there shows."""
    within: str = ""
    """Of a cache, the left-out folder that it is in."""
    is_searched: bool = False
    """It may as well hold source, so a search of the diff's text looks into it."""


class Sorter:
    """Serves one look at the workspace."""

    def __init__(
        self,
        trusted_rules: IgnoreRules,
        agents_rules: IgnoreRules,
        was_given: Callable[[str], bool],
        is_new: Callable[[str], bool],
        present: Collection[str],
        removed: Mapping[str, Cover],
    ) -> None:
        """`was_given` says whether the environment or the body made a path, and `is_new` that no diff has had it.

        `removed` has the folders that were left out before, and have since gone with their marker files.
        """
        self._trusted_rules, self._agents_rules = trusted_rules, agents_rules
        self._was_given, self._is_new, self._present = was_given, is_new, present
        self._removed = removed
        self._covers: dict[str, Cover | None] = {"": None}
        self._ignores_all: dict[str, bool] = {"": False}

    def cover_of(self, path: str, is_folder: bool) -> Cover | None:
        parent, _, name = path.rpartition("/")
        if cover := self._cover_within(parent):
            return cover
        if is_folder:
            return self._cover_within(path)
        if name in CACHE_FILES:
            return Cover(path, "cache", hides_edits=True)
        if parent == ".opencode" and name in OPENCODE_FILES:
            return Cover(path, "dependencies")
        # A rule such as `logs/*` ignores what is in a folder and not the folder, so that another can take a file back.
        if self._has_its_files_ignored(parent) and self._trusted_rules.ignores(path):
            return Cover(parent, "ignored")
        return None

    def _has_its_files_ignored(self, folder: str) -> bool:
        if folder not in self._ignores_all:
            is_gits = ".git" in folder.split("/")
            self._ignores_all[folder] = not is_gits and self._trusted_rules.ignores(f"{folder}/{_ANY_NAME}")
        return self._ignores_all[folder]

    def _cover_within(self, folder: str) -> Cover | None:
        undecided = []
        while folder not in self._covers:
            undecided.append(folder)
            folder = folder.rpartition("/")[0]
        cover = self._covers[folder]
        for folder in reversed(undecided):
            cover = self._covers[folder] = self._decide(folder, cover)
        return cover

    def _decide(self, folder: str, outer: Cover | None) -> Cover | None:
        name = folder.rpartition("/")[2]
        if outer:
            if name in CACHE_FOLDERS and not outer.hides_edits:
                return Cover(folder, "cache", hides_edits=True, within=outer.folder)
            return outer
        if ".git" in folder.split("/"):
            return None
        if folder in self._removed:
            return self._removed[folder]
        if name in CACHE_FOLDERS and name != _ANY_CACHE:
            return Cover(folder, "cache", hides_edits=True)
        if _holds(folder, DEPENDENCY_MARKS, self._was_given):
            return Cover(folder, "dependencies")
        if name != _ANY_CACHE and name not in DEPENDENCY_FOLDERS and _holds(folder, CACHE_MARKS, self._was_given):
            return Cover(folder, "cache", hides_edits=True)
        named: Filling | None = None
        if name == _ANY_CACHE:
            named = "cache"
        elif name in DEPENDENCY_FOLDERS:
            named = "dependencies"
        is_ignored = self._trusted_rules.ignores(f"{folder}/")
        if not self._is_new(folder) or (named and self._was_given(folder)):
            return Cover(folder, named or "ignored") if named or is_ignored else None
        filling = named or self._as_marked(folder, name)
        if is_ignored:
            return Cover(folder, filling or "ignored")
        return self._on_agents_word(folder, name, filling)

    def _on_agents_word(self, folder: str, name: str, filling: Filling | None) -> Cover | None:
        """Of a new folder that nobody else has spoken for."""
        if filling is None:
            is_built = name.endswith(".egg-info") or (name in OUTPUT_FOLDERS and self._is_where_tools_work(folder))
            if is_built and self._agents_rules.ignores(f"{folder}/"):
                return Cover(folder, "ignored", on_agents_word=True, is_searched=True)
            return None
        if not self._is_where_tools_work(folder) and f"{folder}/bin/python" not in self._present:
            return Cover(folder, filling, on_agents_word=True, is_searched=True)
        return Cover(folder, filling, on_agents_word=name not in DEPENDENCY_FOLDERS)

    def _is_where_tools_work(self, folder: str) -> bool:
        parent = folder.rpartition("/")[0]
        return not parent or _holds(parent, PROJECT_FILES, lambda path: path in self._present or self._was_given(path))

    def _as_marked(self, folder: str, name: str) -> Filling | None:
        is_there = self._present.__contains__
        if _holds(folder, DEPENDENCY_MARKS, is_there) and _holds(folder, ("bin", "lib"), is_there):
            if folder not in self._with_loose_files:
                return "dependencies"
        if _holds(folder, CACHE_MARKS, is_there) and (_is_named_as_output(name) or name.endswith("cache")):
            return "cache"
        return None

    @cached_property
    def _with_loose_files(self) -> set[str]:
        """The folders that have what may be source directly in them, as no virtual environment has."""
        folders = set()
        for path in self._present:
            folder, _, name = path.rpartition("/")
            if name.find(".") > 0 and name not in DEPENDENCY_MARKS and name not in CACHE_MARKS:
                folders.add(folder)
        return folders


def _holds(folder: str, names: Collection[str], exists: Callable[[str], bool]) -> bool:
    return any(exists(f"{folder}/{name}") for name in names)


def _is_named_as_output(name: str) -> bool:
    return name in OUTPUT_FOLDERS or name.endswith(".egg-info")
