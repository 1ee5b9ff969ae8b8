"""One attempt's conversation with a deployed agent."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.deployed import protocol
from fairtrial.agents.deployed.bodies import Body, Unreadable
from fairtrial.agents.deployed.endpoint import Endpoint
from fairtrial.agents.deployed.excerpts import excerpt
from fairtrial.agents.deployed.sending import Poster
from fairtrial.agents.deployed.shared import Format, Health
from fairtrial.agents.deployed.statuses import Refused, reported_failure
from fairtrial.agents.replies import as_reply
from fairtrial.core.calling import call, wants_context
from fairtrial.core.errors import InfraError
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.turns import Reply
from fairtrial.core.values import fresh, plain

_ENCODER = msgspec.json.Encoder(enc_hook=plain)


class Session:
    def __init__(self, endpoint: Endpoint, format: Format, health: Health, conversation: Conversation) -> None:
        self._id, self._server = str(uuid.uuid4()), str(endpoint)
        self._format, self._conversation = format, conversation
        self._poster = Poster(endpoint, self._id, health, conversation)
        self._messages: list[dict[str, str]] = []
        self._content = b""

    async def prepare_turn(self, prompt: str) -> None:
        self._messages.append({"role": "user", "content": prompt})
        self._content = await self._request(prompt)

    async def take_turn(self) -> Reply:
        # Set first, so that it holds for a turn that fails or times out too.
        unknown = self._conversation.notes.unknown
        why = f'{self._server} did not report its tool calls. Give its reply "tool_calls", with [] for none'
        unknown["calls"] = unknown["skills"] = why
        try:
            reply = await self._answer_to(self._content)
        except Refused:
            reply = Reply(stop="refusal")
        # An empty list says that there were none. Only the default, an empty tuple, says nothing.
        if reply.tool_calls != ():
            del unknown["calls"], unknown["skills"]
        if self._conversation.ctx.environment.skills:
            unknown.setdefault("skills", f"the model calls of {self._server} cannot be seen")
        if reply.usage is None or not (reply.usage.total_tokens or reply.usage.usd is not None):
            unknown["usage"] = f'{self._server} did not report its tokens. Give its reply "usage"'
        if said := reply.text or (reply.output is not None and _ENCODER.encode(reply.output).decode()):
            self._messages.append({"role": "assistant", "content": said})
        return reply

    async def _request(self, prompt: str) -> bytes:
        ctx = self._conversation.ctx
        body: Any = {"messages": fresh(self._messages)}
        if self._format.model:
            body["model"] = self._format.model
        else:
            body |= {"prompt": prompt, "session_id": self._id, "case": fresh(dict(ctx.case)) if ctx.case else None}
            if self._conversation.resuming:
                body["resume"] = ctx.resume
        if self._format.request:
            body = await self._shaped("request", self._format.request, body)
        try:
            return _ENCODER.encode(body)
        except (TypeError, ValueError, RecursionError) as error:
            raise InfraError(f"The request to {self._server} is no JSON: {error}", cause="agent") from None

    async def _answer_to(self, content: bytes) -> Reply:
        read = self._format.reply
        body = await self._poster.post(content, (lambda event: False) if read else protocol.is_last_event)
        try:
            given = await self._read_with(read, body) if read else protocol.reply_in(body)
        except protocol.Reported as error:
            raise reported_failure(self._server, "reported an error", str(error)) from None
        except Unreadable as unreadable:
            raise InfraError(f"{self._server} {unreadable}", cause="agent") from None
        if body.is_stream and not read:
            self._note_errors_on_the_way(body.data)
        reply = as_reply(given, called=f"The reply of {self._server}")
        # A `reply` function may have waited for the answer.
        if body.is_only_accepted and (not read or protocol.is_blank(reply)):
            why = "answered 202, so its work is not done. It must answer when the agent's turn is over, with its reply."
            raise InfraError(f"{self._server} {why}", cause="agent")
        return reply

    def _note_errors_on_the_way(self, events: list[Any]) -> None:
        """The agent may get past an outage that one of its steps met, but a fail may not be its own."""
        for error in protocol.errors_of_asides(events):
            if isinstance(failure := reported_failure(self._server, "reported an error of a step", error), InfraError):
                self._conversation.resources.route().doubt = InfraError(failure.message, cause="route")

    async def _read_with(self, read: Callable[..., Any], body: Body) -> Any:
        if body.is_stream and not body.data:
            raise Unreadable("answered with a stream that has no events.")
        given = await self._shaped("reply", read, body.data)
        if isinstance(given, Reply) and given.text is None and given.output is None and given.interrupt is None:
            raise InfraError(f"The `reply` function found no text in {excerpt(body.data)}", cause="agent")
        try:
            return protocol.reply_of(given) if isinstance(given, Mapping) else given
        except Unreadable:
            what = f'returned a mapping with no "text". It was given {excerpt(body.data)}'
            raise InfraError(f"The `reply` function {what}", cause="agent") from None

    async def _shaped(self, option: str, function: Callable[..., Any], data: Any) -> Any:
        """These functions are part of the evaluation, so their mistakes say nothing of the agent."""
        arguments = (data, self._conversation.ctx) if wants_context(function) else (data,)
        try:
            shaped = await call(function, *arguments)
        except InfraError:
            raise
        except Exception as error:
            what = f"raised {summary_of(error)}\nIt was given {excerpt(data)}"
            raise InfraError(f"The `{option}` function {what}", cause="agent") from error
        if shaped is None:
            what = f"returned nothing. It was given {excerpt(data)}"
            raise InfraError(f"The `{option}` function {what}", cause="agent")
        return shaped
