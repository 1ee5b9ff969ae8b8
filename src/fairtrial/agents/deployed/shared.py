"""What all attempts of a deployed agent share. It is apart from the HTTP code, which is slow to load."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Format:
    """How the server's requests and replies differ from fairtrial's own."""

    model: str | None
    request: Callable[..., Any] | None
    reply: Callable[..., Any] | None


@dataclass
class Health:
    """What the attempts of a run have found out about the server."""

    was_reached: bool = False
    has_answered: bool = False
