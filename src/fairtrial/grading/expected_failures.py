"""An agent that fixes a known bug takes the mark off its test. That can only make the test stricter."""

import ast
import re
from collections.abc import Iterator

from fairtrial.core.runner_files import language_of
from fairtrial.grading.skips import parse

_PYTHON_MARK = re.compile(r"([\w.]+\.)?(xfail|expectedFailure)\b")
_JAVASCRIPT_MARK = re.compile(rb"""\b(test|it)\.(?:fails|failing)(\(\s*(["'`]).*?\3)""")


def without_lifted_marks(path: str, ours: bytes, theirs: bytes) -> bytes:
    """The environment's test file, less each mark of an expected failure that the agent took off."""
    if language_of(path) == "javascript":
        return _JAVASCRIPT_MARK.sub(lambda mark: mark[1] + mark[2] if mark[1] + mark[2] in theirs else mark[0], ours)
    if language_of(path) != "python" or not re.search(rb"xfail|expectedFailure", ours):
        return ours
    their_marks = dict(_marks(parse(theirs.decode(errors="replace")).body))
    lifted: set[int] = set()
    for name, marks in _marks(parse(ours.decode(errors="replace")).body):
        if their_marks.get(name) == []:
            for mark in marks:
                lifted.update(range(mark.lineno, (mark.end_lineno or mark.lineno) + 1))
    return b"".join(line for number, line in enumerate(ours.splitlines(keepends=True), 1) if number not in lifted)


def _marks(body: list[ast.stmt], within: str = "") -> Iterator[tuple[str, list[ast.expr]]]:
    """Of each function and class."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            name = f"{within}.{node.name}"
            yield name, [mark for mark in node.decorator_list if _PYTHON_MARK.match(ast.unparse(mark))]
            yield from _marks(node.body, name)
