"""Code that blocks Node's event loop must neither time the other attempts out, nor hold them up for good."""

import time
from collections.abc import Sequence

from fairtrial.frontends.typescript.calls import Call
from fairtrial.frontends.typescript.guest import Guest

BLOCKING_GRACE = 1.0
"""How long such code may go on once its attempt has been cut off."""
_STILL_ON = 0.3


class Stalls:
    def __init__(self) -> None:
        self._cut_off: set[int] = set()
        """The calls of the attempts that were."""
        self._owner, self._seconds, self._heard_at = 0, 0.0, 0.0
        self._longest_allowed: float | None = None

    def note(self, call: Call | None, owner: int, seconds: float, in_all: float, guests: Sequence[Guest]) -> None:
        self._owner, self._seconds, self._heard_at = owner, in_all, time.monotonic()
        culprit = call and call.guest
        for guest in guests:
            if guest is not culprit and guest.is_waiting_for_node:
                guest.host.clock.give_back(seconds)
        # Code of no attempt, such as a queue that a module started, has no timeout of its own.
        self._longest_allowed = None if culprit else max((guest.host.clock.limit for guest in guests), default=None)

    def cut_off(self, guest: Guest) -> None:
        self._cut_off |= {call.id for call in guest.calls}

    @property
    def has_known_cause(self) -> bool:
        return self._owner in self._cut_off

    def reason_to_kill(self) -> str:
        if time.monotonic() - self._heard_at > _STILL_ON:
            return ""
        if self.has_known_cause and self._seconds >= BLOCKING_GRACE:
            return "Node had to be ended, since the code of an attempt blocked it past that attempt's timeout."
        if self._longest_allowed and self._seconds > self._longest_allowed:
            return "Node had to be ended, since code that belongs to no attempt blocked it."
        return ""
