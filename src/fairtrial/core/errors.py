"""The errors that fairtrial explains itself, without a traceback."""

from collections.abc import Collection, Iterable
from typing import Literal

Cause = Literal[
    "sandbox",
    "setup",
    "environment",
    "provider",
    "connection",
    "route",
    "disk",
    "service",
    "judge",
    "agent",
    "evidence",
    "evaluation",
    "verifier",
    "worker",
    "replay",
    "reported",
]


class UsageError(Exception):
    """Bad input, config or selection. Nothing ran, and the command exits 2.

    Raised while a user's file loads, it is shown with that file and line.
    """


class RunError(Exception):
    """The command itself could not go on, as on a full disk. It exits 3."""


class InfraError(Exception):
    """Something other than the agent's work broke, so the attempt is not counted. Your own code may raise it."""

    def __init__(self, message: str = "", *, cause: Cause = "reported", stops_run: bool = False) -> None:
        super().__init__(message)
        self.message = str(message)
        self.cause: Cause = cause
        # True when every later attempt would end the same way, as with a rejected key.
        self.stops_run = stops_run


class AgentKilled(InfraError):
    """By a signal, after it had begun to work. It may be its own doing, or the machine's."""


class AgentError(Exception):
    """The agent or its model could not finish a turn. That is its own failure, so the attempt is a counted fail."""


class ForeignError(Exception):
    """What the user's code threw in another process. Its text begins with the name of its class there."""


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f" The options are {', '.join(known)}."
            raise UsageError(f"Unknown option {name!r}.{hint}")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no name is close."""
    import difflib

    near = difflib.get_close_matches(word, list(dict.fromkeys(known)), n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
