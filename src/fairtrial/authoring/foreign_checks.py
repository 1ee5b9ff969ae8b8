"""Regexes and schemas of another language. They keep its meaning, since its own process gives each answer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int


class ForeignRegex(ABC):
    pattern: str

    @abstractmethod
    def search(self, text: str) -> Span | None: ...

    @abstractmethod
    def spans(self, text: str) -> list[Span]: ...


class ForeignSchema(ABC):
    @abstractmethod
    def problem(self, data: object) -> str | None:
        """Why it does not fit."""


class AwaitedSchema(ABC):
    """One whose process must first be asked."""

    @abstractmethod
    async def ready_for(self, value: object) -> ForeignSchema:
        """One that knows its answers for this value."""


Regex = re.Pattern[str] | ForeignRegex
REGEXES = (re.Pattern, ForeignRegex)


def spans_of(regex: Regex, text: str) -> Iterator[Span]:
    if isinstance(regex, ForeignRegex):
        return iter(regex.spans(text))
    return (Span(*match.span()) for match in regex.finditer(text))
