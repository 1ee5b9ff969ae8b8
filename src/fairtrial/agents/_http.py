"""An agent that is deployed behind HTTP."""

from collections.abc import Callable, Mapping
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.deployed.endpoint import Endpoint
from fairtrial.agents.deployed.shared import Format, Health
from fairtrial.core.calling import accepts, wants_context
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.secrets import Secret
from fairtrial.core.turns import Reply


def http_agent(
    url: str | Secret,
    *,
    headers: Mapping[str, str | Secret] | None = None,
    model: str | None = None,
    request: Callable[..., Any] | None = None,
    reply: Callable[..., Any] | None = None,
    id: str | None = None,
    version: str | None = None,
) -> Agent:
    """Posts each turn to `url` as JSON, or with `model` as a request for a chat completion.

    For a server with a format of its own, `request(body, ctx)` returns what to post in place of that body, and
    `reply(data, ctx)` returns the text or the Reply in its answer. `version` names what is deployed there.
    """
    for option, function in (("request", request), ("reply", reply)):
        if function is not None and not (callable(function) and (accepts(function, 1) or accepts(function, 2))):
            raise UsageError(f"{option} must be a function that takes (data) or (data, ctx), not {function!r}.")
    for option, text in (("model", model), ("id", id), ("version", version)):
        if text is not None and not (isinstance(text, str) and text.strip()):
            raise UsageError(f"{option} must be text that is not empty, not {text!r}.")
    return HttpAgent(Endpoint(url, headers), Format(model=model, request=request, reply=reply), id, version)


class HttpAgent(Agent):
    prepares_turns = True

    def __init__(self, endpoint: Endpoint, format: Format, id: str | None, version: str | None) -> None:
        self.id, self.model, self.secrets = id or endpoint.host, format.model, endpoint.secrets
        self.may_ask_for_model = any(wants_context(each) for each in (format.request, format.reply) if each)
        if version is None:
            self.unseen_change = f"{self.id} may have been deployed again. Give it a version to reuse its attempts"
        self._endpoint, self._format, self._version, self._health = endpoint, format, version, Health()

    def describe(self) -> dict[str, Any]:
        return {"agent": self.id, "url": str(self._endpoint), "model": self.model, "version": self._version}

    async def prepare_turn(self, prompt: str, conversation: Conversation) -> None:
        if "session" not in conversation.memory:
            self._open_session(conversation)
        await conversation.memory["session"].prepare_turn(prompt)

    def _open_session(self, conversation: Conversation) -> None:
        from fairtrial.agents.deployed.session import Session

        try:
            conversation.memory["session"] = Session(self._endpoint, self._format, self._health, conversation)
        except UsageError as error:
            # The value of a secret is not fit for its place.
            raise InfraError(str(error), cause="setup", stops_run=True) from None

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        reply: Reply = await conversation.memory["session"].take_turn()
        return reply
