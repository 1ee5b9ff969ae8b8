"""The paths that code, settings and scripts spell out, and that may lead out of the project. All are made absolute."""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from fairtrial.core.secrets import looks_secret
from fairtrial.reuse.variables import is_of_the_machine, may_be_meant_by

_PATH = r"((?:\.\./|~/|/[\w.-]+/)[\w./ @+-]{1,300}?)"
_VALUE = re.compile(rf"(?:\w+:///)?{_PATH}")
_VALUE_IN_TEXT = re.compile(rf"""(?:["'`]|[=:] *)(?:\w+:///)?{_PATH}(?:["'`]|\s*$)""", re.M)
_WORD_IN_TEXT = re.compile(rf"""(?<![\w/.:]){_PATH}(?![\w./@+-])""")


def _absolute(path: str, *folders: str) -> Iterator[str]:
    return (os.path.abspath(os.path.join(folder, os.path.expanduser(path))) for folder in folders)


def _in_value(value: str, *folders: str) -> Iterator[str]:
    if match := _VALUE.fullmatch(value):
        yield from _absolute(match[1], *folders)


def in_python(source: bytes, file: str, root: Path) -> Iterator[str]:
    """Its strings that are paths. A name that it joins to some folder may be that of the project's neighbour."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source)):
            if text := _text_of(node):
                yield from _in_value(text, ".", os.path.dirname(file))
            elif (name := _joined_name(node)) and os.path.exists(neighbour := os.path.join(root.parent, name)):
                yield os.path.normpath(neighbour)


def _text_of(node: ast.AST) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _joined_name(node: ast.AST) -> str:
    """The first in `folder / "a" / "b"`, or in `os.path.join(folder, "..", "a", "b")`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        follows_a_name = isinstance(node.left, ast.BinOp) and _text_of(node.left.right) not in ("", "..")
        return "" if follows_a_name else _text_of(node.right)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "join":
        return next((name for name in map(_text_of, node.args[1:]) if name != ".."), "")
    return ""


def in_module(module: object) -> Iterator[str]:
    """Its paths and strings, with those in its dicts and in objects of its own classes, such as its settings."""
    for name, value in list(vars(module).items()):
        if name.startswith("__"):
            continue
        if type(value) is dict:
            values = list(value.values())
        elif type(value).__module__ == getattr(module, "__name__", None):
            values = list(getattr(value, "__dict__", {}).values())
        else:
            values = [value]
        for each in values:
            if issubclass(type(each), str | PurePath):
                yield from _in_value(str(each), ".")


def in_variables(variables: Mapping[str, str], code: str) -> Iterator[str]:
    for name, value in variables.items():
        is_a_setting = "/" in value and not is_of_the_machine(name) and not looks_secret(name)
        if is_a_setting and may_be_meant_by(code, name):
            yield from _in_value(value, ".")


def in_settings(text: str, file: str) -> Iterator[str]:
    for path in _VALUE_IN_TEXT.findall(text):
        yield from _absolute(path, ".", os.path.dirname(file))


def in_script(text: str, working_folder: str) -> Iterator[str]:
    """A path among other words counts only if it is a file, since prose names many folders."""
    for path in _VALUE_IN_TEXT.findall(text):
        yield from _absolute(path, working_folder)
    for path in _WORD_IN_TEXT.findall(text):
        yield from filter(os.path.isfile, _absolute(path, working_folder))


def beside_script(text: str, script: str) -> list[str]:
    """What it names of the files and folders in its own folder, such as its modules."""
    folder, words = os.path.dirname(script), set(re.findall(r"[\w-]+", text))
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder) if Path(name).stem in words]
    return []
