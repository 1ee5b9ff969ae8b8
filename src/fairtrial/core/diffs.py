"""What a turn changed in the workspace."""

from collections.abc import Sequence
from typing import Literal

import msgspec

TOO_LARGE = "Too large to show\n"


class FileChange(msgspec.Struct):
    path: str
    """Relative to the workspace, with forward slashes."""
    status: Literal["added", "modified", "deleted"]
    kind: Literal["file", "link", "folder"] = "file"
    mode: int = 0o644
    content: bytes | None = None
    """The new bytes or link target. None for a deletion, a folder, or content past the size limit."""
    patch: str = ""
    """A unified diff with its header, or one line for a binary or very large file."""

    @staticmethod
    def is_internal(path: str) -> bool:
        """Kept for a replay, but no part of the work: git's own files and Python's byte code."""
        return not {".git", "__pycache__"}.isdisjoint(path.split("/"))


class Diff(str):
    """A turn's changes to the workspace, as the text of a patch that also lists its files."""

    changes: tuple[FileChange, ...]
    incomplete: str = ""
    """Why its text may lack part of the change. Empty when it has all of it."""

    def __new__(cls, changes: Sequence[FileChange] = ()) -> "Diff":
        diff = super().__new__(cls, "".join(change.patch for change in changes))
        diff.changes = tuple(change for change in changes if change.patch)
        if any(change.patch.endswith(f"\n{TOO_LARGE}") for change in changes):
            diff.incomplete = "the diff leaves out a change that is too large to show"
        return diff

    @property
    def paths(self) -> list[str]:
        return [change.path for change in self.changes]
