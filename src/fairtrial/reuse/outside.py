"""The places outside the project that an extension or another process may read, which no audit event tells of."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from fairtrial.core.trees import digest
from fairtrial.records.sittings import Use
from fairtrial.reuse import named_paths
from fairtrial.reuse.files import Files
from fairtrial.reuse.modules import Modules
from fairtrial.reuse.places import may_be_a_log, may_be_an_input
from fairtrial.reuse.programs import is_script

_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".conf", ".env", ".sql")
_NAMED_AS_A_LOG = re.compile(r"log|call|count|trace|event|invocation|attempt|runs|\.out$|\.jsonl$", re.I)
_LARGEST_TO_SEARCH = 2**20


class Outside:
    def __init__(self, files: Files, note: Callable[[Use, str, str], None]) -> None:
        self._files, self._note = files, note
        self._considered: set[str] = set()
        self._searched: set[str] = set()
        self._looked_at: dict[str, int] = {}
        """When each place was last looked at."""
        self._found: dict[str, tuple[int, str]] = {}
        """The size and digest that each file had."""
        self._for_programs: list[str] = []
        self._has_program = False
        self._next_look = 0.0

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._considered:
                self._considered.add(path)
                if may_be_an_input(path, self._files.root):
                    self._note_place(path)

    def _note_place(self, path: str) -> None:
        self._looked_at[path] = _a_tick_ago()
        name = self._files.name_of(path)
        self._note("given", name, "")
        for rest, found in self._files.of_outside(path).items():
            self._note("found", name + rest, found)
            with suppress(OSError):
                self._found.setdefault(name + rest, (os.path.getsize(path + rest), found))

    def watch_logs(self, project: Mapping[str, str]) -> None:
        """A program may keep its log in the project too. It is given the digests of the project's files."""
        self._looked_at[str(self._files.root)] = _a_tick_ago()
        for name, found in project.items():
            if may_be_a_log(name):
                with suppress(OSError):
                    self._found[name] = (os.path.getsize(self._files.root / name), found)

    def add_from_process(self, modules: Modules, variables: Mapping[str, str]) -> None:
        for name, module in modules.objects.items():
            self.add_from_python(modules.sources[name], str(module.__file__))
            self.add(named_paths.in_module(module))
        self.add(named_paths.in_variables(variables, modules.text))

    def add_from_python(self, source: bytes, file: str) -> None:
        self.add(named_paths.in_python(source, file, self._files.root))

    def add_from_settings(self, file: str) -> None:
        if file.endswith(_SETTINGS):
            self.add(named_paths.in_text(self._text_of(file), ".", os.path.dirname(file)))

    def add_from_script(self, first: str, working_folder: str) -> None:
        pending = [first]
        while pending:
            script = pending.pop()
            if is_script(script) and (text := self._text_of(script)):
                beside = named_paths.beside_script(text, script)
                self.add(beside)
                if script.endswith(".py") or "python" in text.partition("\n")[0]:
                    self.add_from_python(text.encode(), script)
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
        if self._has_program:
            self.add([folder])
        else:
            self._for_programs.append(folder)

    def note_program(self) -> None:
        """If it is Python, it can import whatever this process can."""
        if not self._has_program:
            self._has_program = True
            self.add(map(os.path.abspath, [*self._for_programs, *sys.path[1:]]))

    def note_outputs_if_due(self) -> None:
        """As the run goes on, so that a kill does not leave a log looking like an input."""
        began = time.monotonic()
        if began >= self._next_look:
            self.note_outputs()
            # Large folders are looked at less often, to keep this to a fiftieth of the time.
            self._next_look = began + 50 * (time.monotonic() - began)

    def note_outputs(self) -> None:
        """What is new or was added to. What changes in another way is a database, or was edited meanwhile."""
        for path, moment in list(self._looked_at.items()):
            is_project = path == str(self._files.root)
            if is_project and not self._has_program:
                continue
            self._looked_at[path] = _a_tick_ago()
            for name in self._files.touched_since(moment, path):
                # A prompt that the user adds a line to meanwhile has only grown as well.
                if is_project and not (may_be_a_log(name) and _NAMED_AS_A_LOG.search(os.path.basename(name))):
                    continue
                if not may_be_a_log(name) and name not in self._found:
                    self._note("filled", name, self._files.of_outside(name).get("", ""))
                elif may_be_a_log(name) and self._has_only_grown(name):
                    self._found.pop(name, None)
                    self._note("filled", name, "")

    def _has_only_grown(self, name: str) -> bool:
        if name not in self._found:
            return True
        size, before = self._found[name]
        with suppress(OSError):
            if os.path.getsize(path := self._files.root / name) > size:
                # One that was known only by its size and time is not opened now either.
                if not before.isalnum():
                    return True
                with open(path, "rb") as file:
                    return digest(file.read(size)) == before
        return False


def _a_tick_ago() -> int:
    """The file system's clock may lag by that much."""
    return time.time_ns() - 10**7
