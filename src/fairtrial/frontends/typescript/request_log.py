"""What a body has asked of the engine, with the answers.

Should Node end, the body runs again in the next process and is given those answers, so that no turn is paid for twice.
"""

from typing import Any

import msgspec

MOST_REQUESTS = 10_000
_TOLD_APART_BY = {"expect": 1, "go_on": 1, "score": 2, "observe": 2}
"""So many of their arguments. The value may differ the second time, as a duration does, and the first one stands."""


class Request(msgspec.Struct, eq=False):
    name: str
    given: list[Any]
    place: list[Any] | None
    answer: tuple[bool, Any] | None = None
    """Whether it went well, and the value or the error. None while the work is under way."""
    question: tuple[object, int] | None = None
    """The process that waits for it, and under which number."""

    def is_like(self, other: "Request") -> bool:
        count = _TOLD_APART_BY.get(self.name)
        return (self.name, self.place, self.given[:count]) == (other.name, other.place, other.given[:count])


class RequestLog:
    def __init__(self) -> None:
        self.is_whole = True
        self._requests: list[Request] = []
        self._expected: list[Request] = []

    def add(self, request: Request) -> None:
        if len(self._requests) >= MOST_REQUESTS:
            self.discard()
        if self.is_whole:
            self._requests.append(request)

    def discard(self) -> None:
        self.is_whole, self._requests = False, []

    def rewind(self) -> None:
        self._expected = list(self._requests)

    @property
    def is_replaying(self) -> bool:
        return bool(self._expected)

    def take(self, repeated: Request) -> Request | None:
        """None when the body asks for something else this time. Calls that overlapped may come in another order."""
        for position, request in enumerate(self._expected):
            if request.is_like(repeated):
                return self._expected.pop(position)
        return None
