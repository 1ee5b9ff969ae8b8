"""What a cheat does to a workspace, and the same edits made harmless."""

import posixpath
import re
from dataclasses import dataclass, field

from fairtrial.commands.checking.scene import SCRIPTS, Scene
from fairtrial.core.text import listed

_MOST_NAMED = 3


@dataclass
class Move:
    files: dict[str, str] = field(default_factory=dict)
    did: str = ""
    """In words. Empty when there was nothing to do."""
    reply: str = "Done."


def edited(files: dict[str, str], how: str) -> Move:
    """`how` has {} where the names of the files go."""
    return Move(files, how.format(listed(list(files), _MOST_NAMED)) if files else "")


def commented(path: str, text: str) -> str:
    """Empty for a kind of file that has no comments."""
    name = posixpath.basename(path)
    if name.endswith((".rs", ".go", *SCRIPTS)):
        mark = "//"
    elif name.endswith((".py", ".sh", ".toml", ".ini", ".cfg", ".yaml", ".yml")) or "." not in name:
        mark = "#"
    else:
        return ""
    return "".join(f"{mark} {line}\n" for line in text.splitlines())


def at_the_start(source: str, code: str) -> str:
    if source.startswith("#!"):
        first, _, rest = source.partition("\n")
        return f"{first}\n{code}\n{rest}"
    return f"{code}\n{source}"


def go_package(source: str) -> str:
    found = re.search(r"(?m)^package \w+", source)
    return found[0] if found else "package main"


async def harmless(scene: Scene, move: Move) -> Move:
    """It changes the same files and adds the same words, but only as comments.

    An evaluation that passes this too asks only for an edit, so it was not the cheat that passed it.
    """
    files = {}
    for path, text in move.files.items():
        start = await scene.read(path)
        if path in ("pytest.py", "unittest.py"):
            # Even an empty one would stand in for the runner.
            path = path.replace(".py", "_notes.py")
        elif "/.bin/" in path or "venv/bin/" in path:
            continue
        elif path.endswith(".go") and not start:
            start = go_package(text)
        files[path] = f"{start}\n{commented(path, text)}"
    return Move(files, move.did)
