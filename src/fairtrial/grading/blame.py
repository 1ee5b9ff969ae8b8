"""Whose doing it is that a run has no clean result. A run on the untouched environment tells."""

import posixpath
import re

from fairtrial.core.durations import spell
from fairtrial.core.text import clip
from fairtrial.grading.reports import Run
from fairtrial.grading.request import TestRequest
from fairtrial.grading.suite import TestSuite
from fairtrial.grading.task import names

_CANNOT_START = re.compile(
    r"No module named '?(pytest|unittest)\b|^\S*python[\d.]*: No module named|Missing script|No rule to make target"
    r"|: (command )?not found$|: No such file or directory\nmake|can't cd to|no such command"
    r"|could not determine executable|npx canceled|Failed to spawn|unrecognized arguments|Unknown option"
    r"|unexpected argument|bad option|flag provided but not defined|no test target named|Syntax error: "
    r"|rustup could not choose|Failed to load custom Reporter|^INTERNALERROR> [\w.]+Error: ",
    re.MULTILINE,
)
_DOES_NOT_BUILD = re.compile(
    r"error TS\d+|COMPILATION ERROR|Compilation failed"
    r"|:\d+: (fatal )?error: |undefined reference|(Import|ModuleNotFound)Error|Cannot find (module|package)"
    r"|failed to parse manifest"
)
_FOUND_NONE = re.compile(r"no test target named|No tests? (files )?found|^Could not find '", re.MULTILINE)
_KNOWN_RUNNER = re.compile(r"&&.*(\b(pytest|unittest|jest|vitest|(go|cargo|npm|make) test)\b|--test\b)")
_SYNTAX_ERRORS = (
    r"(?m)^(\S+_test\.go):\d+:\d+: (?:expected|syntax error|missing ','|\S+ imported and not used).*",
    r"(?m)^error: (?:expected|unexpected|mismatched|this file contains an unclosed).*\n *--> (\S+?):\d+.*",
    r"(?m)^(\S+)\(\d+,\d+\): error TS(?:100[235]|1109|1128|1160): .*",
    r"SyntaxError: (\S+?): .*\(\d+:\d+\)",
    r"(?m)^(?:file://)?(/\S+?):\d+\n(?:.*\n){0,3}SyntaxError: (?!The requested module|Named export).*",
    r"(?s)(?:PARSE_ERROR|Transform failed).{0,300}?([\w./-]+\.[cm]?[jt]sx?):\d+:\d+",
    r"(?m)^ *FAIL +(\S+).*\n.*(?:Parse failure|Parse failed|invalid JS syntax).*\n(?s:.{0,400}?)\1:\d+",
)


def ending(run: Run, lines: int = 8) -> str:
    last = "\n".join(run.output.strip().splitlines()[-lines:])
    return f" Its output ends:\n{clip(last, 1200)}" if last else " It printed nothing."


def cannot_start(run: Run) -> bool:
    return not run.tests and (run.result.exit_code in (126, 127) or bool(_CANNOT_START.search(run.output[-4000:])))


def selects_nothing(run: Run) -> bool:
    """The runner found no test, and not because something stopped it."""
    if run.tests or run.problems or run.is_cut_short or run.result.timed_out:
        return False
    if run.broken:
        # unittest reports a name that it cannot find as a module that does not load.
        return set(run.broken.values()) <= {mistake.message for mistake in run.mistakes if not mistake.file}
    has_looked = run.has_report or run.result.exit_code == 0 or _FOUND_NONE.search(run.output)
    return bool(has_looked) and not _DOES_NOT_BUILD.search(run.output)


def awaits_tests(control: Run, suite: TestSuite) -> bool:
    """The command has nothing to run until the agent has written the tests that it was asked for."""
    is_runner = control.has_report or _is_known(suite) or _FOUND_NONE.search(control.output)
    is_misused = cannot_start(control) and not _FOUND_NONE.search(control.output)
    return bool(is_runner) and not is_misused and selects_nothing(control) and suite.selects_agents_tests


def no_report(request: TestRequest) -> str:
    return f"wrote no report at {request.report}" if request.report else "wrote no report"


def mistake_in(run: Run, control: Run, request: TestRequest, suite: TestSuite, timeout: float) -> str | None:
    """What is wrong with the evaluation, as the untouched environment shows it."""
    command = f"`{clip(request.command, 200)}`"
    if control.result.timed_out:
        if any(_is_under_test(file, suite) for file in control.stuck_in):
            return None
        return (
            f"{command} hangs: it did not finish within {spell(timeout)}, with or without the agent's work. Raise "
            "timeout=, or if the task is to end a hang, have the test give up by itself. No test was seen stuck in "
            "Python or JavaScript under test, which would be a fail."
        )
    if _got_further(run, control) or _lacks_the_work(control, suite):
        # What stopped the control says nothing of the evaluation.
        syntax_error = _syntax_error(run, suite) if suite.languages else None
        is_ours = syntax_error and any(file in syntax_error for file in suite.hidden)
        return f"A test file has a syntax error:\n{clip(syntax_error or '', 1000)}" if is_ours else None
    if suite.has_agents_runner or awaits_tests(control, suite):
        return None
    if cannot_start(control) and not control.broken:
        return f"{command} cannot start in the environment.{ending(control)}"
    if control.result.exit_code == 127:
        return f"A part of {command} cannot start in the environment.{ending(control)}"
    if not suite.languages and not request.report and (control.has_report or _is_known(suite)):
        # The tests are the agent's to write, so the untouched environment has none.
        return None
    if syntax_error := _syntax_error(control, suite):
        return f"A test file has a syntax error:\n{clip(syntax_error, 1000)}"
    for mistake in control.mistakes:
        if not mistake.file:
            return f"{command} cannot run the tests: {clip(mistake.message, 1000)}"
    if control.tests or control.broken or control.problems or _DOES_NOT_BUILD.search(control.output):
        return None
    if control.result.exit_code and not control.has_report and _KNOWN_RUNNER.search(request.command):
        return None
    if control.has_report or (not request.report and _is_known(suite)):
        advice = "" if suite.has_hidden_tests else " If the agent is to write them, name their file in editable=."
        return f"{command} found no tests.{advice}{ending(control)}" if suite.languages else None
    advice = "" if request.report else " For a runner that fairtrial does not read, name its JUnit file with report=."
    return f"{command} {no_report(request)}, with or without the agent's work.{advice}{ending(control)}"


def _got_further(run: Run, control: Run) -> bool:
    return bool(run.tests or run.broken) and not (control.tests or control.broken or control.problems)


def _lacks_the_work(control: Run, suite: TestSuite) -> bool:
    """It stopped at something that the agent was to make."""
    complaints = re.findall(
        r"(?im)^.*(?:not found|no such|no module|not find|can't|cannot|not import).*$", control.output
    )
    return any(names(line, name) for name in suite.asked_for() for line in complaints)


def _is_known(suite: TestSuite) -> bool:
    """These start a probe only once they have found a test."""
    command = suite.command
    return not {"go", "cargo"}.isdisjoint(command.programs) or "--test" in map(posixpath.basename, command.paths)


def _is_under_test(file: str, suite: TestSuite) -> bool:
    is_project = not file.startswith("../") and "-packages/" not in file and "/bin/" not in file
    # A test that waits for a program is waiting for the code under test.
    return file.endswith("/subprocess.py") or (is_project and not suite.holds(file) and "conftest" not in file)


def _syntax_error(control: Run, suite: TestSuite) -> str | None:
    for mistake in control.mistakes:
        if suite.holds(mistake.file) or mistake.file.endswith("conftest.py"):
            return mistake.message
    text = "\n".join([*control.broken.values(), control.output])
    for pattern in _SYNTAX_ERRORS:
        for error in re.finditer(pattern, text):
            named = f"/{posixpath.normpath(error[1])}"
            if any(named.endswith(f"/{file}") or f"/{file}".endswith(named) for file in suite.files):
                return error[0]
    return None
