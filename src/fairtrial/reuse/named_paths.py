"""The paths that code, settings and scripts spell out, and that may lead out of the project. All are made absolute."""

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from fairtrial.core.secrets import looks_secret
from fairtrial.reuse.variables import is_of_the_machine, may_be_meant_by

_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})")
_START = r"(?:\.\./|\.cache(?![\w.-])|~/|\$HOME/|\$\{HOME\}/|/\w[\w.-]*/)"
_WHOLE = re.compile(rf"(?:\w+:///)?({_START}[\w./ @+*?{{}}-]{{0,300}})")
_AMONG_WORDS = re.compile(rf"(?:(?<![\w/.:])|(?<=[)}}]/)|(?<=:///))({_START}[\w./@+*?{{}}-]{{0,300}})")
_VARYING_PART = re.compile(r"[^/]*[*?{].*")
_FINDS_THE_HOME = re.compile(rb"\bhome\(\)|expanduser|\bHOME\b")


def _absolute(path: str, folders: Sequence[str]) -> Iterator[str]:
    """Of a pattern, the folder in which it matches."""
    fixed = os.path.expanduser(_VARYING_PART.sub("", _HOME.sub("~", path)))
    return (os.path.abspath(os.path.join(folder, fixed)) for folder in folders)


def in_text(text: str, *folders: str) -> Iterator[str]:
    """Such as a shell line, a query or settings. A relative path may start at any of the folders."""
    if whole := _WHOLE.fullmatch(text):
        yield from _absolute(whole[1], folders)
    for path in _AMONG_WORDS.findall(text):
        yield from _absolute(path.rstrip("."), folders)


def in_python(source: bytes, file: str, root: Path) -> Iterator[str]:
    """In its strings, but for docstrings. A name that it joins to some folder may lie beside the project."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    folders = [root.parent, Path.home()] if _FINDS_THE_HOME.search(source) else [root.parent]
    for node in nodes:
        if name := _joined_name(node):
            yield from filter(os.path.exists, (os.path.normpath(folder / name) for folder in folders))
        elif node not in docstrings:
            yield from in_text(_text_of(node), ".", os.path.dirname(file))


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
            if issubclass(type(each), str | PurePath) and (whole := _WHOLE.fullmatch(str(each))):
                yield from _absolute(whole[1], ["."])


def in_variables(variables: Mapping[str, str], code: str) -> Iterator[str]:
    for name, value in variables.items():
        is_a_setting = "/" in value and not is_of_the_machine(name) and not looks_secret(name)
        if is_a_setting and may_be_meant_by(code, name):
            yield from in_text(value, ".")


def after_going_up(script: str, root: Path) -> Iterator[str]:
    """One that changes to a folder above may then name the project's neighbours as its own."""
    if ".." in script:
        yield from filter(os.path.isdir, (str(root.parent / name) for name in re.findall(r"(\w[\w.-]*)/", script)))


def beside_script(text: str, script: str) -> list[str]:
    """What it names of the files and folders in its own folder, such as its modules."""
    folder, words = os.path.dirname(script), set(re.findall(r"[\w-]+", text))
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder) if Path(name).stem in words]
    return []
