"""Wraps the one method through which each HTTP library sends. The providers' SDKs are all built on these."""

import functools
import json
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from fairtrial.agents.own_clients import RUNNER_PID, current_turn, is_in_an_attempt
from fairtrial.route.upstream import THREAD_NAME

if TYPE_CHECKING:
    from fairtrial.agents.own_calls import OwnCall

_NO_NETWORK = frozenset({"MockTransport", "ASGITransport", "WSGITransport", "_TestClientTransport"})
_is_sending: ContextVar[bool] = ContextVar("sending", default=False)
"""One library may send through another."""


def _may_be_an_agents() -> bool:
    # A forked child has the turn's context, and not the thread that paces its calls.
    if _is_sending.get() or os.getpid() != RUNNER_PID:
        return False
    if current_turn.get():
        return True
    return not is_in_an_attempt() and threading.current_thread().name != THREAD_NAME


@contextmanager
def _sending(method: str, url: object, body: object) -> Iterator["OwnCall | None"]:
    """Gives a call if this request is an agent's own to a model."""
    from fairtrial.agents.own_calls import begin

    call = begin(method, str(url), body)
    token = _is_sending.set(call is not None)
    try:
        yield call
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

    def is_watched(client: Any, request: Any) -> bool:
        kinds = type(client._transport_for_url(request.url)).__mro__
        return _may_be_an_agents() and _NO_NETWORK.isdisjoint(kind.__name__ for kind in kinds)

    @functools.wraps(usual)
    def send(self: Any, request: Any, **options: Any) -> Any:
        once = functools.partial(usual, self, request, **options)
        if not is_watched(self, request):
            return once()
        return _send(request.method, request.url, getattr(request, "_content", None), once, _read_httpx)

    @functools.wraps(usual_async)
    async def send_async(self: Any, request: Any, **options: Any) -> Any:
        once = functools.partial(usual_async, self, request, **options)
        if not is_watched(self, request):
            return await once()
        body = getattr(request, "_content", None)
        return await _send_async(request.method, request.url, body, once, _read_httpx_async)

    httpx.Client.send, httpx.AsyncClient.send = send, send_async


def _read_httpx(call: "OwnCall", response: Any) -> None:
    if response.is_closed:
        return call.answered(response.status_code, response.headers, response.read())
    if response.is_error:
        return _read_error_and_put_back(call, response, b"".join(response.iter_raw()))
    call.answered(response.status_code, response.headers)
    usual = response.iter_bytes

    def iter_bytes(*arguments: Any, **options: Any) -> Iterator[bytes]:
        with call.streaming():
            for chunk in usual(*arguments, **options):
                call.read_chunk(chunk)
                yield chunk

    response.iter_bytes = iter_bytes


async def _read_httpx_async(call: "OwnCall", response: Any) -> None:
    if response.is_closed:
        return call.answered(response.status_code, response.headers, await response.aread())
    if response.is_error:
        return _read_error_and_put_back(call, response, b"".join([chunk async for chunk in response.aiter_raw()]))
    call.answered(response.status_code, response.headers)
    usual = response.aiter_bytes

    async def aiter_bytes(*arguments: Any, **options: Any) -> AsyncIterator[bytes]:
        with call.streaming():
            async for chunk in usual(*arguments, **options):
                call.read_chunk(chunk)
                yield chunk

    response.aiter_bytes = aiter_bytes


def _read_error_and_put_back(call: "OwnCall", response: Any, raw: bytes) -> None:
    """Its caller means to stream it."""
    copy = type(response)(response.status_code, headers=response.headers, content=raw)
    call.answered(response.status_code, response.headers, copy.content)
    response.stream, response.is_stream_consumed, response.is_closed = copy.stream, False, False


# The others


def _wrap_requests(requests: Any) -> None:
    usual = requests.Session.send

    @functools.wraps(usual)
    def send(self: Any, request: Any, **options: Any) -> Any:
        def read(call: "OwnCall", response: Any) -> None:
            is_stream = options.get("stream", self.stream) and response.ok
            call.answered(response.status_code, response.headers, None if is_stream else response.content)

        once = functools.partial(usual, self, request, **options)
        if not _may_be_an_agents() or not isinstance(self.get_adapter(request.url), requests.adapters.HTTPAdapter):
            return once()
        return _send(request.method, request.url, request.body, once, read)

    requests.Session.send = send


def _wrap_aiohttp(aiohttp: Any) -> None:
    usual = aiohttp.ClientSession._request

    async def read(call: "OwnCall", response: Any) -> None:
        # Whether the caller means to stream a good reply cannot be told.
        body = None if response.ok else await response.content.read()
        if body:
            response.content.unread_data(body)
        call.answered(response.status, response.headers, body)

    @functools.wraps(usual)
    async def request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        once = functools.partial(usual, self, method, str_or_url, **options)
        if not _may_be_an_agents():
            return await once()
        body = options.get("data")
        if isinstance(fields := options.get("json"), dict):
            body = json.dumps({**dict.fromkeys(map(str, fields)), "model": fields.get("model")}, default=str)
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
