"""An agent that fixes a known bug takes the mark off its test. That can only make the test stricter."""

import ast
import re
from collections.abc import Iterator

from fairtrial.core.runner_files import language_of
from fairtrial.grading.code_text import blank
from fairtrial.grading.skips import parse

_PYTHON_MARK = re.compile(r"(?:[\w.]+\.)?(xfail|expectedFailure|skip|skip[iI]f|skipUnless)\b")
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
        return _without_decorators(ours, theirs)
    for pattern in _MARKED.get(language_of(path), ()):
        still_marked = {_start_of(test) for test in re.finditer(pattern, theirs)}
        for test in reversed(list(re.finditer(pattern, ours))):
            start = _start_of(test)
            if start not in still_marked and re.search(rf"(?<![\w.]){re.escape(start)}", re.sub(r"\s+", " ", theirs)):
                lines = blank(test["mark"]).replace(" ", "")
                ours = ours[: test.start("mark")] + lines + ours[test.end("mark") :]
    return ours


def _start_of(test: re.Match[str]) -> str:
    """How the test begins without its mark, and in Rust without its other attributes."""
    text = test.string[test.start() : test.start("mark")] + test.string[test.end("mark") : test.end()]
    return re.sub(r"\s+", " ", re.sub(r"#\[.*?\]", "", text)).strip()


def _without_decorators(ours: str, theirs: str) -> str:
    if not re.search(r"xfail|expectedFailure|skip", ours):
        return ours
    their_marks = dict(_marks(parse(theirs).body))
    lifted: set[int] = set()
    for name, marks in _marks(parse(ours).body):
        if name in their_marks and their_marks[name].keys() < marks.keys():
            for kind in marks.keys() - their_marks[name].keys():
                lifted.update(marks[kind])
    lines = re.findall(r"[^\n]*\n|[^\n]+", ours)
    return "".join(line for number, line in enumerate(lines, 1) if number not in lifted)


def _marks(body: list[ast.stmt], within: str = "") -> Iterator[tuple[str, dict[str, list[int]]]]:
    """Of each function and class, the lines of each kind of mark."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            name = f"{within}.{node.name}"
            marks: dict[str, list[int]] = {}
            for mark in node.decorator_list:
                if kind := _PYTHON_MARK.match(ast.unparse(mark)):
                    marks.setdefault(kind[1], []).extend(range(mark.lineno, (mark.end_lineno or mark.lineno) + 1))
            yield name, marks
            yield from _marks(node.body, name)
