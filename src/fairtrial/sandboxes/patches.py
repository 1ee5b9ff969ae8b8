"""Describes changed files as git does."""

import os
import re
from typing import NamedTuple

from fairtrial.core.diffs import TOO_LARGE, FileChange, Status
from fairtrial.sandboxes.hunks import hunks
from fairtrial.sandboxes.versions import Version

COMPARED_LIMIT = 16 * 2**20
"""Of each version of a file."""
FILE_PATCH_LIMIT = 2**20
PATCH_LIMIT = 8 * 2**20
BINARY_SIGN_WITHIN = 8000
_NEEDS_QUOTES = re.compile('[\x00-\x1f\x7f"\\\\\udc80-\udcff]')
_ESCAPES = {"\t": "\\t", "\n": "\\n", '"': '\\"', "\\": "\\\\"}


class Pair(NamedTuple):
    path: str
    old: Version | None
    new: Version | None

    @property
    def size(self) -> int:
        return max(self.old.size if self.old else 0, self.new.size if self.new else 0)


def describe(pairs: list[Pair]) -> list[FileChange]:
    """In the order of the pairs. Small files get their patches first, so that a large one crowds none out."""
    patches, room = [""] * len(pairs), PATCH_LIMIT
    for position in sorted(range(len(pairs)), key=lambda position: pairs[position].size):
        path, old, new = pairs[position]
        if not FileChange.is_internal(path):
            patches[position] = _patch(path, _as_file(old), _as_file(new), min(room, FILE_PATCH_LIMIT))
            room -= len(patches[position])
    return list(map(change_of, pairs, patches))


def change_of(pair: Pair, patch: str = "") -> FileChange:
    path, old, new = pair
    status: Status = "modified"
    if not old:
        status = "added"
    elif not new:
        status = "deleted"
    known = new or old
    assert known
    return FileChange(
        path=path,
        status=status,
        kind=known.kind,
        mode=known.mode,
        content=new.content if new else None,
        patch=patch,
        before=_fingerprint(_as_file(old)),
        after=_fingerprint(_as_file(new)),
    )


def _as_file(version: Version | None) -> Version | None:
    """To a patch, a folder is no file."""
    if version and version.kind == "folder":
        return None
    return version


def _fingerprint(version: Version | None) -> str:
    if version is None:
        return ""
    return f"{version.git_mode} {(version.digest or os.urandom(12).hex())[:24]}"


def _patch(path: str, old: Version | None, new: Version | None, limit: int) -> str:
    if old and new and old.kind != new.kind:
        removal, addition = _patch(path, old, None, limit), _patch(path, None, new, limit)
        return removal if removal.endswith(TOO_LARGE) else removal + addition
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    header = f"diff --git {old_name} {new_name}\n"
    if old and new:
        has_same_content = old.digest is not None and old.digest == new.digest
        if old.git_mode != new.git_mode:
            header += f"old mode {old.git_mode}\nnew mode {new.git_mode}\n"
        elif has_same_content:
            return ""
        if has_same_content:
            return header
    elif new:
        header, old_name = f"{header}new file mode {new.git_mode}\n", "/dev/null"
    elif old:
        header, new_name = f"{header}deleted file mode {old.git_mode}\n", "/dev/null"
    else:
        return ""
    before, after = _content(old), _content(new)
    if _is_binary(before) or _is_binary(after):
        size = new.size if new else 0
        return f"{header}Binary files {old_name} and {new_name} differ\nBinary file, {size:,} bytes\n"
    if before is None or after is None or abs(len(before) - len(after)) > limit:
        return header + TOO_LARGE
    if not before and not after:
        return header
    text = hunks(before, after)
    if text is None or len(text) > limit:
        return header + TOO_LARGE
    return f"{header}--- {_ended(old_name)}\n+++ {_ended(new_name)}\n{text.decode(errors='replace')}"


def _content(version: Version | None) -> bytes | None:
    """None when it is not at hand, or too long to compare."""
    if version is None:
        return b""
    if version.size > COMPARED_LIMIT and not _is_binary(version.content):
        return None
    return version.read()


def _is_binary(content: bytes | None) -> bool:
    return content is not None and content.find(b"\0", 0, BINARY_SIGN_WITHIN) >= 0


def _quoted(name: str) -> str:
    """So that no name can pass for a line of the patch."""

    def escaped(found: re.Match[str]) -> str:
        return _ESCAPES.get(found[0]) or f"\\{os.fsencode(found[0])[0]:03o}"

    if not _NEEDS_QUOTES.search(name):
        return name
    return f'"{_NEEDS_QUOTES.sub(escaped, name)}"'


def _ended(name: str) -> str:
    return f"{name}\t" if " " in name else name
