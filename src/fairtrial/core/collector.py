"""Keeps Python's garbage collector from searching objects that last as long as the process.

Only the `fairtrial` command does so. A program that calls fairtrial keeps its own settings.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_is_ours = False


def take_over() -> None:
    global _is_ours
    _is_ours = True
    # At Python's usual 700, collecting takes a fifth of the start and of a large run.
    gc.set_threshold(50_000, 10, 10)


def keep_all_so_far() -> None:
    if _is_ours:
        gc.freeze()


@contextmanager
def loading_modules() -> Iterator[None]:
    """The attempts under way are kept too, which costs a few kilobytes for each."""
    if not (_is_ours and gc.isenabled()):
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
