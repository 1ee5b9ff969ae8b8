"""Keeps a run from passing while the tests that state the task are still skipped."""

from fairtrial.core.errors import InfraError
from fairtrial.grading.marked_tests import may_be_the_task, ordered_tests, orders_one_test
from fairtrial.grading.reports import Run, TestOutcome, file_of
from fairtrial.grading.results import some_of
from fairtrial.grading.skips import Skips
from fairtrial.grading.suite import TestSuite

_MARKS = ("skip", "skipped", "unskip", "expectedFailure", "expected failure", "todo")


class MarkChecks:
    def __init__(self, suite: TestSuite, run: Run, has_required: bool) -> None:
        self._suite, self._run, self._has_required = suite, run, has_required
        self._skips: dict[str, Skips] = {}

    def fail_ordered(self) -> None:
        """Otherwise an idle agent would pass a task whose only test is marked."""
        run, suite = self._run, self._suite
        # A second run comes after one that has passed this check.
        if suite.admitted or not run.named("skipped"):
            return
        marked = [name for name in run.tests if self._is_marked(name)]
        marked += self._marked_cases()
        ordered = ordered_tests(suite.task, marked)
        for name in ordered:
            if run.tests[name].status == "skipped":
                run.tests[name] = TestOutcome("failed", "A prompt names this marked test to mend, and it did not pass.")
        # The mark that is meant may be in a file where the tests do not see it.
        may_be_elsewhere = suite.awaits_tests or not suite.overlaid.isdisjoint(suite.files)
        are_all_skipped = all(run.tests[name].status == "skipped" for name in marked)
        if are_all_skipped and not (ordered or may_be_elsewhere) and orders_one_test(suite.task):
            for name in marked:
                run.tests[name] = TestOutcome("failed", "The task is to remove a mark, and no marked test passed.")

    def _marked_cases(self) -> list[str]:
        """Their ids cannot be read from the file, so as many cases stand for them, the skipped ones first."""
        run, found = self._run, []
        functions: dict[str, list[str]] = {}
        for name in run.tests:
            if name.endswith("]") and file_of(name) not in self._suite.hidden:
                functions.setdefault(name.partition("[")[0], []).append(name)
        for function, cases in functions.items():
            cases.sort(key=lambda name: run.tests[name].status != "skipped")
            found += cases[: self.skips_of(file_of(function)).count_marked_cases(function)]
        return found

    def _is_marked(self, name: str) -> bool:
        """Of a test that the agent could see."""
        file, suite = file_of(name), self._suite
        if file in suite.hidden:
            return False
        if file.endswith(".rs") and file not in suite.texts:
            return Skips(file, suite.ignoring, suite.is_work).is_marked(name)
        return self.skips_of(file).is_marked(name)

    def is_always_skipped(self, name: str) -> bool:
        """The agent may have been asked to take the mark off a test that it can see."""
        suite, file = self._suite, file_of(name)
        is_agents = file not in suite.hidden and any(map(suite.task.mentions, [name.rpartition("::")[2], *_MARKS]))
        return suite.holds(file) and not is_agents and self.skips_of(file).is_unconditional(name)

    def perhaps_the_task(self, run: Run) -> list[str]:
        if self._suite.has_hidden_tests or self._has_required:
            return []
        return may_be_the_task(self._suite.task, run.named("skipped"))

    def refuse_empty_pass(self, control: Run, passed: list[str]) -> None:
        """Every test that passed does so without the work too."""
        skipped = self.perhaps_the_task(control)
        if skipped and set(passed) <= set(control.named("passed")):
            raise InfraError(
                f"A prompt may mean {some_of(skipped)} as the task. That did not pass, and the other tests pass "
                "without the agent's work too. Say what must pass with require=, or give a test in files=.",
                cause="evaluation",
            )

    def skips_every_new_test(self, control: Run) -> bool:
        task = self._suite.task
        if not self._suite.admitted or not task.demands_tests or any(map(task.mentions, [*_MARKS, "xfail"])):
            return False
        return {self._run.tests[name].status for name in self._run.tests.keys() - control.tests.keys()} == {"skipped"}

    def skips_of(self, file: str) -> Skips:
        if file not in self._skips:
            self._skips[file] = Skips(file, self._suite.texts.get(file, ""), self._suite.is_work)
        return self._skips[file]
