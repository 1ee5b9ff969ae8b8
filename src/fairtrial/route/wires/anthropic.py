"""Anthropic's Messages API."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fairtrial.core.turns import Stop, Usage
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
    count,
    text_of,
)

_STOPS: dict[str, Stop] = {
    "tool_use": "tool_use",
    "refusal": "refusal",
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
}
_GROWING_FIELDS = ("text", "thinking", "signature", "partial_json", "content")
# This API demands a limit. Every model takes this one.
_MAX_TOKENS = 4096


class Anthropic(Wire):
    paths = re.compile(r"/v1/messages(?P<aside>/count_tokens)?")
    key_header = "x-api-key"
    own_headers = {"anthropic-version": "2023-06-01"}

    def history(self, request: Json) -> list[Any]:
        system = request.get("system") or []
        if isinstance(system, str):
            system = [system]
        return [*system, *request["messages"]]

    def parts(self, item: Any) -> Iterator[Part]:
        if isinstance(item, str):
            yield Text(item)
        elif "role" not in item:
            yield Text(item.get("text", ""))
        elif item["role"] == "assistant":
            return
        elif isinstance(item["content"], str):
            yield Text(item["content"])
        else:
            for block in item["content"]:
                if block["type"] == "text":
                    yield Text(block["text"])
                elif block["type"] == "tool_result":
                    yield Result(text_of(block.get("content")), block["tool_use_id"], None, bool(block.get("is_error")))

    def tools(self, request: Json) -> list[Json]:
        return [tool for tool in request.get("tools") or [] if "name" in tool]

    def question(self, model: str, question: Question) -> tuple[str, Json]:
        return "/v1/messages", {
            "model": model,
            "max_tokens": _MAX_TOKENS,
            "system": question.instructions,
            "messages": [{"role": role, "content": text} for role, text in question.messages],
            "tools": [{"name": question.tool, "description": question.description, "input_schema": question.schema}],
            **question.sampling("max_tokens"),
        }

    def has_content(self, event: Json) -> bool:
        return event.get("type") in ("content_block_delta", "content_block_stop", "message_delta")

    def is_last(self, event: Json) -> bool:
        return event.get("type") == "message_stop"

    def assemble(self, events: list[Json]) -> Json:
        message: Json = {}
        usage: Json = {}
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        for event in events:
            kind = event.get("type")
            if kind == "message_start":
                message |= event["message"]
                usage |= message.get("usage") or {}
            elif kind == "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            elif kind == "content_block_delta":
                for name in _GROWING_FIELDS:
                    if piece := event["delta"].get(name):
                        pieces[event["index"], name].append(piece)
            elif kind == "message_delta":
                message |= event["delta"]
                # These are running totals, so a later count replaces an earlier one.
                usage |= {name: value for name, value in (event.get("usage") or {}).items() if value is not None}
            elif kind == "message_stop":
                message["stop_reason"] = message.get("stop_reason") or "end_turn"
        for (index, name), parts in pieces.items():
            if name == "partial_json":
                blocks[index]["input"] = arguments_of("".join(parts))
            else:
                blocks[index][name] = (blocks[index].get(name) or "") + "".join(parts)
        return message | {"content": list(blocks.values()), "usage": usage}

    def is_complete(self, response: Json) -> bool:
        return bool(response.get("stop_reason"))

    def answer(self, response: Json) -> Answer:
        answer = Answer(stop=_STOPS.get(response.get("stop_reason", ""), "end"))
        for block in response["content"]:
            if block["type"] == "text":
                answer.say(block["text"])
            elif block["type"] == "thinking":
                answer.think(block["thinking"])
            elif block["type"].endswith("tool_use"):
                answer.call(block["name"], block["input"], block["id"], block.get("server_name"))
            elif block["type"].endswith("tool_result"):
                # The provider's own tools, such as web search, run within the reply.
                for call in answer.calls:
                    if call.id == block["tool_use_id"]:
                        call.output = json.dumps(block.get("content"))
                        call.end("failed" if block.get("is_error") else "done")
        return answer

    def tokens(self, response: Json) -> list[Tokens]:
        counts = response.get("usage") or {}
        steps = counts.get("iterations") or []
        if any(step.get("type") == "fallback_message" for step in steps):
            # Several models had a go, each at its own price. Only the totals have the web searches.
            steps = [steps[0] | {"server_tool_use": counts.get("server_tool_use")}, *steps[1:]]
            return [_tokens(step) for step in steps]
        # The totals cover the steps that wrote the message, and leave out others, such as a compaction.
        return [_tokens(counts), *(_tokens(step) for step in steps if step.get("type") != "message")]


def _tokens(counts: Json) -> Tokens:
    usage = Usage(
        input_tokens=count(counts, "input_tokens"),
        output_tokens=count(counts, "output_tokens"),
        cache_read_tokens=count(counts, "cache_read_input_tokens"),
        cache_write_tokens=count(counts, "cache_creation_input_tokens"),
    )
    extras = {
        "cache_write_1h_tokens": count(counts, "cache_creation.ephemeral_1h_input_tokens"),
        "web_searches": count(counts, "server_tool_use.web_search_requests"),
    }
    return Tokens(usage, counts.get("model"), extras)
