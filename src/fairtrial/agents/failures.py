"""Whose failure it is when an agent in this process raises. Classes are known by name, so no SDK is imported."""

import errno
import re
from collections.abc import Iterator
from typing import Any

from fairtrial.core.errors import AgentError, InfraError, UsageError
from fairtrial.core.tracebacks import summary_of
from fairtrial.route.failures import Failure, Kind, kind_of

_MODEL_PACKAGES = re.compile(
    r"(openai|anthropic|google\.genai|pydantic_ai|litellm|langchain\w*|groq|mistralai|cohere|ollama|together"
    r"|cerebras|openrouter|agents\.exceptions)(\.|$)"
)
_HTTP_PACKAGES = re.compile(r"(httpx\d*|httpcore\d*|requests|urllib\d*|http|aiohttp|botocore|google\.api_core)(\.|$)")
_MCP_PACKAGES = re.compile(r"(mcp|anyio)(\.|$)")
_CLOSED_SESSION = {"ConnectionClosedError", "ClosedResourceError", "BrokenResourceError"}
_MODEL_PATH = re.compile(r"/(completions|responses|embeddings|v1/messages)/?(\?|$)|:(stream)?generateContent", re.I)
_PROVIDERS_PATH = re.compile(r"/(v1|openai|chat)/\w+/?(\?|$)|/deployments/|generateContent", re.IGNORECASE)
"""A tool's own address may end in /responses too."""
_NO_KEY = re.compile(
    r"Could not resolve authentication method|api_key client option must be set|Missing credentials"
    r"|Missing key inputs argument|No API key was provided|[Ss]et the `\w+_API_KEY` environment variable"
)
_KINDS: dict[str, Kind] = {
    "ContextOverflowError": "overflow",
    "ContextWindowExceededError": "overflow",
    "ModelContextWindowExceededError": "overflow",
    "ContentPolicyViolationError": "refusal",
    "ModelRefusalError": "refusal",
    "ModelAuthenticationError": "account",
    "ModelQuotaExceededError": "account",
    "ModelNotFoundError": "no such model",
    "ModelInvalidRequestError": "rejected",
    "ModelRequestRejectedError": "rejected",
}
"""For the errors of frameworks, which may have no status."""
_PROVIDER_ERRORS = {"APIError", "ModelAPIError", "ModelError"}
_CONNECTION_ERRORS = {
    "APIConnectionError",
    "ModelConnectionError",
    "ModelTimeoutError",
    "NetworkError",
    "TimeoutException",
    "RemoteProtocolError",
    "ProxyError",
    "ConnectionError",
    "Timeout",
    "ChunkedEncodingError",
    "IncompleteRead",
    "ProtocolError",
    "TimeoutError",
    "ClientConnectionError",
    "ClientPayloadError",
    "HTTPClientError",
}
_UNREACHABLE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EHOSTUNREACH, errno.ETIMEDOUT)


def as_failure(error: BaseException) -> AgentError | InfraError:
    """The agent's own, unless it comes of trouble with a provider, a connection or the disk."""
    blamed = others_failure(error) or AgentError(summary_of(error))
    if not any(blamed is each for each in chain_of(error)):
        blamed.__cause__ = error
    return blamed


def others_failure(error: BaseException) -> InfraError | None:
    for each in chain_of(error):
        if isinstance(each, InfraError):
            return each
    failures = []
    for each in chain_of(error):
        if failure := _as_others_failure(each):
            failures.append(failure)
    # A wrapper often says less than what it wraps, such as that the key was rejected.
    worst = max(failures, key=lambda failure: failure.stops_run, default=None)
    if worst and not worst.message.startswith(summary_of(error)):
        worst.message += f"\nThat led to {summary_of(error)}"
    return worst


def _as_others_failure(error: BaseException) -> InfraError | None:
    said = summary_of(error)
    if isinstance(error, UsageError):
        # A wrong call of fairtrial itself, which says nothing of the agent's work.
        return InfraError(said, cause="agent")
    if _is_full_disk(error):
        return InfraError(said, cause="disk")
    if is_lost_connection(error):
        return InfraError(said, cause="connection")
    if _is_closed_mcp_session(error):
        return InfraError(f"{said}\nAn MCP server has ended, or its connection is lost.", cause="connection")
    if type(error).__module__ == "sqlite3" and "same thread" in said:
        # Which thread runs a function is up to us and the framework.
        return InfraError(f"{said}\nOpen the connection with check_same_thread=False.", cause="setup")
    if kind := provider_failure(error):
        failure = Failure(kind, said)
        if failure.is_providers and kind != "rejected":
            return InfraError(said, cause="provider", stops_run=failure.stops_run)
    return None


def _is_full_disk(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"


def _is_closed_mcp_session(error: BaseException) -> bool:
    """Before its version 2, the library has no class for this, and may pass on that of its streams."""
    classes = _classes(error, _MCP_PACKAGES)
    return bool(_CLOSED_SESSION.intersection(classes)) or (bool(classes) and str(error) == "Connection closed")


def is_lost_connection(error: BaseException) -> bool:
    classes = {*_classes(error, _MODEL_PACKAGES), *_classes(error, _HTTP_PACKAGES)}
    if "LocalProtocolError" in classes:
        return False
    if classes & _CONNECTION_ERRORS:
        return True
    if "URLError" in classes:
        return isinstance(getattr(error, "reason", None), OSError)
    if not isinstance(error, OSError) or isinstance(error, BrokenPipeError):
        return False
    return isinstance(error, ConnectionError) or error.errno in _UNREACHABLE or type(error).__name__ == "gaierror"


def provider_failure(error: BaseException) -> Kind | None:
    """What a provider's answer meant. None for any other error, even one with a `status_code`."""
    classes, status = _classes(error, _MODEL_PACKAGES), status_of(error)
    text, url = _text_of(error), _url_of(error)
    calls_a_model = bool(_MODEL_PATH.search(url) and (classes or _PROVIDERS_PATH.search(url)))
    if not classes and not _classes(error, _HTTP_PACKAGES):
        # Two SDKs tell of a missing key with a builtin class.
        return "account" if type(error) in (TypeError, ValueError) and _NO_KEY.search(text) else None
    if not classes and not calls_a_model:
        # It may be a tool's own request, whose 401 or 404 says nothing of later attempts.
        return "outage" if status and (status == 429 or status >= 500) else None
    if status in (403, 404) and url and not calls_a_model:
        # The agent asked for a file or a thread that is not there.
        return "rejected"
    if status and (kind := kind_of(status, text)) != "rejected":
        return kind
    for name in classes:
        if name in _KINDS:
            return _KINDS[name]
    if status:
        return "rejected"
    if _NO_KEY.search(text):
        return "account"
    return kind_of(None, text) if _PROVIDER_ERRORS.intersection(classes) else None


def status_of(error: BaseException) -> int | None:
    """The HTTP status of a failure, wherever this library keeps it."""
    response = _read(error, "response")
    if isinstance(response, dict):
        places = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        places = [_read(response, "status_code")]
    for status in (_read(error, "status_code"), _read(error, "status"), *places, _read(error, "code")):
        if isinstance(status, int) and 400 <= status < 600:
            return status
    return None


def _text_of(error: BaseException) -> str:
    body = _read(error, "body") or _read(_read(error, "response"), "text") or ""
    return f"{summary_of(error)} {body}"


def _url_of(error: BaseException) -> str:
    for holder in (_read(error, "request"), _read(error, "response"), _read(error, "request_info"), error):
        # LiteLLM makes up a request, whose address has no path beyond the version.
        if (url := _read(holder, "url")) and not str(url).rstrip("/").endswith(("/v1", "litellm")):
            return str(url)
    return ""


def _read(holder: object, name: str) -> Any:
    """A property may raise, as that of a response whose body has not been read does."""
    try:
        return getattr(holder, name, None)
    except Exception:
        return None


def _classes(error: BaseException, packages: re.Pattern[str]) -> list[str]:
    """The names of its classes that these packages define, the most specific first."""
    return [kind.__name__ for kind in type(error).__mro__ if packages.match(kind.__module__)]


def chain_of(error: BaseException) -> Iterator[BaseException]:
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
        source = each.__cause__ if each.__cause__ is not None else each.__context__
        if source is not None:
            pending.append(source)
