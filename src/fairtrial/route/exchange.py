"""One try of a model call, with what was read from it."""

from typing import TYPE_CHECKING

import msgspec

from fairtrial.core.errors import InfraError
from fairtrial.core.events import ModelCall

if TYPE_CHECKING:
    from fairtrial.route.failures import Failure
    from fairtrial.route.requests import Request
    from fairtrial.route.wires.base import Answer, Tokens


class Exchange(msgspec.Struct, eq=False):
    request: "Request"
    event: ModelCall
    failure: "Failure | None" = None
    answer: "Answer | None" = None
    """None when there was none, or when it cannot be read."""
    tokens: "list[Tokens]" = []
    ended_at: float = 0
    """A reading of the monotonic clock."""
    broke_off: bool = False
    abandoned: bool = False
    """The client stopped reading in the middle of the reply."""
    is_retried: bool = False
    """It failed, and the client will never know."""
    is_superseded: bool = False
    """The client gave up on it, and has made another call since."""

    def as_error(self, more: str = "", *, stops_run: bool = False) -> InfraError:
        assert self.failure
        provider = self.request.provider
        if self.failure.kind == "account":
            more = provider.cure_for_rejection()
        elif self.failure.kind == "no such model":
            more = f"Check the model's name, {self.request.model}, the address, and what the key may use."
        message = f"{provider.base_url} {self.failure.what} {more}".strip()
        return InfraError(message, cause="provider", stops_run=stops_run or self.failure.stops_run)
