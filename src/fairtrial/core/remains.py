"""What was done to a sandbox that a diff of its workspace does not hold. It is stored, so only add fields.

A path starts with `./` in the workspace and with `~/` in the home. It is bytes, since a name need not be valid text.
"""

from typing import NamedTuple

import msgspec

from fairtrial.core.diffs import NO_DIFF, Diff

CLOCK_TICK_NS = 20_000_000
"""The kernel stamps files from a clock that may lag by this much."""


class Item(msgspec.Struct, array_like=True, gc=False):
    """What is now at a path."""

    path: bytes
    mode: int
    """With its type. 0 when there is nothing."""
    mtime: int = 0
    """In nanoseconds. Not kept for a folder."""
    same_as: bytes = b""
    """Another name of the same file."""
    content: bytes | None = None
    """The bytes or link target, outside the workspace. Inside, the diff has them."""


class Gap(msgspec.Struct, frozen=True):
    """A file or folder that may have changed, and is not recorded."""

    path: bytes
    only_if_named: bool = False
    """It is a cache or an agent's own state, on which no check relies without saying so."""


class Remains(msgspec.Struct, omit_defaults=True):
    began: int
    ended: int
    """The sandbox's clock at the look before and at this one, in nanoseconds."""
    items: list[Item] = []
    gaps: list[Gap] = []
    process: str = ""
    """The name of one that was still running."""

    def is_of_the_moment(self, item: Item) -> bool:
        """Whether its time is simply when it was written, and not one that was set or brought along."""
        return self.began - CLOCK_TICK_NS <= item.mtime <= self.ended


class Found(NamedTuple):
    """All that one look at a sandbox has found."""

    diff: Diff = NO_DIFF
    remains: Remains | None = None
    effect: str = ""
    """Of the body's changes: a digest that is equal for equal ones, and empty when only caches have changed."""


NOTHING_FOUND = Found()


def is_within(path: bytes, folder: bytes) -> bool:
    return (path + b"/").startswith(folder.rstrip(b"/") + b"/")
