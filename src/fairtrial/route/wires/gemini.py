"""Google's Gemini API."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fairtrial.route.prices import from_totals
from fairtrial.route.wires.base import Answer, Json, Part, Question, Result, Text, Tokens, Wire, count

_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE")


class Gemini(Wire):
    paths = re.compile(
        r"/v1(beta)?/models/(?P<model>\w[\w.-]*):(streamGenerateContent|generateContent|(?P<aside>countTokens))"
    )
    key_header = "x-goog-api-key"

    def model(self, path: str, request: Json) -> str:
        return path.rpartition("/")[2].partition(":")[0]

    def streams(self, path: str, request: Json) -> bool:
        return "alt=sse" in path

    def history(self, request: Json) -> list[Any]:
        return [_either(request, "systemInstruction") or {}, *request["contents"]]

    def parts(self, item: Any) -> Iterator[Part]:
        if item.get("role") == "model":
            return
        for part in item.get("parts") or []:
            if "text" in part:
                yield Text(part["text"])
            elif result := _either(part, "functionResponse"):
                response = result.get("response") or {}
                given = response.get("error") or response.get("output", response)
                text = given if isinstance(given, str) else json.dumps(given)
                yield Result(text, result.get("id"), result["name"], bool(response.get("error")))

    def tools(self, request: Json) -> list[Json]:
        return [tool for group in request.get("tools") or [] for tool in _either(group, "functionDeclarations") or []]

    def question(self, model: str, question: Question) -> tuple[str, Json]:
        roles = {"user": "user", "assistant": "model"}
        tool = {"name": question.tool, "description": question.description, "parametersJsonSchema": question.schema}
        fields: Json = {
            "systemInstruction": {"parts": [{"text": question.instructions}]},
            "contents": [{"role": roles[role], "parts": [{"text": text}]} for role, text in question.messages],
            "tools": [{"functionDeclarations": [tool]}],
        }
        if sampling := question.sampling("maxOutputTokens"):
            fields["generationConfig"] = sampling
        return f"/v1beta/models/{model}:generateContent", fields

    def has_content(self, event: Json) -> bool:
        return bool(event.get("candidates") or event.get("promptFeedback"))

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        candidates: dict[int, Json] = defaultdict(dict)
        parts: dict[int, list[Json]] = defaultdict(list)
        for event in events:
            response |= event
            for candidate in event.get("candidates") or []:
                index = candidate.get("index", 0)
                candidates[index] |= candidate
                for part in (candidate.get("content") or {}).get("parts") or []:
                    _add_part(parts[index], part)
        whole = [each | {"content": {"role": "model", "parts": parts[index]}} for index, each in candidates.items()]
        return response | {"candidates": whole}

    def is_complete(self, response: Json) -> bool:
        return _is_blocked(response) or any(each.get("finishReason") for each in response["candidates"])

    def answer(self, response: Json) -> Answer:
        if _is_blocked(response):
            return Answer(stop="refusal")
        answer, candidate = Answer(), response["candidates"][0]
        for part in (candidate.get("content") or {}).get("parts") or []:
            if call := part.get("functionCall"):
                answer.call(call["name"], call.get("args") or {}, call.get("id"))
                answer.stop = "tool_use"
            elif part.get("thought"):
                answer.think(part.get("text"))
            else:
                answer.say(part.get("text"))
        reason = candidate.get("finishReason") or ""
        if reason.removeprefix("IMAGE_") in _REFUSALS:
            answer.stop = "refusal"
        elif reason == "MAX_TOKENS":
            answer.stop = "max_tokens"
        return answer

    def tokens(self, response: Json) -> list[Tokens]:
        counts = response.get("usageMetadata")
        thoughts = count(counts, "thoughtsTokenCount")
        usage = from_totals(
            input=count(counts, "promptTokenCount") + count(counts, "toolUsePromptTokenCount"),
            output=count(counts, "candidatesTokenCount") + thoughts,
            cache_read=count(counts, "cachedContentTokenCount"),
            reasoning=thoughts,
        )
        return [Tokens(usage)]


def _either(fields: Json, name: str) -> Any:
    """A request may spell its fields in camelCase or with underscores."""
    return fields.get(name) or fields.get(re.sub("([A-Z])", r"_\1", name).lower())


def _is_blocked(response: Json) -> bool:
    return bool((response.get("promptFeedback") or {}).get("blockReason"))


def _add_part(parts: list[Json], part: Json) -> None:
    if parts and "text" in part and "text" in parts[-1] and part.get("thought") == parts[-1].get("thought"):
        parts[-1] = parts[-1] | part | {"text": parts[-1]["text"] + part["text"]}
    else:
        parts.append(part)
