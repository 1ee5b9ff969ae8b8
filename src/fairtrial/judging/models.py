"""One structured answer from a model, through the model route."""

import json
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.events import Spender
from fairtrial.core.secrets import Secret, mask
from fairtrial.core.text import clip
from fairtrial.route.exchange import Exchange
from fairtrial.route.provider import PROVIDERS, Provider, provider
from fairtrial.route.route import Route

if TYPE_CHECKING:
    from fairtrial.route.wires.base import Question

T = TypeVar("T")
TRIES = 3
TOOL = "final_result"


def model_provider(model: object, base_url: str | None, api_key: Secret | None) -> Provider:
    name, _, bare = str(model).partition(":")
    if name not in PROVIDERS or not bare:
        forms = ", ".join(f'"{each}:NAME"' for each in PROVIDERS)
        raise UsageError(f"The model must be one of {forms}, not {model!r}.")
    return provider(name, bare, base_url, api_key)


class Sampling(NamedTuple):
    """None leaves it to the provider."""

    temperature: float | None
    max_tokens: int | None


def sampling(temperature: Any, max_tokens: Any) -> Sampling:
    if temperature is not None and not (type(temperature) in (int, float) and 0 <= temperature <= 2):
        raise UsageError(f"temperature must be a number from 0 to 2, not {temperature!r}.")
    if max_tokens is not None and not (type(max_tokens) is int and 1 <= max_tokens <= 10**7):
        raise UsageError(f"max_tokens must be a whole number above 0, not {max_tokens!r}.")
    return Sampling(temperature, max_tokens)


async def ask_model(
    route: Route, where: Provider, how: Sampling, instructions: str, message: str, schema: type[T], by: Spender
) -> T:
    """An answer that does not fit the schema is asked for again."""
    from fairtrial.judging.schemas import json_schema
    from fairtrial.route.wires.base import Question

    question = Question(instructions, [("user", mask(message))], TOOL, "Give your answer.", json_schema(schema), *how)
    problem = reply = ""
    for tried in range(TRIES):
        try:
            exchange = await _ask(route, where, question, by, insist=tried > 0)
        except InfraError as error:
            said = f"{where.model} did not answer: {error.message}"
            raise InfraError(said, cause="judge", stops_run=error.stops_run) from None
        try:
            return _answer_in(exchange, schema)
        except ValueError as error:
            problem, reply = str(error), _reply_text(exchange)
        if exchange.event.stop == "max_tokens" and how.max_tokens:
            # It would only be cut short again.
            problem = f"it reached max_tokens={how.max_tokens}"
            break
        correction = f"That is no valid answer: {problem}. Call the tool {TOOL} once, with every field."
        question.messages.extend([("assistant", reply), ("user", correction)])
    raise InfraError(f"{where.model} gave no valid answer ({problem}). Its reply: {reply}", cause="judge")


async def _ask(route: Route, where: Provider, question: "Question", by: Spender, insist: bool) -> Exchange:
    from fairtrial.route.wires import usual_wire

    wire = usual_wire(where)
    path, fields = wire.question(where.model, question)
    headers = {"content-type": "application/json", **wire.own_headers}

    async def send(fields: dict[str, Any]) -> Exchange:
        return await route.upstream.run(route.call(where, wire, path, headers, json.dumps(fields).encode(), by=by))

    # A small local model may never call a tool unless its server makes it. Some models reject being made to.
    if insist and where.name == "openai" and not where.is_openai_itself:
        exchange = await send(fields | {"tool_choice": "required"})
        if exchange.failure is None:
            return exchange
    exchange = await send(fields)
    if exchange.failure:
        raise exchange.as_error()
    return exchange


def _answer_in(exchange: Exchange, schema: type[T]) -> T:
    calls = [call for call in exchange.answer.calls if call.name == TOOL] if exchange.answer else []
    if not calls:
        raise ValueError("the tool was not called")
    if any(call.input != calls[0].input for call in calls):
        raise ValueError("the tool was called with different answers")
    try:
        return msgspec.convert(calls[0].input, schema)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _reply_text(exchange: Exchange) -> str:
    answer = exchange.answer
    if answer is None:
        return clip(json.dumps(exchange.event.response), 4000)
    pieces = [answer.text, *(json.dumps(call.input, ensure_ascii=False) for call in answer.calls)]
    return clip(" ".join(pieces).strip() or "(empty)", 4000)
