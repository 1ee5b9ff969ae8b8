"""Folders of the host that are copied into sandboxes, hashed or removed."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from fairtrial.core import answers
from fairtrial.core.diffs import FileChange

if TYPE_CHECKING:
    from fairtrial.core.histories import History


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

    def digest_line(self) -> str:
        content = file_digest(self.source) if self.kind == "file" else digest(self.content())
        return f"{self.path!r} {self.kind} {self.mode} {content}"

    def as_change(self, path: str) -> FileChange:
        return FileChange(path, "added", self.kind, self.mode, self.content())


class Tree:
    """A file or a folder as an agent may have it. It may be the project itself, so the answers are left out.

    With `follow_links`, a link that leads out of the folder stands for what it leads to.
    With `is_whole`, nothing is left out: the folder is a task's own, and holds just what its author put there.
    """

    def __init__(self, top: Path, follow_links: bool = False, is_whole: bool = False) -> None:
        self.top = str(top.resolve(strict=True))
        self.left_out = set() if is_whole else set(answers.noted_under(self.top))
        """Paths from the top, besides those that have a private name. `items` adds to them."""
        self.clones: dict[str, str] = {}
        """Folders that are clones of the project's repository, each with the top of the project's own."""
        self._follow_links, self._is_whole = follow_links, is_whole
        self._repositories: dict[str, str] = {}

    def items(self) -> Iterator[Item]:
        """Parents first. No .git is among them: `histories` has what takes their place."""
        pending: list[tuple[str, str, tuple[str, ...]]] = [("", self.top, ())]
        while pending:
            path, source, parents = pending.pop()
            mode = os.lstat(source).st_mode
            if stat.S_ISDIR(mode):
                yield Item(path or ".", source, "folder", 0o755)
                start, inside = path and f"{path}/", (*parents, source)
                for name in self._names_in(start, source):
                    pending.append((start + name, f"{source}/{name}", inside))
            elif stat.S_ISLNK(mode):
                target = _target_to_copy(source, parents) if self._follow_links else None
                if target is None:
                    yield Item(path, source, "link", 0o777)
                elif not answers.is_noted(target) and not answers.has_private_name(os.path.basename(target)):
                    pending.append((path, target, parents))
            elif stat.S_ISREG(mode):
                # As in git, only the executable bit counts, so the umask of a checkout changes nothing.
                yield Item(path or ".", source, "file", 0o755 if mode & stat.S_IXUSR else 0o644)

    def _names_in(self, start: str, folder: str) -> list[str]:
        names = sorted(os.listdir(folder), reverse=True)
        if self._is_whole:
            return names
        if answers.EVALS in names and ("SKILL.md" in names or _holds_evaluations(f"{folder}/{answers.EVALS}")):
            self.left_out.add(start + answers.EVALS)
        # Links are followed for a skill, which has no use for a history.
        if ".git" in names and not self._follow_links:
            self._enter_repository(start, folder)
        return [
            name
            for name in names
            if name not in (".git", "__pycache__")
            and not answers.has_private_name(name)
            and start + name not in self.left_out
        ]

    def _enter_repository(self, start: str, folder: str) -> None:
        from fairtrial.core.histories import ask, noted_in_project

        self._repositories[start] = folder
        git_dir = f"{folder}/.git"
        if project := noted_in_project(git_dir, ask(git_dir, "rev-parse", "--quiet", "--verify", "HEAD")):
            self.clones[start], noted = project
            self.left_out.update(start + path for path in noted)

    def histories(self) -> Iterator[tuple[str, "History"]]:
        """After `items`. Each comes with the path of its .git."""
        for start, folder in self._repositories.items():
            from fairtrial.core.histories import history_of

            left_out = [path.removeprefix(start) for path in self.left_out if path.startswith(start)]
            if history := history_of(folder, left_out):
                yield f"{start}.git", history

    def digest(self) -> str:
        lines = [item.digest_line() for item in self.items()]
        lines += [f"{path!r} {history.describe()}" for path, history in self.histories()]
        return digest("\n".join(lines))

    def copies(self) -> list[answers.Copy]:
        """After `items`. What an agent that gets this tree can read of the host's folders."""

        def has(start: str, path: str) -> bool:
            return not answers.is_within(start + path, self.left_out) and os.path.exists(f"{self.top}/{start}{path}")

        tops = [("", self.top), *self.clones.items()]
        return [answers.Copy(top, partial(has, start)) for start, top in tops]


def walk(top: Path, follow_links: bool = False) -> Iterator[Item]:
    """All of a Tree, to put into the running attempt's sandbox. Read each item before asking for the next."""
    tree = Tree(top, follow_links)
    yield from tree.items()
    answers.note_copies(tree.copies())
    for path, history in tree.histories():
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            history.write(Path(folder, ".git"))
            for item in Tree(Path(folder, ".git")).items():
                yield item._replace(path=f"{path}/{item.path}")


def _holds_evaluations(folder: str) -> bool:
    return any(answers.is_evaluation(name) for _, _, names in os.walk(folder) for name in names)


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
    return Tree(top, follow_links).digest()


def remove_tree(top: Path) -> None:
    """Also where an agent, or overlayfs, left folders that may not be entered or changed."""
    with suppress(RecursionError):
        shutil.rmtree(top, ignore_errors=True)
    if os.path.lexists(top):
        import subprocess

        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, top], stderr=subprocess.DEVNULL, check=False)
