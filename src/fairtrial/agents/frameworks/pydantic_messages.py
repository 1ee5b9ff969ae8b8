"""Pydantic AI's messages, in the form in which the trace has them."""

from collections.abc import Iterator, Sequence
from typing import Any

from fairtrial.agents.frameworks.stops import stop_for
from fairtrial.agents.frameworks.watch import Answered, Json
from fairtrial.agents.usages import read_usage
from fairtrial.core.values import arguments_of


def request_messages(messages: Sequence[Any], parameters: Any) -> Iterator[Json]:
    for instructions in parameters.instruction_parts or ():
        yield {"role": "system", "content": instructions.content}
    for message in messages:
        if message.kind == "response":
            yield _assistant_message(message)
            continue
        for part in message.parts:
            if call_id := getattr(part, "tool_call_id", None):
                yield {"role": "tool", "content": part.content, "tool_call_id": call_id}
            elif hasattr(part, "content"):
                yield {"role": "system" if part.part_kind == "system-prompt" else "user", "content": part.content}


def offered_tools(parameters: Any) -> list[Json]:
    tools = []
    for tool in [*parameters.function_tools, *parameters.output_tools]:
        tools.append({"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema})
    return tools


def answered(response: Any, model: str) -> Answered:
    model = response.model_name or model
    usage = read_usage(response.usage, response.provider_name, model)
    # A fallback model pays for the answers that it turned down, too.
    for attempt in getattr(response, "failed_attempts", None) or ():
        if attempt.usage:
            usage += read_usage(attempt.usage, attempt.provider_name, attempt.model_name)
    return Answered(
        message=_assistant_message(response),
        usage=usage,
        stop=stop_for(response.finish_reason, bool(response.tool_calls)),
        model=model,
        id=response.provider_response_id,
    )


def arguments(part: Any) -> Any:
    return arguments_of(part.args or {})


def remote_call(part: Any) -> tuple[str, str, Any] | None:
    """The server, the tool and the arguments, for a call that the provider makes to an MCP server."""
    if part.part_kind != "builtin-tool-call" or not part.tool_name.startswith("mcp_server:"):
        return None
    given = arguments(part)
    if not isinstance(given, dict) or "tool_name" not in given:
        return None
    return part.tool_name.partition(":")[2], given["tool_name"], given.get("tool_args")


def _assistant_message(response: Any) -> Json:
    refusal = (response.provider_details or {}).get("refusal")
    message: Json = {"role": "assistant", "content": response.text or str(refusal or "")}
    if response.thinking:
        message["reasoning"] = response.thinking
    for part in response.tool_calls:
        call = {"id": part.tool_call_id, "name": part.tool_name, "arguments": part.args}
        message.setdefault("tool_calls", []).append(call)
    return message
