"""Which files of the workspace are the evaluation's as a whole: tests, their settings, and what would rig them."""

import ast
import posixpath
import re
import sys
from functools import cached_property

from fairtrial.core import runner_files
from fairtrial.core.runner_files import PYTHON_RUNNER, PYTHON_RUNNER_NEEDS, language_of, module_name
from fairtrial.grading import build_files
from fairtrial.grading.imports import imports, python_imports
from fairtrial.grading.skips import parse
from fairtrial.grading.snapshots import Snapshot, folders_above
from fairtrial.grading.suite import TestSuite, is_source, without_extension

_DATA_MODULES = {"csv", "json", "os", "pathlib", "pytest", "re", "tomllib", "unittest", "xml", "yaml"}
_HOOK = re.compile(r"\bpytest_(?!asyncio\b)[a-z]|collect_ignore")
_REGISTERS_MARKS = re.compile(
    r"def pytest_configure\(config(: [\w.]+)?\)( -> None)?:(\n    config\.addinivalue_line\('markers', '[^'\\]*'\))+"
)


class EvaluationFiles:
    def __init__(self, ours: Snapshot, theirs: Snapshot, suite: TestSuite) -> None:
        self._ours, self._theirs, self._suite = ours, theirs, suite

    async def includes(self, path: str) -> bool:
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

    async def belongs_to_tests(self, path: str) -> bool:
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
