"""The built workspace that sandboxes start from, as the host has it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from fairtrial.sandboxes.versions import DIGEST_LIMIT, Version, digest_of, version_of


class _Folder:
    def __init__(self, source: str | None) -> None:
        self._source = source
        self._children: dict[str, _Folder | None] | None = None

    @property
    def children(self) -> dict[str, "_Folder | None"]:
        """A link is no folder, so none is ever followed. It may point anywhere on the host."""
        if self._children is None:
            children: dict[str, _Folder | None] = {}
            with suppress(OSError):
                for entry in list(os.scandir(self._source)) if self._source else ():
                    children[entry.name] = _Folder(entry.path) if entry.is_dir(follow_symlinks=False) else None
            self._children = children
        return self._children


class Baseline:
    """It never changes, so each part is read at most once for all attempts, and only when it is asked for."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._top = _Folder(str(folder) if folder else None)
        self._versions: dict[str, Version | None] = {}
        self._facts: dict[str, tuple[int, int]] = {}

    def has(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        folder = self._folder(parent)
        return folder is not None and name in folder.children

    def paths_under(self, path: str) -> Iterator[str]:
        folder = self._folder(path)
        pending = [(f"{path}/" if path else "", folder)] if folder else []
        while pending:
            prefix, folder = pending.pop()
            for name, child in folder.children.items():
                yield prefix + name
                if child:
                    pending.append((f"{prefix}{name}/", child))

    def version(self, path: str) -> Version | None:
        if not self.has(path):
            return None
        if path not in self._versions:
            self._versions[path] = _read(f"{self.folder}/{path}")
        return self._versions[path]

    def mode_and_time(self, path: str) -> tuple[int, int]:
        """Zeros for a path that it lacks."""
        if not self.has(path):
            return 0, 0
        if path not in self._facts:
            facts = os.lstat(f"{self.folder}/{path}")
            self._facts[path] = facts.st_mode, facts.st_mtime_ns
        return self._facts[path]

    def _folder(self, path: str) -> _Folder | None:
        folder: _Folder | None = self._top
        for name in path.split("/") if path else ():
            if folder is None:
                break
            folder = folder.children.get(name)
        return folder


@cache
def baseline(folder: Path | None) -> Baseline:
    return Baseline(folder)


def _read(source: str) -> Version | None:
    facts = os.lstat(source)
    version = version_of(facts.st_mode, facts.st_size)
    if version and version.kind == "link":
        version.content = os.fsencode(os.readlink(source))
        version.digest = digest_of(version.content)
    elif version and version.kind == "file" and version.size <= DIGEST_LIMIT:
        hashed = hashlib.sha256()
        with suppress(PermissionError), open(source, "rb", buffering=0) as file:
            while chunk := file.read(2**16):
                hashed.update(chunk)
            version.digest, version.source = hashed.hexdigest(), source
    return version
