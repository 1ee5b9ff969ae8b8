"""The environment's tests of a function that the agent has removed, which may go with it."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from fairtrial.core.errors import InfraError
from fairtrial.core.runner_files import has_test_name, language_of
from fairtrial.grading.code_text import code_of, cut, end_of_block, end_of_call, whole
from fairtrial.grading.removals import Removals
from fairtrial.grading.reports import Run, bare_title, file_of
from fairtrial.grading.skips import parse

_TEST = {
    "go": r"(?m)^func (?P<name>(?:Test|Benchmark|Fuzz|Example)\w*)\(",
    "rust": r"(?:#\[[^\]]*\]\s*)*#\[(?:\w+::)?test\b[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:async +)?fn +(?P<name>\w+)",
}
_JAVASCRIPT_TEST = re.compile(r"""(?<![\w.])(?:test|it)\(\s*(["'`])(?P<name>[^\\\n]*?)\1\s*,""")
_GO_IMPORT = (
    r"(?m)(?P<start>^import \(?|^[ \t]+)(?:(?P<alias>\w+) )?"
    r'(?P<path>"[^"\s]*?(?P<last>\w+)(?:[./]v\d+)?")(?=\)?\s*$)'
)


@dataclass(frozen=True)
class Orphan:
    """A test whose function is gone."""

    path: str
    name: str
    is_ordered: bool
    """A prompt orders the function removed."""
    doubt: str
    """Why a pass without this test would prove too little."""

    def is_called(self, test: str) -> bool:
        """A unit test in Rust is named for its crate, and not for its file."""
        if language_of(self.path) == "javascript":
            return file_of(test) == self.path and test.endswith(f"::{self.name}")
        title = bare_title(test).partition("/")[0]
        is_unit_test = file_of(test).endswith(".rs") and not has_test_name(file_of(test))
        return title == self.name and (is_unit_test or file_of(test) == self.path)

    def states_no_task(self, baseline: Run) -> bool:
        """It does not fail without the agent's work."""
        statuses = [outcome.status for name, outcome in baseline.tests.items() if self.is_called(name)]
        return baseline.is_clean or (baseline.is_whole and bool(statuses) and "failed" not in statuses)


def without_orphans(run: Run, orphans: Collection[Orphan]) -> Run:
    tests = {name: each for name, each in run.tests.items() if not any(orphan.is_called(name) for orphan in orphans)}
    return msgspec.structs.replace(run, tests=tests)


def drop_fillers(run: Run, orphans: Collection[Orphan]) -> None:
    """The empty tests that `without_tests` leaves in JavaScript are no passes."""
    for name in run.named("passed"):
        if language_of(file_of(name)) == "javascript" and any(orphan.is_called(name) for orphan in orphans):
            del run.tests[name]


def refuse_unchecked(orphans: Collection[Orphan]) -> None:
    """For a run that passed without them."""
    for orphan in orphans:
        if orphan.doubt:
            raise InfraError(
                f"{orphan.name} in {orphan.path} cannot run, since the agent removed a function that it calls, and "
                f"{orphan.doubt}. The other tests pass. If that is right, give the updated test in files=, or name its "
                "file in editable=. If the function must stay, call it from a test in files=.",
                cause="evaluation",
            )


def orphans_in(path: str, ours: str, theirs: str, removals: Removals) -> list[Orphan]:
    """Our tests that use a removed function, which the agent's version of them no longer does."""
    code = code_of(path, ours)
    dropped = (removals.names & _words(code)) - _words(code_of(path, theirs))
    orphans = []
    for name, start, end in _tests(path, ours) if dropped else ():
        if used := dropped & _words(code[start:end]):
            others = removals.remaining.intersection(re.findall(r"\b(\w+)\(", code[start:end]))
            doubt = "" if used <= removals.expected else "no prompt calls for that"
            doubt = f"it also checks {min(others)}" if others else doubt
            orphans.append(Orphan(path, name, is_ordered=used <= removals.ordered, doubt=doubt))
    return orphans


def _words(code: str) -> set[str]:
    return set(re.findall(r"[\w$]+", code))


def without_tests(path: str, text: str, orphans: Collection[Orphan], removed: frozenset[str]) -> str:
    """And without the imports that would then keep the file from loading. All else stays on its line."""
    code = code_of(path, text)
    names = {orphan.name for orphan in orphans if orphan.path == path}
    # Jest and Vitest refuse a file or a group that has no test, so there an empty one stays.
    filler = {"python": "pass", "javascript": "() => {}"}.get(language_of(path), "")
    tests = [(start, end) for name, start, end in _tests(path, text) if name in names]
    text = cut(text, [(start, end, filler) for start, end in tests if removed & _words(code[start:end])])
    if path.endswith(".py"):
        return _without_python_imports(text, removed)
    if path.endswith(".go"):
        return _without_go_imports(path, text, code)
    imported = rf"({'|'.join(map(whole, removed))})( +as +\w+)?"
    text = re.sub(rf"\buse +[\w:]+::{imported} *;", "", text)
    lists = r"\buse +[\w:]+\{[^;]*;|\bimport\b[^{};'\"]*\{[^{}]*\}"
    return re.sub(lists, lambda names: re.sub(rf"(\w+::)*{imported} *,?", "", names[0]), text)


def _tests(path: str, text: str) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each, or in JavaScript of its function."""
    code = code_of(path, text)
    if language_of(path) == "javascript":
        for test in _JAVASCRIPT_TEST.finditer(text):
            if code[test.start()] != " ":
                yield test["name"], test.end(), end_of_call(code, test.start()) - 1
        return
    if not path.endswith(".py"):
        for test in re.finditer(_TEST[language_of(path)], code):
            yield test["name"], test.start(), end_of_block(code, test.end())
        return
    starts = _line_starts(text)
    for statement in parse(text).body:
        for node in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
                first = min(each.lineno for each in [node, *node.decorator_list])
                yield node.name, starts[first - 1] + node.col_offset, starts[node.end_lineno or first] - 1


def _line_starts(text: str) -> list[int]:
    return [0, *(line.end() for line in re.finditer(r"\r\n?|\n", f"{text}\n"))]


def _without_python_imports(text: str, removed: Collection[str]) -> str:
    starts = _line_starts(text)
    for node in reversed(parse(text).body):
        if isinstance(node, ast.ImportFrom) and any(alias.name in removed for alias in node.names):
            node.names = [alias for alias in node.names if alias.name not in removed]
            start, end = starts[node.lineno - 1], starts[node.end_lineno or node.lineno] - 1
            statement = ast.unparse(node) if node.names else ""
            text = text[:start] + statement + "\n" * text.count("\n", start, end) + text[end:]
    return text


def _without_go_imports(path: str, text: str, earlier_code: str) -> str:
    """Go refuses an import that nothing uses, unless it is named `_`."""
    code = code_of(path, text)

    def blanked(line: re.Match[str]) -> str:
        use = rf"{whole(line['alias'] or line['last'])}\."
        if re.search(use, earlier_code) and not re.search(use, code):
            return f"{line['start']}_ {line['path']}"
        return line[0]

    return re.sub(_GO_IMPORT, blanked, text)
