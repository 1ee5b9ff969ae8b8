"""OpenAI's Chat Completions API, which most other servers imitate. Embeddings are metered in the same form."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fairtrial.core.turns import Stop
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

_STOPS: dict[str, Stop] = {
    "tool_calls": "tool_use",
    "function_call": "tool_use",
    "content_filter": "refusal",
    "length": "max_tokens",
}
_BREAKDOWNS = ("error", "abort", "insufficient_system_resource", "network_error")
_GROWING_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")
_NO_CHOICES = re.compile(rb'"choices": ?\[\]')
_USAGE = re.compile(rb'"usage": ?\{')


class Chat(Wire):
    paths = re.compile(r"/v1/(chat/completions|embeddings|(?P<free>moderations))")
    key_header = "authorization"
    key_prefix = "Bearer "
    may_omit_reason = True

    def asking_for_usage(self, request: Json) -> Json | None:
        options = request.get("stream_options") or {}
        if request.get("stream") and isinstance(options, dict) and not options.get("include_usage"):
            return request | {"stream_options": options | {"include_usage": True}}
        return None

    def is_only_usage(self, line: bytes) -> bool:
        return bool(_NO_CHOICES.search(line) and _USAGE.search(line)) and b'"error"' not in line

    def history(self, request: Json) -> list[Any]:
        if "input" in request and "messages" not in request:
            return []
        return list(request["messages"])

    def parts(self, item: Any) -> Iterator[Part]:
        if item["role"] in ("tool", "function"):
            yield Result(text_of(item.get("content")), item.get("tool_call_id"), item.get("name"))
        elif item["role"] != "assistant":
            yield Text(text_of(item.get("content")))

    def tools(self, request: Json) -> list[Json]:
        tools = [tool[tool["type"]] for tool in request.get("tools") or [] if tool.get("type") in tool]
        return [*tools, *(request.get("functions") or [])]

    def question(self, model: str, question: Question) -> tuple[str, Json]:
        messages = [("system", question.instructions), *question.messages]
        function = {"name": question.tool, "description": question.description, "parameters": question.schema}
        return "/v1/chat/completions", {
            "model": model,
            "messages": [{"role": role, "content": text} for role, text in messages],
            "tools": [{"type": "function", "function": function}],
            **question.sampling("max_tokens"),
        }

    def has_content(self, event: Json) -> bool:
        for choice in event.get("choices") or []:
            delta = choice.get("delta") or {}
            if choice.get("finish_reason") or any(value for name, value in delta.items() if name != "role"):
                return True
        return False

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        choices: dict[int, list[Json]] = defaultdict(list)
        for event in events:
            response |= {name: value for name, value in event.items() if value is not None}
            for choice in event.get("choices") or []:
                choices[choice.get("index", 0)].append(choice)
        return response | {"choices": [_choice(index, chunks) for index, chunks in choices.items()]}

    def error(self, event: Json) -> Any:
        errors = [event.get("error")]
        for choice in event.get("choices") or []:
            errors.append(choice.get("error"))
            if choice.get("finish_reason") in _BREAKDOWNS:
                errors.append({"finish_reason": choice["finish_reason"]})
        # A stream has chunks with no choice. A whole reply has none only when the server has failed.
        if event.get("object") == "chat.completion" and not event.get("choices") and not event.get("usage"):
            errors.append({"choices": []})
        return next(filter(None, errors), None)

    def is_complete(self, response: Json) -> bool:
        return any(choice.get("finish_reason") for choice in response["choices"])

    def answer(self, response: Json) -> Answer:
        if "data" in response or "results" in response:
            return Answer()
        choice = response["choices"][0]
        message = choice["message"]
        answer = Answer(stop=_STOPS.get(choice.get("finish_reason"), "end"))
        answer.think(message.get("reasoning") or message.get("reasoning_content"))
        answer.say(text_of(message.get("content")))
        if message.get("refusal"):
            answer.say(message["refusal"])
            answer.stop = "refusal"
        for call in message.get("tool_calls") or []:
            if "custom" in call:
                answer.call(call["custom"]["name"], call["custom"]["input"], call.get("id"))
            else:
                answer.call(call["function"]["name"], arguments_of(call["function"].get("arguments")), call.get("id"))
        # The older form has one call, with no id. Some servers repeat a tool call in it.
        if (function := message.get("function_call")) and function.get("name") and not answer.calls:
            answer.call(function["name"], arguments_of(function.get("arguments")), None)
        return answer

    def tokens(self, response: Json) -> list[Tokens]:
        return [openai_tokens(response.get("usage"), read="prompt_tokens", written="completion_tokens")]


def _choice(index: int, chunks: list[Json]) -> Json:
    deltas = [chunk.get("delta") or {} for chunk in chunks]
    message: Json = {"role": "assistant"}
    for name in _GROWING_FIELDS:
        if text := "".join(text_of(delta.get(name)) for delta in deltas):
            message[name] = text
    if calls := _calls([piece for delta in deltas for piece in delta.get("tool_calls") or []]):
        message["tool_calls"] = calls
    if older := _calls([{"function": delta["function_call"]} for delta in deltas if delta.get("function_call")]):
        message["function_call"] = older[0]["function"]
    endings = [chunk["finish_reason"] for chunk in chunks if chunk.get("finish_reason")]
    return {"index": index, "message": message, "finish_reason": endings[-1] if endings else None}


def _calls(pieces: list[Json]) -> list[Json]:
    calls: list[Json] = []
    latest: dict[int | None, Json] = {}
    for piece in pieces:
        index = piece.get("index")
        # Some servers give every call the same index, and then only a new id starts the next one.
        if index not in latest or (piece.get("id") and piece["id"] != latest[index]["id"]):
            latest[index] = {"id": piece.get("id"), "type": "function", "function": {"name": "", "arguments": []}}
            calls.append(latest[index])
        function, more = latest[index]["function"], piece.get("function") or {}
        function["name"] = function["name"] or more.get("name") or ""
        function["arguments"].append(more.get("arguments") or "")
    for call in calls:
        call["function"]["arguments"] = "".join(call["function"]["arguments"])
    return calls
