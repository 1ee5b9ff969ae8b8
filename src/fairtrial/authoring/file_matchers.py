"""The matcher of a file in the sandbox."""

import errno
import os

from fairtrial.authoring.context import Context
from fairtrial.authoring.findings import Finding, Mistake, Misuse, Pattern, checked_pattern, is_found, short


async def look_up(value: object, path: object) -> str | OSError | None:
    """The file's text, or why it cannot be read, or None when it is missing."""
    name = _name(path)
    if not name or not isinstance(value, Context):
        return None
    try:
        return await value.read_file(name)
    except OSError as error:
        return error


def to_have_file(value: object, path: object, content: Pattern | None, found: str | OSError | None) -> Finding:
    name = _name(path)
    if not name:
        raise Mistake(f"it needs the path of a file, not {short(path)}")
    if content is not None:
        checked_pattern(content, "the text to look for")
    if not isinstance(value, Context):
        raise Misuse(f"expected c, got {short(value)}")
    if found is None and "*" in name:
        raise Mistake(f"it takes one path, and {short(name)} is a glob. to_have_changed takes those")

    finding = Finding(found is not None, name, "exist", label=name)
    if isinstance(found, PermissionError):
        # It may be a folder above it that is closed, so not even its existence is known.
        finding.fails_either_way, finding.detail = True, f"and it cannot be read: {found.strerror}"
    if found is None or content is None:
        return finding
    finding.claim = f"contain {short(content)}"
    if isinstance(found, str):
        finding.holds, finding.actual = is_found(content, found), found
    elif found.errno == errno.EFBIG:
        finding.doubt = f'{name} is too large to read. Search it with c.exec("grep ...")'
    else:
        finding.fails_either_way, finding.detail = True, f"and it cannot be read: {found.strerror}"
    return finding


def _name(path: object) -> str | None:
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    return name if isinstance(name, str) and name.strip() and "\0" not in name else None
