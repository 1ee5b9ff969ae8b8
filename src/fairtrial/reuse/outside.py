"""The places outside the project that an extension or another process may read, which no audit event tells of.

They are found by their names: in the user's code and settings, on a program's command line, and in its script.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from fairtrial.core.callers import OURS, STDLIB, is_installed
from fairtrial.core.secrets import looks_secret
from fairtrial.core.trees import digest
from fairtrial.records.sittings import Use
from fairtrial.reuse.files import Files
from fairtrial.reuse.modules import Modules
from fairtrial.reuse.variables import is_of_the_machine, may_be_meant_by

SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh")
OF_THE_SYSTEM = ("/etc/", "/usr/", "/bin/", "/lib", "/var/run/", "/var/log/", "/run/", "/private/etc/", "/System/")
NO_FILES = ("/proc/", "/sys/", "/dev/")
_KEYS_AND_CACHES = ("/.cache/", "/Library/Caches/", "/.netrc", "/.aws/", "/.ssh/", "/.config/gcloud/")
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".conf", ".env")
_LARGEST_TO_SEARCH = 2**20
_LOG_SUFFIXES = ("", ".txt", ".log", ".out", ".jsonl", ".csv")

_PATH = r"((?:\.\./|~/|/[\w.-]+/)[\w./ @+-]{1,300}?)"
_WHOLE_VALUE = re.compile(rf"""(?:["'`]|[=:] *)(?:\w+:///)?{_PATH}(?:["'`]|\s*$)""", re.M)
_WORD = re.compile(rf"""(?<![\w/.:]){_PATH}(?![\w./@+-])""")


def is_key_or_cache(path: str) -> bool:
    return any(part in path for part in _KEYS_AND_CACHES)


class Outside:
    def __init__(self, files: Files, note: Callable[[Use, str, str], None]) -> None:
        self._files, self._note = files, note
        self._considered: set[str] = set()
        self._searched: set[str] = set()
        self._added_at: dict[str, int] = {}
        self._found: dict[str, tuple[int, str]] = {}
        """The size and digest that each file had."""
        self._changed: set[str] = set()
        self._for_programs: list[str] = []
        self._has_program = False
        self._next_look = 0.0

    def add(self, path: str) -> None:
        if path in self._considered or not self._files.may_be_adopted:
            return
        self._considered.add(path)
        if self._may_be_an_input(path):
            # The file system's clock may lag by a tick.
            self._added_at[path] = time.time_ns() - 10**7
            name = self._files.name_of(path)
            self._note("given", name, "")
            for rest, found in self._files.of_outside(path).items():
                self._note("found", name + rest, found)
                with suppress(OSError):
                    self._found.setdefault(name + rest, (os.path.getsize(path + rest), found))

    def _may_be_an_input(self, path: str) -> bool:
        """Not a folder that holds the project, the home or all temporary files."""
        import tempfile

        start, root = f"{path.rstrip('/')}/", f"{self._files.root}/"
        wide = (root, OURS, f"{Path.home()}/", f"{tempfile.gettempdir()}/", f"{sys.prefix}/")
        if any(each.startswith(start) for each in wide) or is_installed(start) or is_key_or_cache(start):
            return False
        is_ours_or_the_systems = start.startswith((root, OURS, STDLIB, f"{sys.prefix}/", *OF_THE_SYSTEM, *NO_FILES))
        return not is_ours_or_the_systems and os.path.isdir(os.path.dirname(path))

    def add_from_process(self, modules: Modules, variables: Mapping[str, str]) -> None:
        for name, module in modules.objects.items():
            self.add_from_text(modules.sources[name].decode(errors="replace"), str(module.__file__))
            for value in _values_in(module):
                self._add_value(value)
        for name, value in variables.items():
            is_a_setting = "/" in value and not is_of_the_machine(name) and not looks_secret(name)
            if is_a_setting and may_be_meant_by(modules.text, name):
                self._add_value(value)

    def _add_value(self, value: str) -> None:
        for path in _WHOLE_VALUE.findall(f'"{value}"') if len(value) < 1000 else ():
            self._add_written(path, ".")

    def add_from_text(self, text: str, file: str) -> None:
        if self._files.may_be_adopted:
            for path in _WHOLE_VALUE.findall(text):
                self._add_written(path, ".", os.path.dirname(file))

    def _add_written(self, path: str, *folders: str) -> None:
        for folder in folders:
            self.add(os.path.abspath(os.path.join(folder, os.path.expanduser(path))))

    def add_from_settings(self, file: str) -> None:
        if file.endswith(_SETTINGS):
            self.add_from_text(self._text_of(file), file)

    def add_from_script(self, script: str, working_folder: str) -> None:
        """The paths that it spells, and what it names of the files beside it, such as its modules."""
        if not (text := self._text_of(script)):
            return
        folder, words = os.path.dirname(script), set(re.findall(r"[\w-]+", text))
        self.add_from_text(text, script)
        for path in _WORD.findall(text):
            if os.path.isfile(os.path.join(working_folder, os.path.expanduser(path))):
                self._add_written(path, working_folder)
        with suppress(OSError):
            for beside in (os.path.join(folder, name) for name in os.listdir(folder) if Path(name).stem in words):
                self.add(beside)
                if beside.endswith(SCRIPTS):
                    self.add_from_script(beside, working_folder)

    def _text_of(self, file: str) -> str:
        """Empty when it has been searched before."""
        if file not in self._searched and self._files.may_be_adopted:
            self._searched.add(file)
            with suppress(OSError):
                if os.path.isfile(file) and os.path.getsize(file) <= _LARGEST_TO_SEARCH:
                    return Path(file).read_text(errors="replace")
        return ""

    def add_for_programs(self, folder: str) -> None:
        """One that was listed. Its files are heard as they are read, unless they are handed to another process."""
        if self._has_program:
            self.add(folder)
        else:
            self._for_programs.append(folder)

    def note_program(self) -> None:
        """If it is Python, it can import whatever this process can."""
        if not self._has_program:
            self._has_program = True
            for folder in (*self._for_programs, *sys.path[1:]):
                self.add(os.path.abspath(folder))

    def note_outputs(self) -> None:
        """As the run goes on, so that a kill does not leave a log looking like an input."""
        began = time.monotonic()
        if not self._added_at or began < self._next_look:
            return
        for path, moment in list(self._added_at.items()):
            for name in set(self._files.touched_since(moment, path)) - self._changed:
                self._changed.add(name)
                if self._is_output(name):
                    self._note("filled", name, "")
        # Large folders are looked at less often, to keep this to a fiftieth of the time.
        self._next_look = began + 50 * (time.monotonic() - began)

    def _is_output(self, name: str) -> bool:
        """It is new or was added to. What changes in another way is a database, or was edited meanwhile."""
        if name not in self._found:
            return True
        size, before = self._found[name]
        with suppress(OSError):
            # No database is opened, since closing it would drop the process's locks.
            if Path(name).suffix in _LOG_SUFFIXES and os.path.getsize(name) > size:
                with open(name, "rb") as file:
                    return digest(file.read(size)) == before
        return False


def _values_in(module: object) -> Iterator[str]:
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
        yield from (str(each) for each in values if issubclass(type(each), str | PurePath))
