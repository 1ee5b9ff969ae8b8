"""The user's Python modules that are loaded, and what each imports."""

import ast
import importlib.util
import re
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from fairtrial.core.callers import is_users
from fairtrial.core.trees import digest
from fairtrial.frontends.base import sources
from fairtrial.frontends.python.slices import Outline
from fairtrial.frontends.python.syntax import first_line

_IMPORTS_BY_NAME = re.compile(rb"import_module|__import__|pkgutil|entry_points|sys\.modules")
Import = ast.Import | ast.ImportFrom


def users_modules() -> dict[str, ModuleType]:
    """By path."""
    files = ((_file_of(module), module) for module in list(sys.modules.values()))
    return {file: module for file, module in files if file.endswith(".py") and is_users(file)}


def _file_of(module: object) -> str:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def loaded_files() -> dict[str, "PythonFile"]:
    files = {}
    for path, module in users_modules().items():
        if module.__name__ != "__main__":
            with suppress(OSError):
                files[path] = PythonFile(module, sources[path] if path in sources else Path(path).read_bytes())
    return files


class PythonFile:
    def __init__(self, module: ModuleType, source: bytes) -> None:
        self.module, self.source = module, source

    @property
    def has_experiment(self) -> bool:
        return "experiment" in vars(self.module)

    @property
    def may_import_any(self) -> bool:
        return _IMPORTS_BY_NAME.search(self.source) is not None

    def outline(self, body_lines: Collection[int]) -> Outline:
        return Outline(self.source, body_lines)

    def imports(self, only: Iterable[Import] | None = None) -> set[str]:
        if only is None:
            only = (node for node in ast.walk(ast.parse(self.source)) if isinstance(node, Import))
        names = []
        for node in only:
            start = ""
            if isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    written = "." * node.level + (node.module or "")
                    start = importlib.util.resolve_name(written, self.module.__package__) + "."
            names += [start + alias.name for alias in node.names]
        files = set()
        for name in names:
            while name:
                files.add(_file_of(sys.modules.get(name)))
                name = name.rpartition(".")[0]
        return files - {""}

    def text_outside_bodies(self, body_lines: Collection[int]) -> bytes:
        lines = self.source.splitlines()
        for node in ast.walk(ast.parse(self.source)) if body_lines else ():
            if isinstance(node, ast.AsyncFunctionDef) and first_line(node) in body_lines:
                lines[node.lineno : node.end_lineno] = [b""] * len(lines[node.lineno : node.end_lineno])
        return b"\n".join(lines)


def code_digest(source: bytes) -> str:
    try:
        return digest(ast.dump(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return digest(source)
