"""The places outside the project that an extension or another process may read, which no audit event tells of."""

import heapq
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from fairtrial.records.sittings import Use
from fairtrial.reuse import named_paths
from fairtrial.reuse.files import Files
from fairtrial.reuse.fillings import Fillings
from fairtrial.reuse.modules import Modules
from fairtrial.reuse.places import may_be_an_input
from fairtrial.reuse.programs import is_script

_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".conf", ".env", ".sql")
_LARGEST_TO_SEARCH = 2**20
_MOST_SETTINGS = 200
"""Those nearest the top. A project with more keeps its data in such files."""


class Outside:
    def __init__(self, files: Files, note: Callable[[Use, str, str], None]) -> None:
        self._files, self._note = files, note
        self._considered: set[str] = set()
        self._searched: set[str] = set()
        self._for_programs: list[str] = []
        self._settings: list[str] = []
        self.fillings = Fillings(files, note)

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._considered:
                self._considered.add(path)
                if may_be_an_input(path, self._files.root):
                    self._note_place(path)

    def _note_place(self, path: str) -> None:
        self._note("given", self._files.name_of(path), "")
        for name, found in self.fillings.follow(path).items():
            self._note("found", name, found)

    def add_from_process(self, modules: Modules, variables: Mapping[str, str]) -> None:
        for name, source in modules.sources.items():
            self.add_from_source(source, modules.paths[name])
        for module in modules.objects.values():
            self.add(named_paths.in_module(module))
        self.add(named_paths.in_variables(variables, modules.text))

    def add_from_project(self, names: Iterable[str], code: str) -> None:
        """An extension reads the settings that it is given. A program may find any by itself."""
        names = (name for name in names if name.endswith(_SETTINGS) and not name.startswith("evals/"))
        for name in heapq.nsmallest(_MOST_SETTINGS, names, key=lambda name: name.count("/")):
            path = os.path.join(self._files.root, name)
            if self.fillings.has_program or os.path.basename(name) in code:
                self.add_from_settings(path)
            else:
                self._settings.append(path)

    def add_from_source(self, source: bytes, file: str) -> None:
        if file.endswith(".py"):
            self._add_from_python(source, file)
        else:
            self.add(named_paths.in_text(source.decode(errors="replace"), ".", os.path.dirname(file)))

    def _add_from_python(self, source: bytes, file: str) -> None:
        self.add(named_paths.in_python(source, file, self._files.root))

    def add_from_settings(self, file: str) -> None:
        if file.endswith(_SETTINGS):
            self.add(named_paths.in_text(self._text_of(file), ".", os.path.dirname(file)))

    def add_from_script(self, first: str, working_folder: str) -> None:
        pending = [first]
        while pending:
            script = pending.pop()
            if script not in self._searched and is_script(script) and (text := self._text_of(script)):
                beside = named_paths.beside_script(text, script)
                self.add(beside)
                if script.endswith(".py") or "python" in text.partition("\n")[0]:
                    self._add_from_python(text.encode(), script)
                else:
                    self.add(named_paths.in_text(text, working_folder, os.path.dirname(script)))
                    self.add(named_paths.after_going_up(text, self._files.root))
                pending += beside

    def _text_of(self, file: str) -> str:
        """Empty when it has been searched before."""
        if file not in self._searched:
            self._searched.add(file)
            with suppress(OSError):
                if os.path.isfile(file) and os.path.getsize(file) <= _LARGEST_TO_SEARCH:
                    return Path(file).read_text(errors="replace")
        return ""

    def add_for_programs(self, folder: str) -> None:
        """One that was listed. Its files are heard as they are read, unless they are handed to another process."""
        if self.fillings.has_program:
            self.add([folder])
        else:
            self._for_programs.append(folder)

    def note_program(self) -> None:
        """If it is Python, it can import whatever this process can."""
        if not self.fillings.has_program:
            self.fillings.has_program = True
            self.add(map(os.path.abspath, [*self._for_programs, *sys.path[1:]]))
            for path in self._settings:
                self.add_from_settings(path)
