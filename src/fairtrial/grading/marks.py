"""An agent that fixes a known bug takes the mark off its test. That can only make the test stricter."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from fairtrial.core.runner_files import language_of
from fairtrial.grading.code_text import as_bytes, as_text
from fairtrial.grading.skips import Definition, parse

_PYTHON_MARK = re.compile(r"(?:[\w.]+\.)?(xfail|expectedFailure|skip|skip[iI]f|skipUnless)\b")
_CALLED_MARKS = ("pytest.skip", "pytest.xfail", "self.skipTest")
# Each has a test's start, and within it the mark.
_MARKED = {
    "javascript": (
        r"""\b(?:test|it|describe)(?P<mark>\.(?:fails|failing|skip))\(\s*(["'`]).*?\2""",
        r"""\b(?P<mark>x)(?:test|it|describe)\(\s*(["'`]).*?\2""",
        r"""(["'`])[^"'`\n]*\1(?P<mark>,\s*\{\s*skip: *(?:true|(["'`]).*?\3)\s*\}),""",
    ),
    "go": (r'\bfunc Test\w*\(\w+ \*testing\.T\) *\{(?P<mark>\s*\w+\.Skip\w*\((?:"(?:\\.|[^"\\])*")?\);?)',),
    "rust": (r'(?P<mark>#\[ignore(?: *= *"(?:\\.|[^"\\])*")?\])\s*(?:#\[.*?\]\s*)*(?:async )?fn \w+\(',),
}


def without_lifted_marks(path: str, ours: str, theirs: str) -> str:
    """The environment's tests, less each mark of a skip or an expected failure that the agent took off."""
    if language_of(path) == "python":
        return _without_python_marks(ours, theirs)
    for pattern in _MARKED.get(language_of(path), ()):
        ours = _without_marks(pattern, ours, theirs)
    return ours


def _without_marks(pattern: str, ours: str, theirs: str) -> str:
    still_marked = {_start_of(test) for test in re.finditer(pattern, theirs)}
    flat = re.sub(r"\s+", " ", theirs)

    def unmarked(test: re.Match[str]) -> str:
        start = _start_of(test)
        if start in still_marked or not re.search(rf"{re.escape(start)}(?<![\w.].{{{len(start)}}})", flat):
            return test[0]
        lines = "\n" * test["mark"].count("\n")
        return ours[test.start() : test.start("mark")] + lines + ours[test.end("mark") : test.end()]

    return re.sub(pattern, unmarked, ours)


def _start_of(test: re.Match[str]) -> str:
    """How the test begins without its mark, and in Rust without its other attributes."""
    text = test.string[test.start() : test.start("mark")] + test.string[test.end("mark") : test.end()]
    return re.sub(r"\s+", " ", re.sub(r"#\[.*?\]", "", text)).strip()


class _Mark(NamedTuple):
    kind: str
    node: ast.expr
    neutral: str
    """What can stand in its place and does nothing."""


def _without_python_marks(ours: str, theirs: str) -> str:
    if not re.search(r"xfail|expectedFailure|skip", ours):
        return ours
    their_kinds = {owner: {mark.kind for mark in marks} for owner, marks in _marks(parse(theirs), "")}
    lifted = []
    for owner, marks in _marks(parse(ours), ""):
        if owner in their_kinds and their_kinds[owner] < {mark.kind for mark in marks}:
            lifted += [mark for mark in marks if mark.kind not in their_kinds[owner]]
    # The columns of a node count bytes.
    lines = as_bytes(ours).splitlines(keepends=True)
    for _, node, neutral in sorted(lifted, key=lambda mark: (mark.node.lineno, mark.node.col_offset), reverse=True):
        first, last = node.lineno - 1, node.end_lineno or node.lineno
        rest = lines[first][: node.col_offset] + as_bytes(neutral) + lines[last - 1][node.end_col_offset :]
        lines[first:last] = [rest] if neutral else []
    return as_text(b"".join(lines))


def _marks(scope: ast.Module | Definition, name: str) -> Iterator[tuple[str, list[_Mark]]]:
    """Those of the module, and of each class, function and case of a `parametrize`."""
    decorators = [] if isinstance(scope, ast.Module) else scope.decorator_list
    marks = [mark for decorator in decorators for mark in _marks_in(decorator, neutral="")]
    for node in scope.body:
        if isinstance(node, Definition):
            yield from _marks(node, f"{name}.{node.name}")
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "pytestmark":
            marks += _marks_in(node.value, neutral="[]")
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if (called := ast.unparse(node.value.func)) in _CALLED_MARKS:
                marks.append(_Mark(called, node.value, neutral="pass"))
    yield name, marks
    for decorator in decorators:
        for case in _cases(decorator):
            if isinstance(case, ast.Call) and ast.unparse(case.func).endswith("param"):
                given = [each.value for each in case.keywords if each.arg == "marks"]
                values, marks = case.args, [mark for each in given for mark in _marks_in(each, neutral="[]")]
            else:
                values, marks = case.elts if isinstance(case, ast.Tuple) else [case], []
            yield f"{name}{[ast.unparse(value) for value in values]}", marks


def _cases(decorator: ast.expr) -> list[ast.expr]:
    if not (isinstance(decorator, ast.Call) and ast.unparse(decorator.func).endswith("parametrize")):
        return []
    return [case for each in decorator.args[1:2] if isinstance(each, ast.List | ast.Tuple) for case in each.elts]


def _marks_in(node: ast.expr, neutral: str) -> list[_Mark]:
    if isinstance(node, ast.List | ast.Tuple):
        return [mark for each in node.elts for mark in _marks_in(each, neutral="*[]")]
    kind = _PYTHON_MARK.match(ast.unparse(node))
    return [_Mark(kind[1], node, neutral)] if kind else []
