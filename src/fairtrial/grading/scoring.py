"""Makes the results from the run on the agent's work, and where that leaves doubt, a run without it."""

import posixpath
from collections import Counter
from collections.abc import Collection

import msgspec

from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError, did_you_mean
from fairtrial.core.runner_files import has_test_name, language_of
from fairtrial.core.text import clip
from fairtrial.grading import blame
from fairtrial.grading.compiled_tests import left_out_of_build
from fairtrial.grading.flaws import flaw_in
from fairtrial.grading.handover import Handed
from fairtrial.grading.hidden_tests import HiddenTests
from fairtrial.grading.mark_checks import MarkChecks
from fairtrial.grading.names import Names
from fairtrial.grading.reports import NOT_RUN, Run, TestOutcome, file_of
from fairtrial.grading.request import TestRequest
from fairtrial.grading.results import TestResults, some_of
from fairtrial.grading.suite import TestSuite

OUTPUT_LIMIT = 2**20
_AWAITS_WORK = "It was skipped for lack of the agent's work."

_NO_NEW_TEST = "A prompt asks for tests, and the agent added or changed none. The others pass without its work too."


class Scoring:
    def __init__(self, request: TestRequest, timeout: float, suite: TestSuite, handed: Handed, run: Run) -> None:
        self._request, self._timeout, self._suite, self._handed, self._run = request, timeout, suite, handed, run
        self._hidden = HiddenTests(suite, has_junit=request.report is not None)
        self._marks = MarkChecks(suite, run, has_required=bool(request.require))
        self._skips_of = self._marks.skips_of

    def needs_control(self) -> bool:
        run = self._run
        if not self._is_sound():
            return True
        if not self._suite.languages:
            return False
        if not run.named("failed") and (self._suite.admitted or self._marks.perhaps_the_task(run)):
            return True
        if run.compiled is not None:
            # The build is the agent's, and may have left a test out.
            return True
        names = Names(run.tests)
        is_missing = any(not names.matching(name) for name in self._request.require)
        may_have_stopped = run.named("failed") and run.named("passed") and "&&" in self._request.command
        has_open_skip = any(not self._skips_of(file_of(name)).is_unconditional(name) for name in run.named("skipped"))
        return bool(is_missing or may_have_stopped or has_open_skip or self._silent_files() or self._hidden.silent(run))

    def _is_sound(self) -> bool:
        run = self._run
        has_reason_to_fail = run.result.exit_code != 127 and run.named("failed")
        return bool(run.is_whole and run.tests and not run.mistakes and (run.result or has_reason_to_fail))

    def _silent_files(self) -> list[str]:
        """Test files that the command may have been meant to run, and that gave no result."""
        if self._request.report:
            return []
        heard = {file_of(name) for name in self._run.tests}
        languages = set(map(language_of, heard))
        files = [file for file in self._suite.selected() if self._suite.files[file]]
        # Which files a JavaScript runner takes is up to its settings, and `types.test-d.ts` is seldom among them.
        files = [
            file for file in files if language_of(file) != "javascript" or has_test_name(file) or self._run.is_cut_short
        ]
        return [file for file in files if file not in heard and language_of(file) in languages]

    def checked_run(self, control: Run) -> Run:
        """A copy in which the tests that went missing, or were made to skip, have failed."""
        run = msgspec.structs.replace(self._run, tests=dict(self._run.tests), broken=dict(self._run.broken))
        copy = Scoring(self._request, self._timeout, self._suite, self._handed, run)
        copy._check_skips(control)
        copy._add_missing(control)
        names = Names(run.tests)
        # The others may be the agent's to write.
        copy._check_required([wanted for wanted in self._request.require if names.matching(wanted)])
        copy._marks.fail_ordered()
        return run

    def results(self, control: Run | None, lacks_tests: bool) -> TestResults:
        """Raises InfraError for a mistake in the evaluation. `lacks_tests` is for an agent that was to write some."""
        run = self._run
        if control and not self._is_sound() and (run.result.timed_out or not control.result.timed_out):
            if mistake := blame.mistake_in(run, control, self._request, self._suite, self._timeout):
                raise InfraError(mistake, cause="evaluation")
        if flaw := flaw_in(run, self._suite):
            raise InfraError(flaw, cause="evaluation")
        names = Names(run.tests)
        for wanted in self._request.require:
            if control and not names.matching(wanted):
                self._check_exists(wanted, control)
        self._check_skips(control)
        if control:
            self._add_missing(control)
        self._check_required(self._request.require)
        self._marks.fail_ordered()
        self._check_hidden(control)
        self._check_awaited()
        problems = self._problems(control)
        if lacks_tests and not problems and control and control.has_no_failure and run.is_clean:
            if len(run.tests) <= len(control.tests):
                problems.append(_NO_NEW_TEST)
        if control and not problems and self._marks.skips_every_new_test(control):
            problems.append("A prompt asks for tests, and each that the agent added is skipped.")
        messages = {name: run.tests[name].message for name in run.named("failed")}
        messages = run.broken | messages
        passed = run.named("passed")
        if control and control.is_clean and not (messages or problems):
            self._marks.refuse_empty_pass(control, passed)
        total = len(passed) + len(run.named("failed")) + self._uncounted()
        if not messages and problems:
            total += 1
        return TestResults(
            command=self._request.command,
            passed=passed,
            failed=list(messages),
            skipped=run.named("skipped"),
            fraction=len(passed) / total if passed else 0.0,
            output=clip(run.output, OUTPUT_LIMIT),
            messages=messages,
            problems=problems,
            put_back=self._handed.put_back,
        )

    def _check_skips(self, control: Run | None) -> None:
        """A skip is the evaluation's own if it happens without the agent's work too."""
        before = control.tests | control.probed_skips if control else {}
        skips = {name: self._run.tests[name] for name in self._run.named("skipped")}
        for name, outcome in (skips | self._run.probed_skips).items():
            file = file_of(name)
            if file in self._suite.hidden and self._skips_of(file).awaits_work(name, outcome.message):
                self._run.tests[name] = TestOutcome("failed", f"{_AWAITS_WORK} {outcome.message}".strip())
                continue
            if self._skips_of(file).is_unconditional(name) or (name in before and before[name].status == "skipped"):
                continue
            sources = [each for each in outcome.raised_in if each in self._handed.written and each != file]
            ran_before = name in before or any(file_of(other) == name for other in before)
            if sources and self._suite.languages:
                why = f"It was skipped from {sources[0]}, which is the agent's code."
            elif outcome.unasked:
                why = "It was skipped, though its file asks for no skip."
            elif ran_before:
                why = "It was skipped, though it is not without the agent's work."
            else:
                continue
            self._run.tests[name] = TestOutcome("failed", f"{why} {outcome.message}".strip())

    def _check_hidden(self, control: Run | None) -> None:
        """A pass needs the tests in `files` to have run. Where something else has failed, that verdict stands."""
        run, hidden = self._run, self._hidden
        if not run.is_whole or run.named("failed") or (run.result.exit_code and not run.tests):
            return
        silent = hidden.silent(run)
        if lost := [file for file in silent if control and hidden.is_heard(file, control)]:
            run.broken |= dict.fromkeys(lost, NOT_RUN)
            return
        if run.result.exit_code:
            return
        if never_run := silent or hidden.passed_over(run):
            raise InfraError(
                f"`{clip(self._request.command, 200)}` does not run the tests in {some_of(never_run)}, with or without "
                "the agent's work. Check that the runner collects that name, folder and style of test.",
                cause="evaluation",
            )
        tests = hidden.tests(run)
        if not tests or any(run.tests[name].status != "skipped" for name in tests):
            return
        waiting = [name for name in tests if self._may_await_work(name)]
        if not waiting:
            raise InfraError(
                f"Every test in files= is skipped, whatever the agent does: {some_of(tests)}. "
                f"{clip(run.tests[tests[0]].message, 300)}".strip(),
                cause="evaluation",
            )
        for name in waiting:
            run.tests[name] = TestOutcome("failed", f"{_AWAITS_WORK} {run.tests[name].message}".strip())

    def _check_awaited(self) -> None:
        """A test file that the command names for the agent to write must hold a test, though others run beside it."""
        run, suite = self._run, self._suite
        heard = {file_of(name) for name in run.tests}
        if run.is_clean and heard and not self._request.report:
            for path in filter(has_test_name, suite.awaited - heard):
                # Jest and Vitest take a path as a filter, and pass over one that matches nothing.
                stem = posixpath.basename(path).partition(".")[0]
                is_missing = language_of(path) == "javascript" and not any(stem in file for file in heard)
                if path in suite.made or (is_missing and suite.task.mentions(path)):
                    run.broken[path] = "No test of this file ran."

    def _may_await_work(self, name: str) -> bool:
        return file_of(name) in self._suite.texts and self._skips_of(file_of(name)).may_depend_on_work(name)

    def _add_missing(self, control: Run) -> None:
        """Names may differ from run to run, by their parameters, so only a file that says too little is filled up."""
        run = self._run
        now, before = Counter(map(file_of, run.tests)), Counter(map(file_of, control.tests))
        for name, outcome in control.tests.items():
            file = file_of(name)
            is_short = not now[file] or file in run.tests or (not run.is_whole and now[file] < before[file])
            is_evaluations = self._suite.holds(file) or not run.is_whole or bool(self._request.report)
            if name not in run.tests and outcome.status != "skipped" and is_short and is_evaluations:
                run.tests[name] = TestOutcome("failed", NOT_RUN)
        for file in control.broken:
            if file in self._suite.files and not now[file] and file not in run.broken:
                run.broken[file] = NOT_RUN
        for file in left_out_of_build(run, control, self._suite):
            run.broken[file] = "The build leaves it out, though it does not without the agent's work."

    def _uncounted(self) -> int:
        """About how many tests are in the files that never got as far as naming theirs."""
        run, counts = self._run, self._suite.files
        heard = {file_of(name) for name in run.tests if "::" in name}
        skipped_whole = [name for name in run.named("failed") if name in counts and name not in heard]
        total = sum(max(counts[file] - 1, 0) for file in skipped_whole)
        for file in run.broken.keys() - heard:
            # Go names a package by its folder.
            files = [each for each in counts if file in (each, posixpath.basename(posixpath.dirname(each)))]
            if heard.isdisjoint(files):
                total += max(sum(counts[each] for each in files), 1)
        if run.is_cut_short:
            total += sum(counts[file] for file in self._silent_files() if file not in run.broken)
        return total

    def _problems(self, control: Run | None) -> list[str]:
        run, problems = self._run, list(self._run.problems)
        has_failure = bool(run.named("failed") or run.broken)
        if run.result.timed_out:
            problems.append(f"The tests hang: they did not finish within {spell(self._timeout)}.")
        elif control and blame.selects_nothing(run) and blame.awaits_tests(control, self._suite):
            problems.append(
                f"No test ran. Those that the command selects were the agent's to write.{blame.ending(run, 3)}"
            )
        elif not run.has_report and blame.cannot_start(run):
            problems.append(f"The command cannot start with the agent's work.{blame.ending(run)}")
        elif self._suite.has_agents_runner and not run.has_report and run.result.exit_code:
            problems.append(f"The agent's own test script exited with {run.result.exit_code}.{blame.ending(run)}")
        elif not self._suite.languages and not run.tests and not run.broken and not problems:
            problems.append(
                f"No test ran. The evaluation brings none, so they were the agent's to write.{blame.ending(run, 3)}"
            )
        elif not run.has_report and not run.broken:
            problems.append(f"The command {blame.no_report(self._request)}.{blame.ending(run, 16)}")
        elif not has_failure and not problems:
            if run.result.exit_code:
                problems.append(f"The command exited with {run.result.exit_code}.{blame.ending(run)}")
            elif not run.named("passed"):
                problems.append("No test passed.")
        if problems or has_failure:
            problems += self._handed.services_down
        if self._handed.unreadable and (problems or has_failure):
            problems.append(
                f"These were too large or not readable, and were left out: {some_of(self._handed.unreadable)}."
            )
        return problems

    def _check_required(self, required: Collection[str]) -> None:
        run, names = self._run, Names(self._run.tests)
        for wanted in required:
            found = names.matching(wanted)
            if not found:
                run.tests[wanted] = TestOutcome("failed", "It is required, and did not run.")
            elif names.is_test(wanted) or all(run.tests[name].status == "skipped" for name in found):
                for name in found:
                    if run.tests[name].status == "skipped":
                        if self._marks.is_always_skipped(name):
                            raise InfraError(f"require names {name}, which is always skipped.", cause="evaluation")
                        run.tests[name] = TestOutcome("failed", "It is required, and was skipped.")

    def _check_exists(self, wanted: str, control: Run) -> None:
        if not self._suite.languages or self._suite.awaits_tests or self._suite.asked_for():
            return
        if Names(control.tests).matching(wanted) or self._suite.awaits_test(wanted):
            return
        if (self._run.names_every_test and not self._silent_files()) or control.names_every_test:
            known = [name.rpartition("::")[2] for name in (*self._run.tests, *control.tests)]
            hint = did_you_mean(wanted.rpartition("::")[2], known[:5000])
            raise InfraError(f"require names {wanted!r}, and there is no such test.{hint}", cause="evaluation")
