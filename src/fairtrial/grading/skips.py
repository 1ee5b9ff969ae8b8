"""Why a test was skipped, as far as the text of its file says."""

import ast
import re
from collections.abc import Callable, Iterator

from fairtrial.core.runner_files import language_of

_LOOKS_FOR = {"hasattr", "getattr", "importorskip", "find_spec", "import_module", "exists", "isfile", "isdir", "Path"}
_MARKS = {"skip", "expectedFailure"}
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Skips:
    """Of one file. `is_work` says whether a module or a path is the agent's to work on."""

    def __init__(self, path: str, text: str, is_work: Callable[[str], bool]) -> None:
        self._language, self._text, self._is_work = language_of(path), text, is_work
        self._tree = parse(text if self._language == "python" else "")

    def is_unconditional(self, name: str) -> bool:
        titles = _titles(name)
        if self._language == "python":
            return any(_called(mark) in _MARKS for mark in self._decorators(name))
        if self._language == "javascript":
            marked = r"""(\.(skip|todo|fails|failing)|\bx(it|test|describe))\(\s*["'`]{0}["'`]"""
            marked += r"""|["'`]{0}["'`],\s*\{{\s*skip: *true"""
            return any(re.search(marked.format(re.escape(title)), self._text) for title in titles)
        last = re.escape(titles[-1]) if titles else ""
        marked = rf"#\[ignore[^\n]*\s*(#.*\s*)*fn {last}\(|func {last}\([^{{]*\{{\s*\w+\.Skip"
        return re.search(marked, self._text) is not None

    def is_marked(self, name: str) -> bool:
        """As skipped or as an expected failure, under no condition."""
        marks = self._decorators(name)
        for node in self._tree.body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "pytestmark":
                marks += node.value.elts if isinstance(node.value, ast.List) else [node.value]
        return any(map(_always_applies, marks)) or self.is_unconditional(name)

    def count_marked_cases(self, name: str) -> int:
        """In the `parametrize` of this test's function."""
        parts = [part for decorator in self._decorators(name) for part in ast.walk(decorator)]
        given = [part.value for part in parts if isinstance(part, ast.keyword) and part.arg == "marks"]
        return sum(any(map(_always_applies, each.elts if isinstance(each, ast.List) else [each])) for each in given)

    def awaits_work(self, name: str, reason: str) -> bool:
        """The test looks for something of the agent's, and is skipped where that is missing."""
        if self._language == "javascript":
            return self._has_imported_condition(_titles(name))
        if missing := re.search(r"could not import '(\w+)", reason):
            return self._is_work(missing[1])
        if "got empty parameter set" in reason:
            marks = self._decorators(name)
            return any(map(self._names_work, self._expanded(marks)))
        return any(map(self._looks_for_work, self._expanded(list(self._conditions(_titles(name))))))

    def may_depend_on_work(self, name: str) -> bool:
        if self._language != "python":
            return not self.is_unconditional(name)
        return any(map(self._names_work, self._expanded(list(self._conditions(_titles(name))))))

    def _has_imported_condition(self, titles: list[str]) -> bool:
        bindings = re.findall(r"""(?:import|const|let|var)\b([^;=\n]*?)(?:from\s*|=\s*require\()["']\.""", self._text)
        names = set(re.findall(r"[\w$]+", " ".join(bindings))) - {"as"}
        for title in titles:
            quoted = rf"""["'`]{re.escape(title)}["'`]"""
            condition = re.search(rf"(?:skipIf|runIf)\((.*)\)\(\s*{quoted}|{quoted},\s*\{{\s*skip:([^}}]*)", self._text)
            if condition and not names.isdisjoint(re.findall(r"[\w$]+", condition[1] or condition[2] or "")):
                return True
        return False

    def _decorators(self, name: str) -> list[ast.expr]:
        """Of the test and its classes."""
        return [mark for each in self._definitions(_titles(name)) for mark in each.decorator_list]

    def _definitions(self, titles: list[str]) -> Iterator[Definition]:
        body = self._tree.body
        for title in titles:
            for node in body:
                if isinstance(node, Definition) and node.name == title.partition("[")[0]:
                    yield node
                    body = node.body
                    break

    def _conditions(self, titles: list[str]) -> Iterator[ast.AST]:
        """What decides on a skip in the test, its class, their set-up and the module."""
        statements = [node for node in self._tree.body if not isinstance(node, Definition)]
        for definition in self._definitions(titles):
            yield from (mark for mark in definition.decorator_list if _called(mark) != "parametrize")
            for node in definition.body:
                if not isinstance(node, Definition) or node.name.lower().startswith("setup"):
                    statements.append(node)
        for statement in statements:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "pytestmark":
                yield statement.value
            for part in ast.walk(statement):
                if isinstance(part, ast.If | ast.Try) and re.search(r"(?i)\b(skip|skiptest)\b", ast.unparse(part)):
                    yield part.test if isinstance(part, ast.If) else part

    def _expanded(self, nodes: list[ast.AST] | list[ast.expr]) -> list[ast.AST]:
        """All their parts, and those of the module's statements that set the names in them."""
        parts = [part for node in nodes for part in ast.walk(node)]
        statements = [node for node in self._tree.body if isinstance(node, ast.Assign | ast.Try)]
        while True:
            used = {part.id for part in parts if isinstance(part, ast.Name)}
            found = [node for node in statements if not used.isdisjoint(bound_names(node))]
            if not found:
                return parts
            statements = [node for node in statements if node not in found]
            parts += [part for node in found for part in ast.walk(node)]

    def _looks_for_work(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Try):
            return any(self._imported_work(statement) for statement in node.body)
        if not (isinstance(node, ast.Call) and _called(node) in _LOOKS_FOR and node.args):
            return False
        sought = node.args[0]
        if isinstance(sought, ast.Constant) and isinstance(sought.value, str):
            is_module = _called(node) in ("importorskip", "find_spec", "import_module")
            return self._is_work(sought.value.partition(".")[0] if is_module else sought.value)
        return any(map(self._names_work, ast.walk(sought)))

    def _names_work(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in self._imported_work(self._tree)

    def _imported_work(self, tree: ast.AST) -> set[str]:
        names = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    module = getattr(node, "module", None) or alias.name
                    if getattr(node, "level", 0) or self._is_work(module.partition(".")[0]):
                        names |= bound_names(alias)
        return names


def parse(text: str) -> ast.Module:
    """Empty for what this Python cannot read."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def bound_names(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, Definition | ast.ExceptHandler) and node.name:
            names.add(node.name)
    return names


def _always_applies(mark: ast.expr) -> bool:
    has_condition = re.match(r"[\w.]+\((?!\w+=|\))|.*condition=", ast.unparse(mark))
    return _called(mark) == "skip" or (_called(mark) == "xfail" and not has_condition)


def _titles(name: str) -> list[str]:
    return name.split("::")[1:]


def _called(node: ast.expr) -> str:
    function = node.func if isinstance(node, ast.Call) else node
    return ast.unparse(function).rpartition(".")[2]
