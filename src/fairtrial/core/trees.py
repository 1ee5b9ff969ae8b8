"""Folders of the host that are copied into sandboxes, hashed or removed."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from fairtrial.core import answers, secrets
from fairtrial.core.diffs import FileChange

# A fixture may be the project itself. An agent must not get the answers, the records or the keys with it.
_PRIVATE = (".fairtrial", "__pycache__", "fairtrial.config.py")


class Item(NamedTuple):
    path: str
    """Relative to the top of the walk, which is itself "."."""
    source: str
    kind: Literal["file", "link", "folder"]
    mode: int

    def content(self) -> bytes:
        if self.kind == "link":
            return os.fsencode(os.readlink(self.source))
        return Path(self.source).read_bytes() if self.kind == "file" else b""

    def as_change(self, path: str) -> FileChange:
        return FileChange(path, "added", self.kind, self.mode, self.content())


def walk(top: Path, follow_links: bool = False) -> Iterator[Item]:
    """A file, or a folder and all in it, parents first.

    With `follow_links`, a link that leads out of the folder stands for what it leads to.
    """
    root = str(top.resolve(strict=True))
    pending: list[tuple[str, str, tuple[str, ...]]] = [(".", root, ())]
    keys = {str(file) for file in secrets.env_files}
    while pending:
        path, source, parents = pending.pop()
        mode = os.lstat(source).st_mode
        if stat.S_ISDIR(mode):
            yield Item(path, source, "folder", 0o755)
            inside = (*parents, source)
            for name in sorted(os.listdir(source), reverse=True):
                if not _is_private(f"{source}/{name}", keys):
                    pending.append((name if path == "." else f"{path}/{name}", f"{source}/{name}", inside))
        elif stat.S_ISLNK(mode):
            target = _target_to_copy(source, parents) if follow_links else None
            if target is None:
                yield Item(path, source, "link", 0o777)
            elif not _is_private(target, keys):
                pending.append((path, target, parents))
        elif stat.S_ISREG(mode):
            # As in git, only the executable bit counts, so the umask of a checkout changes nothing.
            yield Item(path, source, "file", 0o755 if mode & stat.S_IXUSR else 0o644)


def _is_private(path: str, keys: set[str]) -> bool:
    name = path.rpartition("/")[2]
    return name in _PRIVATE or name.endswith(".eval.py") or path in keys or answers.is_noted(path)


def _target_to_copy(link: str, parents: tuple[str, ...]) -> str | None:
    """None for a link that works as it is in a copy, that is broken, or that leads back up."""
    written, target = os.readlink(link), os.path.realpath(link)
    if not os.path.exists(target) or any(f"{parent}/".startswith(f"{target.rstrip('/')}/") for parent in parents):
        return None
    climbs = os.path.isabs(written) or ".." in written.split("/")
    return target if climbs else None


def digest(data: str | bytes) -> str:
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:24]


def file_digest(path: str | Path) -> str:
    # hashlib.file_digest takes three times as long on the small files that a repository is made of.
    hashed, descriptor = hashlib.sha256(), os.open(path, os.O_RDONLY)
    try:
        while chunk := os.read(descriptor, 2**16):
            hashed.update(chunk)
    finally:
        os.close(descriptor)
    return hashed.hexdigest()[:24]


def tree_digest(top: Path, follow_links: bool = False) -> str:
    lines = (
        f"{item.path!r} {item.kind} {item.mode} "
        + (file_digest(item.source) if item.kind == "file" else digest(item.content()))
        for item in walk(top, follow_links)
    )
    return digest("\n".join(lines))


def remove_tree(top: Path) -> None:
    """Also where an agent, or overlayfs, left folders that may not be entered or changed."""
    with suppress(RecursionError):
        shutil.rmtree(top, ignore_errors=True)
    if os.path.lexists(top):
        import subprocess

        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, top], stderr=subprocess.DEVNULL, check=False)
