"""The model route: swaps the placeholder for the real key, retries, streams and meters."""

import asyncio
import itertools
import re
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import h11
import msgspec

from fairtrial.core.errors import InfraError
from fairtrial.core.secrets import MASK, SHORTEST
from fairtrial.core.text import one_line
from fairtrial.gateway.metering import Meter
from fairtrial.gateway.peer import REQUEST_LIMIT, Peer
from fairtrial.route.provider import Provider
from fairtrial.route.retries import is_passing, rejects_account, wait_before_retry

if TYPE_CHECKING:
    from fairtrial.gateway.gate import Gate

MOST_BROKEN_REPLIES = 3
# The key can also list files and start batches. The agent gets none of that.
_PATHS = {
    "anthropic": r"/v1/messages(/count_tokens)?",
    "openai": r"/v1/(responses(/compact)?|chat/completions)",
    "gemini": r"/v1(beta)?/models/(?P<model>\w[\w.-]*):(streamGenerateContent|generateContent|countTokens)",
}
_KEY_HEADERS = {"anthropic": "x-api-key", "openai": "authorization", "gemini": "x-goog-api-key"}
_NOT_FORWARDED = {
    *_KEY_HEADERS.values(),
    *["host", "connection", "content-length", "transfer-encoding", "accept-encoding", "expect", "upgrade"],
}


class _Asked(msgspec.Struct):
    model: str = ""


def new_client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=20, sock_read=600),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def serve_model(peer: Peer, request: h11.Request, gate: "Gate", provider: Provider) -> None:
    target = request.target.decode()
    headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
    path = re.fullmatch(_PATHS[provider.wire] + r"(\?[\w=&.-]*)?", target)
    body = await peer.body()
    if request.method != b"POST" or not path:
        return await peer.answer(404, "the gateway forwards only model calls.")
    if not any(gate.placeholder_key in headers.get(name, "") for name in _KEY_HEADERS.values()):
        return await peer.answer(401, "this is not the attempt's placeholder key.")
    if not gate.may_spend():
        return await peer.answer(402, "the run's budget is used up.")
    call = _Call(peer, gate, provider, side_request="count" in target)
    url = provider.base_url + (target.removeprefix("/v1") if provider.wire == "openai" else target)
    headers = {name: value for name, value in headers.items() if name not in _NOT_FORWARDED}
    headers[_KEY_HEADERS[provider.wire]] = f"Bearer {call.key}" if provider.wire == "openai" else call.key
    # An agent may call a second model for small jobs, at that model's price.
    try:
        await call.forward(url, headers, body, path.groupdict().get("model") or _model_in(body) or provider.model)
    finally:
        gate.last_heard.pop(call, None)


def _model_in(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Asked).model
    except msgspec.DecodeError:
        return ""


class _Call:
    def __init__(self, peer: Peer, gate: "Gate", provider: Provider, side_request: bool) -> None:
        self._peer, self._gate, self._provider = peer, gate, provider
        self._side_request = side_request
        self.key = provider.key.reveal().strip()

    async def forward(self, url: str, headers: dict[str, str], body: bytes, model: str) -> None:
        gate = self._gate
        for tries in itertools.count(1):
            gate.last_heard[self] = time.monotonic()
            try:
                # A redirect would carry the key to another host.
                reply = await gate.client().post(
                    url, headers=headers, data=body, allow_redirects=False, proxy=_host_proxy(url)
                )
                if 200 <= reply.status < 300:
                    break
                async with reply:
                    status, told, said = reply.status, reply.headers, await reply.content.read(2**16)
                what = f"answered {status}: {one_line(said.decode(errors='replace'), 300)}"
            except (aiohttp.ClientError, TimeoutError) as error:
                status, told, said = 502, {}, b"{}"  # type: ignore[assignment]
                what = f"could not be reached: {one_line(str(error) or type(error).__name__)}"
            rejected = rejects_account(status, said.decode(errors="replace"))
            retry = is_passing(status) and not rejected and not self._side_request
            if not retry or (wait := wait_before_retry(tries, told)) is None:
                hint = f" Check {self._provider.key.variable}." if rejected else ""
                self._fail(f"{what}{hint}", fatal=retry or rejected, stops_run=rejected)
                return await self._peer.answer(max(status, 400), self._without_key(said), "application/json")
            gate.note_wait(wait, f"{self._provider.name} {what}")
            await asyncio.sleep(wait)
        async with reply:
            await self._relay(reply, Meter(self._provider, model))

    async def _relay(self, reply: aiohttp.ClientResponse, meter: Meter) -> None:
        streamed = reply.content_type == "text/event-stream"
        pending = bytearray()
        try:
            await self._peer.begin(reply.status, [("content-type", reply.headers.get("content-type", "text/plain"))])
            while (chunk := await _next_chunk(reply)) and len(pending) < REQUEST_LIMIT:
                pending += chunk
                self._gate.answered, self._gate.last_heard[self] = True, time.monotonic()
                if streamed and b"\n" in chunk:
                    lines, _, pending = pending.rpartition(b"\n")
                    for line in bytes(lines).split(b"\n"):
                        meter.read_line(line)
                    self._note_ending(meter)
                    await self._peer.send(self._without_key(bytes(lines)) + b"\n")
            (meter.read_line if streamed else meter.read_whole)(bytes(pending))
            self._note_ending(meter)
            if meter.error or not meter.complete:
                self._gate.broken_replies += 1
                what = f"sent an error: {one_line(meter.error, 300)}" if meter.error else "cut its reply short."
                self._fail(what, fatal=self._gate.broken_replies >= MOST_BROKEN_REPLIES)
            await self._peer.send(self._without_key(bytes(pending)))
            if meter.complete or meter.error:
                await self._peer.end()
        finally:
            self._gate.spend(meter.usage())

    def _note_ending(self, meter: Meter) -> None:
        """Before the agent sees the last event, since it may exit at once."""
        if meter.complete and not meter.error and not self._side_request:
            self._gate.last_failure, self._gate.broken_replies = None, 0

    def _fail(self, what: str, *, fatal: bool, stops_run: bool = False) -> None:
        if not self._side_request:
            error = InfraError(f"{self._provider.base_url} {what}", cause="provider", stops_run=stops_run)
            self._gate.last_failure = error
            if fatal:
                self._gate.abort(error)

    def _without_key(self, data: bytes) -> bytes:
        """Providers quote a rejected key back. A short made-up key could also be an ordinary word."""
        return data.replace(self.key.encode(), MASK.encode()) if len(self.key) >= 3 * SHORTEST else data


async def _next_chunk(reply: aiohttp.ClientResponse) -> bytes:
    try:
        return await reply.content.readany()
    except (aiohttp.ClientError, TimeoutError):
        return b""


def _host_proxy(url: str) -> str | None:
    """aiohttp's trust_env would also add a login from ~/.netrc, in place of the key."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return proxy if proxy and not local and not proxy_bypass(parts.netloc) else None
