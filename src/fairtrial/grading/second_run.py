"""When the command runs once more, with the agent's tests too. By then they can no longer rig the evaluation's."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from fairtrial.core.runner_files import count_tests, has_test_name, is_support, language_of
from fairtrial.grading.blame import awaits_tests, cannot_start, selects_nothing
from fairtrial.grading.code_text import as_text
from fairtrial.grading.evaluation_files import EvaluationFiles
from fairtrial.grading.hidden_tests import HiddenTests
from fairtrial.grading.names import Names
from fairtrial.grading.ownership import Ruling
from fairtrial.grading.reports import Run, TestOutcome, bare_title, file_of
from fairtrial.grading.snapshots import Snapshot, folders_above
from fairtrial.grading.stubs import stubs_to_fill
from fairtrial.grading.suite import TestSuite, is_source

_LACKS_COVERAGE = re.compile(r"(?i)coverage.{0,200}(threshold|not reached|less than|below)|threshold.{0,200}not met")


@dataclass
class HeldBack:
    """The agent's new and changed files that a run did not see."""

    tests: list[str] = field(default_factory=list)
    support: list[str] = field(default_factory=list)
    """Helpers, fixtures and data."""
    stubs: dict[str, frozenset[str]] = field(default_factory=dict)
    """For each of `tests`, the titles of the stubs that the agent was to fill in."""

    def may_be_wanted(self, run: Run, suite: TestSuite) -> bool:
        """Whether it is worth a run without the agent's work to find out."""
        if run.is_clean:
            return bool(self.tests) and not suite.has_hidden_tests
        if run.has_no_failure:
            return bool(self.tests)
        return self.only_stubs_fail(run) or (bool(self.support) and _only_the_agents_fail(run, suite))

    def only_stubs_fail(self, run: Run) -> bool:
        failed = run.named("failed")
        return run.is_whole and bool(failed) and all(self._is_stub(name, failed) for name in failed)

    def _is_stub(self, name: str, failed: list[str]) -> bool:
        file, title = file_of(name), name.rpartition("::")[2]
        if not file.endswith(".rs"):
            return bare_title(name) in self.stubs.get(file, ())
        # A unit test is named for its crate, and not for the file that holds it.
        count = sum(title in titles for titles in self.stubs.values())
        return sum(other.endswith(f"::{title}") for other in failed) <= count

    def wanted(self, run: Run, control: Run, suite: TestSuite, required: Collection[str]) -> list[str]:
        """The files for another run. There are none if a test of the evaluation's, other than a stub, has failed."""
        files = [*self.tests, *self.support]
        if self.tests and selects_nothing(run) and awaits_tests(control, suite):
            return [path for path in files if path in suite.made or not _may_be_run_too(path, control, suite)]
        if _only_the_agents_fail(run, suite):
            are_old = not control.tests.keys().isdisjoint(run.named("failed"))
            return [] if are_old or _may_have_stopped(run, suite) else self.support
        if self.only_stubs_fail(run):
            return [] if _may_have_stopped(run, suite) else files
        if not (self.tests and run.has_no_failure):
            return []
        if not run.result:
            if not run.tests or _may_have_stopped(run, suite):
                return []
            # Otherwise the change to a file of the evaluation's may have removed the check that failed the command.
            lacks_coverage = _LACKS_COVERAGE.search(run.output)
            test_code = [path for path in files if language_of(path) or is_support(path)]
            return [path for path in files if path in suite.made or (lacks_coverage and path in test_code)]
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
    for path in filter(ours.is_file, held.tests):
        held.stubs[path] = stubs_to_fill(path, as_text(await ours.read(path)), suite.task)
    return held


def fail_dropped(run: Run, first: Run) -> None:
    """What failed in the first run is to be mended in the second, and not skipped or left out."""
    now, before = (Counter(map(file_of, [*each.named("passed"), *each.named("failed")])) for each in (run, first))
    why = "It failed without the agent's changes to the tests or their settings, and with those it did not run."
    for name in first.named("failed"):
        is_renamed = name not in run.tests and now[file_of(name)] >= before[file_of(name)]
        if not is_renamed and (name not in run.tests or run.tests[name].status == "skipped"):
            run.tests[name] = TestOutcome("failed", why)
    for file in first.broken.keys() - map(file_of, run.tests):
        run.broken.setdefault(file, f"{why} {first.broken[file]}")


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
