"""One structured answer from a model, through pydantic-ai, which loads on first use."""

from collections.abc import Callable
from typing import Any, TypeVar

from fairtrial.agents._pydantic_ai import usage_of
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.secrets import Secret, mask
from fairtrial.core.text import clip
from fairtrial.core.turns import Usage
from fairtrial.route.provider import Provider, provider
from fairtrial.route.retries import rejects_account

T = TypeVar("T")
INVALID_REPLY_RETRIES = 2


def model_provider(model: object, base_url: str | None, api_key: Secret | None) -> Provider:
    name, _, bare = str(model).partition(":")
    if name not in ("anthropic", "openai", "openrouter") or not bare:
        raise UsageError(f'The model must be "anthropic:NAME", "openai:NAME" or "openrouter:NAME", not {model!r}.')
    if api_key is not None and not isinstance(api_key, Secret):
        raise UsageError('api_key must be secret("VARIABLE"), so that the key stays out of your files.')
    return provider(name, bare, base_url, api_key)


def load_client_library(where: Provider) -> None:
    """It takes a second or more, which no attempt's clock should pay for."""
    _model(where)


def _model(where: Provider) -> Any:
    key = where.key.reveal().strip()
    if where.wire == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(where.model, provider=AnthropicProvider(api_key=key, base_url=where.base_url))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OpenAIResponsesModel if where.is_openai_itself else OpenAIChatModel
    return kind(where.model, provider=OpenAIProvider(api_key=key, base_url=where.base_url))


async def ask_model(
    where: Provider,
    instructions: str,
    message: str,
    schema: type[T],
    spend: Callable[[Usage], None],
) -> T:
    """An answer that does not fit the schema is asked for again."""
    import pydantic_ai

    output = pydantic_ai.ToolOutput(schema)
    agent = pydantic_ai.Agent(
        _model(where), instructions=instructions, output_type=output, retries=INVALID_REPLY_RETRIES
    )

    with pydantic_ai.capture_run_messages() as messages:
        try:
            async with agent:
                return (await agent.run(mask(message))).output
        except pydantic_ai.ModelAPIError as error:
            rejected = rejects_account(getattr(error, "status_code", 0), str(error))
            hint = f" Check {where.key.variable}." if rejected else ""
            said = clip(str(error), 1000)
            raise InfraError(f"{where.model} did not answer: {said}{hint}", cause="judge", stops_run=rejected) from None
        except Exception as error:
            raw = clip(_last_reply(messages) or "(empty)", 4000)
            raise InfraError(f"{where.model} gave no valid answer ({error}). Its reply: {raw}", cause="judge") from None
        finally:
            spend(usage_of(messages, where))


def _last_reply(messages: list[Any]) -> str:
    parts: list[Any] = next((message.parts for message in reversed(messages) if message.kind == "response"), [])
    return " ".join(str(getattr(part, "content", None) or getattr(part, "args", None) or "") for part in parts)
