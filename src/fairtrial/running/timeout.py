"""Whose fault it is that an attempt's time has run out."""

from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.running.clock import Clock
from fairtrial.running.driver import Driver
from fairtrial.running.lease import Lease

STALL_SECONDS = 180.0


class Overrun:
    """Made when the time is up, and dropped if the provider's failure gives some back."""

    def __init__(self, limit: float, clock: Clock, lease: Lease, driver: Driver) -> None:
        self._limit, self._clock, self._lease, self._driver = limit, clock, lease, driver
        self._longest_silence = 0.0

    def may_yet_be_the_providers(self) -> bool:
        """A call that was silent when the time ran out still is. Should it fail, its time is given back."""
        silence = self._silence()
        self._longest_silence = max(self._longest_silence, silence)
        return self._clock.overrun < silence <= min(self._limit, STALL_SECONDS)

    def others_delay(self, phase: str) -> InfraError | None:
        """None when the time was the agent's, or the body's."""
        timeout = f"the timeout of {spell(self._limit)}"
        if phase == "setup":
            return InfraError(f"The setup used up {timeout}.", cause="setup")
        if self._driver.judges_asked:
            return InfraError(f"The judge had not answered at {timeout}.", cause="judge")
        if max(self._longest_silence, self._silence()) > min(self._limit / 2, STALL_SECONDS):
            return InfraError(f"The provider was still silent at {timeout}.", cause="provider")
        if self._lease.longest_own_call > self._limit / 2:
            return InfraError(f"One call of the agent's own client took over half of {timeout}.", cause="provider")
        return self._driver.turns.provider_error()

    def _silence(self) -> float:
        route = self._lease.started_route
        return max(route.silent_for() if route else 0, self._driver.turns.silent_for())
