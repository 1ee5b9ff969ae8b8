"""Whose version of a changed file the tests see."""

import ast
import posixpath
import re
import sys
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from fairtrial.core import runner_files
from fairtrial.core.runner_files import PYTHON_RUNNER, PYTHON_RUNNER_NEEDS, language_of, module_name
from fairtrial.grading import build_files, shared_files
from fairtrial.grading.expected_failures import without_lifted_marks
from fairtrial.grading.imports import imports, python_imports
from fairtrial.grading.packages import SITE, Packages, is_download, is_installed
from fairtrial.grading.rust_tests import with_our_tests
from fairtrial.grading.second_run import HeldBack
from fairtrial.grading.skips import parse
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.grading.suite import TestSuite, is_source, without_extension

_DATA_MODULES = {"csv", "json", "os", "pathlib", "pytest", "re", "tomllib", "unittest", "xml", "yaml"}
_HOOK = re.compile(r"\bpytest_(?!asyncio\b)[a-z]|collect_ignore")
_REGISTERS_MARKS = re.compile(
    r"def pytest_configure\(config(: [\w.]+)?\)( -> None)?:(\n    config\.addinivalue_line\('markers', '[^'\\]*'\))+"
)
_FIND_PROGRAMS = 'for name; do command -v -- "$name" >/dev/null && printf "%s\\n" "$name"; done'


class Ruling(NamedTuple):
    """Against a change of the agent's."""

    told_as: str
    """The file or the package to name to the user, if any."""
    content: bytes | None = None
    """What the file is to hold. With None, it stays as the environment has it, or absent."""


class Ownership:
    def __init__(self, ours: Snapshot, theirs: Snapshot, suite: TestSuite) -> None:
        self._ours, self._theirs, self._suite = ours, theirs, suite
        self._packages = Packages(ours, theirs)
        self._taken_names: set[str] = set()

    async def rulings(self, changed: Collection[str]) -> dict[str, Ruling]:
        await self._find_programs(changed)
        rulings = {}
        for path in changed:
            if ruling := await self._ruling(path):
                rulings[path] = ruling
        self._rule_on_copies(changed, rulings)
        return rulings

    def _rule_on_copies(self, changed: Collection[str], rulings: dict[str, Ruling]) -> None:
        """A compiled file is whose its source is. A compiled test whose source is gone is nobody's."""
        suite = self._suite
        build = suite.build.with_sources(path for path in suite.made if is_source(self._theirs, path))
        for path in changed:
            if language_of(path) != "javascript" or path in suite.hidden or self._is_installed(path):
                continue
            # The agent cannot make a copy of a file of the environment's by giving it a source.
            source = (suite.build if path in self._ours.entries else build).source_of(path)
            if source is None:
                is_test = runner_files.has_test_name(path) or runner_files.is_run_by_node(path)
                if is_test and build.output_of(path) and path in suite.made and not suite.is_editable(path):
                    rulings[path] = Ruling("")
            elif source in rulings or suite.holds(source):
                rulings[path] = Ruling("")
            elif suite.is_handed_over(source):
                rulings.pop(path, None)

    async def _ruling(self, path: str) -> Ruling | None:
        if path in self._suite.hidden:
            return Ruling(path)
        if path.startswith(".git/") or self._suite.is_editable(path):
            return None
        if path not in self._ours.entries and self._suite.has_agents_runner and _is_for_node(path):
            return None
        if removed := self._removed_installations.intersection(folders_above(f"{path}/")):
            return Ruling(min(removed))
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
            return await self._put_back(path)
        return await self._merge(path)

    async def _put_back(self, path: str) -> Ruling:
        if path not in self._suite.files:
            return Ruling(path)
        ours, theirs = await self._ours.read(path) or b"", await self._theirs.read(path) or b""
        content = without_lifted_marks(path, ours, theirs)
        if content == ours:
            return Ruling(path)
        return Ruling("" if content == theirs else path, content)

    async def held_back(self, rulings: dict[str, Ruling]) -> HeldBack:
        """Before the handover, while `ours` is untouched."""
        held = HeldBack()
        for path, ruling in rulings.items():
            if not ruling.told_as or not is_source(self._theirs, path) or not await self._belongs_to_tests(path):
                continue
            if language_of(path) and runner_files.count_tests(path, await self._theirs.read(path) or b""):
                held.tests.append(path)
            elif path.endswith(".rs") and ruling.content is not None:
                # It may have moved its tests to a file of their own.
                held.tests.append(path)
            elif not self._suite.files.get(path):
                held.support.append(path)
        return held

    async def _belongs_to_tests(self, path: str) -> bool:
        """And has no say in how they are run."""
        suite, name = self._suite, posixpath.basename(path)
        if path in suite.hidden or path in suite.command.own_files or name in runner_files.SHARED_FILES:
            return False
        if name == "conftest.py":
            return await self._keeps_hooks(path)
        if runner_files.is_configuration(path) or without_extension(path) in suite.setup_files:
            return False
        if self._shadows_a_module(path):
            return False
        if path.endswith((".go", ".rs")):
            return True
        if runner_files.has_test_name(path) or runner_files.may_be_test(path):
            # Otherwise a scratch file, unless it is a helper in a folder of tests.
            if runner_files.count_tests(path, await self._theirs.read(path) or b""):
                return True
        is_among_tests = not runner_files.TEST_FOLDERS.isdisjoint(path.split("/")[:-1])
        return is_among_tests or runner_files.is_support(path) or runner_files.is_data(path)

    async def _keeps_hooks(self, path: str) -> bool:
        """Fixtures in a conftest.py are part of the agent's tests. Hooks are not."""
        content = await self._theirs.read(path)
        if content is None:
            return False
        ours, theirs = (each.decode(errors="replace") for each in (await self._ours.read(path) or b"", content))
        return not _HOOK.search(f"{ours}\n{theirs}") or (bool(parse(theirs).body) and _hooks(theirs) == _hooks(ours))

    @cached_property
    def _removed_installations(self) -> set[str]:
        """`git clean -fdx` removes these whole, which is no change to the project."""
        folders = self._ours.venvs | {path for path in self._ours.entries if f"/{path}".endswith("/node_modules")}
        gone = folders - self._theirs.entries.keys()
        return {folder for folder in gone if "node_modules/" not in folder}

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
        if not is_new and build_files.is_build_file(path, suite.command):
            ours, theirs = await self._ours.read(path), await self._theirs.read(path)
            return ours is None or theirs is None or not build_files.tests_alike(path, ours, theirs, suite.command)
        if path in suite.command.own_files:
            return True
        if language_of(path) == "javascript" and without_extension(path) in suite.setup_files:
            return True
        if is_new and self._shadows_a_module(path):
            return True
        if is_new and self._serves_the_agents_tests(path):
            if posixpath.basename(path) == "conftest.py":
                return not await self._keeps_hooks(path)
            return runner_files.is_configuration(path)
        if runner_files.is_configuration(path) or runner_files.is_support(path) or suite.holds(path):
            return True
        if not is_new:
            return self._is_expected_value(path)
        return self._hides_go_tests(path) or await self._is_new_test(path)

    def _is_expected_value(self, path: str) -> bool:
        """Data beside the tests, in a folder that one of them names."""
        if language_of(path) or not runner_files.is_data(path):
            return False
        folders = [name for name in path.split("/") if runner_files.is_data(f"{name}/")]
        pattern = rf"""["'`/]({"|".join(map(re.escape, folders))})["'`/]"""
        readers = {file: text for file, text in self._suite.texts.items() if folders and re.search(pattern, text)}
        return bool(readers) and not self._is_data_under_test(path, readers)

    def _is_data_under_test(self, path: str, readers: dict[str, str]) -> bool:
        """A prompt names it, it lies among the project's code, and its tests use none of that code.

        A prompt may also name the output that is expected, and a test of that has to run something.
        """
        package, _, _ = path.partition("/fixtures/")
        is_in_code = any(posixpath.dirname(each) == package and language_of(each) for each in self._ours.entries)
        if not is_in_code or runner_files.is_part_of_a_suite(package) or not self._suite.task.mentions(path):
            return False
        return all(file.endswith(".py") and _only_reads(text) for file, text in readers.items())

    def _serves_the_agents_tests(self, path: str) -> bool:
        suite, language = self._suite, language_of(path)
        if not suite.languages or (language and language not in suite.languages):
            return True
        # The command asks for a file or a folder of tests that only the agent can have written.
        if not suite.awaited.isdisjoint(folders_above(f"{path}/")):
            return True
        return suite.awaits_tests and not runner_files.has_test_name(path)

    async def _is_new_test(self, path: str) -> bool:
        is_loaded = runner_files.has_test_name(path)
        if "--test" in self._suite.command.arguments and runner_files.is_run_by_node(path):
            is_loaded = True
        if not is_loaded and not runner_files.may_be_test(path):
            return False
        if self._theirs.is_link(path) or runner_files.count_tests(path, await self._theirs.read(path) or b""):
            return True
        return is_loaded and not await self._is_imported(path)

    async def _is_imported(self, path: str) -> bool:
        """Then `ab_test.py` is a part of the work, and can do nothing that the rest of it cannot."""
        theirs, language = self._theirs, language_of(path)
        if language not in ("python", "javascript"):
            return False
        sources = [each for each in theirs.entries if language_of(each) == language and is_source(theirs, each)]
        sources = [each for each in sources if each != path and not runner_files.has_test_name(each)]
        await theirs.load(sources)
        for source in sources:
            if imports((await theirs.read(source) or b"").decode(errors="replace"), path):
                return True
        return any(imports(text, path) for text in self._suite.texts.values())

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
        return bool(is_taken) and is_searched and not self._suite.task.mentions(f"{name}.py")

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


def _only_reads(test: str) -> bool:
    """It imports only what reads data, and takes no fixture."""
    runs_code = re.search(
        r"\b(system|popen|exec\w*|eval|__import__|importorskip)\(|from \.|def test\w*\((?!(self)?\))", test
    )
    return python_imports(test) <= _DATA_MODULES and not runs_code


def _hooks(conftest: str) -> list[str]:
    statements = map(ast.unparse, parse(conftest).body)
    return [each for each in statements if _HOOK.search(each) and not _REGISTERS_MARKS.fullmatch(each)]


def _up_from(path: str) -> list[str]:
    return [*folders_above(path), ""]


def _is_for_node(path: str) -> bool:
    is_settings = runner_files.is_configuration(path) and (language_of(path) == "javascript" or ".mocharc" in path)
    return is_settings or "/node_modules/" in f"/{path}"


def _is_index(path: str) -> bool:
    return "/index/" in path or path.endswith(("/list", ".xml", ".repositories"))
