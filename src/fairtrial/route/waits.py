"""The time that an attempt has lost to its provider, which is not its agent's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Waits:
    """Calls that wait at the same time count once. One thread writes, and any may read."""

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = (0.0, None)
        """The seconds of the waits that are over, and when the present one began."""
        self._waiting = 0
        self._counted_to = 0.0

    def seconds(self) -> float:
        total, since = self._state
        if since is None:
            return total
        return total + time.monotonic() - since

    @contextmanager
    def waiting(self, since: float) -> Iterator[None]:
        """`since` may be in the past: a try that failed was lost time from its start."""
        if not self._waiting:
            self._state = (self._state[0], max(since, self._counted_to))
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._state, self._counted_to = (self.seconds(), None), time.monotonic()

    def add(self, since: float) -> None:
        with self.waiting(since):
            pass
