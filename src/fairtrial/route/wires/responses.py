"""OpenAI's Responses API."""

import re
from collections.abc import Iterator
from typing import Any

from fairtrial.core.values import arguments_of
from fairtrial.route.wires.base import (
    Answer,
    Json,
    Part,
    Question,
    Result,
    Text,
    Tokens,
    Wire,
    openai_tokens,
    text_of,
)

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Responses(Wire):
    # alpha/search serves Codex's web tool.
    paths = re.compile(r"/v1/(responses(/compact)?|(?P<aside>responses/input_tokens|alpha/search))")
    key_header = "authorization"
    key_prefix = "Bearer "

    def history(self, request: Json) -> list[Any]:
        given = request.get("input") or []
        if isinstance(given, str):
            given = [given]
        return [request.get("instructions") or "", *given]

    def parts(self, item: Any) -> Iterator[Part]:
        if isinstance(item, str):
            yield Text(item)
        elif item.get("type", "").endswith("_output"):
            yield Result(text_of(item.get("output")), item.get("call_id"))
        elif "content" in item and item.get("role") != "assistant" and item.get("type") != "reasoning":
            yield Text(text_of(item["content"]))

    def tools(self, request: Json) -> list[Json]:
        offered = list(request.get("tools") or [])
        for item in self.history(request):
            if isinstance(item, dict):
                offered += item.get("tools") or []
        tools = []
        for tool in offered:
            if tool.get("type") == "namespace":
                tools += [inner | {"name": _full_name(tool["name"], inner["name"])} for inner in tool["tools"]]
            else:
                tools.append({"name": tool.get("type")} | tool)
        return tools

    def question(self, model: str, question: Question) -> tuple[str, Json]:
        tool = {"name": question.tool, "description": question.description, "parameters": question.schema}
        return "/v1/responses", {
            "model": model,
            "instructions": question.instructions,
            "input": [{"role": role, "content": text} for role, text in question.messages],
            "tools": [{"type": "function", "strict": False, **tool}],
            "store": False,
            **question.sampling("max_output_tokens"),
        }

    def has_content(self, event: Json) -> bool:
        return str(event.get("type")).endswith((".delta", ".done", ".completed", ".incomplete"))

    def is_last(self, event: Json) -> bool:
        return event.get("type") in _LAST_EVENTS

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        items = []
        for event in events:
            response |= event.get("response") or {}
            if event.get("type") == "response.output_item.done":
                items.append(event["item"])
            elif event.get("type") in _LAST_EVENTS:
                response["status"] = event["type"].removeprefix("response.")
        return response | {"output": items or response.get("output") or []}

    def error(self, event: Json) -> Any:
        if event.get("type") in ("error", "response.failed"):
            return event.get("error") or (event.get("response") or {}).get("error") or event
        return event.get("error")

    def is_complete(self, response: Json) -> bool:
        return response.get("status") in ("completed", "incomplete")

    def answer(self, response: Json) -> Answer:
        answer = Answer()
        for item in response["output"]:
            _read_item(item, answer)
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            answer.stop = "refusal"
        elif reason:
            answer.stop = "max_tokens"
        elif any(call.unconfirmed for call in answer.calls):
            answer.stop = "tool_use"
        return answer

    def tokens(self, response: Json) -> list[Tokens]:
        return [openai_tokens(response.get("usage"), read="input_tokens", written="output_tokens")]


def _read_item(item: Json, answer: Answer) -> None:
    kind = item["type"]
    if kind == "message" and item.get("role", "assistant") == "assistant":
        for block in item["content"]:
            answer.say(block.get("text") or block.get("refusal"))
            if block["type"] == "refusal":
                answer.stop = "refusal"
    elif kind == "reasoning":
        answer.think(text_of(item.get("summary")))
    elif kind == "function_call":
        answer.call(_full_name(item.get("namespace"), item["name"]), arguments_of(item["arguments"]), item["call_id"])
    elif kind == "custom_tool_call":
        answer.call(_full_name(item.get("namespace"), item["name"]), item["input"], item["call_id"])
    elif kind.endswith("_call"):
        given = arguments_of(item.get("action") or item.get("arguments") or item.get("operation"))
        name = item.get("name") or kind.removesuffix("_call")
        call = answer.call(name, given, item.get("call_id"), item.get("server_label"))
        # The provider's own tools, such as web search, run within the reply.
        if not call.id:
            call.output = text_of(item.get("output"))
            call.end("failed" if item.get("status") == "failed" or item.get("error") else "done")


def _full_name(namespace: str | None, name: str) -> str:
    """Two MCP servers may each have a tool of one name. Other namespaces only group an agent's own tools."""
    if namespace and namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return name
