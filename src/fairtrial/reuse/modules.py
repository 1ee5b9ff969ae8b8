"""The user's modules that are loaded, in any language: their digests, and which of them lead to which."""

import zlib
from collections.abc import Collection, Iterable
from functools import cached_property
from types import ModuleType
from typing import Any

from fairtrial import frontends
from fairtrial.core.languages import CONFIGS, EVAL_SUFFIXES
from fairtrial.core.trees import digest
from fairtrial.frontends.inputs import Outline, SourceFile
from fairtrial.frontends.python.modules import PythonFile
from fairtrial.planning.plan import Plan
from fairtrial.records.sittings import Module
from fairtrial.reuse.files import Files


class Modules:
    def __init__(self, plan: Plan, files: Files) -> None:
        self._files = files
        self._loaded: dict[str, SourceFile] = {}
        self.paths: dict[str, str] = {}
        for front_end in frontends.in_use:
            for path, file in front_end.modules().items():
                name = files.name_of(path)
                self._loaded[name], self.paths[name] = file, path
        self.sources = {name: file.source for name, file in self._loaded.items()}
        self.objects: dict[str, ModuleType] = {
            name: file.module for name, file in self._loaded.items() if isinstance(file, PythonFile)
        }
        """Those in this process. All of these are by the file's name."""
        self._body_lines: dict[str, set[int]] = {}
        for evaluation in plan.declared:
            name, line = self.place_of(evaluation.body)
            self._body_lines.setdefault(name, set()).add(line)
        declaring = {*CONFIGS, *(each.file for each in plan.declared if each.file.endswith(EVAL_SUFFIXES))}
        for name, file in self._loaded.items():
            if name.startswith("experiments/") and file.has_experiment:
                declaring.add(name)
        self.declaring = declaring & self.sources.keys()
        """The files that are cut into slices."""
        self._outlines: dict[str, Outline] = {}
        self._imports: dict[str, set[str]] = {}

    def place_of(self, function: object) -> tuple[str, int]:
        place = frontends.of(function).place_of(function)
        return (self._files.name_of(place.file), place.line) if place else ("", 0)

    def outline(self, name: str) -> Outline:
        if name not in self._outlines:
            self._outlines[name] = self._loaded[name].outline(self._body_lines.get(name, ()))
        return self._outlines[name]

    @cached_property
    def text(self) -> str:
        return b"\n".join(self.sources.values()).decode(errors="replace")

    def text_outside_bodies(self) -> str:
        texts = (file.text_outside_bodies(self._body_lines.get(name, ())) for name, file in self._loaded.items())
        return b"\n".join(texts).decode(errors="replace")

    def stored(self, with_effects: bool) -> dict[str, Module]:
        """A run that is only ever resumed does not pay for parsing the whole application."""
        modules = {}
        for name, source in self.sources.items():
            module = modules[name] = Module(digest(source))
            if self._files.may_be_adopted:
                module.code = code_digest(source, name)
                module.lines = line_sums(source) if b"expect" in source or b"assert" in source else []
            if with_effects and (self._files.may_be_adopted or name in self.declaring):
                module.effects = self.outline(name).effects.digest
        return modules

    def imported_by(self, name: str, imports: Iterable[Any] | None = None) -> set[str]:
        """Directly or not, by these of its imports or by all."""
        found = set(self._direct(name) if imports is None else self._names_of(self._loaded[name].imports(imports)))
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
            file = self._loaded[name]
            self._imports[name] = self._names_of(file.imports())
            if file.may_import_any:
                self._imports[name] |= self.sources.keys() - self.declaring
        return self._imports[name]

    def _names_of(self, paths: Iterable[str]) -> set[str]:
        return set(map(self._files.name_of, paths)) & self.sources.keys()


def code_digest(source: bytes, path: str) -> str:
    return frontends.for_file(path).code_digest(source, path)


def line_sums(source: bytes) -> list[int]:
    return [zlib.crc32(line.partition(b"  #")[0].strip()) for line in source.splitlines()]
