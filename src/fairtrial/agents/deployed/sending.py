"""Posts one turn. A request is sent again only when the agent is known not to have acted on it."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import aiohttp

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.deployed.bodies import Body, Unreadable, read_body
from fairtrial.agents.deployed.endpoint import Endpoint
from fairtrial.agents.deployed.shared import Health
from fairtrial.agents.deployed.statuses import failure_for
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Logged
from fairtrial.core.host_proxy import host_proxy
from fairtrial.core.text import one_line
from fairtrial.route.failures import Failure, asked_wait
from fairtrial.route.pacing import Pace
from fairtrial.route.patience import Patience
from fairtrial.route.sending import ERROR_LIMIT
from fairtrial.route.upstream import CONNECT_SECONDS

_ACCEPTED = "application/json, text/event-stream, application/x-ndjson, */*;q=0.1"
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
"""The attempt's own timeout is the limit for the reply."""


class _NotTaken(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Poster:
    """One attempt's. Each request has a connection of its own, since the server may close one that lies idle."""

    def __init__(self, endpoint: Endpoint, session_id: str, health: Health, conversation: Conversation) -> None:
        self._server, self._health, self._conversation = str(endpoint), health, conversation
        self._url, headers = endpoint.url(session_id), endpoint.headers(session_id)
        self._headers = {"content-type": "application/json", "accept": _ACCEPTED}
        self._headers |= {name.lower(): value for name, value in headers.items()}
        # By default a jar takes no cookie from a bare IP address.
        self._cookies = aiohttp.CookieJar(unsafe=True)

    async def post(self, content: bytes, is_last: Callable[[Any], bool]) -> Body:
        pace = Pace()
        patience = Patience(pace, time.monotonic())
        while True:
            sent_at = time.monotonic()
            try:
                return await self._try(content, is_last)
            except _NotTaken as not_taken:
                failure = not_taken.failure
            pace.was_reached = self._health.was_reached
            if giving_up := patience.after(failure, sent_at, time.monotonic()):
                is_gone = failure.kind == "outage" and bool(giving_up.why)
                why = f"{self._server} {failure.what} {giving_up.why}".strip()
                raise InfraError(why, cause="connection", stops_run=giving_up.stops_run or is_gone)
            pause = patience.pause(failure)
            if patience.failures <= 3:
                self._conversation.emit(Logged("agent", f"{self._server} {failure.what} Again in {pause:.1f}s."))
            with self._conversation.resources.waits().waiting(sent_at):
                await asyncio.sleep(pause)

    async def _try(self, content: bytes, is_last: Callable[[Any], bool]) -> Body:
        is_connected = False

        async def note_connection(*_: object) -> None:
            nonlocal is_connected
            is_connected = self._health.was_reached = True
            connecting.close()

        tracing = aiohttp.TraceConfig()
        tracing.on_connection_create_end.append(note_connection)
        session = aiohttp.ClientSession(cookie_jar=self._cookies, timeout=_TIMEOUT, trace_configs=[tracing])
        with ExitStack() as connecting:
            # Until the request can be sent, the time is not the agent's.
            connecting.enter_context(self._conversation.resources.waits().waiting(time.monotonic()))
            try:
                async with session, self._send(session, content) as response:
                    return await self._read(response, is_last)
            except aiohttp.ClientSSLError as error:
                why = f"{self._server} could not be reached over TLS: {_in_brief(error)}"
                raise InfraError(why, cause="connection", stops_run=not self._health.was_reached) from None
            except (aiohttp.ClientError, OSError) as error:
                if not is_connected:
                    raise _NotTaken(Failure("outage", f"could not be reached: {_in_brief(error)}.")) from None
                why = f"{self._server} broke off its reply: {_in_brief(error)}."
                cure = "The request was not sent again, since the agent may have acted on it."
                raise InfraError(f"{why}\n{cure}", cause="connection") from None

    def _send(self, session: aiohttp.ClientSession, content: bytes) -> Any:
        proxy = host_proxy(self._url)
        return session.post(self._url, data=content, headers=self._headers, allow_redirects=False, proxy=proxy)

    async def _read(self, response: aiohttp.ClientResponse, is_last: Callable[[Any], bool]) -> Body:
        if 200 <= response.status < 300:
            try:
                body = await read_body(response, is_last)
            except Unreadable as unreadable:
                raise InfraError(f"{self._server} {unreadable}", cause="agent") from None
            self._health.has_answered = True
            return body
        # Without this header, the status may be that of the agent's provider, passed on in the middle of a turn.
        if response.status in (429, 503) and "retry-after" in response.headers:
            raise _NotTaken(Failure("rate limit", f"answered {response.status}.", asked_wait(response.headers, "")))
        said = b""
        while len(said) < ERROR_LIMIT and (chunk := await response.content.readany()):
            said += chunk
        raise failure_for(self._server, response.status, said.decode(errors="replace"), self._health.has_answered)


def _in_brief(error: BaseException) -> str:
    """It may quote the address, with its query."""
    return one_line(re.sub(r"\?\S+", "", str(error) or type(error).__name__)).rstrip(".")
