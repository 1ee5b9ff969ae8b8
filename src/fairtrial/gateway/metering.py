"""Reads token counts and the ending from a provider's reply, streamed or whole."""

from typing import Any

import msgspec

from fairtrial.core.turns import Usage
from fairtrial.route.prices import from_totals, priced
from fairtrial.route.provider import Provider

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")


class Meter:
    """Every provider sends running totals, so a later count replaces an earlier one."""

    def __init__(self, provider: Provider, model: str) -> None:
        self._provider = provider
        self._model = model
        self._counts: dict[str, Any] = {}
        self.complete = False
        self.error: str | None = None

    def read_line(self, line: bytes) -> None:
        """One line of server-sent events."""
        if line.startswith(b"data:"):
            data = line[5:].strip()
            self.complete |= data == b"[DONE]"
            self._read(data)

    def read_whole(self, body: bytes) -> None:
        self.complete = self._read(body)

    def _read(self, data: bytes) -> bool:
        try:
            decoded = msgspec.json.decode(data)
        except msgspec.DecodeError:
            return False
        for event in decoded if isinstance(decoded, list) else [decoded]:
            try:
                self._read_event(event)
            except (AttributeError, TypeError):
                self.error = f"an event in no known form: {data[:200]!r}"
        return True

    def _read_event(self, event: dict[str, Any]) -> None:
        inner = event.get("message") or event.get("response")
        reply = inner if isinstance(inner, dict) else event
        counts = reply.get("usage") or reply.get("usageMetadata") or {}
        self._counts |= {name: count for name, count in counts.items() if count is not None}
        choices = event.get("choices") or event.get("candidates") or []
        finished = any(choice.get("finish_reason") or choice.get("finishReason") for choice in choices)
        self.complete |= finished or event.get("type") in _LAST_EVENTS or "promptFeedback" in event
        if reply.get("error") or event.get("type") in ("error", "response.failed"):
            self.error = msgspec.json.encode(reply.get("error") or event).decode()

    def usage(self) -> Usage:
        if not self._counts:
            return Usage()
        extras = {}
        if self._provider.wire == "anthropic":
            names = (
                "input_tokens",
                "output_tokens",
                "cache_read_input_tokens",
                "cache_creation_input_tokens",
            )
            usage = Usage(*map(self._count, names))
            extras["cache_write_1h_tokens"] = self._count("cache_creation.ephemeral_1h_input_tokens")
            extras["web_searches"] = self._count("server_tool_use.web_search_requests")
        elif self._provider.wire == "gemini":
            thoughts = self._count("thoughtsTokenCount")
            sent = self._count("promptTokenCount") + self._count("toolUsePromptTokenCount")
            written = self._count("candidatesTokenCount") + thoughts
            usage = from_totals(sent, written, self._count("cachedContentTokenCount"), 0, thoughts)
        else:
            chat = "prompt_tokens" in self._counts
            sent_name, written_name = (
                ("prompt_tokens", "completion_tokens") if chat else ("input_tokens", "output_tokens")
            )
            usage = from_totals(
                self._count(sent_name),
                self._count(written_name),
                self._count(f"{sent_name}_details.cached_tokens"),
                self._count(f"{sent_name}_details.cache_write_tokens"),
                self._count(f"{written_name}_details.reasoning_tokens"),
            )
        return priced(usage, self._provider.name, self._model, **extras)

    def _count(self, path: str) -> int:
        value: Any = self._counts
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value if isinstance(value, int) else 0
