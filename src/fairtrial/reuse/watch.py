"""Hears which files the user's code uses, from Python's audit events.

A snapshot has every file of the project anyway. This tells which of them are the run's own output, and finds
the inputs that lie outside the project.
"""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from fairtrial.authoring.ledger import current_ledger
from fairtrial.core.answers import is_within
from fairtrial.core.audits import EDITED, RELAYED, UPLOAD, listen, on_behalf_of
from fairtrial.core.callers import OURS, STDLIB, foreign_caller, is_installed, is_users
from fairtrial.core.trees import digest
from fairtrial.frontends.base import sources
from fairtrial.records.repository import commit_at, refs_at
from fairtrial.records.sittings import Sighting, Use
from fairtrial.reuse.askers import asker_of, files_from, frames_from, is_searching, top_of_an_eval_file
from fairtrial.reuse.files import INSTALLED, MISSING, Files
from fairtrial.reuse.looks import LOOK, Aspect, aspects_used_in, fact_of, hearing_looks, kind_of_look, with_aspect
from fairtrial.reuse.memo import Memo
from fairtrial.reuse.modules import code_digest
from fairtrial.reuse.outputs import Outputs
from fairtrial.reuse.packages import program_digest
from fairtrial.reuse.places import NO_FILES, OF_THE_SYSTEM, is_beside, is_key_or_cache
from fairtrial.reuse.programs import SCRIPTS, Started, is_script

if TYPE_CHECKING:
    from fairtrial.reuse.outside import Outside

_SPAWNS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
_TEMPORARY = ("tempfile.mkdtemp", "tempfile.mkstemp")
_EVENTS = (
    *_TEMPORARY,
    "open",
    "import",
    "os.listdir",
    "os.scandir",
    "os.rename",
    "os.remove",
    "os.mkdir",
    "sqlite3.connect",
    UPLOAD,
    EDITED,
    RELAYED,
    *_SPAWNS,
)
_AS_EVENTS = {
    "read": ("open", os.O_RDONLY),
    "write": ("open", os.O_WRONLY | os.O_TRUNC),
    "append": ("open", os.O_WRONLY | os.O_APPEND),
    "update": ("open", os.O_RDWR),
    "list": ("os.listdir", 0),
    "mkdir": ("os.mkdir", 0),
    "remove": ("os.remove", 0),
}
"""What another process tells of, as Python would have."""
_LOADERS = (f"{OURS}authoring/cases.py", f"{OURS}sandboxes/environment.py")
_ASKING_THE_SYSTEM = tuple(f"{STDLIB}{name}.py" for name in ("platform", "uuid", "ctypes/util"))
_POOLS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")


class Watch:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.variables = os.environ.copy()
        """As they were before any of the user's code ran."""
        self.sightings: list[Sighting] = []
        self.declared: dict[str, str] = {}
        """The cases and rules that fairtrial read, each with the file that asked for it."""
        self.checked_by: dict[str, set[str]] = {}
        """By evaluation, the files that its body read."""
        self.loaded_at: dict[str, set[tuple[str, int]]] = {}
        """The files that an eval file read as it loaded, with that file and the line."""
        self.sharing: set[str] = set()
        """The evaluations whose body may pass what it reads to an agent, as through a cache."""
        self.judges: set[CodeType] = set()
        self.loaded = 0
        """How many of the user's modules are no late imports, or have been noted as such."""
        self.outputs = Outputs(files.root)
        self.outside: Outside | None = None
        self.program_digest = cache(partial(program_digest, files=files))
        self.undo = ExitStack()
        self._known: set[Sighting] = set()
        self._looks: set[tuple[object, ...]] = set()
        self._temporary: set[str] = set()
        self._written: set[str] = set()

    def prepare_for_adoption(self) -> None:
        """Before the project loads. Only an experiment's attempts are adopted, so no other run pays for this."""
        from fairtrial.reuse.outside import Outside

        if not self.files.may_be_adopted:
            self.files.may_be_adopted = True
            self.outside = Outside(self.files, self.note)
            self.undo.enter_context(hearing_looks(_hear))

    def note(self, use: Use, name: str = "", found: str = "") -> None:
        if (sighting := (use, name, found)) not in self._known:
            self._known.add(sighting)
            self.sightings.append(sighting)
            if use == "filled" or (use == "written" and not os.path.isabs(name)):
                self.outputs.add(name)

    def hear(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == UPLOAD:
            return self._note_upload(str(arguments[0]))
        if event == EDITED:
            return self.note("edited", arguments[0])
        if event == RELAYED:
            return self._hear_relayed(frame, *arguments)
        if event == "import" and arguments[1] is None:
            # Only an extension module comes with its file. Any other is opened.
            return
        asker = asker_of(frame)
        if asker in _LOADERS and event == "open" and isinstance(arguments[0], str | os.PathLike):
            place = foreign_caller.get()
            user = place.file if place else next(filter(is_users, files_from(frame)), "")
            self.declared[self.files.name_of(os.path.abspath(arguments[0]))] = self.files.name_of(user)
        if asker.startswith(OURS):
            return
        if event == LOOK:
            self._note_look(os.path.abspath(os.fsdecode(arguments[0])), asker, frame)
        elif event in _TEMPORARY:
            self._note_temporary(os.path.abspath(os.fsdecode(arguments[0])))
        elif event in _SPAWNS:
            self._note_program(Started.of(event, arguments), asker, frame)
        elif path := _path(event, arguments):
            self._note_use(event, path, arguments, frame)

    def _hear_relayed(self, frame: FrameType, use: Any, path: str, words: Sequence[str] = ()) -> None:
        if use == "program":
            self._note_program(Started.of("subprocess.Popen", (None, words, path)), "", frame)
        elif use == "package":
            self.note("node package")
        elif use == "temporary":
            self._note_temporary(path)
        elif use == "copy":
            if self._may_matter(path, frame):
                self._note_upload(path)
        elif use == "walk":
            for folder, _, _ in os.walk(path):
                self._note_use("os.listdir", folder, (), frame)
        elif use in _AS_EVENTS:
            event, flags = _AS_EVENTS[use]
            self._note_use(event, path, (path, None, flags), frame)
        elif self.files.may_be_adopted and self._may_matter(path, frame):
            self._note_aspects([use], path, frame)

    def _note_temporary(self, made: str) -> None:
        self._temporary.add(made)
        self.note("written", self.files.name_of(made))

    def _note_look(self, path: str, asker: str, frame: FrameType) -> None:
        kind = kind_of_look(frame)
        look = (path, asker, kind, on_behalf_of.get(), current_ledger.get() is None)
        if look in self._looks or kind == "incidental" or is_installed(path):
            return
        self._looks.add(look)
        if not self._may_matter(path, frame):
            return
        if is_users(asker) and kind != "search":
            self._note_aspects(["exists", *(aspects_used_in(asker) if kind == "all" else ())], path, frame)
        elif os.path.isabs(self.files.name_of(path)) and fact_of("exists", path, self.files) == MISSING:
            # A search for settings or a program. What it finds is heard as it is read or started.
            self._note_aspects(["exists"], path, frame)

    def _note_aspects(self, aspects: Iterable[Aspect], path: str, frame: FrameType) -> None:
        for aspect in aspects:
            name = with_aspect(aspect, self.files.name_of(path))
            self.note(self._reader(name, frame), name, fact_of(aspect, path, self.files))

    def _note_listing(self, event: str, path: str, frame: FrameType) -> None:
        name = self.files.name_of(path)
        self.note("listed", name, self.files.digest(path) if os.path.isabs(name) else "")
        if self.outside and os.path.isabs(name):
            self.outside.add_for_programs(path)
        # The entries that `scandir` gives can tell their size and time unheard.
        if event == "os.scandir" and self.files.may_be_adopted and is_users(frame.f_code.co_filename):
            aspects = aspects_used_in(frame.f_code.co_filename)
            with suppress(OSError):
                for entry in os.listdir(path) if aspects else ():
                    self._note_aspects(aspects, os.path.join(path, entry), frame)

    def _note_use(self, event: str, path: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if not self._may_matter(path, frame):
            return
        name = self.files.name_of(path)
        if event in ("os.listdir", "os.scandir"):
            if not is_searching(frame):
                self._note_listing(event, path, frame)
        elif event == "os.mkdir":
            self.note("made", name)
        elif event in ("os.rename", "os.remove"):
            self._note_write(name, is_whole=True)
        elif event == "sqlite3.connect":
            for part in (path, f"{path}-wal"):
                self.files.keep_digest(part)
                self._note_read(part, frame)
                self._note_write(self.files.name_of(part), is_whole=False)
        else:
            flags = arguments[2] if event == "open" else os.O_RDONLY
            is_whole = bool(flags & (os.O_TRUNC | os.O_EXCL))
            if not is_whole and not flags & os.O_WRONLY and not os.path.isdir(path):
                self._note_read(path, frame)
            if flags & (os.O_WRONLY | os.O_RDWR):
                # Outside the project, a file that only grows is a log even if it is read.
                self._note_write(name, is_whole or bool(flags & os.O_APPEND and os.path.isabs(name)), flags)

    def _may_matter(self, path: str, frame: FrameType) -> bool:
        if "/.fairtrial/" in path or "/__pycache__/" in path or (self._temporary and is_within(path, self._temporary)):
            return False
        if is_installed(path):
            return self.files.may_be_adopted and ".dist-info/" not in path and ".egg-info/" not in path
        if path.startswith((OURS, STDLIB, *NO_FILES)):
            return False
        if not os.path.isabs(self.files.name_of(path)):
            return True
        if (path.startswith(OF_THE_SYSTEM) and not is_beside(path, self.files.root)) or is_key_or_cache(path):
            return is_users(next((file for file in files_from(frame) if is_users(file) or is_installed(file)), "<"))
        return True

    def _note_read(self, path: str, frame: FrameType | None = None) -> None:
        name = self.files.name_of(path)
        use = "read back" if name in self._written else self._reader(name, frame)
        self.note(use, name, self.files.digest(path))
        if use == "checked":
            self.checked_by.setdefault(str(on_behalf_of.get()), set()).add(name)
        elif self.outside and use == "read" and not is_installed(path):
            self.outside.add_from_settings(path)

    def _reader(self, name: str, frame: FrameType | None) -> Use:
        if name.startswith(INSTALLED):
            # Whoever loads a library first, it is the same for all.
            return "read"
        if current_ledger.get() and (evaluation := on_behalf_of.get()) and evaluation not in self.sharing:
            return "checked"
        if self.judges and any(each.f_code in self.judges for each in frames_from(frame)):
            return "judged"
        if place := top_of_an_eval_file(frame):
            self.loaded_at.setdefault(name, set()).add((self.files.name_of(place[0]), place[1]))
            return "loaded"
        return "read"

    def _note_write(self, name: str, is_whole: bool, flags: int = 0) -> None:
        self.note("written", name, "appended" if flags & os.O_APPEND else "")
        if is_whole:
            self._written.add(name)

    def _note_upload(self, top: str) -> None:
        for folder, _, names in os.walk(top):
            self.note("listed", self.files.name_of(folder), self.files.digest(folder))
            for name in names:
                self._note_read(os.path.join(folder, name))
        if os.path.isfile(top):
            self._note_read(top)

    def _note_program(self, started: Started, asker: str, frame: FrameType) -> None:
        paths = started.paths()
        scripts = [path for path in paths if os.path.isfile(path)]
        # Libraries run `uname` and the like. One that is given a file or a module is another matter.
        is_a_librarys = is_installed(asker) or any(file.endswith(_ASKING_THE_SYSTEM) for file in files_from(frame))
        if started.words and is_a_librarys and not scripts and "-m" not in started.words:
            return
        self._note_unheard_reads()
        for path in scripts:
            if path.endswith(SCRIPTS) and self._may_matter(path, frame):
                self._note_read(path)
        programs = started.own_programs()
        self._note_places(started.folder, paths, programs.values())
        self._note_started(programs)
        if "git" in started.words[:3]:
            self.note("commit", "", commit_at(self.files.root))
            refs = refs_at(self.files.root)
            for name in refs.keys() & re.split(r"[\s:~^@]|\.{2,}", " ".join(started.words)):
                self.note("commit", name, refs[name])

    def note_agent_on_host(self, command: list[str]) -> None:
        self._note_unheard_reads()
        started = Started([word for part in command for word in part.split()], str(self.files.root))
        paths = started.paths()
        for path in filter(is_script, paths):
            self._note_read(path)
        programs = started.own_programs()
        self._note_places(started.folder, paths, programs.values())
        self._note_started(programs)

    def _note_started(self, programs: Mapping[str, str]) -> None:
        for name, program in programs.items():
            # From the root, so that it is found again when the project has moved.
            kept = os.path.join(".", self.files.name_of(program)) if "/" in name else name
            self.note("started", kept, self.program_digest(program))

    def _note_places(self, folder: str, paths: Iterable[str], programs: Iterable[str]) -> None:
        if self.outside:
            given = [path for path in (folder, *paths) if not is_within(path, self._temporary)]
            for path in (*given, *programs):
                self.outside.add_from_script(path, folder)
            self.outside.add(given)

    def _note_unheard_reads(self) -> None:
        self.note("program")
        if self.outside:
            self.outside.note_program()

    @property
    def may_have_used_packages(self) -> bool:
        """Of node_modules or of another virtual environment."""
        return ("program", "", "") in self._known or ("node package", "", "") in self._known

    def has_written(self, name: str) -> bool:
        return any(("written", name, how) in self._known for how in ("", "appended"))

    def since(self, position: int) -> list[Sighting]:
        """With those that no event tells of."""
        if _POOLS[0] in sys.modules or _POOLS[1] in sys.modules:
            self._note_unheard_reads()
        if len(sources) > self.loaded:
            for path, source in list(sources.items())[self.loaded :]:
                self.loaded += 1
                found = code_digest(source, path) if self.files.may_be_adopted else digest(source)
                self.note("imported", self.files.name_of(path), found)
                if self.outside:
                    self.outside.add_from_source(source, path)
        if self.outside:
            self.outside.fillings.look_if_due()
        return self.sightings[position:]


def _path(event: str, arguments: tuple[Any, ...]) -> str | None:
    given = arguments[1 if event in ("os.rename", "import") else 0]
    if not isinstance(given, str | bytes | os.PathLike | None):
        return None
    if event in ("os.rename", "os.remove", "os.mkdir") and arguments[-1] not in (None, -1):
        return None  # It starts at a descriptor.
    path = os.fsdecode(given or ".")
    if event == "sqlite3.connect":
        path = path.removeprefix("file:").partition("?")[0]
        if path in (".", ":memory:"):
            return None
    if path.endswith(".pyc"):
        with suppress(ValueError):
            path = importlib.util.source_from_cache(path)
    return os.path.abspath(path)


_watches: list[Watch] = []


def _hear(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    if _watches:
        try:
            _watches[-1].hear(event, arguments, frame)
        except (OSError, ValueError):
            # Such as a deleted working folder. The user's call must go on as it would have, though unheard.
            _watches[-1].note("program")


@contextmanager
def watching(root: Path) -> Iterator[Watch]:
    watch = Watch(Files(root, Memo(root / ".fairtrial" / "digests.msgpack")))
    listen(_EVENTS, _hear)
    _watches.append(watch)
    try:
        with watch.undo:
            yield watch
    finally:
        _watches.remove(watch)
