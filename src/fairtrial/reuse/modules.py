"""The user's modules that are loaded: their digests, and which of them lead to which."""

import ast
import importlib.util
import re
import sys
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import ModuleType

from fairtrial.core.callers import is_users
from fairtrial.core.trees import digest
from fairtrial.planning import importing
from fairtrial.planning.plan import Plan
from fairtrial.planning.root import CONFIG
from fairtrial.records.sittings import Module
from fairtrial.reuse.files import Files
from fairtrial.reuse.slices import Outline
from fairtrial.reuse.syntax import first_line

_IMPORTS_BY_NAME = re.compile(rb"import_module|__import__|pkgutil|entry_points|sys\.modules")
Import = ast.Import | ast.ImportFrom


class Modules:
    def __init__(self, plan: Plan, files: Files) -> None:
        self._files = files
        self.objects: dict[str, ModuleType] = {}
        self.sources: dict[str, bytes] = {}
        """Both are by the file's name."""
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.endswith(".py") and is_users(file) and module.__name__ != "__main__":
                with suppress(OSError):
                    source = importing.sources.get(file)
                    self.sources[files.name_of(file)] = Path(file).read_bytes() if source is None else source
                    self.objects[files.name_of(file)] = module
        self._body_lines: dict[str, set[int]] = {}
        for evaluation in plan.declared:
            file, line = self.place_of(evaluation.body)
            self._body_lines.setdefault(file, set()).add(line)
        declaring = {CONFIG, *(each.file for each in plan.declared if each.file.endswith(".eval.py"))}
        declaring |= {name for name, module in self.objects.items() if _is_experiment(name, module)}
        self.declaring = declaring & self.sources.keys()
        """The files that are cut into slices."""
        self._outlines: dict[str, Outline] = {}
        self._imports: dict[str, set[str]] = {}

    def place_of(self, function: object) -> tuple[str, int]:
        while hasattr(function, "__wrapped__") or hasattr(function, "func"):
            function = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        code = getattr(function, "__code__", None)
        return (self._files.name_of(code.co_filename), code.co_firstlineno) if code else ("", 0)

    def outline(self, name: str) -> Outline:
        if name not in self._outlines:
            self._outlines[name] = Outline(self.sources[name], self._body_lines.get(name, ()))
        return self._outlines[name]

    @cached_property
    def text(self) -> str:
        return b"\n".join(self.sources.values()).decode(errors="replace")

    def text_outside_bodies(self) -> str:
        texts = []
        for name, source in self.sources.items():
            lines = source.splitlines()
            for node in ast.walk(ast.parse(source)) if name in self._body_lines else ():
                if isinstance(node, ast.AsyncFunctionDef) and first_line(node) in self._body_lines[name]:
                    lines[node.lineno : node.end_lineno] = [b""] * len(lines[node.lineno : node.end_lineno])
            texts += lines
        return b"\n".join(texts).decode(errors="replace")

    def stored(self, with_effects: bool) -> dict[str, Module]:
        """A run that is only ever resumed does not pay for parsing the whole application."""
        modules = {}
        for name, source in self.sources.items():
            module = modules[name] = Module(digest(source))
            if self._files.may_be_adopted:
                module.code = code_digest(source)
                module.lines = line_sums(source) if b"expect" in source or b"assert" in source else []
            if with_effects and (self._files.may_be_adopted or name in self.declaring):
                module.effects = self.outline(name).effects.digest
        return modules

    def imported_by(self, name: str, imports: Iterable[Import] | None = None) -> set[str]:
        """Directly or not, by these of its imports or by all."""
        found = set(self._direct(name) if imports is None else self._files_of(name, imports))
        pending = list(found)
        while pending:
            for each in self._direct(pending.pop()) - found:
                found.add(each)
                pending.append(each)
        return found

    @cached_property
    def imported_by_any(self) -> Collection[str]:
        """The rest were loaded in some way that the source does not show."""
        return set().union(*(self.imported_by(name) for name in self.declaring))

    @cached_property
    def used_by_effects(self) -> set[str]:
        """What a module puts into a registry, say, reaches any agent."""
        return set().union(*(self.imported_by(name, self.outline(name).effects.imports) for name in self.sources))

    def _direct(self, name: str) -> set[str]:
        if name not in self._imports:
            source = self.sources[name]
            nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, Import))
            self._imports[name] = self._files_of(name, nodes)
            if _IMPORTS_BY_NAME.search(source):
                self._imports[name] |= self.sources.keys() - self.declaring
        return self._imports[name]

    def _files_of(self, importer: str, imports: Iterable[Import]) -> set[str]:
        names = []
        for node in imports:
            start = ""
            if isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    written = "." * node.level + (node.module or "")
                    start = importlib.util.resolve_name(written, self.objects[importer].__package__) + "."
            names += [start + alias.name for alias in node.names]
        files = set()
        for name in names:
            while name:
                file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
                if isinstance(file, str):
                    files.add(self._files.name_of(file))
                name = name.rpartition(".")[0]
        return files & self.sources.keys()


def _is_experiment(name: str, module: ModuleType) -> bool:
    return name.startswith("experiments/") and "experiment" in vars(module)


def code_digest(source: bytes) -> str:
    try:
        return digest(ast.dump(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return digest(source)


def line_sums(source: bytes) -> list[int]:
    return [zlib.crc32(line.partition(b"  #")[0].strip()) for line in source.splitlines()]
