"""The environment's tests of a private function that the agent has removed, which may go with it."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from fairtrial.core.runner_files import has_test_name, language_of
from fairtrial.grading.code_text import blank, code_of, end_of_block, whole
from fairtrial.grading.reports import Run, file_of
from fairtrial.grading.skips import parse

_FUNCTION = r"\b(?:def|fn|func(?: *\([^()]*\))?) +(\w+)"
_PRIVATE = {
    "python": r"\bdef (_(?!\w*__\()\w+)",
    "go": r"(?m)^func(?: *\([^()]*\))? +(?!main\b|init\b)([a-z_]\w*)",
    "rust": r"(?m)(?:^|[{};\]])[ \t]*(?:pub\([^()]*\) +)?(?:(?:const|async|unsafe) +)*fn +(?!main\b)(\w+)",
}
_TEST = {
    "go": r"(?m)^func (?P<name>(?:Test|Benchmark|Fuzz|Example)\w*)\(",
    "rust": r"(?:#\[[^\]]*\]\s*)*#\[(?:\w+::)?test\b[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:async +)?fn +(?P<name>\w+)",
}
_GO_IMPORT = (
    r"(?m)(?P<start>^import \(?|^[ \t]+)(?:(?P<alias>\w+) )?"
    r'(?P<path>"[^"\s]*?(?P<last>\w+)(?:[./]v\d+)?")(?=\)?\s*$)'
)


@dataclass(frozen=True)
class Orphan:
    """A test whose function is gone."""

    path: str
    name: str

    def is_called(self, test: str) -> bool:
        """A unit test in Rust is named for its crate, and not for its file."""
        title = re.split(r"[\[/]", test.partition("[")[0].rpartition("::")[2])[0]
        is_unit_test = file_of(test).endswith(".rs") and not has_test_name(file_of(test))
        return title == self.name and (is_unit_test or file_of(test) == self.path)

    def states_no_task(self, baseline: Run) -> bool:
        """It does not fail without the agent's work."""
        statuses = [outcome.status for name, outcome in baseline.tests.items() if self.is_called(name)]
        return baseline.is_clean or (baseline.is_whole and bool(statuses) and "failed" not in statuses)


def without_orphans(run: Run, orphans: Collection[Orphan]) -> Run:
    tests = {name: each for name, each in run.tests.items() if not any(orphan.is_called(name) for orphan in orphans)}
    return msgspec.structs.replace(run, tests=tests)


def removed_functions(before: dict[str, str], after: dict[str, str]) -> set[str]:
    """The private ones. `before` and `after` hold the project's changed sources by path."""
    names = set()
    for path, text in before.items():
        if pattern := _PRIVATE.get(language_of(path)):
            names.update(re.findall(pattern, _without_traits(path, code_of(path, text))))
    for path, text in after.items():
        names.difference_update(re.findall(_FUNCTION, code_of(path, text)))
    return names


def _without_traits(path: str, code: str) -> str:
    """Their functions are public without a `pub`."""
    if path.endswith(".rs"):
        for trait in re.finditer(r"(?m)^[ \t]*(?:unsafe )?impl\b[^{;]*\bfor\b|\btrait \w", code):
            code = _cut(code, trait.start(), end_of_block(code, trait.start()))
    return code


def orphans_in(path: str, ours: str, theirs: str, removed: Collection[str]) -> list[Orphan]:
    """Our tests that use a removed function, which the agent's version of them no longer does."""
    if language_of(path) not in _PRIVATE:
        return []
    code, their_code = code_of(path, ours), code_of(path, theirs)
    dropped = [whole(name) for name in removed if name in code and not re.search(whole(name), their_code)]
    if not dropped:
        return []
    uses = re.compile("|".join(dropped))
    return [Orphan(path, name) for name, start, end in _tests(path, ours) if uses.search(code[start:end])]


def without_tests(path: str, text: str, orphans: Collection[Orphan], removed: Collection[str]) -> str:
    """And without the imports that would then keep the file from loading. All else stays on its line."""
    code = code_of(path, text)
    uses = re.compile("|".join(map(whole, removed)))
    for name, start, end in reversed(list(_tests(path, text))):
        if Orphan(path, name) in orphans and uses.search(code[start:end]):
            text = _cut(text, start, end, "pass" if path.endswith(".py") else "")
    if path.endswith(".py"):
        return _without_python_imports(text, removed)
    if path.endswith(".go"):
        return _without_go_imports(path, text, code)
    imported = rf"({uses.pattern})( +as +\w+)?"
    text = re.sub(rf"\buse +[\w:]+::{imported} *;", "", text)
    return re.sub(r"\buse +[\w:]+\{[^;]*;", lambda use: re.sub(rf"(\w+::)*{imported} *,?", "", use[0]), text)


def _tests(path: str, text: str) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each."""
    if not path.endswith(".py"):
        code = code_of(path, text)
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


def _cut(text: str, start: int, end: int, filler: str = "") -> str:
    return text[:start] + filler + blank(text[start + len(filler) : end]) + text[end:]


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
