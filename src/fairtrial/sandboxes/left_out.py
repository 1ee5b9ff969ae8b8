"""Decides which folders a diff leaves out.

The environment and the body are trusted to say so, with ignore rules and marker files. The agent's word counts
only for a new folder that also looks the part, since it could otherwise hide its work.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from fairtrial.core.diffs import Filling
from fairtrial.core.generated import (
    CACHE_FILES,
    CACHE_FOLDERS,
    CACHE_MARKS,
    DEPENDENCY_FOLDERS,
    DEPENDENCY_MARKS,
    OUTPUT_FOLDERS,
)
from fairtrial.sandboxes.baseline import Baseline

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GITIGNORE, EXCLUDE = ".gitignore", ".git/info/exclude"
RULES_LIMIT = 2**17
"""Of one file of rules. A larger one ignores nothing."""
_ANY_NAME = "\u2063"
"""No rule names this file, so a rule that ignores it ignores whatever is in its folder."""


class Cover(NamedTuple):
    """The left-out folder that a path is in."""

    folder: str
    filling: Filling
    on_agents_word: bool = False
    hides_edits: bool = False
    """Tools rewrite their caches whenever they run. Anywhere else, an edit to a file that was there shows."""


def holds_rules(path: str) -> bool:
    if path != EXCLUDE and path.rpartition("/")[2] != GITIGNORE:
        return False
    return DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))


class IgnoreRules:
    """The environment's files of ignore rules, with later versions of some."""

    def __init__(self, base: Baseline, files: Mapping[str, bytes]) -> None:
        self.files = files
        self._base = base
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def text(self, file: str) -> bytes:
        if file in self.files:
            return self.files[file]
        version = self._base.version(file)
        if version and version.kind == "file" and version.size <= RULES_LIMIT:
            return version.read() or b""
        return b""

    def ignores(self, path: str) -> bool:
        """A folder's path ends with a slash. As in git, the nearest file with a rule for it decides."""
        folder = path.rstrip("/")
        while folder:
            folder = folder.rpartition("/")[0]
            prefix = f"{folder}/" if folder else ""
            if (answer := self._ask(prefix + GITIGNORE, path.removeprefix(prefix))) is not None:
                return answer
        return bool(self._ask(EXCLUDE, path))

    def _ask(self, file: str, path: str) -> bool | None:
        if file not in self._specs:
            text = self.text(file)
            self._specs[file] = _parsed(text) if text else None
        spec = self._specs[file]
        return spec.check_file(path).include if spec else None


@lru_cache(maxsize=256)
def _parsed(text: bytes) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in text.decode("utf-8-sig", "surrogateescape").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except Exception:  # Git passes over a rule that it cannot read.
            continue
    return GitIgnoreSpec(patterns)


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
                return Cover(folder, "cache", hides_edits=True)
            return outer
        if ".git" in folder.split("/"):
            return None
        if folder in self._removed:
            return self._removed[folder]
        if name in CACHE_FOLDERS:
            # Any project may keep files of its own under the one name that is no tool's.
            return Cover(folder, "cache", hides_edits=name != ".cache")
        if name in DEPENDENCY_FOLDERS or _holds(folder, DEPENDENCY_MARKS, self._was_given):
            return Cover(folder, "dependencies")
        if _holds(folder, CACHE_MARKS, self._was_given):
            return Cover(folder, "cache", hides_edits=True)
        filling = self._as_marked(folder, name) if self._is_new(folder) else None
        if self._trusted_rules.ignores(f"{folder}/"):
            return Cover(folder, filling or "ignored")
        if not filling and _is_named_as_output(name) and self._is_new(folder):
            filling = "ignored" if self._agents_rules.ignores(f"{folder}/") else None
        return Cover(folder, filling, on_agents_word=True) if filling else None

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
