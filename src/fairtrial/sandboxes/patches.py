"""Describes changed files as unified diffs."""

from typing import Literal, NamedTuple

from fairtrial.core.diffs import TOO_LARGE, FileChange

# difflib is quadratic on long, repetitive files.
MOST_LINES_COMPARED = 10_000
FILE_PATCH_LIMIT = 2**20
PATCH_LIMIT = 8 * 2**20


class Version(NamedTuple):
    kind: Literal["file", "link", "folder"]
    mode: int
    content: bytes | None


def describe(pairs: list[tuple[str, Version | None, Version | None]]) -> list[FileChange]:
    changes, room = [], PATCH_LIMIT
    for path, old, new in pairs:
        known = new or old
        assert known
        patch = ""
        # To a patch, a folder is no file.
        before, after = (None if each and each.kind == "folder" else each for each in (old, new))
        if (before or after) and not FileChange.is_internal(path):
            patch = _patch(path, before, after, min(room, FILE_PATCH_LIMIT))
            room -= len(patch)
        status: Literal["added", "modified", "deleted"]
        status = "deleted" if not new else "modified" if old else "added"
        changes.append(FileChange(path, status, known.kind, known.mode, new and new.content, patch))
    return changes


def _patch(path: str, old: Version | None, new: Version | None, limit: int) -> str:
    header = f"diff --git a/{path} b/{path}\n"
    if old and new and old.mode != new.mode:
        header += f"old mode {_mode(old)}\nnew mode {_mode(new)}\n"
    elif new and not old:
        header += f"new file mode {_mode(new)}\n"
    elif old and not new:
        header += f"deleted file mode {_mode(old)}\n"
    before, after = old.content if old else b"", new.content if new else b""
    if before is None or after is None or max(len(before), len(after)) > limit:
        return header + TOO_LARGE
    if b"\0" in before or b"\0" in after:
        return header + f"Binary file, {len(after):,} bytes\n"
    lines = _lines(before), _lines(after)
    if min(map(len, lines)) > MOST_LINES_COMPARED:
        return header + TOO_LARGE
    import difflib

    diff = difflib.unified_diff(*lines, f"a/{path}" if old else "/dev/null", f"b/{path}" if new else "/dev/null")
    return header + "".join(diff)


def _mode(version: Version) -> str:
    return "120000" if version.kind == "link" else f"100{version.mode:03o}"


def _lines(content: bytes) -> list[str]:
    *whole, last = content.decode(errors="replace").split("\n")
    return [line + "\n" for line in whole] + ([last + "\n\\ No newline at end of file\n"] if last else [])
