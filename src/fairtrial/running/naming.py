"""Whether a command names a file or folder, as far as its text can tell."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence

from fairtrial.sandboxes.box import Box

_HOME = r"(?:~|\$HOME|\$\{HOME\}|/home/agent)"
_SIGN_OF_THE_HOME = r"(?i)~|home|\bcd\s*($|[;&|\n])"
_SCRIPT = re.compile(r"[\w./-]+\.(?:sh|bash|py|[cm]?js|ts|rb|pl)\b|(?<![\w.])\./[\w./-]+")
_RUN_BY = {"Makefile": r"\bmake\b", "justfile": r"\bjust\b", "package.json": r"\b(npm|pnpm|yarn|bun)\b"}
MOST_SCRIPTS, LARGEST_SCRIPT = 50, 2**18


def text_of(command: str | Sequence[str], env: Mapping[str, str] | None, stdin: str | bytes | None) -> str:
    """All in which a command may name a file."""
    line = command if isinstance(command, str) else " ".join(map(os.fspath, command))
    script = stdin.decode(errors="replace") if isinstance(stdin, bytes) else stdin or ""
    return "\n".join([line, *(env or {}).values(), script[: 2**16]])


async def with_scripts(text: str, box: Box) -> str:
    """The command, followed by the scripts that it runs and those that they run."""
    read: set[str] = set()
    while len(read) < MOST_SCRIPTS:
        named = {*_SCRIPT.findall(text), *(file for file, runner in _RUN_BY.items() if re.search(runner, text))}
        new = sorted(named - read)[: MOST_SCRIPTS - len(read)]
        if not new:
            break
        read.update(new)
        places = [
            name if name.startswith("/") else os.fsdecode(box.outside.place(b"./" + os.fsencode(name))) for name in new
        ]
        for content in (await box.files.contents(places, LARGEST_SCRIPT)).values():
            text += "\n" + content.decode(errors="replace")
    return text


def names(text: str, recorded_path: bytes) -> bool:
    """Outside the workspace, also by naming a folder above it as a whole, as `grep -r key ~` does."""
    path = os.fsdecode(recorded_path)
    parent, name = posixpath.split(path)
    has_name = re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text) is not None
    if path.startswith("./"):
        return has_name
    if has_name and (not path.startswith("~") or re.search(_SIGN_OF_THE_HOME, text)):
        return True
    while parent not in ("", "/", ".."):
        folder = _HOME + re.escape(parent[1:]) if parent.startswith("~") else re.escape(parent)
        if re.search(rf"""(?<![\w./~-]){folder}["']?(/[\w.-]*[*?[]|/?\.?($|[\s;&|)]|["'](?!/)))""", text):
            return True
        parent = posixpath.dirname(parent)
    return False
