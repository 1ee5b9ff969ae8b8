"""Errors as they cross from Node to the engine and back, and whose failure an agent's error is."""

import asyncio
import errno
import re
from collections.abc import Iterator
from typing import Any

from fairtrial.agents.model_requests import model_request
from fairtrial.core.errors import ForeignError, InfraError, UsageError
from fairtrial.core.tracebacks import Frame, give_foreign_stack, summary_of
from fairtrial.frontends.base import sources
from fairtrial.frontends.typescript.results import Held
from fairtrial.frontends.typescript.spelling import respelled
from fairtrial.route.failures import Failure, Kind, kind_of

Thrown = dict[str, Any]
"""As `toEngine` in runtime/errors.ts gives it."""

_LOST_CONNECTION = re.compile(
    r"ECONN(REFUSED|RESET|ABORTED)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|E(NET|HOST)UNREACH|ENETDOWN"
    r"|UND_ERR_(SOCKET|CLOSED|\w+_TIMEOUT)|CERT_\w+|\w+_CERT\w*|UNABLE_TO_VERIFY_\w+"
)
_CONNECTION_CLASSES = {"APIConnectionError", "APIConnectionTimeoutError"}
_PROVIDER_CLASSES = {"AI_APICallError", "AnthropicError", "OpenAIError", "GoogleGenerativeAIFetchError", "GroqError"}
_NO_KEY = re.compile(
    r"AI_Load(APIKey|Setting)Error|GatewayAuthenticationError|Could not resolve authentication method"
    r"|Missing credentials|_API_KEY.{0,3} environment variable is missing"
)


class JavaScriptError(ForeignError):
    def __init__(self, thrown: Thrown) -> None:
        summary = _summary(thrown)
        super().__init__(f"{thrown['escaped']}: {summary}" if thrown.get("escaped") else summary)
        self.thrown = thrown


def _summary(thrown: Thrown) -> str:
    return f"{thrown['name']}: {thrown['message']}".removesuffix(": ")


def from_node(thrown: Thrown, held: Held | None) -> BaseException:
    """One that the engine had thrown there for this attempt is that one again."""
    error: BaseException
    attempt, id = thrown.get("held") or (None, 0)
    if held and attempt == held.attempt:
        error = held[id]
    elif thrown.get("ours"):
        error = (InfraError if thrown["isInfra"] else UsageError)(thrown["message"])
    else:
        error = JavaScriptError(thrown)
    give_foreign_stack(error, _frames(thrown))
    return error


def _frames(thrown: Thrown) -> list[Frame]:
    return [
        Frame(file, line, name or "<anonymous>", line_at(file, line)) for file, line, name in thrown["frames"][::-1]
    ]


def line_at(file: str, number: int) -> str:
    lines = sources.get(file, b"").split(b"\n", number)
    return lines[number - 1].decode(errors="replace").strip() if len(lines) >= number else ""


def to_node(error: BaseException, held: Held | None) -> dict[str, Any]:
    if isinstance(error, UsageError):
        error.args = (respelled(str(error)),)
    name = "AbortError" if isinstance(error, asyncio.CancelledError) else type(error).__name__
    code = errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None
    return {"name": name, "message": str(error), "held": held and (held.attempt, held.add(error)), "code": code}


def _chain(thrown: Thrown) -> Iterator[Thrown]:
    yield thrown
    for cause in thrown.get("causes", ()):
        yield from _chain(cause)


def is_lost_connection(thrown: Thrown) -> bool:
    for each in _chain(thrown):
        if _LOST_CONNECTION.fullmatch(each.get("code") or "") or _CONNECTION_CLASSES & set(each.get("classes", ())):
            return True
    return False


def in_full(thrown: Thrown) -> str:
    """Node's `fetch failed` says why only in its cause."""
    return ", from ".join(dict.fromkeys(map(_summary, _chain(thrown))))


def others_failure(error: JavaScriptError) -> InfraError | None:
    """Of an agent's error that comes of trouble with a provider, a connection or the disk."""
    failure = _others_failure(error.thrown, summary_of(ForeignError(in_full(error.thrown))))
    if failure:
        give_foreign_stack(failure, _frames(error.thrown))
        failure.__cause__ = error
    return failure


def _others_failure(thrown: Thrown, said: str) -> InfraError | None:
    chain = list(_chain(thrown))
    for each in chain:
        if each.get("isInfra"):
            return InfraError(each["message"])
    if any(each.get("code") in ("ENOSPC", "EDQUOT", "SQLITE_FULL") for each in chain):
        return InfraError(said, cause="disk")
    for kind in filter(None, map(_provider_failure, chain)):
        failure = Failure(kind, said)
        if failure.is_providers and kind != "rejected":
            return InfraError(said, cause="provider", stops_run=failure.stops_run)
    return InfraError(said, cause="connection") if is_lost_connection(thrown) else None


def _provider_failure(thrown: Thrown) -> Kind | None:
    if _NO_KEY.search(_summary(thrown)):
        return "account"
    status, url = thrown.get("status"), thrown.get("url") or ""
    if not status or status < 400:
        return None
    if _PROVIDER_CLASSES & {thrown["name"], *thrown["classes"]} or model_request("POST", url, None):
        return kind_of(status, f"{thrown['message']} {thrown.get('body') or ''}")
    # It may be a tool's own request, whose 401 or 404 says nothing of later attempts.
    return "outage" if url and (status == 429 or status >= 500) else None
