"""Errors that arise in a test's own code, over something that is not the project's. No work could prevent them."""

import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from fairtrial.core.runner_files import TEST_FOLDERS, is_data, language_of
from fairtrial.core.text import one_line
from fairtrial.grading.imports import python_imports
from fairtrial.grading.own_code import GO_PACKAGES, RUST_TYPES, is_self_contained
from fairtrial.grading.reports import Run, bare_title, file_of
from fairtrial.grading.stubs import stubs_to_fill
from fairtrial.grading.suite import TestSuite
from fairtrial.sandboxes.box import Box

_COMPILE_ERRORS = (
    r"(?m)^(?P<file>\S+_test\.go):(?P<line>\d+):\d+: (?P<message>.*)",
    r"(?m)^error(?:\[\w+\])?: (?P<message>.*)\n *--> (?P<file>\S+?):(?P<line>\d+)",
)
_NO_FILE = re.compile(r"(?i)no such file")
_NO_NAME = re.compile(r"undefined|not defined|cannot find|unresolved|undeclared|redeclared|multiple times|package")
# Each says by itself that the thing is not the project's, if nothing but the tests knows the group `name`.
_OF_OTHER_THINGS = {
    "python": (
        r"\bassert[A-Z]\w*\(\) (?:missing \d|takes |got an unexpected)",
        r"fixture '(?P<name>\w+)' not found",
    ),
    "javascript": (
        r"(?m)^(?:ReferenceError: )?(?P<name>[\w$]+) is not defined",
        r"(?m)^(?:TypeError: )?expect\(\.\.\.\)(?:\.not)?\.(?P<name>\w+) is not a function",
        r"Invalid Chai property: (?P<name>\w+)",
    ),
    "go": (
        r"declared and not used|^missing return|^no new variables|^wrong signature for Test",
        rf"^undefined: (?:{GO_PACKAGES})\.\w+|\(type \*testing\.\w+ has no |arguments in call to t\.",
        rf"^undefined: (?P<standard>{GO_PACKAGES})$",
        r"no required module provides package (?P<name>github\.com/[^/]+|[^/]+)/",
    ),
    "rust": (
        rf"(?:undeclared type|cannot find type) `(?P<standard>{RUST_TYPES})`|unresolved import `std::",
        r"cannot find macro `(?P<name>assert\w*)`",
        r"(?:unresolved import|find module or crate|undeclared crate or module) `(?P<name>\w+)`",
    ),
}


@dataclass(frozen=True)
class _Error:
    file: str
    line: int
    message: str
    is_in_control: bool


@dataclass(frozen=True)
class OwnError:
    message: str
    missing: str = ""
    """What the test lacks. If the project's files name it, it may be the agent's to make after all."""


def own_errors(run: Run, control: Run | None, suite: TestSuite) -> Iterator[OwnError]:
    """Without a control, all that one could bear out."""
    for error in _errors(run, control, suite):
        missing = _missing(error, suite)
        if missing is not None and not (missing and suite.task.mentions(missing)):
            place = f"{error.file}:{error.line}"
            message = f"{place} fails in its own code, whatever the agent does: {one_line(error.message, 500)}"
            yield OwnError(message, missing)


async def first_unexplained(errors: list[OwnError], untouched: Box) -> OwnError | None:
    """The first whose missing thing the project does not name either."""
    search = ["grep", "-rIqw", *(f"--exclude-dir={name}" for name in (".git", "node_modules", "*-packages", "target"))]
    for missing in dict.fromkeys(error.missing for error in errors):
        # Cargo.toml has a hyphen where the code has an underscore.
        argv = [*search, "-e", re.sub(r"[\W_]", ".", missing or ""), "."]
        if not missing or (await untouched.exec(argv, env=untouched.helper_env)).exit_code == 1:
            return next(error for error in errors if error.missing == missing)
    return None


def _errors(run: Run, control: Run | None, suite: TestSuite) -> Iterator[_Error]:
    """Those with a line in a test file, and none of the project's code on the stack."""
    failures = [(name, run.tests[name].message, run.tests[name].own_line) for name in run.named("failed")]
    failures += [(file, run.broken[file], line) for file, line in run.own_lines.items()]
    before = {name: outcome.message for name, outcome in control.tests.items()} | control.broken if control else {}
    passed = set(control.named("passed")) if control else set()
    for name, message, line in failures:
        file = file_of(name)
        # Go and Rust give no stack, but they say where the test gave up.
        if file.endswith((".go", ".rs")) and _NO_FILE.search(message):
            place = re.search(rf"{re.escape(posixpath.basename(file))}:(\d+)", message)
            line = int(place[1]) if place else 0
        if line and file in suite.texts and name not in passed and not _is_stub(name, suite):
            yield _Error(file, line, message, is_in_control=control is None or before.get(name) == message)
    for pattern in _COMPILE_ERRORS if run.broken else ():
        for found in re.finditer(pattern, run.output):
            files = [file for file in suite.texts if f"/{file}".endswith(f"/{posixpath.normpath(found['file'])}")]
            if len(files) == 1 and not (control and control.is_whole):
                is_in_control = control is None or found[0] in control.output
                yield _Error(files[0], int(found["line"]), found["message"], is_in_control)


def _is_stub(name: str, suite: TestSuite) -> bool:
    """Its error is the task."""
    file = file_of(name)
    return file not in suite.hidden and bare_title(name) in stubs_to_fill(file, suite.texts[file], suite.task)


def _missing(error: _Error, suite: TestSuite) -> str | None:
    """The name of what the test lacks, if anything. None when the error may be the work's."""
    text, message = suite.texts[error.file], error.message
    if _NO_FILE.search(message):
        return _missing_file(error, suite)
    for pattern in _OF_OTHER_THINGS.get(language_of(error.file), ()):
        if found := re.search(pattern, message):
            if standard := found.groupdict().get("standard"):
                # A prompt may well speak of strings, errors or a path, so only a name in backticks is the work's.
                return None if f"`{standard}`" in suite.task.text else ""
            name = found.groupdict().get("name", "")
            # `Mul is not defined` is the work's where the test loads a script that is to define it.
            is_global = "not defined" in message and re.search(r"""(?m)^(import|require\() *["']\.|\beval\(""", text)
            return None if is_global or name not in text or suite.awaits_tests else name
    # Vitest calls the module `default`.
    if found := re.search(r"(?m)^(?:TypeError: )?(?:assert|default)\.(\w+) is not a function", message):
        return "" if f"assert.{found[1]}(" in text else None
    if error.file.endswith(".py") and _is_of_pythons_own(error, suite):
        return ""
    if error.is_in_control and not _NO_NAME.search(message) and is_self_contained(error.file, text, error.line):
        return ""
    return None


def _is_of_pythons_own(error: _Error, suite: TestSuite) -> bool:
    """What lacks the attribute is a standard module, or the test itself."""
    text, message = suite.texts[error.file], error.message
    if found := re.search(r"module '([\w.]+)' has no attribute '(\w+)'", message):
        written = f"{found[1].replace('posixpath', 'path')}.{found[2]}"
        return written in text and _is_standard(found[1], suite)
    if found := re.search(r"cannot import name '\w+' from '([\w.]+)'", message):
        return f"from {found[1]} import" in text and _is_standard(found[1], suite)
    if found := re.search(r"'(\w+)' object has no attribute '(\w+)'", message):
        is_plain = re.search(rf"(?m)^class {found[1]}(\(unittest\.\w*TestCase\))?:", text)
        is_set = re.search(rf"\.{found[2]}\b[^\n(]*=|setattr|(?m:^(?!\s*(async )?def ).*[(,] *self[,)])", text)
        return bool(is_plain and not is_set and f"self.{found[2]}" in text)
    return False


def _is_standard(module: str, suite: TestSuite) -> bool:
    top = module.partition(".")[0]
    paths = [path for path in (*suite.present, *suite.made) if "-packages/" not in path]
    is_projects = any(f"/{path}".endswith(f"/{top}.py") for path in paths) or suite.task.mentions(f"{top}.py")
    return (top in sys.stdlib_module_names or top == "pytest") and not is_projects


def _missing_file(error: _Error, suite: TestSuite) -> str | None:
    """Data that the test reads before it has used the project, which so cannot have been meant to write it."""
    text = suite.texts[error.file]
    named = re.search(r"""directory[:,] (?:open )?'([^']+)'|open (\S+): no such|read `([^`]+)`""", error.message)
    # Rust's error does not say which file.
    named = named or re.search(r'"([^"]+\.\w+)"', "".join(text.split("\n")[error.line - 1 : error.line]))
    if named is None:
        return None
    path = next(filter(None, named.groups()))
    name = posixpath.basename(path)
    if (
        name not in text
        or language_of(name)
        or not is_self_contained(error.file, text, error.line, may_read_files=True)
    ):
        return None
    if any(posixpath.basename(each) == name for each in {*suite.present, *suite.made} - suite.hidden):
        return None
    if any(name in other for file, other in suite.texts.items() if file.endswith("conftest.py")):
        return None
    is_among_tests = is_data(path) or not TEST_FOLDERS.isdisjoint(posixpath.normpath(path).split("/")[-3:])
    is_given = any(posixpath.basename(each) == name for each in suite.hidden)
    # A test that loads no code of the project's is a test of its files.
    tests_code = not suite.modules.isdisjoint(python_imports(text)) or re.search(r"""(from |require\()["']\.""", text)
    if is_given:
        return ""
    return name if (is_among_tests or tests_code) and not suite.task.mentions(name.partition(".")[0]) else None
