"""When a call that keeps failing is tried again, and when it is given up. It is told the time, and never waits."""

import os
import random
from typing import NamedTuple

from fairtrial.core.durations import seconds, spell
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.route.failures import Failure
from fairtrial.route.pacing import Pace

PATIENCE = "5m"
NEVER_REACHED_SECONDS = 45.0
"""For an address that has not once answered, which is more often a mistake than an outage."""
LATECOMER_SECONDS = 30.0
"""For a call to a provider that has already used up the patience of others."""
_CHANCE = random.SystemRandom()
"""Apart from the module's own, which the user's code may have seeded."""


def patience_seconds() -> float:
    try:
        return seconds(os.environ.get("FAIRTRIAL_PATIENCE") or PATIENCE, "FAIRTRIAL_PATIENCE")
    except UsageError as error:
        raise InfraError(str(error), cause="provider", stops_run=True) from None


class GivingUp(NamedTuple):
    why: str
    stops_run: bool


class Patience:
    def __init__(self, pace: Pace, began: float, chance: random.Random = _CHANCE) -> None:
        self.failures = 0
        self._pace, self._began, self._chance = pace, began, chance
        self._limit = patience_seconds()
        self._first_failed_at = 0.0
        self._tried_for = 0.0
        """In tries and the pauses between them. Time in the queue behind other calls says nothing of this one."""

    def after(self, failure: Failure, sent_at: float, now: float) -> GivingUp | None:
        """Note a failed try."""
        if not self.failures:
            self._first_failed_at = now
        self.failures += 1
        self._tried_for += now - sent_at
        if failure.asked_wait > self._limit:
            return GivingUp(f"It asks for a wait of {spell(failure.asked_wait)}.", stops_run=True)
        retries = os.environ.get("FAIRTRIAL_RETRIES", "")
        if retries.isdecimal() and self.failures > int(retries):
            return GivingUp("", stops_run=False)
        waited, limit = now - self._first_failed_at, self._limit
        if not self._pace.was_reached and waited > min(limit, NEVER_REACHED_SECONDS):
            return GivingUp(f"It was tried for {spell(min(limit, NEVER_REACHED_SECONDS))}.", stops_run=True)
        if waited > limit and max(self._tried_for, self._pace.failing_for(now)) > limit:
            return GivingUp(f"It was tried for {spell(limit)}.", stops_run=self._provider_is_gone(now))
        return self.on_provider(now)

    def on_provider(self, now: float) -> GivingUp | None:
        """Whether it has been down for so long that no attempt should wait for it any more."""
        if self._provider_is_gone(now) and now - self._began > min(self._limit, LATECOMER_SECONDS):
            return GivingUp(f"It was tried for {spell(self._limit)}.", stops_run=True)
        return None

    def _provider_is_gone(self, now: float) -> bool:
        return self._pace.is_down and self._pace.failing_for(now) > self._limit

    def pause(self, failure: Failure) -> float:
        # The jitter keeps concurrent attempts from coming back together.
        backoff = 0.1 * 2.0 ** min(self.failures - 1, 5) * self._chance.uniform(1, 1.25)
        pause = max(failure.asked_wait, backoff)
        self._tried_for += pause
        return pause
