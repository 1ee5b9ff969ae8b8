"""`--allow-missing`: what one side of a comparison may lack."""

import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase


def is_allowed(patterns: Sequence[str], suite: str | None, experiment: str | None, evaluation: str) -> bool:
    names = (suite or experiment or "run", evaluation)
    return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)


def how_to_allow(name: str) -> str:
    return f"If that is meant, pass --allow-missing {shlex.quote(name)}."
