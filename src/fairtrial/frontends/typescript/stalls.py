"""Code that blocks Node's event loop must neither time the other attempts out, nor hold them up for good."""

import os
import time
from collections.abc import Iterable

from fairtrial.core.durations import seconds
from fairtrial.frontends.base import BLOCKING_GRACE
from fairtrial.frontends.typescript.attempts import NodeAttempt
from fairtrial.frontends.typescript.calls import Call

LIMIT_VARIABLE = "FAIRTRIAL_LOAD_TIMEOUT"
_USUAL_LIMIT = 60
_STILL_ON = 0.3
"""The watchdog tells of a stall three times in these seconds."""


def limit_outside_attempts() -> float:
    """For a file that loads, and for other code that no timeout covers."""
    return seconds(os.environ.get(LIMIT_VARIABLE) or _USUAL_LIMIT, LIMIT_VARIABLE)


class Stalls:
    def __init__(self) -> None:
        self._cut_off: set[int] = set()
        self._owner, self._is_owned, self._seconds, self._heard_at = 0, True, 0.0, 0.0

    def note(self, owner: int, call: Call | None, seconds: float, in_all: float, others: Iterable[NodeAttempt]) -> None:
        """`call` is None for code of a module, or of an attempt that has ended."""
        self._owner, self._is_owned, self._seconds, self._heard_at = owner, call is not None, in_all, time.monotonic()
        for attempt in others:
            if call is None or attempt is not call.attempt:
                attempt.give_back(seconds)

    def cut_off(self, calls: Iterable[Call]) -> None:
        """They have run out of time, or were cancelled."""
        self._cut_off |= {call.id for call in calls}

    @property
    def has_known_cause(self) -> bool:
        return self._owner in self._cut_off

    def reason_to_kill(self) -> str:
        if time.monotonic() - self._heard_at > _STILL_ON:
            return ""
        if self.has_known_cause and self._seconds >= BLOCKING_GRACE:
            return "Node had to be ended, since the code of an attempt blocked it past that attempt's timeout."
        if not self._is_owned and self._seconds > limit_outside_attempts():
            return "Node had to be ended, since code that belongs to no running attempt blocked it."
        return ""
