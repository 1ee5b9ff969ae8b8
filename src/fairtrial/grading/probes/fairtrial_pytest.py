"""Reports from inside pytest, as a plugin. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

python = __import__("fairtrial_python")
in_workspace = python.load("fairtrial_report").in_workspace
python.note_skips(pytest.skip.Exception)
python.note_skips(pytest.xfail.Exception)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    report = python.begin("pytest")
    if report:
        early_config.add_cleanup(report.end)
        early_config.pluginmanager.register(_Listener(report, early_config), "fairtrial-listener")
    outcome = yield
    if report and outcome.excinfo:
        error = outcome.excinfo[1]
        cause = error.__cause__ or error
        if isinstance(cause, SyntaxError):
            report.add("mistake", f"{type(cause).__name__}: {cause}", file=in_workspace(cause.filename or "."))
        report.add("problem", f"pytest stopped while it loaded conftest.py: {cause!r}")


# These two also run in the workers of pytest-xdist, which send their reports on with what is added to them.


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    report = (yield).get_result()
    _add_origin_of_skip(report)
    _add_own_line(report, item, call)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Any:
    outcome = yield
    if not outcome.excinfo:
        report = outcome.get_result()
        _add_origin_of_skip(report)
        _add_own_line(report, collector, getattr(report, "call", None))


def pytest_collection_modifyitems(items: list[Any]) -> None:
    if uncounted := set(python.load("fairtrial_report").SETTINGS["uncounted"]):
        items[:] = [item for item in items if f"{_file_of(item)}::{item.nodeid.partition('::')[2]}" not in uncounted]


def _file_of(node: Any) -> str:
    return str(in_workspace(os.path.join(str(node.config.rootdir), node.nodeid.partition("::")[0])))


def _add_own_line(report: Any, node: Any, call: Any) -> None:
    if not (report.failed and call and call.excinfo):
        return
    error = call.excinfo.value
    if isinstance(error, pytest.Collector.CollectError):
        error = error.__cause__ or error
    if type(error).__name__ == "FixtureLookupError":
        report.own_line = (node.location[1] or 0) + 1
    else:
        report.own_line = python.own_line(error, _file_of(node))


def _add_origin_of_skip(report: Any) -> None:
    if report.skipped:
        report.raised_in = sorted({file for files in python.skips.values() for file in files})
        python.skips.clear()


class _Listener:
    def __init__(self, report: Any, config: Any) -> None:
        self._report, self._config = report, config
        self._has_broken_file = False
        self._files: dict[str, str] = {}

    def _name(self, node: str) -> str:
        file, separator, rest = node.partition("::")
        if file not in self._files:
            self._files[file] = in_workspace(os.path.join(str(self._config.rootdir), file))
        return self._files[file] + separator + rest

    def pytest_collection_finish(self, session: Any) -> None:
        self._report.add("plan", names=[self._name(item.nodeid) for item in session.items])
        for item in session.items:
            name, source = self._name(item.nodeid), python.declared_in(getattr(item, "function", None))
            if source and not name.startswith(f"{source}::"):
                self._report.add("imported", name=name, declared_in=source)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._report.add("plan", names=[self._name(node) for node in ids])

    def pytest_deselected(self, items: list[Any]) -> None:
        self._report.add("deselected", files=sorted({self._name(item.nodeid).partition("::")[0] for item in items}))

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self._add_skip(report)
        elif report.failed:
            self._has_broken_file = True
            lines = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            message = "\n".join(lines) or report.longreprtext
            if message.startswith('File "') and lines[-1].startswith(("SyntaxError", "IndentationError", "TabError")):
                self._report.add("mistake", message, file=in_workspace(message.split('"')[1]))
            file = self._name(report.nodeid).partition("::")[0]
            self._report.add("broken", message, file=file, own_line=getattr(report, "own_line", 0))

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self._name(report.nodeid)
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = getattr(report.longrepr, "errorstring", "") or (crash.message if crash else report.longreprtext)
            if message.startswith("fixture '"):
                self._report.add("mistake", message.splitlines()[0])
            self._report.add("result", message, name=name, status="failed", own_line=getattr(report, "own_line", 0))
        elif report.skipped:
            self._add_skip(report)
        elif report.passed and report.when == "call" and not hasattr(report, "context"):
            self._report.add("result", name=name, status="passed")

    def _add_skip(self, report: Any) -> None:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        raised_in = getattr(report, "raised_in", [])
        name = self._name(report.nodeid)
        # A test passes even if each of its subtests is skipped, so those have names of their own.
        if subtest := getattr(report, "context", None):
            name += f"[{subtest.msg or subtest.kwargs}]"
        self._report.add("result", reason, name=name, status="skipped", raised_in=raised_in)

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if not self._has_broken_file:
            self._report.add("problem", f"pytest was stopped: {excinfo.exconly()}")

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._report.add("problem", f"pytest was stopped: {excinfo.exconly()}")
