"""The host's files that a module will grade with, read from its source. A body names them only once it runs."""

import ast
import glob
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.answers import existing

_DEEPEST = 8
_MOST_VALUES = 1000
_SAME_PATH = ("resolve", "absolute", "read_text", "read_bytes")


class _Value(NamedTuple):
    pattern: str
    """A glob, with a star for what only the running body knows."""
    is_path: bool


_UNKNOWN = _Value("*", is_path=False)


class NamedPaths:
    def __init__(self, file: Path, source: bytes, variables: Mapping[str, object]) -> None:
        self._folder, self._variables = file.parent, variables
        self._tree = ast.parse(source)

    def in_test_runs(self) -> Iterator[Path]:
        for scope in self._functions():
            for call in _calls(scope, "run_tests"):
                for files in _arguments(call, 1, "files"):
                    yield from self._existing([each for each in self._values(files, scope) if each.is_path])

    def copied_after_turns(self) -> Iterator[Path]:
        for scope in self._functions():
            last_turn = max((call.lineno for call in _calls(scope, "send")), default=None)
            for call in _calls(scope, "upload", "write_file"):
                if last_turn is None or call.lineno <= last_turn:
                    continue
                if _name(call) == "upload":
                    for source in _arguments(call, 0, "source"):
                        yield from self._existing(self._values(source, scope))
                else:
                    for content in _arguments(call, 1, "content"):
                        yield from self._existing([each for each in self._values(content, scope) if each.is_path])

    def _functions(self) -> list[ast.AST]:
        return [node for node in ast.walk(self._tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]

    def _existing(self, values: list[_Value]) -> Iterator[Path]:
        for value in values:
            yield from existing(value.pattern, self._folder)

    def _values(self, node: ast.expr, scope: ast.AST, depth: int = 0) -> list[_Value]:
        """All that an expression may be, or hold."""

        def of(*nodes: ast.expr) -> list[_Value]:
            return [value for each in nodes for value in self._values(each, scope, depth + 1)]

        if depth > _DEEPEST:
            return [_UNKNOWN]
        match node:
            case ast.Constant():
                return _known(node.value)
            case ast.Name():
                if bound := _bindings(node.id, scope):
                    return of(*bound)
                return _known(self._variables.get(node.id))
            case ast.Dict():
                return of(*node.values)
            case ast.List() | ast.Tuple():
                return of(*node.elts)
            case ast.DictComp() | ast.FormattedValue():
                return of(node.value)
            case ast.IfExp():
                return of(node.body, node.orelse)
            case ast.BinOp(op=ast.BitOr()):
                return of(node.left, node.right)
            case ast.BinOp(op=ast.Div()):
                return _joined([of(node.left), of(node.right)], "/", is_path=True)
            case ast.BinOp(op=ast.Add()):
                return _joined([of(node.left), of(node.right)], "", is_path=False)
            case ast.JoinedStr():
                return _joined(list(map(of, node.values)), "", is_path=False)
            case ast.Attribute(attr="parent"):
                return _parents(of(node.value), 1)
            case ast.Subscript(value=ast.Attribute(attr="parents", value=path), slice=ast.Constant(value=int(n))):
                return _parents(of(path), n + 1)
            case ast.Attribute(value=ast.Name(id=name)) if hasattr(self._variables.get(name), "__file__"):
                return _known(getattr(self._variables[name], node.attr, None))
            case ast.Call() if _name(node) == "Path" and node.args:
                return _joined(list(map(of, node.args)), "/", is_path=True)
            case ast.Call(func=ast.Attribute(attr="joinpath", value=path)):
                return _joined(list(map(of, [path, *node.args])), "/", is_path=True)
            case ast.Call(func=ast.Attribute(attr=method, value=path)) if method in _SAME_PATH:
                return of(path)
        return [_UNKNOWN]


def _known(value: object) -> list[_Value]:
    if isinstance(value, dict):
        return [each for item in value.values() if isinstance(item, Path) for each in _known(item)] or [_UNKNOWN]
    if isinstance(value, Path | str) and len(str(value)) < 4096 and "\0" not in str(value):
        return [_Value(glob.escape(str(value)), isinstance(value, Path))]
    return [_UNKNOWN]


def _joined(parts: list[list[_Value]], separator: str, is_path: bool) -> list[_Value]:
    patterns = [""]
    for values in parts:
        if separator:
            patterns = [os.path.join(start, value.pattern) for start in patterns for value in values]
        else:
            patterns = [start + value.pattern for start in patterns for value in values]
        del patterns[_MOST_VALUES:]
    return [_Value(pattern, is_path) for pattern in patterns]


def _parents(values: list[_Value], levels: int) -> list[_Value]:
    return [_Value(os.path.normpath(value.pattern + "/.." * levels), is_path=True) for value in values]


def _bindings(name: str, scope: ast.AST) -> list[ast.expr]:
    """What a function gives one of its own variables. An argument with no default could be anything."""
    bound: list[ast.expr] = []
    for node in ast.walk(scope):
        match node:
            case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)):
                if target == name and node.value:
                    bound.append(node.value)
            case ast.For(target=ast.Name(id=target)) | ast.comprehension(target=ast.Name(id=target)):
                if target == name:
                    bound.append(node.iter)
            case ast.arg(arg=target) if target == name:
                bound.append(ast.Constant(None))
            case ast.arguments():
                defaults = zip(reversed(node.args), reversed(node.defaults), strict=False)
                bound += [default for argument, default in defaults if argument.arg == name]
    return bound


def _calls(scope: ast.AST, *names: str) -> list[ast.Call]:
    return [node for node in ast.walk(scope) if isinstance(node, ast.Call) and _name(node) in names]


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _arguments(call: ast.Call, position: int, name: str) -> list[ast.expr]:
    return [*call.args[position : position + 1], *(each.value for each in call.keywords if each.arg == name)]
