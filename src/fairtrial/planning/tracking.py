"""Notes what the user's code imports and reads, so that a stale result is never carried.

A read is charged to the file whose code made it, and not to an attempt. So a module or a cache
that two evaluations share still counts for both, though only the first one filled it.
"""

import builtins
import importlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any

from fairtrial.core import secrets
from fairtrial.core.audits import listen
from fairtrial.core.callers import OURS, WRAPPERS, is_installed, is_users, relative
from fairtrial.planning.digests import WHOLE_PROJECT, digest_now, source_digest

EVERYONE = "*"
"""The reader of what a thread read on nobody's known behalf."""
UNSTABLE = "changed during the run"
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
# A name such as PROMPT_KEY says too little. Then it depends on whether the value is one that we mask.
_SURELY_SECRET = re.compile(r"(API_?KEY|(ACCESS|PRIVATE)_KEY|TOKEN|SECRET(_KEY)?|PASSWORD|CREDENTIALS?)$", re.I)
_CASE_LOADER = f"{OURS}authoring/cases.py"
_TREES = f"{OURS}core/trees.py"
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh")
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")
_SPAWNS = ("subprocess.Popen", "os.system", "os.posix_spawn")

Edge = tuple[str, str, str]
on_behalf_of: ContextVar[str | None] = ContextVar("on_behalf_of", default=None)
"""The eval file whose attempt is running, as an input's name."""


class Tracker:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.edges: list[Edge] = []
        self._known: set[Edge] = set()
        self._digests: dict[str, tuple[object, str]] = {}
        self._written: set[str] = set()
        self._imports: set[object] = set()
        self._busy = threading.local()

    def name_of(self, file: str) -> str:
        return f"file:{relative(file, self.root)}"

    def note_source(self, file: str, source: bytes) -> None:
        """The very bytes that were compiled, whatever happens to the file later."""
        name = self.name_of(file)
        self._digests[name] = (None, source_digest(name.removeprefix("file:"), source))
        self._add(name, name)

    def note_import(self, reader: str, module: str, names: Iterable[str]) -> None:
        if (key := (reader, module, *names)) in self._imports:
            return
        self._imports.add(key)
        parts = module.split(".")
        if parts[0] == "fairtrial" or (parts[0] in sys.stdlib_module_names and not self._file_of(parts[0])):
            return
        modules = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
        files = list(filter(None, map(self._file_of, modules + [f"{module}.{name}" for name in names])))
        for name in map(self.name_of, files):
            self._add(self.name_of(reader), name)
        if not files and (parts[0] not in sys.modules or not (self.root / parts[0]).is_dir()):
            self._add(self.name_of(reader), f"package:{parts[0]}")
        elif module not in sys.modules:
            self._add(self.name_of(reader), f"file:{'/'.join(parts)}.py")

    def note_variable(self, name: str, frame: FrameType | None) -> None:
        asker = next((file for file in _files(frame) if not file.startswith("<frozen")), OURS)
        if is_users(asker) and not _SURELY_SECRET.search(name) and name not in _OF_THE_SHELL:
            if secrets.mask(value := os.environ.copy().get(name, "")) == value:
                self._add(self.name_of(asker), f"variable:{name}")

    def audit(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event in _SPAWNS:
            self._note_spawn(arguments[1] if event != "os.system" else arguments[0], frame)
        elif isinstance(arguments[0], str | bytes | os.PathLike | None):
            path = os.path.abspath(os.fsdecode(arguments[0] or "."))
            flags = arguments[2] if event == "open" else os.O_RDONLY
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._written.add(path)
            elif not flags & os.O_WRONLY and path not in self._written:
                self._note_read("folder" if event.startswith("os.") else "file", path, frame)

    def _note_spawn(self, command: Any, frame: FrameType) -> None:
        asker = _asker(frame)
        if asker and not is_users(asker):
            # Libraries run `uname` and the like. One that is given a file of the project is another matter.
            words = (
                [os.fsdecode(word) for word in command] if isinstance(command, list | tuple) else str(command).split()
            )
            given = [os.path.abspath(word) for word in words if word.endswith(_SCRIPTS) or "/" in word]
            ours = [path for path in given if path.startswith(f"{self.root}/") and "/bin/" not in path]
            if asker.startswith(OURS) or not (ours or "-m" in words):
                return
        for reader in self._readers(frame):
            self._add(reader, WHOLE_PROJECT)

    def _note_read(self, kind: str, path: str, frame: FrameType) -> None:
        if _is_importing(frame):
            return
        with suppress(ValueError):
            path = importlib.util.source_from_cache(path)
        # Keys rotate, and records are no input.
        is_private = "/.fairtrial" in path or os.path.basename(path).startswith(".env")
        if is_private or Path(path) in secrets.env_files or not is_users(path):
            return
        asker, inside = _asker(frame), (path + os.sep).startswith(f"{self.root}{os.sep}")
        if asker == _CASE_LOADER:
            kind, readers = "cases", self._readers(frame)
        elif asker is None or is_users(asker):
            readers = self._readers(frame) if inside or (asker and not path.startswith(_SYSTEM)) else set()
        else:
            # A library may keep what it read, as a template, and hand it to another evaluation unseen.
            # Our own reads are of fixtures, which have their own digests.
            readers = {EVERYONE} if inside and not asker.startswith(OURS) else set()
        for reader in readers:
            self._add(reader, f"{kind}:{relative(path, self.root) if path != str(self.root) else '.'}", path)

    def _readers(self, frame: FrameType) -> set[str]:
        nearest = next((self.name_of(file) for file in _files(frame) if is_users(file)), None)
        return set(filter(None, [nearest, on_behalf_of.get()])) or {EVERYONE}

    def note_upload(self, source: Path) -> None:
        for folder, _, files in os.walk(source) if source.is_dir() else [("", [], [str(source)])]:
            names = [f"folder:{relative(folder, self.root)}"] if folder else []
            for name in names + [self.name_of(os.path.join(folder, file)) for file in files]:
                self._add(on_behalf_of.get() or EVERYONE, name)

    def _file_of(self, module: str) -> str | None:
        file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
        return file if isinstance(file, str) and is_users(file) else None

    def _add(self, reader: str, name: str, path: str | None = None) -> None:
        state = _state(path) if path else None
        if name not in self._digests:
            self._digests[name] = (state, digest_now(self.root, name))
        first_state, value = self._digests[name]
        if state and first_state and state != first_state and digest_now(self.root, name) != value:
            value = UNSTABLE
        if (edge := (reader, name, value)) not in self._known:
            self._known.add(edge)
            self.edges.append(edge)

    def guarded(self, note: Callable[..., None]) -> Callable[..., None]:
        """Taking a digest reads files too, which must not be noted in turn."""

        def call(*arguments: Any) -> None:
            if not getattr(self._busy, "now", False):
                self._busy.now = True
                try:
                    note(*arguments)
                finally:
                    self._busy.now = False

        return call


_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect", *_SPAWNS})
_audits: list[Callable[..., None]] = []
active: list[Tracker] = []


def _hear(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    # Hashing a large fixture opens every file in it, and removing a folder reads nothing.
    code = frame.f_code
    if _audits and code.co_filename != _TREES and code.co_name not in ("rmtree", "_rmtree_safe_fd"):
        _audits[-1](event, arguments, frame)


def _state(path: str) -> object:
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return "missing"
    return facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size


def _files(frame: FrameType | None) -> Iterator[str]:
    while frame:
        yield frame.f_code.co_filename
        frame = frame.f_back


def _is_importing(frame: FrameType | None) -> bool:
    """What an import reads is noted module by module. A loader that is driven by hand is no import."""
    while frame and not is_users(file := frame.f_code.co_filename):
        searches = frame.f_code.co_name in ("_find_and_load", "find_spec") and file.startswith("<frozen importlib")
        if searches or "/importlib/metadata" in file or "/importlib_metadata/" in file:
            return True
        if file != __file__ and file not in WRAPPERS and (file.startswith(OURS) or is_installed(file)):
            return False
        frame = frame.f_back
    return False


def _asker(frame: FrameType | None) -> str | None:
    """The nearest file outside the standard library and this module. None in a bare worker thread."""
    for file in _files(frame):
        if file.endswith(("linecache.py", "/asyncio/events.py")):
            return OURS if file.endswith("linecache.py") else None
        if (
            file != __file__
            and file not in WRAPPERS
            and (is_users(file) or is_installed(file) or file.startswith(OURS))
        ):
            return file
    return None


@contextmanager
def tracking(root: Path) -> Iterator[Tracker]:
    tracker = Tracker(root)
    note_import, note_variable = tracker.guarded(tracker.note_import), tracker.guarded(tracker.note_variable)
    bootstrap: Any = importlib._bootstrap
    environ: Any = type(os.environ)
    usual = builtins.__import__, bootstrap._gcd_import, environ.__getitem__

    # Audit hooks hear nothing of a module that is already loaded, or of a variable.
    def statement(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        try:
            return usual[0](name, globals, locals, fromlist, level)
        finally:
            frame = sys._getframe(1)
            if is_users(frame.f_code.co_filename):
                module = _absolute(name, frame.f_globals.get("__package__"), level)
                note_import(frame.f_code.co_filename, module, tuple(fromlist or ()))

    def by_name(name: str, package: str | None = None, level: int = 0) -> Any:
        try:
            return usual[1](name, package, level)
        finally:
            module = _absolute(name, package, level)
            asker = _asker(sys._getframe(1)) or ""
            reader = next((file for file in _files(sys._getframe(1)) if is_users(file)), None)
            if reader and (is_users(asker) or tracker._file_of(module)):
                note_import(reader, module, ())

    def variable(self: Any, name: Any) -> Any:
        # Copying the whole environment, as for a child process, is no reading of each variable.
        if isinstance(name, str) and sys._getframe(1).f_code.co_name not in ("__iter__", "copy"):
            note_variable(name, sys._getframe(1))
        return usual[2](self, name)

    listen(_EVENTS, _hear)
    builtins.__import__, bootstrap._gcd_import, environ.__getitem__ = statement, by_name, variable
    _audits.append(tracker.guarded(tracker.audit))
    active.append(tracker)
    try:
        yield tracker
    finally:
        builtins.__import__, bootstrap._gcd_import, environ.__getitem__ = usual
        _audits.pop()
        active.pop()


def _absolute(name: str, package: str | None, level: int) -> str:
    try:
        return importlib.util.resolve_name("." * level + name, package)
    except ImportError:
        return name


def reachable(sources: Iterable[str], reads: Callable[[str], Iterable[tuple[str, str]]]) -> Iterator[tuple[str, str]]:
    """Each input, with its digest, that these files lead to."""
    seen = {*sources, EVERYONE}
    pending = sorted(seen)
    while pending:
        for name, digest in reads(pending.pop()):
            yield name, digest
            if name not in seen:
                seen.add(name)
                pending.append(name)


def by_reader(edges: Iterable[Edge]) -> Mapping[str, list[tuple[str, str]]]:
    readers: dict[str, list[tuple[str, str]]] = {}
    for reader, name, digest in edges:
        readers.setdefault(reader, []).append((name, digest))
    return readers
