"""Mistakes of an evaluation that only show once the agent's work lets the tests get that far."""

import ast
import difflib
import posixpath
import re
import sys

from fairtrial.core.runner_files import PROGRAMS
from fairtrial.grading.imports import python_imports
from fairtrial.grading.parameters import bad_parameters
from fairtrial.grading.reports import Run, file_of
from fairtrial.grading.skips import bound_names, parse
from fairtrial.grading.suite import TestSuite

_TOOLS = re.compile(r"ruff|mypy|flake8|pylint|black|isort|pyright|coverage|eslint|prettier|tsc|biome|golangci-lint")
_LIBRARIES = re.compile(
    r"pytest\w*|mock|hypothesis|freezegun|parameterized|responses|faker|requests|httpx|numpy|pandas|scipy|yaml|bs4"
)
_NOT_FOUND = re.compile(r"(?m)([^\s:]+): (?:command )?not found$|^\S*python[\d.]*: No module named ([\w.]+)$")


def flaw_in(run: Run, suite: TestSuite) -> str | None:
    """Each is borne out by the evaluation's own files, since the agent's code can raise any error that it likes."""
    messages = {name: run.tests[name].message for name in run.named("failed")} | run.broken
    for name, message in messages.items():
        if file_of(name) in suite.texts and (flaw := _flaw_of(file_of(name), message, suite)):
            return f"{file_of(name)} {flaw}"
    # A runner that stops while it loads the tests does not say in which file.
    for problem in run.problems:
        for file in sorted(suite.hidden & suite.texts.keys()):
            if flaw := _flaw_of(file, problem, suite):
                return f"{file} {flaw}"
    for file in sorted(suite.hidden.intersection(map(file_of, run.named("skipped")))):
        if re.search(r"(?m)(^|;)\s*(test|it|describe)\.only\(", suite.texts.get(file, "")):
            return f"{file} has a test marked `only`, so its other tests are skipped."
    return _missing_program(run, suite)


def _flaw_of(file: str, message: str, suite: TestSuite) -> str | None:
    text = suite.texts[file]
    if (name := re.search(r"NameError: name '(\w+)' is not defined", message)) and _is_undefined(name[1], text):
        return f"uses the name {name[1]!r}, which it never defines or imports."
    if name := re.search(r"\b(describe|test|it|expect|vi|jest) is not defined", message):
        if re.search(rf"\b{name[1]}[(.]", text) and not re.search(rf"(import|const)\b[^;=(]*\b{name[1]}\b", text):
            return f"uses {name[1]!r} without importing it, and the runner has no such global."
    if package := _missing_package(file, message, suite):
        return (
            f"imports {package!r}, which the environment does not have and no prompt mentions. Install it in the "
            "environment's setup, or name it in the prompt if it is the agent's to write."
        )
    if file.endswith(".py") and (fault := bad_parameters(text, message)):
        return fault
    if "async def functions are not natively supported" in message and "async def test" in text:
        return "has an async test, and pytest has no plugin that runs it. Install one, such as pytest-asyncio."
    if "import file mismatch" in message:
        twins = [each for each in suite.files if each != file and posixpath.basename(each) == posixpath.basename(file)]
        if twins and f"{posixpath.dirname(file)}/__init__.py" not in suite.present:
            return f"has the same name as {twins[0]}, so pytest cannot import both. Rename one of them."
    if re.search(r"(?is)snapshot.*(mismatched|not written)", message) and re.search(r"Match\w*Snapshot\(", text):
        has_none = not any(path.endswith(f"{posixpath.basename(file)}.snap") for path in suite.present)
        is_stored_elsewhere = re.search(r"InlineSnapshot\(\s*[^\s)]|FileSnapshot", text)
        if has_none and not is_stored_elsewhere:
            return "compares with a snapshot that does not exist. Put its .snap file into files=."
    return None


def _is_undefined(name: str, text: str) -> bool:
    tree = parse(text)
    is_used = any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))
    # `import *` may bring any name, but a test cannot count on the work to import a module for it.
    sources = {name} if name in sys.stdlib_module_names and f"{name}." in text else {name, "*"}
    return is_used and sources.isdisjoint(bound_names(tree)) and not re.search(r"\b(exec|globals)\(", text)


def _missing_package(file: str, message: str, suite: TestSuite) -> str | None:
    text = suite.texts[file]
    if helper := re.search(r"No module named '(tests?\.(\w+))'", message):
        is_absent = not any(f"/{path}".endswith(f"/{helper[2]}.py") for path in (*suite.present, *suite.made))
        return helper[1] if is_absent and helper[2] in text and not suite.task.mentions(helper[2]) else None
    if missing := re.search(r"No module named '(\w+)'", message):
        name, imported = missing[1], python_imports(text)
        # A test that imports nothing else of the project is a test of the missing module.
        is_misspelt = difflib.get_close_matches(name, list(filter(suite.task.mentions, suite.modules)), cutoff=0.85)
        is_third_party = name in imported and bool(
            _LIBRARIES.fullmatch(name) or suite.modules & imported or is_misspelt
        )
        is_known = name in suite.modules or any(f"-packages/{name}" in path for path in suite.present)
    elif missing := re.search(r"""Cannot find (?:module|package) '((?:@\w[\w.-]*/)?\w[\w.-]*)'""", message):
        name = missing[1]
        imported = set(re.findall(r"""(?:from|import|require)[ (]*["']([^"']+)""", text))
        is_third_party = name in imported and any(each.startswith(".") for each in imported)
        is_known = any(posixpath.splitext(path)[0].endswith(f"/{name}") or path == name for path in suite.present)
    else:
        return None
    if is_third_party and not is_known and (not suite.task.mentions(name) or name == "pytest"):
        return name
    return None


def _missing_program(run: Run, suite: TestSuite) -> str | None:
    """In `pytest && ruff check .`, no run without the agent's work gets as far as the second."""
    if not (run.result.exit_code and run.is_whole and run.tests) or run.named("failed"):
        return None
    missing = _NOT_FOUND.search(run.result.stderr[-1000:])
    if missing is None:
        return None
    name = posixpath.basename(missing[1] or missing[2])
    is_run = name in suite.command.programs or name in suite.command.arguments
    was_there = any(posixpath.basename(path) in (name, f"{name}.py") for path in suite.present)
    is_tool = _TOOLS.fullmatch(name) or PROGRAMS.fullmatch(name)
    if not is_run or was_there or (not is_tool and (suite.task.mentions(name) or suite.is_work(name.split(".")[0]))):
        return None
    return f"A part of the command cannot start in the environment: {missing[0]}"
