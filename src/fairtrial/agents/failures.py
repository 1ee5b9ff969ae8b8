"""Whose failure it is when an agent in this process raises."""

import errno
from collections.abc import Iterator

from fairtrial.core.errors import AgentError, InfraError, UsageError
from fairtrial.core.tracebacks import summary_of
from fairtrial.route.failures import Failure, kind_of

_CONNECTION_CLASSES = ("APIConnectionError", "TransportError", "ClientConnectionError")


def blame(error: BaseException) -> AgentError | InfraError:
    """The agent's own, unless it comes of trouble with a provider, a connection or the disk."""
    if isinstance(error, AgentError | InfraError):
        return error
    blamed = _others_failure(error) or AgentError(summary_of(error))
    if not any(blamed is each for each in _chain(error)):
        blamed.__cause__ = error
    return blamed


def _others_failure(error: BaseException) -> InfraError | None:
    said = summary_of(error)
    for each in _chain(error):
        if isinstance(each, InfraError):
            return each
        if isinstance(each, UsageError):
            # A wrong call of fairtrial itself, which says nothing of the agent's work.
            return InfraError(said, cause="agent")
        if isinstance(each, OSError) and each.errno in (errno.ENOSPC, errno.EDQUOT):
            return InfraError(said, cause="disk")
        if isinstance(status := getattr(each, "status_code", None), int):
            failure = Failure(kind_of(status, str(each)), said)
            if not failure.is_providers or failure.kind == "rejected":
                return None
            return InfraError(said, cause="provider", stops_run=failure.stops_run)
        if isinstance(each, ConnectionError) or any(
            kind.__name__ in _CONNECTION_CLASSES for kind in type(each).__mro__
        ):
            return InfraError(said, cause="connection")
    return None


def _chain(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that it came of."""
    pending, seen = [error], set()
    while pending:
        each = pending.pop(0)
        if id(each) in seen:
            continue
        seen.add(id(each))
        yield each
        if isinstance(each, BaseExceptionGroup):
            pending += each.exceptions
        if source := each.__cause__ or each.__context__:
            pending.append(source)
