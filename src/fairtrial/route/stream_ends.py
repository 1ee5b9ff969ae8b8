"""Whether a stream that gave no finish reason was cut short. Some servers never give one, so it depends on habit."""

import os
from typing import Literal, NamedTuple

from fairtrial.core.errors import InfraError

Wholeness = Literal["whole", "cut", "unsure"]
TRUST_VARIABLE = "FAIRTRIAL_TRUST_STREAMS"


class StreamEnd(NamedTuple):
    has_reason: bool
    has_usage: bool
    """After all that the model wrote."""
    has_whole_calls: bool = False
    is_broken: bool = False
    """It has said nothing, or it stops within a tool's arguments."""


class StreamEnds:
    """How the streams of one model have ended in this run."""

    def __init__(self, gives_reasons: bool) -> None:
        self._gives_reasons = gives_reasons
        self._gives_usage = False

    def read(self, end: StreamEnd) -> Wholeness:
        if end.has_reason:
            self._gives_reasons = True
            return "whole"
        if os.environ.get(TRUST_VARIABLE) == "1":
            return "whole"
        self._gives_usage |= end.has_usage
        if end.has_usage:
            return "unsure" if self._gives_reasons else "whole"
        usually_says_more = self._gives_reasons or self._gives_usage
        if end.has_whole_calls:
            return "unsure" if usually_says_more else "whole"
        return "cut" if usually_says_more or end.is_broken else "unsure"


def unfinished(who: str, is_cut: bool = False) -> InfraError:
    """A mere doubt is raised after the body's assertions, so its cause must be one that voids them."""
    return InfraError(
        f"{who} ended a stream with no finish reason, so the reply may have been cut short. "
        f"If this server's whole replies end like that, set {TRUST_VARIABLE}=1.",
        cause="provider" if is_cut else "route",
    )
