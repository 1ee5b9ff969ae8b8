"""How a front end names the inputs of the user's code, so that reuse can tell what has changed."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec


class Reach(msgspec.Struct):
    """What a body or a judge depends on."""

    code: str = ""
    values: str = ""
    """Empty when it uses none but functions."""
    is_open: bool = False
    """The two digests do not cover all that it depends on."""
    stateful: str = ""
    """Something that it uses, by which it could see what an agent did outside the sandbox or change what that sees."""
    clock: str = ""
    """How it tells the time, which passes differently in a replay."""
    looks: str = ""
    """How it asks about files of the host, which no audit event tells of."""
    unrecorded: str = ""
    """Why no record has all that it looks at."""
    containers: list[tuple[str, object]] = []
    """The lists, dicts and data objects that it uses, by name. An agent that can reach one may change it."""
    variables: set[str] = set()
    """The names of the plain values that it uses, which other code may bind again."""
    bindings: set[tuple[str, str]] = set()
    """In place of those two, for code in another process: the path and the name of each thing that can change."""


class Wanted(NamedTuple):
    options: frozenset[str]
    """Of an evaluation, a group, an experiment, a config and a profile. The others have digests of their own."""
    body_line: int = 0
    """Where this evaluation's body is, if it is in this file."""
    with_body: bool = False


class Slice(NamedTuple):
    digest: str
    """Empty when nothing is left."""
    imports: Sequence[Any]
    """In the form that its file's `imports` takes."""
    names: Collection[str]
    lines: Sequence[range] = ()


class Outline(Protocol):
    """An eval file holds the agent beside its assertions. Cutting it up lets one be edited and the other kept."""

    def slice(self, wanted: Wanted) -> Slice: ...

    @property
    def effects(self) -> Slice:
        """How loading it may change an evaluation that does not use it."""

    def settings_of(self, body_line: int) -> Slice:
        """What a body does to things outside it, apart from its checks."""


class SourceFile(Protocol):
    """One of the user's modules."""

    source: bytes

    @property
    def has_experiment(self) -> bool: ...

    @property
    def may_import_any(self) -> bool:
        """By a name that it computes."""

    def outline(self, body_lines: Collection[int]) -> Outline: ...

    def imports(self, only: Iterable[Any] | None = None) -> set[str]:
        """The paths of what it imports directly: all, or those of a slice."""

    def text_outside_bodies(self, body_lines: Collection[int]) -> bytes: ...
