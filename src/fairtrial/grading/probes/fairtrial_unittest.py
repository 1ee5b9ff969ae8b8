"""Reports from inside unittest."""

from __future__ import annotations

import os
import re
import sys
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

python = __import__("fairtrial_python")
in_workspace = python.load("fairtrial_report").in_workspace


def attach(unittest: Any) -> None:
    python.note_skips(unittest.SkipTest)
    start, run = unittest.TestProgram.__init__, unittest.TextTestRunner.run
    waiting: list[Any] = []

    def start_program(self: Any, *arguments: Any, **options: Any) -> None:
        """The tests are imported here, before there is a runner."""
        report = python.begin("unittest")
        if report:
            waiting.append(report)
        try:
            start(self, *arguments, **options)
        except BaseException as error:
            if report in waiting:
                waiting.clear()
                _report_early_end(report, error)
            raise

    def run_tests(self: Any, suite: Any) -> Any:
        report = waiting.pop() if waiting else python.begin("unittest")
        if report is None:
            return run(self, suite)
        if uncounted := set(python.load("fairtrial_report").SETTINGS["uncounted"]):
            suite = unittest.TestSuite(test for test in _tests_in(suite) if _name_of(test) not in uncounted)
        listener, make_result = _Listener(report, suite), self._makeResult
        self._makeResult = lambda: listener.listening_to(make_result())
        try:
            result = run(self, suite)
        finally:
            del self._makeResult
        report.end()
        return result

    unittest.TestProgram.__init__, unittest.TextTestRunner.run = start_program, run_tests


def _report_early_end(report: Any, error: BaseException) -> None:
    message = "".join(traceback.format_exception_only(type(error), error))
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError):
        report.add("mistake", message, file=in_workspace(error.filename or "."))
    elif not any(frame.name == "<module>" for frame in frames):
        report.add("mistake", message)
    report.add("problem", f"unittest stopped while it loaded the tests: {message}")
    report.end()


def _tests_in(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    else:
        for each in suite:
            yield from _tests_in(each)


def _file_of(module: str) -> str:
    """Empty when there is no such module. One that failed to load is not in `sys.modules`."""
    if file := getattr(sys.modules.get(module), "__file__", None):
        return str(in_workspace(file))
    for folder in sys.path:
        for ending in (".py", "/__init__.py"):
            if os.path.isfile(path := os.path.join(folder, module.replace(".", "/") + ending)):
                return str(in_workspace(path))
    return ""


def _stands_for_a_module(test: Any) -> bool:
    return bool(type(test).__module__ == "unittest.loader")


def _name_of(test: Any) -> str:
    module = type(test).__module__
    if _stands_for_a_module(test):
        return _file_of(test._testMethodName) or str(test._testMethodName)
    if module == "doctest" and test._dt_test.filename:
        return f"{in_workspace(test._dt_test.filename)}::{test._dt_test.name}"
    if not test.id().startswith(f"{module}."):
        return str(test.id())
    return "::".join([_file_of(module) or module, *test.id()[len(module) + 1 :].split(".", 1)])


class _Listener:
    def __init__(self, report: Any, suite: Any) -> None:
        self._report = report
        self._has_skipped_subtest = False
        self._names = {test.id(): _name_of(test) for test in _tests_in(suite)}
        report.add("plan", names=[_name_of(test) for test in _tests_in(suite) if not _stands_for_a_module(test)])
        for test in _tests_in(suite):
            name = self._names[test.id()]
            source = python.declared_in(getattr(test, getattr(test, "_testMethodName", ""), None))
            if source and not source.startswith("../") and not name.startswith(f"{source}::"):
                report.add("imported", name=name, declared_in=source)

    def listening_to(self, result: Any) -> Any:
        handlers = {
            "addSuccess": lambda test: self._add(test, "passed"),
            "addError": self._add_failure,
            "addFailure": self._add_failure,
            "addSubTest": self._add_subtest,
            "addSkip": self._add_skip,
            "stopTest": self._stop,
            "addExpectedFailure": lambda test, error: self._add(test, "skipped"),
            "addUnexpectedSuccess": lambda test: self._add(test, "failed", "It was expected to fail, and passed."),
        }
        for method, handler in handlers.items():
            setattr(result, method, _both(handler, getattr(result, method)))
        return result

    def _add(self, test: Any, status: str, message: str = "", **fields: object) -> None:
        test = getattr(test, "test_case", test)
        # What happens in setUpClass or setUpModule is told once, for all the tests that it concerns.
        if fixture := re.fullmatch(r"\w+ \((.+)\)", test.id()):
            names = [name for test_id, name in self._names.items() if test_id.startswith(f"{fixture[1]}.")]
        else:
            names = [self._names.get(test.id()) or _name_of(test)]
        for name in names or [test.id()]:
            self._report.add("result", message, name=name, status=status, **fields)

    def _add_subtest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            self._add_failure(test, error)

    def _add_skip(self, test: Any, reason: str) -> None:
        raised_in = python.skips.get(reason, [])
        self._has_skipped_subtest = hasattr(test, "test_case")
        if self._has_skipped_subtest:
            name = f"{_name_of(test.test_case)}[{test.id().partition(' ')[2]}]"
            self._report.add("result", reason, name=name, status="skipped", raised_in=raised_in)
        else:
            self._add(test, "skipped", reason, raised_in=raised_in)

    def _stop(self, test: Any) -> None:
        """unittest says nothing of a test after one of its subtests was skipped. A failure of another still stands."""
        if self._has_skipped_subtest:
            self._has_skipped_subtest = False
            self._add(test, "passed")

    def _add_failure(self, test: Any, error: Any) -> None:
        message = "".join(traceback.format_exception_only(error[0], error[1]))
        own_line = python.own_line(error[1], _name_of(test).partition("::")[0])
        if not _stands_for_a_module(test):
            self._add(test, "failed", message, own_line=own_line)
            return
        syntax_error = re.search(r'File "(.+)", line \d+\n(?:    .*\n)*(Syntax|Indentation|Tab)Error', message)
        if syntax_error:
            self._report.add("mistake", syntax_error[0], file=in_workspace(syntax_error[1]))
        elif "in <module>" not in message:
            self._report.add("mistake", message.strip().splitlines()[-1])
        self._report.add("broken", message.strip().splitlines()[-1], file=_name_of(test), own_line=own_line)


def _both(first: Any, second: Any) -> Any:
    def call(*arguments: Any) -> Any:
        first(*arguments)
        return second(*arguments)

    return call
