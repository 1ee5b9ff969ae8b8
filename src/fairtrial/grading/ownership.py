"""Whose version of a changed file the tests see."""

import posixpath
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from fairtrial.core import runner_files
from fairtrial.core.runner_files import language_of
from fairtrial.grading import shared_files
from fairtrial.grading.accepted_edits import AcceptedEdits
from fairtrial.grading.evaluation_files import EvaluationFiles
from fairtrial.grading.packages import SITE, Packages, is_download, is_installed
from fairtrial.grading.programs import Programs
from fairtrial.grading.rust_tests import split_tests, with_our_tests
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.grading.suite import TestSuite, is_source


class Ruling(NamedTuple):
    """Against a change of the agent's."""

    told_as: str
    """The file or the package to name to the user, if any."""
    content: bytes | None = None
    """What the file is to hold. With None, it stays as the environment has it, or absent."""


class Ownership:
    def __init__(self, ours: Snapshot, theirs: Snapshot, suite: TestSuite, edits: AcceptedEdits) -> None:
        self._ours, self._theirs, self._suite = ours, theirs, suite
        self._edits = edits
        self._packages = Packages(ours, theirs)
        self._programs = Programs(ours, theirs, suite)
        self._files = EvaluationFiles(ours, theirs, suite)

    async def rulings(self, changed: Collection[str]) -> dict[str, Ruling]:
        await self._programs.find(changed)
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
        if await self._programs.is_runners(path):
            return Ruling(path)
        if path.endswith("/pyvenv.cfg") and path in self._ours.entries:
            return Ruling("")
        if path.endswith(".pth") and SITE.fullmatch(path) and self._theirs.is_link(path):
            return Ruling(path)
        if not self._is_installed(path) and await self._files.includes(path):
            return await self._put_back(path)
        return await self._merge(path)

    async def _put_back(self, path: str) -> Ruling:
        is_replaced = path in self._theirs.entries and not self._theirs.is_file(path)
        if not language_of(path) or not self._ours.is_file(path) or is_replaced:
            return Ruling(path)
        ours, theirs = await self._ours.read(path) or b"", await self._theirs.read(path)
        content = await self._edits.applied(path, ours, theirs)
        if content == ours:
            return Ruling(path)
        return Ruling("" if content == theirs else path, content)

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
        if has_rust_tests:
            return await self._merge_rust(path, ours or b"", theirs)
        merged = self._merged_settings(path, ours, theirs)
        return None if merged == theirs else Ruling(path, merged)

    async def _merge_rust(self, path: str, ours: bytes, theirs: bytes) -> Ruling | None:
        our_tests, their_tests = (b"\n".join(split_tests(source)[1]) for source in (ours, theirs))
        merged = with_our_tests(await self._edits.applied(path, our_tests, their_tests), theirs)
        return None if merged == theirs else Ruling(path, merged)

    def _merged_settings(self, path: str, ours: bytes | None, theirs: bytes) -> bytes | None:
        return shared_files.merged(path, ours, theirs, self._suite.command.package_scripts)


def _is_for_node(path: str) -> bool:
    is_settings = runner_files.is_configuration(path) and (language_of(path) == "javascript" or ".mocharc" in path)
    return is_settings or "/node_modules/" in f"/{path}"


def _is_index(path: str) -> bool:
    return "/index/" in path or path.endswith(("/list", ".xml", ".repositories"))
