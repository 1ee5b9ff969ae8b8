"""LangChain's messages, in the form in which the trace has them."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from fairtrial.agents.frameworks.stops import stop_for
from fairtrial.agents.frameworks.watch import Answered, Json
from fairtrial.agents.usages import read_usage
from fairtrial.core.turns import CallStatus, Stop, Usage

_ROLES = {"human": "user", "ai": "assistant"}
_REASON_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
DEEPEST = 4
"""Enough for a list of Commands, each with an update that has a list of messages."""


def as_json(message: BaseMessage) -> Json:
    if isinstance(message, AIMessage):
        return _assistant_message(message)
    written: Json = {"role": _ROLES.get(message.type, message.type), "content": message.content}
    if isinstance(message, ToolMessage):
        written["tool_call_id"] = message.tool_call_id
    return written


def _assistant_message(message: AIMessage) -> Json:
    written: Json = {"role": "assistant", "content": text_of(message)}
    for call in [*message.tool_calls, *message.invalid_tool_calls]:
        asked = {"id": call["id"], "name": call["name"], "arguments": call["args"]}
        written.setdefault("tool_calls", []).append(asked)
    return written


def text_of(message: BaseMessage) -> str:
    return str(message.text) or str(message.additional_kwargs.get("refusal") or "")


def status_of(message: ToolMessage) -> CallStatus:
    return "failed" if message.status == "error" else "done"


def offered_tools(parameters: Json) -> list[Json]:
    """Each integration has them in its provider's form."""
    tools: list[Json] = []
    for tool in parameters.get("tools") or ():
        if isinstance(tool, dict):
            tools += tool.get("function_declarations") or [tool.get("function") or tool]
    return tools


def answered(message: AIMessage, details: Json, provider: str | None, model: str) -> Answered:
    details = details | message.response_metadata
    model = details.get("model_name") or details.get("model") or model
    written = _assistant_message(message)
    blocks: list[Any] = list(message.content_blocks)
    if reasoning := "".join(block.get("reasoning", "") for block in blocks if block["type"] == "reasoning"):
        written["reasoning"] = reasoning
    usage = Usage()
    if message.usage_metadata:
        usage = read_usage({"input_token_details": {}, **message.usage_metadata}, provider, model)
    stop = _stop(details, bool(message.tool_calls))
    if message.additional_kwargs.get("refusal") or any(block["type"] == "refusal" for block in blocks):
        stop = "refusal"
    return Answered(message=written, usage=usage, stop=stop, model=model, id=details.get("id") or message.id)


def _stop(details: Json, asks_for_tools: bool) -> Stop:
    if (details.get("prompt_feedback") or {}).get("block_reason"):
        return "refusal"
    return stop_for(finish_reason(details), asks_for_tools)


def finish_reason(details: Json) -> object:
    reason = (details.get("incomplete_details") or {}).get("reason")
    reason = reason or (details.get("prompt_feedback") or {}).get("block_reason")
    for name in _REASON_FIELDS:
        reason = reason or details.get(name)
    if not reason and details.get("status") == "completed":
        return "completed"
    return reason


def messages_in(value: Any, depth: int = 0) -> Iterator[BaseMessage]:
    """Those in a state or an update, under whatever key."""
    if isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, dict) and isinstance(value.get("role"), str):
        yield from _converted(value)
    elif depth < DEEPEST:
        if isinstance(value, dict):
            value = list(value.values())
        elif type(value).__name__ == "Command":
            value = [value.update]
        if isinstance(value, list | tuple):
            for item in value:
                yield from messages_in(item, depth + 1)


def _converted(written: Json) -> list[BaseMessage]:
    """Only those that tell of a tool call, since a long history is read at every step."""
    if not written.get("tool_calls") and not written.get("tool_call_id"):
        return []
    try:
        return convert_to_messages([{"content": "", **written}])
    except (LookupError, TypeError, ValueError):
        return []
