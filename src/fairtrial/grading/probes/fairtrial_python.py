"""Runs at the start of every Python, and attaches to pytest, unittest and doctest when they are imported."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
skips: dict[str, list[str]] = {}
"""For each reason given for a skip, the files that were on the stack."""
_early_reports: list[Any] = []
_places: dict[str, str] = {}


def load(name: str) -> Any:
    """One of the probes. A program may have taken their folder off its path."""
    if _FOLDER not in sys.path:
        sys.path.append(_FOLDER)
    return __import__(name)


def begin(runner: str, file: str = "") -> Any:
    """A new report, or None inside another runner."""
    if _early_reports:
        return _early_reports.pop()
    reports = load("fairtrial_report")
    # A test may start a runner with no variables at all, and the .pth file would still lead it here.
    if reports.CLAIMED in os.environ or "FAIRTRIAL_PROBES" not in os.environ:
        return None
    report = reports.Report(runner, file)
    if reports.SETTINGS["watch_seconds"]:
        import _thread

        _thread.start_new_thread(_watch, (report, _thread.get_ident(), reports.SETTINGS["watch_seconds"]))
    return report


def _watch(report: Any, thread: int, seconds: float) -> None:
    while True:
        lines = report.lines
        time.sleep(seconds)
        if report.lines == lines:
            report.add("stuck", files=_files_on(sys._current_frames().get(thread)))


def _files_on(frame: Any) -> list[str]:
    files = set()
    while frame:
        files.add(frame.f_code.co_filename)
        frame = frame.f_back
    return sorted(load("fairtrial_report").in_workspace(file) for file in files if not file.startswith("<"))


def own_line(error: BaseException, file: str) -> int:
    """The line of the test that led to an error, if only Python and pytest ran from there on."""
    import re
    import traceback

    if isinstance(error, AssertionError) or not isinstance(error, Exception):
        return 0
    # Of a module that did not load, unittest keeps only the text of the traceback.
    text = "".join(traceback.format_tb(error.__traceback__)) + str(error)
    line = 0
    for path, number in re.findall(r'(?m)^  File "([^<"][^"]*)", line (\d+)', text):
        place = load("fairtrial_report").in_workspace(path)
        is_pythons = "/_pytest/" in path or (path.startswith(os.path.dirname(os.__file__)) and "-packages/" not in path)
        if place == file:
            line = line or int(number)
        elif line and not is_pythons:
            return 0
    return 0 if "AssertionError" in text else line


def declared_in(function: Any) -> str:
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return _place_of(code.co_filename) if code else ""


def _place_of(path: str) -> str:
    if path not in _places:
        _places[path] = load("fairtrial_report").in_workspace(path)
    return _places[path]


def note_skips(exception: Any) -> None:
    original = exception.__init__

    def initialize(self: Any, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        # pytest makes a skip of its own from unittest's, with the same reason.
        skips[str(self)] = sorted({*skips.get(str(self), ()), *_files_on(sys._getframe(1))})

    exception.__init__ = initialize


def _attach_to_pytest(config: Any) -> None:
    load("fairtrial_report")
    config.default_plugins = (*config.default_plugins, "fairtrial_pytest")


def _attach_to_unittest(unittest: Any) -> None:
    load("fairtrial_unittest").attach(unittest)


def _attach_to_doctest(doctest: Any) -> None:
    load("fairtrial_doctest").attach(doctest)


class _ImportWatcher:
    def __init__(self) -> None:
        self._awaited = {
            "_pytest.config": _attach_to_pytest,
            "unittest": _attach_to_unittest,
            "doctest": _attach_to_doctest,
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._awaited:
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            self._awaited[name](module)

        spec.loader.exec_module = execute_and_attach
        return spec


def _begin_for_a_test_script() -> None:
    """It imports the code under test before it starts its runner, and may never get that far."""
    script = sys.argv[0] if getattr(sys, "argv", None) else ""
    if not script.endswith(".py") or not os.path.isfile(script):
        return
    with open(script, "rb") as file:
        source = file.read()
    if b"unittest.main(" in source and b"TestCase" in source:
        if report := begin("unittest", load("fairtrial_report").in_workspace(script)):
            _early_reports.append(report)


sys.meta_path.insert(0, _ImportWatcher())
_begin_for_a_test_script()
