"""Whether the agent wrote tests, and whether a file in `files` has taken their place."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from fairtrial.core import runner_files
from fairtrial.core.errors import InfraError
from fairtrial.core.runner_files import count_tests, has_test_name, language_of, may_be_test
from fairtrial.grading.blame import selects_nothing
from fairtrial.grading.code_text import LANGUAGES, as_text, code_of
from fairtrial.grading.imports import imports
from fairtrial.grading.names import Names
from fairtrial.grading.reports import Run
from fairtrial.grading.rust_tests import split_tests
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite, is_source, title_of
from fairtrial.grading.task import names

_EXAMPLE = re.compile(rb"(?m)^[ \t]*(>>> |//[/!] *```)")


@dataclass
class WrittenTests:
    suite: TestSuite
    are_lacking: bool = False
    """A prompt demands tests, and the agent has added or changed none that a run could see."""
    covered: dict[str, str] = field(default_factory=dict)
    """The agent's versions of the files in `files`, where they hold tests."""
    erased: list[str] = field(default_factory=list)
    """Those of them that are source, such as a mutant, and have more tests than what replaced them."""

    def refuse_erased(self, run: Run) -> None:
        if self.erased and (selects_nothing(run) or (self.are_lacking and run.is_clean)):
            raise InfraError(
                f"{self.erased[0]} in files= replaces the agent's version, and with it the agent's only tests. Change "
                "that file in place with c.exec(), or ask in the prompt for tests in a file of their own.",
                cause="evaluation",
            )

    def displaced(self, run: Run, required: Collection[str]) -> list[str]:
        """After a clean run, the files in `files` that are to give way to the agent's, which has a required test."""
        known, paths = Names(run.tests), []
        for name in required:
            if known.matching(name) or not self.suite.awaits_test(name):
                continue
            for path, text in self.covered.items():
                if not names(text, title_of(name)):
                    continue
                if not self._stands_alone(path):
                    raise InfraError(
                        f"The agent wrote the required test {name!r} in {path}, which files= replaces, and the two "
                        "cannot be run apart. Give your file a name that an agent would not choose, or name another "
                        "file in the prompt.",
                        cause="evaluation",
                    )
                paths.append(path)
        return paths

    def _stands_alone(self, path: str) -> bool:
        """The tests of a package in Go share their helpers without an import."""
        others = [file for file in self.suite.texts if file != path]
        if path.endswith(".go"):
            neighbours = [file for file in others if posixpath.dirname(file) == posixpath.dirname(path)]
            return has_test_name(path) and self.suite.hidden.isdisjoint(neighbours)
        return has_test_name(path) and not any(imports(self.suite.texts[file], path) for file in others)


async def written_tests(ours: Snapshot, theirs: Snapshot, changed: Collection[str], suite: TestSuite) -> WrittenTests:
    """Before the handover, while `ours` is untouched."""
    written = WrittenTests(suite)
    paths = [path for path in changed if is_source(theirs, path)]
    for path in filter(language_of, sorted(suite.hidden.intersection(paths))):
        our, their = await ours.read(path) or b"", await theirs.read(path) or b""
        if count_tests(path, their):
            written.covered[path] = as_text(their)
        if not (has_test_name(path) or may_be_test(path)) and _count(path, their) > _count(path, our):
            written.erased.append(path)
    if suite.task.demands_tests:
        paths = [path for path in paths if path not in suite.hidden]
        await theirs.load([path for path in paths if language_of(path)])
        written.are_lacking = not any([await _is_work_on_tests(ours, theirs, path) for path in paths])
    return written


def _count(path: str, content: bytes) -> int:
    return count_tests(path, content) + len(_EXAMPLE.findall(content))


async def _is_work_on_tests(ours: Snapshot, theirs: Snapshot, path: str) -> bool:
    """A new case may be just a file of data."""
    if runner_files.is_configuration(path):
        return False
    is_among_tests = any(name in runner_files.TEST_FOLDERS or runner_files.says_test(name) for name in path.split("/"))
    if not language_of(path):
        return is_among_tests or runner_files.is_data(path)
    content = await theirs.read(path) or b""
    if is_among_tests or has_test_name(path):
        return language_of(path) not in LANGUAGES or bool(code_of(path, as_text(content)).strip())
    if path.endswith(".rs"):
        return split_tests(content)[1] not in ([], split_tests(await ours.read(path) or b"")[1])
    return count_tests(path, content) > 0
