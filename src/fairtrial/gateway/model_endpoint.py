"""What an agent takes for its provider: it accepts the attempt's placeholder key, and passes calls to the route."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.route.logins import WRONG_KEY
from fairtrial.route.provider import Provider
from fairtrial.route.route import Route
from fairtrial.route.wires import wire_at

if TYPE_CHECKING:
    import h11

    from fairtrial.gateway.peer import Peer

_KEY_HEADERS = ("x-api-key", "authorization", "x-goog-api-key")
_HOP_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding", "expect", "upgrade")


@dataclass(eq=False)
class ModelEndpoint:
    provider: Provider
    route: Route
    give_up: Callable[[InfraError], None]
    """Told of a failure that the agent cannot get past, so that its own retries are not waited for."""
    placeholder_key: str = field(default_factory=lambda: f"placeholder-{os.urandom(12).hex()}")
    _given_up_on: InfraError | None = None

    async def serve(self, peer: "Peer", request: "h11.Request") -> None:
        path, _, query = request.target.decode().partition("?")
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        body = await peer.body()
        wire = wire_at(self.provider, path)
        if request.method != b"POST" or wire is None:
            self.route.refuse(request.method.decode(), one_line(path), self.provider)
            return await peer.answer(404, "the gateway forwards only model calls.")
        # Gemini's clients may put their key into the query.
        parameters = [each for each in query.split("&") if each and not each.startswith("key=")]
        keys = [query, *(headers.get(name, "") for name in _KEY_HEADERS)]
        if not any(self.placeholder_key in key for key in keys):
            return await peer.answer(401, WRONG_KEY)
        if await self.route.wait_if_held(wire, body) and peer.has_left:
            return None
        if not self.route.may_spend():
            return await peer.answer(402, "the run is stopping, or its budget is used up.")
        if self._given_up_on:
            # With a status that no client tries again.
            return await peer.answer(400, self._given_up_on.message)
        if parameters:
            path += "?" + "&".join(parameters)
        forwarded = {name: value for name, value in headers.items() if name not in _KEY_HEADERS + _HOP_HEADERS}
        try:
            await self.route.call(self.provider, wire, path, forwarded, body, by="agent", client=peer)
        except InfraError as error:
            self._given_up_on = error
            self.give_up(error)
