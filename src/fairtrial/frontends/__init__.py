"""The languages in which evaluations are written. `base.py` has what the engine asks of each."""

from functools import cache
from pathlib import Path

from fairtrial.core.languages import NODE_SUFFIXES
from fairtrial.frontends.base import Bodies, Foreign, FrontEnd
from fairtrial.frontends.python.front_end import Python

_PYTHON = Python()
in_use: list[FrontEnd] = [_PYTHON]


@cache
def _typescript() -> FrontEnd:
    """A project that has none pays nothing for it."""
    from fairtrial.frontends.typescript.front_end import TypeScript

    in_use.append(TypeScript())
    return in_use[-1]


def for_file(path: Path | str) -> FrontEnd:
    return _typescript() if str(path).endswith(NODE_SUFFIXES) else _PYTHON


def of(function: object) -> Bodies:
    return function.front_end if isinstance(function, Foreign) else _PYTHON
