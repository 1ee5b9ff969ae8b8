"""What a body has asked of the engine, with the answers.

Should Node end, the body runs again in the next process and is given those answers, so that no turn is paid for twice.
"""

from typing import Any

import msgspec

MOST_ENTRIES = 10_000


class Entry(msgspec.Struct, eq=False):
    request: str
    given: list[Any]
    answer: tuple[bool, Any] | None = None
    """Whether it went well, and the value or the error. None while the work is under way."""
    question: tuple[object, int] | None = None
    """The process that waits for it, and under which number."""


class Diverged(Exception):
    """The body asks for something else this time."""


class Journal:
    def __init__(self) -> None:
        self.is_whole = True
        self._entries: list[Entry] = []
        self._expected: list[Entry] = []

    def add(self, entry: Entry) -> None:
        if len(self._entries) >= MOST_ENTRIES:
            self.discard()
        if self.is_whole:
            self._entries.append(entry)

    def discard(self) -> None:
        self.is_whole, self._entries = False, []

    def rewind(self) -> None:
        self._expected = list(self._entries)

    @property
    def is_replaying(self) -> bool:
        return bool(self._expected)

    def take(self, request: str, given: list[Any]) -> Entry:
        """Calls that were under way together may come in another order."""
        for position, entry in enumerate(self._expected):
            if entry.request == request and entry.given == given:
                return self._expected.pop(position)
        raise Diverged
