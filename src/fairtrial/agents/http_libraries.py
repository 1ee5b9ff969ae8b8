"""Wraps the one method through which each HTTP library sends. The providers' SDKs are all built on these."""

import functools
import json
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from fairtrial.agents.own_clients import current_turn, is_in_an_attempt
from fairtrial.route.upstream import THREAD_NAME

if TYPE_CHECKING:
    from fairtrial.agents.own_calls import OwnCall

_NO_NETWORK = ("MockTransport", "ASGITransport", "WSGITransport", "_TestClientTransport")
_is_sending: ContextVar[bool] = ContextVar("sending", default=False)
"""One library may send through another."""


def _may_be_an_agents() -> bool:
    if _is_sending.get():
        return False
    if current_turn.get():
        return True
    return not is_in_an_attempt() and threading.current_thread().name != THREAD_NAME


@contextmanager
def _sending(method: str, url: object, body: object) -> Iterator["OwnCall | None"]:
    """Gives a call if this request is an agent's own to a model."""
    from fairtrial.agents.own_calls import begin

    token = _is_sending.set(True)
    try:
        yield begin(method, str(url), body)
    finally:
        _is_sending.reset(token)


def _send(method: str, url: object, body: object, send: Callable[[], Any], read: Callable[..., None]) -> Any:
    with _sending(method, url, body) as call:
        if call is None:
            return send()
        with call.under_way():
            while call.wait(call.next_try()):
                with call.trying():
                    read(call, response := send())
            call.raise_error()
            return response


async def _send_async(
    method: str, url: object, body: object, send: Callable[[], Awaitable[Any]], read: Callable[..., Awaitable[None]]
) -> Any:
    with _sending(method, url, body) as call:
        if call is None:
            return await send()
        with call.under_way():
            while await call.wait_async(call.next_try()):
                with call.trying():
                    await read(call, response := await send())
            call.raise_error()
            return response


# httpx, and its fork httpx2


def _wrap_httpx(httpx: Any) -> None:
    usual, usual_async = httpx.Client.send, httpx.AsyncClient.send

    def is_watched(client: Any) -> bool:
        return _may_be_an_agents() and type(getattr(client, "_transport", None)).__name__ not in _NO_NETWORK

    @functools.wraps(usual)
    def send(self: Any, request: Any, **options: Any) -> Any:
        once = functools.partial(usual, self, request, **options)
        if not is_watched(self):
            return once()
        return _send(request.method, request.url, getattr(request, "_content", None), once, _read_httpx)

    @functools.wraps(usual_async)
    async def send_async(self: Any, request: Any, **options: Any) -> Any:
        once = functools.partial(usual_async, self, request, **options)
        if not is_watched(self):
            return await once()
        body = getattr(request, "_content", None)
        return await _send_async(request.method, request.url, body, once, _read_httpx_async)

    httpx.Client.send, httpx.AsyncClient.send = send, send_async


def _read_httpx(call: "OwnCall", response: Any) -> None:
    if response.is_closed or response.is_error:
        return call.answered(response.status_code, response.headers, response.read())
    call.answered(response.status_code, response.headers)
    usual = response.iter_bytes

    def iter_bytes(*arguments: Any, **options: Any) -> Iterator[bytes]:
        with call.streaming():
            for chunk in usual(*arguments, **options):
                call.read_chunk(chunk)
                yield chunk

    response.iter_bytes = iter_bytes


async def _read_httpx_async(call: "OwnCall", response: Any) -> None:
    if response.is_closed or response.is_error:
        return call.answered(response.status_code, response.headers, await response.aread())
    call.answered(response.status_code, response.headers)
    usual = response.aiter_bytes

    async def aiter_bytes(*arguments: Any, **options: Any) -> AsyncIterator[bytes]:
        with call.streaming():
            async for chunk in usual(*arguments, **options):
                call.read_chunk(chunk)
                yield chunk

    response.aiter_bytes = aiter_bytes


# The others


def _wrap_requests(requests: Any) -> None:
    usual = requests.Session.send

    @functools.wraps(usual)
    def send(self: Any, request: Any, **options: Any) -> Any:
        def read(call: "OwnCall", response: Any) -> None:
            is_stream = options.get("stream", self.stream) and response.ok
            call.answered(response.status_code, response.headers, None if is_stream else response.content)

        once = functools.partial(usual, self, request, **options)
        return _send(request.method, request.url, request.body, once, read) if _may_be_an_agents() else once()

    requests.Session.send = send


def _wrap_aiohttp(aiohttp: Any) -> None:
    usual = aiohttp.ClientSession._request

    async def read(call: "OwnCall", response: Any) -> None:
        # Whether the caller means to stream a good reply cannot be told.
        call.answered(response.status, response.headers, None if response.ok else await response.read())

    @functools.wraps(usual)
    async def request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        once = functools.partial(usual, self, method, str_or_url, **options)
        if not _may_be_an_agents():
            return await once()
        body = options.get("data")
        if isinstance(fields := options.get("json"), dict):
            body = json.dumps({"model": fields.get("model")}, default=str)
        return await _send_async(method, self._build_url(str_or_url), body, once, read)

    aiohttp.ClientSession._request = request


def _wrap_urllib(urllib: Any) -> None:
    usual = urllib.AbstractHTTPHandler.do_open

    def read(call: "OwnCall", response: Any) -> None:
        # What is read cannot be put back, so only the start of an error is looked at.
        has_error = response.status >= 400
        call.answered(response.status, response.headers, response.peek() if has_error else None)

    @functools.wraps(usual)
    def do_open(self: Any, http_class: Any, req: Any, **options: Any) -> Any:
        once = functools.partial(usual, self, http_class, req, **options)
        return _send(req.get_method(), req.full_url, req.data, once, read) if _may_be_an_agents() else once()

    urllib.AbstractHTTPHandler.do_open = do_open


def note_sending(connection: Any, data: object) -> None:
    """For whatever else is built on http.client, such as botocore. Only the request's first line is seen."""
    if isinstance(data, bytes) and _may_be_an_agents():
        from fairtrial.agents.own_calls import note_request

        method, _, rest = data[:2000].decode(errors="replace").partition(" ")
        if method.isalpha() and rest.startswith("/"):
            note_request(method, f"http://{connection.host}:{connection.port}{rest.partition(' ')[0]}", None)


WRAPPERS: dict[str, Callable[[Any], None]] = {
    "httpx": _wrap_httpx,
    "httpx2": _wrap_httpx,
    "requests": _wrap_requests,
    "aiohttp": _wrap_aiohttp,
    "urllib.request": _wrap_urllib,
}
