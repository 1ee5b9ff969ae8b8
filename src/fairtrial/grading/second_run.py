"""When the command runs once more, with the agent's tests too. By then they can no longer rig the evaluation's."""

import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field

from fairtrial.core.runner_files import count_tests, has_test_name, language_of
from fairtrial.grading.blame import awaits_tests, cannot_start, selects_nothing
from fairtrial.grading.evaluation_files import EvaluationFiles
from fairtrial.grading.hidden_tests import HiddenTests
from fairtrial.grading.names import Names
from fairtrial.grading.ownership import Ruling
from fairtrial.grading.reports import Run, file_of
from fairtrial.grading.snapshots import Snapshot, folders_above
from fairtrial.grading.suite import TestSuite, is_source


@dataclass
class HeldBack:
    """The agent's new and changed files that a run did not see."""

    tests: list[str] = field(default_factory=list)
    support: list[str] = field(default_factory=list)
    """Helpers, fixtures and data."""

    def may_be_wanted(self, run: Run, suite: TestSuite) -> bool:
        """Whether it is worth a run without the agent's work to find out."""
        if run.is_clean:
            return bool(self.tests) and not suite.has_hidden_tests
        return bool(self.support) and _only_the_agents_fail(run, suite)

    def wanted(self, run: Run, control: Run, suite: TestSuite, required: Collection[str]) -> list[str]:
        """The files for another run. There are none if a test of the evaluation's has failed."""
        files = [*self.tests, *self.support]
        if self.tests and selects_nothing(run) and awaits_tests(control, suite):
            return [path for path in files if path in suite.made or not _may_be_run_too(path, control, suite)]
        if _only_the_agents_fail(run, suite):
            are_old = not control.tests.keys().isdisjoint(run.named("failed"))
            return [] if are_old or _may_have_stopped(run, suite) else self.support
        if not (self.tests and run.is_clean):
            return []
        names = Names([*run.tests, *control.tests])
        is_required = any(suite.awaits_test(name) and not names.matching(name) for name in required)
        proves_nothing = control.is_clean and not suite.has_hidden_tests
        return files if is_required or proves_nothing else []


async def held_back(ours: Snapshot, theirs: Snapshot, rulings: dict[str, Ruling], suite: TestSuite) -> HeldBack:
    """Before the handover, while `ours` is untouched."""
    held, files = HeldBack(), EvaluationFiles(ours, theirs, suite)
    for path, ruling in rulings.items():
        if not ruling.told_as or not is_source(theirs, path) or not await files.belongs_to_tests(path):
            continue
        if language_of(path) and count_tests(path, await theirs.read(path) or b""):
            held.tests.append(path)
        elif path.endswith(".rs") and ruling.content is not None:
            # It may have moved its tests to a file of their own.
            held.tests.append(path)
        elif not suite.files.get(path):
            held.support.append(path)
    return held


def _may_be_run_too(path: str, control: Run, suite: TestSuite) -> bool:
    """A command that stopped at what it could not find may go on to a file of the evaluation's, once that is there."""
    picked = {posixpath.basename(word.partition("::")[0]) for word in suite.command.arguments if "::" in word}
    is_passed_by = any(map(language_of, picked)) and posixpath.basename(path) not in picked
    return suite.command.runs > 1 or cannot_start(control) or is_passed_by


def _may_have_stopped(run: Run, suite: TestSuite) -> bool:
    """At the agent's failure, as `pytest -x` does, and before a test of the evaluation's."""
    named = suite.command.paths - suite.command.folders
    heard = {file_of(name) for name in run.tests}
    for file, count in suite.files.items():
        is_named = not named.isdisjoint(folders_above(f"{file}/"))
        if count and is_named and has_test_name(file) and file not in heard and not suite.is_handed_over(file):
            return True
    return suite.command.runs > 1 or bool(HiddenTests(suite, has_junit=False).silent(run))


def _only_the_agents_fail(run: Run, suite: TestSuite) -> bool:
    if run.is_cut_short or run.problems or run.result.timed_out:
        return False
    files = {*map(file_of, run.named("failed")), *run.broken}
    agents_languages = set(map(language_of, files)) - suite.languages - {""}
    return bool(files) and all(suite.is_handed_over(file) or language_of(file) in agents_languages for file in files)
