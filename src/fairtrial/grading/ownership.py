"""Whose version of a changed file the tests see."""

import posixpath
import re
import sys
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from fairtrial.grading import runner_files, shared_files
from fairtrial.grading.packages import SITE, Packages, is_download, is_installed
from fairtrial.grading.runner_files import PYTHON_RUNNER, PYTHON_RUNNER_NEEDS, language_of, module_name
from fairtrial.grading.rust_tests import with_our_tests
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.grading.suite import Suite, without_extension

_FIND_PROGRAMS = 'for name; do command -v -- "$name" >/dev/null && printf "%s\\n" "$name"; done'


class Ruling(NamedTuple):
    """Against a change of the agent's."""

    told_as: str
    """The file or the package to name to the user, if any."""
    content: bytes | None = None
    """What the file is to hold. With None, it stays as the environment has it, or absent."""


class Ownership:
    def __init__(self, ours: Snapshot, theirs: Snapshot, suite: Suite) -> None:
        self._ours, self._theirs, self._suite = ours, theirs, suite
        self._packages = Packages(ours, theirs)
        self._taken_names: set[str] = set()

    async def rulings(self, changed: Collection[str]) -> dict[str, Ruling]:
        await self._find_programs(changed)
        rulings = {}
        for path in changed:
            if ruling := await self._ruling(path):
                rulings[path] = ruling
        return rulings

    async def _ruling(self, path: str) -> Ruling | None:
        if path in self._suite.hidden:
            return Ruling(path)
        if path.startswith(".git/"):
            return None
        if is_download(path):
            return Ruling("") if path in self._ours.entries and not _is_index(path) else None
        if package := await self._packages.runners_package(path):
            return Ruling(package)
        if self._is_program_folder(posixpath.dirname(path)) and await self._is_runners_program(path):
            return Ruling(path)
        if path.endswith("/pyvenv.cfg") and path in self._ours.entries:
            return Ruling("")
        if path.endswith(".pth") and SITE.fullmatch(path) and self._theirs.is_link(path):
            return Ruling(path)
        if not self._is_installed(path) and await self._is_evaluations(path):
            return Ruling(path)
        return await self._merge(path)

    def _is_installed(self, path: str) -> bool:
        """Where no runner looks for tests or settings. A folder is not that just for having the name."""
        if path.startswith(HOME) or "/node_modules/" in f"/{path}":
            return True
        return is_installed(path) and not self._theirs.venvs.isdisjoint(folders_above(path))

    # Programs

    @cached_property
    def _search_path(self) -> set[str]:
        box = self._ours.box
        folders = box.env.get("PATH", "").split(":")
        return {posixpath.normpath(each).removeprefix(f"{box.workspace}/").replace(box.home, "~") for each in folders}

    def _is_program_folder(self, folder: str) -> bool:
        if folder.endswith("node_modules/.bin") or folder in ("~/.local/bin", "~/.cargo/bin"):
            return True
        venv = folder.removesuffix("/bin")
        return folder in self._search_path or (venv != folder and venv in self._theirs.venvs | self._ours.venvs)

    async def _find_programs(self, changed: Collection[str]) -> None:
        """A new program may not take the name of one that the environment has."""
        new = [path for path in changed if path not in self._ours.entries]
        names = [posixpath.basename(path) for path in new if self._is_program_folder(posixpath.dirname(path))]
        if names:
            found = await self._ours.box.exec(["/bin/sh", "-c", _FIND_PROGRAMS, "sh", *names[:2000]])
            self._taken_names = set(found.stdout.splitlines())

    async def _is_runners_program(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        if posixpath.dirname(folder) in self._theirs.venvs - self._ours.venvs:
            # A virtual environment of the agent's own needs its links to the interpreter.
            if name.startswith("python") and self._theirs.is_link(path):
                target = (await self._theirs.contents([path])).get(path, b"").decode(errors="replace")
                box = self._theirs.box
                is_outside = target.startswith("/") and not target.startswith((box.workspace, box.home))
                return not (is_outside or re.fullmatch(r"python[\d.]*", target))
        is_shadow = path not in self._ours.entries and name in self._taken_names
        return bool(is_shadow or runner_files.PROGRAMS.fullmatch(name) or name in self._suite.command.programs)

    # The workspace

    async def _is_evaluations(self, path: str) -> bool:
        suite, is_new = self._suite, path not in self._ours.entries
        if path in suite.command.own_files:
            return True
        if language_of(path) == "javascript" and without_extension(path) in suite.setup_files:
            return True
        if is_new and self._shadows_a_module(path):
            return True
        if is_new and self._serves_the_agents_tests(path):
            # Fixtures are part of the tests that the agent was to write. Hooks are not.
            if posixpath.basename(path) == "conftest.py":
                return bool(re.search(rb"\bpytest_[a-z]|collect_ignore", await self._theirs.read(path) or b"pytest_x"))
            return runner_files.is_configuration(path)
        if runner_files.is_configuration(path) or runner_files.is_support(path) or suite.holds(path):
            return True
        return is_new and (self._hides_go_tests(path) or await self._is_new_test(path))

    def _serves_the_agents_tests(self, path: str) -> bool:
        suite, language = self._suite, language_of(path)
        if not suite.languages or (language and language not in suite.languages):
            return True
        # The command asks for a file or a folder of tests that only the agent can have written.
        return not self._awaited_paths.isdisjoint(folders_above(f"{path}/"))

    @cached_property
    def _awaited_paths(self) -> set[str]:
        """Most bare words of a command are no paths, such as the second of `npm test`."""
        words = self._suite.command.paths - self._suite.command.folders - self._ours.entries.keys()
        return {word for word in words if word == "tests" or re.search(r"[./]", word)}

    async def _is_new_test(self, path: str) -> bool:
        if runner_files.has_test_name(path):
            return True
        if runner_files.may_be_test(path):
            return (
                self._theirs.is_link(path) or runner_files.count_tests(path, await self._theirs.read(path) or b"") > 0
            )
        return False

    def _hides_go_tests(self, path: str) -> bool:
        """`./...` does not enter another module."""
        folder, name = posixpath.split(path)
        if name != "go.mod" or not any(posixpath.join(up, name) in self._ours.entries for up in _up_from(folder)):
            return False
        return any(file.startswith(f"{folder}/") for file in self._suite.files)

    def _shadows_a_module(self, path: str) -> bool:
        folder, name = posixpath.dirname(path), module_name(path)
        if name == "__init__":
            folder, name = posixpath.split(folder)
        elif self._theirs.is_link(path):
            name = name or posixpath.basename(path)
        if not name:
            return False
        is_searched = (folder or ".") in self._import_folders
        if name in ("pytest", "_pytest", "unittest", "sitecustomize", "usercustomize"):
            return is_searched or posixpath.join(folder, "__init__.py") not in self._theirs.entries
        is_taken = name in sys.stdlib_module_names or name in PYTHON_RUNNER_NEEDS or PYTHON_RUNNER.fullmatch(name)
        return bool(is_taken) and is_searched

    @cached_property
    def _import_folders(self) -> set[str]:
        folders = set(self._suite.command.folders)
        for folder in self._ours.box.env.get("PYTHONPATH", "").split(":"):
            folders.add(posixpath.normpath(folder).removeprefix(f"{self._ours.box.workspace}/"))
        for path in self._suite.files:
            packages = (up for up in _up_from(path) if posixpath.join(up, "__init__.py") not in self._ours.entries)
            folders.add(next(packages, "") or ".")
        return folders

    # Files that are partly the evaluation's

    async def _merge(self, path: str) -> Ruling | None:
        name, is_installed = posixpath.basename(path), self._is_installed(path)
        is_shared = name in runner_files.SHARED_FILES and not is_installed
        has_rust_tests = name.endswith(".rs") and not is_installed and "rust" in self._suite.languages
        is_path_file = name.endswith(".pth") and SITE.fullmatch(path)
        is_entry_points = name == "entry_points.txt"
        if not (is_shared or has_rust_tests or is_path_file or is_entry_points) or self._theirs.is_folder(path):
            return None
        ours, theirs = await self._ours.read(path), await self._theirs.read(path)
        if theirs is None:
            if path in self._theirs.entries:
                return Ruling(path)
            has_settings = is_shared and self._merged_settings(path, ours, b"") != b""
            return Ruling(path) if has_settings else None
        if is_path_file or is_entry_points:
            if is_path_file:
                content = await self._packages.without_code(path, theirs)
            else:
                content = await self._packages.without_new_plugins(theirs)
            return None if content == theirs else Ruling("" if "__editable__" in name else path, content)
        merged = with_our_tests(ours or b"", theirs) if has_rust_tests else self._merged_settings(path, ours, theirs)
        return None if merged == theirs else Ruling(path, merged)

    def _merged_settings(self, path: str, ours: bytes | None, theirs: bytes) -> bytes | None:
        return shared_files.merged(path, ours, theirs, self._suite.command.package_scripts)


def _up_from(path: str) -> list[str]:
    return [*folders_above(path), ""]


def _is_index(path: str) -> bool:
    return "/index/" in path or path.endswith(("/list", ".xml", ".repositories"))
