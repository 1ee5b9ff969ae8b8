"""What an environment's files hold: when the run was planned, or now."""

import json
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from fairtrial.core import answers
from fairtrial.core.trees import Tree, digest
from fairtrial.sandboxes.cache import section
from fairtrial.sandboxes.checkout import revision_of
from fairtrial.sandboxes.environment import Environment, Git
from fairtrial.sandboxes.home import is_in_home, part_and_path


class Contents(NamedTuple):
    digest: str
    copies: list[answers.Copy]


def folder_for(files_digest: str) -> Path:
    """Where such files are laid out."""
    return section("environments") / files_digest


@cache
def planned_contents(environment: Environment) -> Contents:
    return _contents(environment, _read_once)


def current_contents(environment: Environment) -> Contents:
    return _contents(environment, _read)


def _read(source: Path) -> Contents:
    tree = Tree(source)
    return Contents(tree.digest(), tree.copies())


_read_once = cache(_read)


def _contents(environment: Environment, read: Callable[[Path], Contents]) -> Contents:
    def has(dest: str, noted: frozenset[str], path: str) -> bool:
        laid_out = folder_for(whole).joinpath(*part_and_path(dest), path)
        return not answers.is_within(path, noted) and os.path.exists(laid_out)

    digests, copies = [], []
    for dest, source in environment.files.items():
        if isinstance(source, Path):
            part = read(source)
        elif isinstance(source, Git):
            revision = revision_of(source)
            tops = [answers.Copy(top, partial(has, dest, revision.noted)) for top in revision.tops]
            part = Contents(revision.digest, tops)
        else:
            part = Contents(digest(source), [])
        # A cache may hold a build of version 0.1, which has such a file in a folder named ~.
        digests.append((part_and_path(dest) if is_in_home(dest) else dest, part.digest))
        copies += part.copies
    whole = digest(json.dumps(digests))
    return Contents(whole, copies)
