"""What a turn changed in the workspace."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from fairtrial.core.text import one_line

TOO_LARGE = "Too large to show\n"

Kind = Literal["file", "link", "folder"]
Status = Literal["added", "modified", "deleted"]
Filling = Literal["cache", "dependencies", "ignored"]


class FileChange(msgspec.Struct, omit_defaults=True):
    path: str
    """Relative to the workspace, with forward slashes."""
    status: Status
    kind: Kind = "file"
    mode: int = 0o644
    content: bytes | None = None
    """The new bytes or link target. None for a deletion, a folder, or content past the size limit."""
    patch: str = ""
    """A unified diff with its header, or one line for a binary or very large file."""
    before: str = ""
    after: str = ""
    """These two are equal for equal versions of a file, so a later change that takes this one back can be told."""
    is_withheld: bool = False
    """In a record: it lacks its content, which may hold a secret that cannot be masked."""

    @staticmethod
    def is_internal(path: str) -> bool:
        """Git's own files are kept for a replay, but are no part of the work."""
        return "/.git/" in f"/{path}/"

    @property
    def lacks_content(self) -> bool:
        return self.status != "deleted" and self.kind != "folder" and self.content is None


class LeftOut(msgspec.Struct):
    """A folder whose changes are neither shown nor recorded."""

    folder: str
    filling: Filling
    paths: list[str]
    """The files in it that were written or removed."""
    on_agents_word: bool = False
    """Only an ignore rule, a marker file or a name of the agent's choosing says that it holds no work."""
    remains: bool = True
    """False when the folder itself was removed."""
    text: str = ""
    """The lines of its files, each after a `+`, where they may be the agent's work. A search of the diff sees them."""


class Unseen(msgspec.Struct, frozen=True):
    """A file, or a folder with all in it, that may or may not have changed."""

    path: str
    why: str

    def __str__(self) -> str:
        return f"{one_line(self.path, 100) or 'the workspace'} could not be seen: {self.why}"


class Diff(str):
    """A turn's changes to the workspace, as the text of a patch that also lists its files."""

    changes: tuple[FileChange, ...]
    recorded: Sequence[FileChange]
    """What a replay needs: also folders, git's own files, and permissions that a patch does not show."""
    left_out: Sequence[LeftOut]
    unseen: Sequence[Unseen]
    incomplete: str = ""
    """Why its text may lack part of the change. Empty when it has all of it."""

    def __new__(
        cls, changes: Sequence[FileChange] = (), left_out: Sequence[LeftOut] = (), unseen: Sequence[Unseen] = ()
    ) -> "Diff":
        diff = super().__new__(cls, "".join(change.patch for change in changes))
        diff.changes = tuple(change for change in changes if change.patch)
        diff.recorded, diff.left_out, diff.unseen = changes, left_out, unseen
        for change in diff.changes:
            if change.patch.endswith(f"\n{TOO_LARGE}"):
                diff.incomplete = f"the change to {one_line(change.path, 100)} is too large to show in the diff"
                break
        if unseen:
            diff.incomplete = str(unseen[0])
        return diff

    def __contains__(self, text: str) -> bool:  # type: ignore[override]
        return super().__contains__(text) or any(text in each.text for each in self.left_out)

    @property
    def paths(self) -> list[str]:
        return [change.path for change in self.changes]

    @property
    def ignored(self) -> list[str]:
        """The folders whose changes are left out."""
        return [each.folder for each in self.left_out]

    @property
    def is_blank(self) -> bool:
        """Not even a replay has anything to do."""
        return not (self.recorded or self.left_out or self.unseen)


NO_DIFF = Diff()
