"""What becomes of one attempt of a plan."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from fairtrial.records.format import Attempt, StoredVerdict
from fairtrial.records.sittings import Sitting
from fairtrial.reuse.refusals import Refusal


class Work(msgspec.Struct):
    """What an agent did in an earlier attempt."""

    attempt: Attempt
    sitting: Sitting | None
    """The one in which it did so."""
    refusal: Refusal | None
    verdicts: dict[str, StoredVerdict] = {}


class Action(NamedTuple):
    verb: Literal["adopt", "regrade", "execute", "skip"]
    reason: str
    adopted: Attempt | None = None
    """As it is to be recorded."""
    works: Sequence[Work] = ()
    """To regrade. Each is tried in turn, until one fits."""
