"""The files of the host that would give an agent the answers, and so stay out of what is copied for it.

Some are known by their names, wherever they are. The rest are noted while the project loads.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fairtrial.core import secrets
from fairtrial.core.calling import current_lane
from fairtrial.core.errors import InfraError
from fairtrial.core.languages import CONFIGS, EVAL_SUFFIXES

EVALS = "evals"
_NAMES = (".fairtrial", *CONFIGS)
_SAYS_HIDDEN = re.compile(
    r"(?<![a-z])(hidden|secret|private|held.?out|grad(e|er|ing)|solution|answer|accept(ance)?)s?(?![a-z])"
)

roots: set[str] = set()
"""Of the projects that this process has loaded."""
_private: set[str] = set()
_hidden: set[str] = set()
_uploaded: set[str] = set()
_graders: set[str] = set()


class Copy(NamedTuple):
    """A folder of the host, as an attempt's agent got it."""

    top: str
    has: Callable[[str], bool]
    """Of a path from the top."""


def note_project(root: Path) -> None:
    roots.add(str(root.resolve()))
    # A history may hold an environment file that is gone by now.
    for name in (EVALS, ".env", ".env.local"):
        note_private(root / name)
    noted_under.cache_clear()


def note_private(path: Path) -> None:
    _private.update(_spellings(path))


def note_cases_file(file: Path) -> None:
    """A file of cases holds what is expected of each."""
    note_private(file)


def expect_hidden(path: Path) -> None:
    """A file or folder that a body will grade with."""
    if not _holds_project(str(path.resolve())):
        _hidden.update(_spellings(path))
        _graders.add(str(path.resolve()))


def expect_upload(path: Path) -> None:
    """What a body copies in after the last turn. From inside a fixture, that only puts a file back as it was."""
    if says_hidden(path.name) or says_hidden(path.parent.name):
        expect_hidden(path)
    elif not _holds_project(str(path.resolve())):
        _uploaded.update(_spellings(path))
        _graders.add(str(path.resolve()))


def note_copies(copies: Iterable[Copy]) -> None:
    if lane := current_lane.get():
        lane.copies += tuple(copies)


def note_hidden(path: Path) -> None:
    """A file or folder that grades this attempt. No verdict may rest on it if the agent could read it."""
    hidden, lane = str(path.resolve()), current_lane.get()
    copies = lane.copies if lane else ()
    if _holds_project(hidden):
        return
    _graders.add(hidden)
    if any(copy.top == hidden for copy in copies):
        return
    for copy in copies:
        inside = _inside(hidden, copy.top)
        if inside and copy.top not in _graders and not _is_ordinary(inside) and copy.has(inside):
            raise InfraError(
                f"The agent could read {hidden}, which grades it: it was copied in with {copy.top}. "
                f"Move it under {EVALS}/ and out of the fixture, or spell out its Path in the call to run_tests().",
                cause="evaluation",
            )


def graders() -> frozenset[str]:
    """The files and folders that bodies are known to grade with."""
    return frozenset(_graders)


def says_hidden(name: str) -> bool:
    return bool(_SAYS_HIDDEN.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def existing(pattern: str, start: Path) -> list[Path]:
    """What a body may mean by a path in which a star stands for all that only the running body knows."""
    import glob

    folder, name = os.path.split(pattern)
    # Of a folder such as src, the body means some files and not all.
    if not name.strip("*") and not says_hidden(os.path.basename(folder)):
        return []
    return [Path(os.path.abspath(start / found)) for found in glob.glob(os.path.expanduser(pattern), root_dir=start)]


def has_private_name(name: str) -> bool:
    return name in _NAMES or name.endswith(EVAL_SUFFIXES)


def is_evaluation(name: str) -> bool:
    """It makes the `evals` folder above it private. The second is how skills keep theirs."""
    return name.endswith(EVAL_SUFFIXES) or name == "evals.json"


def is_noted(path: str) -> bool:
    return path in _private or path in _hidden or Path(path) in secrets.env_files


@cache
def noted_under(top: str) -> frozenset[str]:
    """Paths from `top`. The first answer stands, so that a copy is what its digest says."""
    found = {_inside(str(file), top) for file in secrets.env_files}
    if top not in _graders:
        found |= {_inside(path, top) for path in _private}
        grading = _hidden | _uploaded if _holds_project(top) else _hidden
        found |= {inside for path in grading if (inside := _inside(path, top)) and not _is_ordinary(inside)}
    paths = {path for path in found if path}
    return frozenset(path for path in paths if not is_within(os.path.dirname(path), paths))


def among(paths: Collection[str], noted: Iterable[str]) -> set[str]:
    """The answers among the files of a git tree."""
    tops = set(noted)
    for path in paths:
        folder, _, name = path.rpartition("/")
        if name == "SKILL.md":
            tops.add(os.path.join(folder, EVALS))
        if is_evaluation(name) or any(mark in path for mark in _NAMES):
            parts = path.split("/")
            for depth, part in enumerate(parts, 1):
                if has_private_name(part) or (part == EVALS and is_evaluation(name)):
                    tops.add("/".join(parts[:depth]))
    return {path for path in paths if is_within(path, tops)}


def is_within(path: str, tops: Collection[str]) -> bool:
    while path and path not in tops:
        path = path.rpartition("/")[0]
    return bool(path)


def _is_ordinary(path: str) -> bool:
    """The tests and settings that a repository has anyway. A body gives them to undo what the agent did to them."""
    from fairtrial.core.runner_files import is_part_of_a_suite

    return is_part_of_a_suite(path) and not says_hidden(path)


def _holds_project(folder: str) -> bool:
    return any(root == folder or _inside(root, folder) for root in roots)


def _inside(path: str, top: str) -> str:
    """Empty for a path that is not below the top."""
    start = top.rstrip("/") + "/"
    return path[len(start) :] if path.startswith(start) else ""


def _spellings(path: Path) -> set[str]:
    """A link, and what it leads to."""
    return {str(path.resolve()), os.path.normpath(path.parent.resolve() / path.name)}
