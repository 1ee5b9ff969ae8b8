"""The items of the OpenAI Agents SDK, in the form in which the trace has them.

Whatever API a model speaks, the SDK keeps a conversation as items of the Responses API.
"""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from fairtrial.agents.frameworks.stops import stop_for
from fairtrial.agents.frameworks.watch import Answered, Json
from fairtrial.agents.usages import read_usage
from fairtrial.core.turns import ToolCall, Usage
from fairtrial.core.values import arguments_of
from fairtrial.route.wires.base import text_of

APPROVAL_REQUEST = "mcp_approval_request"
_RUN_BY_THE_SDK = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
)
_ARGUMENTS = ("input", "action", "actions", "operation", "operations")
_NO_ARGUMENTS = ("id", "call_id", "type", "status", "result", "results", "outputs", "provider_data")


def as_json(item: Any) -> Json:
    if hasattr(item, "model_dump"):
        return dict(item.model_dump(exclude_none=True, warnings=False))
    return dict(item)


def id_of(item: Json) -> str:
    """Of the call that this item is, or answers."""
    return str(item.get("approval_request_id") or item.get("call_id") or item.get("id") or "")


def is_call(item: Json) -> bool:
    return item.get("type", "").endswith("_call") or item.get("type") == APPROVAL_REQUEST


def is_result(item: Json) -> bool:
    return item.get("type", "").endswith("_output") or item.get("type") == "mcp_approval_response"


def is_run_by_the_sdk(item: Json) -> bool:
    return item["type"] in _RUN_BY_THE_SDK


def name_of(item: Json) -> str:
    """As the model calls it."""
    name = item.get("name") or item["type"].removesuffix("_call")
    prefix = item.get("server_label") or item.get("namespace")
    return f"{prefix}.{name}" if prefix and item.get("namespace") != name else str(name)


def arguments(item: Json) -> Any:
    if "arguments" in item:
        return arguments_of(item["arguments"])
    for name in _ARGUMENTS:
        if name in item:
            return item[name]
    return {name: value for name, value in item.items() if name not in _NO_ARGUMENTS}


def note_kind(call: ToolCall, item: Json) -> None:
    if item["type"] == "shell_call":
        call.kind, call.command = "shell", "\n".join(item["action"]["commands"])
    elif item["type"] == "local_shell_call":
        call.kind, call.command = "shell", shlex.join(item["action"]["command"])
    elif item["type"] == "apply_patch_call":
        call.kind = "edit"
    elif "server_label" in item:
        call.kind = "mcp"


def output_of(item: Json) -> str:
    """Without images, which would fill the record."""
    if item.get("type") == "computer_call_output":
        return ""
    for name in ("error", "output", "outputs", "results", "reason"):
        if value := item.get(name):
            return "".join(map(_text_of_part, value if isinstance(value, list) else [value]))
    return ""


def _text_of_part(part: Any) -> str:
    if not isinstance(part, dict):
        return str(part)
    return "".join(str(part.get(name) or "") for name in ("text", "logs", "message", "stdout", "stderr"))


def exit_code_of(result: Json) -> int | None:
    """Of a shell call's commands, the first that is not 0."""
    codes = [outcome["exit_code"] for outcome in _outcomes(result) if outcome.get("exit_code") is not None]
    return next(filter(None, codes), 0) if codes else None


def has_failed(result: Json) -> bool:
    has_timed_out = any(outcome.get("type") == "timeout" for outcome in _outcomes(result))
    return bool(result.get("error") or result.get("status") == "failed" or exit_code_of(result) or has_timed_out)


def _outcomes(result: Json) -> list[Json]:
    if result.get("type") != "shell_call_output":
        return []
    return [each["outcome"] for each in result.get("output") or () if isinstance(each.get("outcome"), dict)]


def request_messages(instructions: str | None, given: Any) -> Iterator[Json]:
    if instructions:
        yield {"role": "system", "content": instructions}
    if isinstance(given, str):
        yield {"role": "user", "content": given}
        return
    for item in map(as_json, given or ()):
        if is_result(item):
            yield {"role": "tool", "content": output_of(item), "tool_call_id": id_of(item)}
        elif is_call(item) or item.get("role") == "assistant":
            yield _assistant_message([item])
        elif "role" in item:
            yield {"role": item["role"], "content": item.get("content", "")}


def offered_tools(tools: Iterable[Any], handoffs: Iterable[Any]) -> list[Json]:
    offered = []
    for tool in tools:
        description, schema = getattr(tool, "description", ""), getattr(tool, "params_json_schema", {})
        offered.append({"name": tool.name, "description": description, "parameters": schema})
    for each in handoffs:
        offered.append(
            {"name": each.tool_name, "description": each.tool_description, "parameters": each.input_json_schema}
        )
    return offered


def answered(items: list[Json], response: Any, whole: Any, model: str) -> Answered:
    """`response` is the SDK's. `whole` is the provider's own reply, or None where that was not seen."""
    model = getattr(whole, "model", None) or model
    usage = Usage()
    # The SDK gives zeros for a reply that had no usage.
    if response.usage and response.usage.total_tokens:
        usage = read_usage(response.usage, None, model)
    stop = stop_for(finish_reason(whole), any(is_call(item) and is_run_by_the_sdk(item) for item in items))
    if any(part.get("type") == "refusal" for part in _parts(items)):
        stop = "refusal"
    response_id = getattr(whole, "id", None) or getattr(response, "response_id", None)
    return Answered(message=_assistant_message(items), usage=usage, stop=stop, model=model, id=response_id)


def finish_reason(whole: Any) -> str | None:
    for choice in getattr(whole, "choices", None) or ():
        return str(choice.finish_reason)
    return getattr(getattr(whole, "incomplete_details", None), "reason", None)


def _parts(items: list[Json]) -> Iterator[Json]:
    for item in items:
        if item.get("role") == "assistant":
            content = item.get("content") or []
            yield from [{"text": content}] if isinstance(content, str) else content


def _assistant_message(items: list[Json]) -> Json:
    text = "".join(part.get("text") or part.get("refusal") or "" for part in _parts(items))
    message: Json = {"role": "assistant", "content": text}
    for item in items:
        if is_call(item):
            call = {"id": id_of(item), "name": name_of(item), "arguments": arguments(item)}
            message.setdefault("tool_calls", []).append(call)
        elif item.get("type") == "reasoning":
            message["reasoning"] = message.get("reasoning", "") + text_of(item.get("summary") or item.get("content"))
    return message
