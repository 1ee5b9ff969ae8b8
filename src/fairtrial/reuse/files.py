"""Files of the host as inputs: their names, their digests, and which belong to a project."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fairtrial.core.callers import is_installed
from fairtrial.core.generated import CACHE_FILES, CACHE_FOLDERS, CACHE_MARKS, DEPENDENCY_FOLDERS, DEPENDENCY_MARKS
from fairtrial.core.secrets import is_env_file
from fairtrial.core.trees import digest, file_digest
from fairtrial.reuse.memo import Memo
from fairtrial.reuse.places import is_beside, is_in_projects_cache, is_key_or_cache, is_signal
from fairtrial.reuse.variables import settings_in

MISSING = "missing"
OUTPUT = "output"
"""Begins the digest of a file that fairtrial's own output went to."""
LINK = "link"
EMPTY = digest(b"")
INSTALLED = "installed:"
MOST_FILES = 200_000
TOO_MANY = f"the project's files past the first {MOST_FILES:,}"
_LARGE = 4 * 2**20
_MOST_TO_HASH_OUTSIDE = 512 * 2**20
_NOT_PROJECT = {".fairtrial", ".git", ".hg", ".svn", ".idea", ".vscode", ".tox", ".nox", ".DS_Store", "nohup.out"}
_NOT_PROJECT |= CACHE_FOLDERS | CACHE_FILES | DEPENDENCY_FOLDERS
_NEVER_INSTALLED = CACHE_FOLDERS | {".git", ".fairtrial"}
_LEFT_BY_TOOLS = (".egg-info", ".pyc", ".swp", ".swo", "~", "-shm")
_OUR_OUTPUT = re.compile(
    rb'\{\s*"schemaVersion": ?1,\s*"(status|counts|base|attempt|experiments)"|plan  (run|dry run) '
    rb"|# fairtrial run \d{8}T|## fairtrial: [\w' ]+\n\n"
    rb"""|<\?xml[^>]*>\s*<testsuites name="fairtrial"|<!doctype html>.*script-src '.*<title>fairtrial""",
    re.S,
)


class Files:
    def __init__(self, root: Path, memo: Memo) -> None:
        self.root, self.memo = root, memo
        self.may_be_adopted = False
        """The digests must then hold on another machine. To resume a run, quicker ones are enough."""
        self._inside = f"{root}{os.sep}"
        self._databases: dict[str, str] = {}

    def name_of(self, path: str) -> str:
        """The same on another machine, where that can be."""
        if is_installed(path):
            name = INSTALLED + path.rpartition("-packages/")[2]
        else:
            name = path.removeprefix(self._inside) if path != str(self.root) else "."
        # JSON cannot hold what is no valid text.
        return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")

    def places_of(self, name: str, earlier_root: str) -> list[str]:
        """Where a name from an earlier run leads today. A file beside the project may have moved with it, or not."""
        if name.startswith(INSTALLED):
            places = [f"{folder}/{name.removeprefix(INSTALLED)}" for folder in sys.path if is_installed(f"{folder}/")]
            return [place for place in places if os.path.exists(place)][:1]
        if not os.path.isabs(name):
            return [os.path.join(self.root, name)]
        moved = os.path.normpath(self.root / os.path.relpath(name, earlier_root))
        return [place for place in {name, moved} if os.path.exists(place)]

    def digest(self, path: str) -> str:
        """Of a folder, that of the names in it."""
        if path in self._databases:
            return self._databases[path]
        try:
            facts = os.stat(path)
            if stat.S_ISDIR(facts.st_mode):
                return digest("\0".join(sorted(filter(_is_projects, os.listdir(path)))))
            # SQLite leaves an empty log behind even when it only reads.
            if not stat.S_ISREG(facts.st_mode) or (path.endswith("-wal") and not facts.st_size):
                return MISSING
            if facts.st_size > _LARGE and not self.may_be_adopted:
                return _size_and_time(facts)
            return self.memo.digest(path, facts, _content_digest)
        except (OSError, ValueError):
            return MISSING

    def keep_digest(self, path: str) -> None:
        """Of a database that is about to be opened. Closing any descriptor of it would drop the process's locks."""
        self._databases[path] = self.digest(path)

    def of_project(self) -> dict[str, str]:
        held = _held_open()
        digests: dict[str, str] = {}
        for path in _walk(str(self.root), _is_projects):
            if len(digests) >= MOST_FILES:
                return digests | {TOO_MANY: os.urandom(8).hex()}
            found = self._of_held(path) if _identity(path) in held else self.digest(path)
            if found != MISSING:
                digests[self.name_of(path)] = f"{LINK} {found}" if os.path.islink(path) else found
        # Settings are often kept above a project.
        for folder in self.root.parents[:2]:
            for name in (".env", ".env.local"):
                if os.path.isfile(folder / name) and (found := self.digest(str(folder / name))) != MISSING:
                    digests[os.path.relpath(folder / name, self.root)] = found
        return digests

    def _of_held(self, path: str) -> str:
        """This process has it open, perhaps with a lock, so it is not opened again."""
        if path in self._databases:
            return self._databases[path]
        with suppress(OSError):
            facts = os.stat(path)
            # An empty one is where the shell has sent our output.
            return _size_and_time(facts) if facts.st_size else OUTPUT
        return MISSING

    def of_folder(self, top: str, is_wanted: Callable[[str], bool] = lambda _: True) -> str:
        """With the dependencies that are installed in it."""
        paths = _walk(top, lambda name: name not in _NEVER_INSTALLED and is_wanted(name), skips_marked=False)
        return digest("\n".join(f"{path.removeprefix(top)} {self.digest(path)}" for path in islice(paths, MOST_FILES)))

    def of_outside(self, top: str, earlier_root: str = "/") -> dict[str, str]:
        """By the rest of their paths, the files at `top`.

        They may be private, and never read at all. So only those that travel with the project are opened.
        """
        digests: dict[str, str] = {}
        total, held = 0, _held_open()
        for count, path in enumerate(files_in(top), 1):
            with suppress(OSError):
                facts = os.stat(path)
                total += facts.st_size
                is_projects = is_in_projects_cache(path, self.root)
                travels = is_projects or is_beside(path, self.root) or is_beside(path, Path(earlier_root))
                is_hashed = travels and total <= _MOST_TO_HASH_OUTSIDE
                found = self.digest(path) if is_hashed and _identity(path) not in held else _size_and_time(facts)
                if found != MISSING and not is_signal(path, facts) and (is_projects or not is_key_or_cache(path)):
                    digests[self.name_of(path).removeprefix(self.name_of(top))] = found
            if count == MOST_FILES:
                digests[f", past its first {MOST_FILES:,} files"] = os.urandom(8).hex()
        return digests

    def touched_since(self, moment_ns: int, top: str) -> Iterator[str]:
        for path in files_in(top):
            with suppress(OSError):
                if os.stat(path).st_ctime_ns >= moment_ns:
                    yield self.name_of(path)


def files_in(top: str) -> Iterable[str]:
    return islice(_walk(top, _is_projects), MOST_FILES) if os.path.isdir(top) else [top]


def _size_and_time(facts: os.stat_result) -> str:
    return f"{facts.st_size} bytes at {facts.st_mtime_ns}"


def _held_open() -> set[tuple[int, int] | None]:
    return {_identity(int(descriptor)) for descriptor in os.listdir("/dev/fd")}


def _identity(file: str | int) -> tuple[int, int] | None:
    with suppress(OSError):
        facts = os.stat(file)
        return facts.st_dev, facts.st_ino
    return None


def _is_projects(name: str) -> bool:
    return name not in _NOT_PROJECT and not name.endswith(_LEFT_BY_TOOLS)


def _walk(top: str, is_wanted: Callable[[str], bool], skips_marked: bool = True) -> Iterator[str]:
    """It follows links, and enters each folder once."""
    pending, entered = [top], set()
    while pending:
        folder = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        is_marked = any(entry.name in DEPENDENCY_MARKS or entry.name in CACHE_MARKS for entry in entries)
        identity = _identity(folder)
        if (skips_marked and is_marked and folder != top) or identity in entered:
            continue
        entered.add(identity)
        for entry in entries:
            if not is_wanted(entry.name):
                continue
            if os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir():
                pending.append(entry.path)
            else:
                yield entry.path


def _content_digest(path: str) -> str:
    if is_env_file(os.path.basename(path)):
        # One that holds only keys is like none, as in CI.
        settings = settings_in(path)
        return digest("\n".join(settings)) if settings else MISSING
    if not path.endswith(".py"):
        with open(path, "rb") as file:
            if _OUR_OUTPUT.match(file.read(600)):
                return f"{OUTPUT} {file_digest(path)}"
    return file_digest(path)
