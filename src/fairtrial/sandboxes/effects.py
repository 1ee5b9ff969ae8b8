"""Sums up what the body did to a sandbox before a turn, so that two attempts can be compared without their files."""

import os
from collections.abc import Iterable, Iterator

from fairtrial.core.diffs import FileChange
from fairtrial.core.remains import Remains
from fairtrial.sandboxes.patches import Pair
from fairtrial.sandboxes.versions import Version, digest_of

_ENTRY_HEAD, _MODE, _OBJECT_AND_FLAGS = 62, slice(24, 28), slice(40, 62)
"""Of an entry in git's index. The rest of the head is what `stat` said of the file."""


def effect_of(pairs: Iterable[Pair], remains: Remains) -> str:
    """A digest that does not depend on when it was done. Empty when only caches have changed."""
    text = "\n".join(_lines(pairs, remains))
    return text and digest_of(text.encode())


def _lines(pairs: Iterable[Pair], remains: Remains) -> Iterator[str]:
    for path, old, new in pairs:
        if not is_git_index(path):
            yield f"{path!r} {new and (new.kind, new.mode, new.digest)}"
        elif (staged := _staged(new)) != _staged(old):
            yield f"{path!r} {staged}"
    for item in remains.items:
        if item.path.startswith(b"./") and FileChange.is_internal(os.fsdecode(item.path)):
            continue
        mtime = 0 if remains.is_of_the_moment(item) else item.mtime
        yield f"{item.path!r} {item.mode} {mtime} {item.same_as!r} {digest_of(item.content or b'')}"


def is_git_index(path: str) -> bool:
    return f"/{path}".endswith("/.git/index")


def _staged(index: Version | None) -> str | None:
    """Even `git status` writes the index again, with the files' times and inodes."""
    content = index.read() if index else None
    if content is None or not content.startswith(b"DIRC\0\0\0\2"):
        return index.digest if index else None
    entries, start = [], 12
    for _ in range(int.from_bytes(content[8:12])):
        end = content.find(b"\0", start + _ENTRY_HEAD)
        if end < 0:
            return digest_of(content)
        entry = content[start:end]
        entries.append(entry[_MODE] + entry[_OBJECT_AND_FLAGS] + entry[_ENTRY_HEAD:])
        start += (len(entry) + 8) // 8 * 8
    return digest_of(b"\0".join(entries))
