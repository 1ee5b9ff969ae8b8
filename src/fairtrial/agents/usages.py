"""Reads token counts in the shapes that providers and frameworks give them.

They share names such as `input_tokens` and differ on whether the cache is in it, so each shape has its own reading.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fairtrial.core.turns import Usage
from fairtrial.core.values import plain, unpacked
from fairtrial.route.prices import from_totals, priced

Counts = dict[str, Any]
_BUCKETS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
_OTHER_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens")
_CHAT_SIGNS = ("prompt_tokens_details", "completion_tokens_details", "prompt_cache_hit_tokens", *_ANTHROPIC_CACHE)
_ANTHROPIC_SIGNS = ("cache_creation", "server_tool_use", "iterations", *_ANTHROPIC_CACHE)
_PYDANTIC_AI_SIGNS = ("details", "requests", "input_audio_tokens", "output_reasoning_tokens")
_AI_SDK_DETAILS = ("no_cache_tokens", "cache_read_tokens", "cache_write_tokens", "text_tokens", "reasoning_tokens")
_EXPECTED = f"usage has {', '.join(_BUCKETS)}, usd and model, or is a provider's own usage object"


def read_usage(value: object, provider: str | None = None, model: str | None = None) -> Usage:
    """Priced where the model is known. Raises TypeError or ValueError for a shape that it might misread."""
    counts = snake_cased(value, "Usage")
    model = model or counts.get("model") or None
    if not isinstance(model, str | None):
        raise TypeError(f"the model of a Usage must be its name, not {type(model).__name__}")
    parts = _parts(counts)
    total = Usage()
    for usage, extras in parts:
        total += priced(usage, provider, model, **extras) if model else usage
    for name in ("usd", "cost"):
        if name in counts:
            return replace(total, usd=_number(counts[name]))
    return total


def snake_cased(value: object, what: str) -> dict[str, Any]:
    """The fields of our own class, a mapping or another library's model, without those that are None."""
    given = unpacked(value)
    if not isinstance(given, Mapping):
        given = getattr(value, "__dict__", None)
    if not isinstance(given, Mapping) or (not given and not isinstance(value, Mapping)):
        raise TypeError(f"expected a {what} or a mapping, got {type(value).__name__}")
    fields = {}
    for name, item in given.items():
        if item is not None:
            fields[re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()] = item
    return fields


def _parts(counts: Counts) -> list[tuple[Usage, dict[str, int]]]:
    """Each with the further units that have a price."""
    if _has(counts, "prompt_token_count", "candidates_token_count"):
        return [(_gemini(counts), {})]
    if "prompt_tokens" in counts and _has(counts, *_CHAT_SIGNS):
        return [(_chat(counts), {})]
    if _has(counts, "input_tokens", "output_tokens"):
        if _has(counts, "input_tokens_details", "output_tokens_details") and not _has(counts, *_ANTHROPIC_SIGNS):
            return [(_responses(counts), {})]
        if _is_ai_sdks(counts):
            return [(_ai_sdk(counts), {})]
        if _has(counts, "input_token_details", "output_token_details"):
            return [_langchain(counts)]
        if _has(counts, *_ANTHROPIC_SIGNS):
            return _anthropic(counts)
        if _has(counts, *_PYDANTIC_AI_SIGNS):
            return [_pydantic_ai(counts)]
    return [(_own(counts), {})]


def _gemini(counts: Counts) -> Usage:
    thoughts = _count(counts, "thoughts_token_count")
    return from_totals(
        input=_count(counts, "prompt_token_count") + _count(counts, "tool_use_prompt_token_count"),
        output=_count(counts, "candidates_token_count", "response_token_count") + thoughts,
        cache_read=_count(counts, "cached_content_token_count"),
        reasoning=thoughts,
    )


def _chat(counts: Counts) -> Usage:
    """With what DeepSeek and LiteLLM add to it."""
    return from_totals(
        input=_count(counts, "prompt_tokens"),
        output=_count(counts, "completion_tokens"),
        cache_read=_count(
            counts, "prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"
        ),
        cache_write=_count(counts, "prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens"),
        reasoning=_count(counts, "completion_tokens_details.reasoning_tokens"),
    )


def _responses(counts: Counts) -> Usage:
    return from_totals(
        input=_count(counts, "input_tokens"),
        output=_count(counts, "output_tokens"),
        cache_read=_count(counts, "input_tokens_details.cached_tokens"),
        cache_write=_count(counts, "input_tokens_details.cache_write_tokens"),
        reasoning=_count(counts, "output_tokens_details.reasoning_tokens"),
    )


def _anthropic(counts: Counts) -> list[tuple[Usage, dict[str, int]]]:
    """Bedrock's Converse counts in the same way."""
    usage = Usage(
        input_tokens=_count(counts, "input_tokens"),
        output_tokens=_count(counts, "output_tokens"),
        cache_read_tokens=_count(counts, "cache_read_input_tokens"),
        cache_write_tokens=_count(counts, "cache_creation_input_tokens", "cache_write_input_tokens"),
    )
    extras = {
        "cache_write_1h_tokens": _count(counts, "cache_creation.ephemeral_1h_input_tokens"),
        "web_searches": _count(counts, "server_tool_use.web_search_requests"),
    }
    parts = [(usage, extras)]
    # The totals cover the steps that wrote the message, and leave out others, such as a compaction.
    for step in plain(counts.get("iterations", [])):
        if isinstance(step, dict) and step.get("type") not in ("message", "fallback_message"):
            parts += _anthropic(step)
    return parts


def _langchain(counts: Counts) -> tuple[Usage, dict[str, int]]:
    def detail(side: str, name: str) -> int:
        # OpenAI's service tier is put before the name.
        return _count(counts, *(f"{side}_token_details.{tier}{name}" for tier in ("", "priority_", "flex_")))

    for_an_hour = detail("input", "ephemeral_1h_input_tokens")
    usage = from_totals(
        input=_count(counts, "input_tokens"),
        output=_count(counts, "output_tokens"),
        cache_read=detail("input", "cache_read"),
        cache_write=detail("input", "cache_creation") or detail("input", "ephemeral_5m_input_tokens") + for_an_hour,
        reasoning=detail("output", "reasoning"),
    )
    return usage, {"cache_write_1h_tokens": for_an_hour}


def _is_ai_sdks(counts: Counts) -> bool:
    """Its details have the same names as LangChain's, and other fields."""
    details = [
        snake_cased(counts.get(f"{side}_token_details", {}), "mapping of details") for side in ("input", "output")
    ]
    # In its older, flat form, the input includes what was cached for some providers and not for others.
    return counts.get("cached_input_tokens") == 0 or any(_has(each, *_AI_SDK_DETAILS) for each in details)


def _ai_sdk(counts: Counts) -> Usage:
    """Vercel's AI SDK."""
    return from_totals(
        input=_count(counts, "input_tokens"),
        output=_count(counts, "output_tokens"),
        cache_read=_count(counts, "input_token_details.cache_read_tokens", "cached_input_tokens"),
        cache_write=_count(counts, "input_token_details.cache_write_tokens"),
        reasoning=_count(counts, "output_token_details.reasoning_tokens", "reasoning_tokens"),
    )


def _pydantic_ai(counts: Counts) -> tuple[Usage, dict[str, int]]:
    usage = from_totals(
        input=_count(counts, "input_tokens"),
        output=_count(counts, "output_tokens"),
        cache_read=_count(counts, "cache_read_tokens"),
        cache_write=_count(counts, "cache_write_tokens"),
        reasoning=_count(counts, "output_reasoning_tokens", "details.reasoning_tokens", "details.thoughts_tokens"),
    )
    return usage, {"cache_write_1h_tokens": _count(counts, "cache_write_1h_tokens")}


def _own(given: Counts) -> Usage:
    counts = {_OTHER_NAMES.get(name, name): item for name, item in given.items()}
    unknown = [name for name in counts if name not in (*_BUCKETS, "total_tokens", "usd", "cost", "model")]
    if not _has(counts, *_BUCKETS, "usd", "cost") and counts:
        if unknown:
            raise TypeError(f"{_EXPECTED}, and not {', '.join(unknown)}")
        raise TypeError(f"usage needs input_tokens and output_tokens, or usd, beside {' and '.join(counts)}")
    # A field such as a latency does no harm, but a count that is left out would make the total wrong.
    if lost := [name for name in unknown if re.search("token|cache|reasoning", name) and counts[name]]:
        raise TypeError(f"{_EXPECTED}, and not {', '.join(lost)}")
    buckets = [_count(counts, name) for name in _BUCKETS]
    total = _count(counts, "total_tokens")
    if total in (0, sum(buckets)):
        return Usage(**dict(zip(_BUCKETS, buckets, strict=True)))  # type: ignore[arg-type]
    if total == buckets[0] + buckets[1]:
        return from_totals(*buckets)
    raise ValueError(f"total_tokens is {total:,}, but the other counts add up to {sum(buckets):,}")


def _has(counts: Counts, *names: str) -> bool:
    return not counts.keys().isdisjoint(names)


def _count(counts: Counts, *paths: str) -> int:
    """The first of these that is not zero."""
    for path in paths:
        name, _, inner = path.partition(".")
        value = counts.get(name)
        if inner and value:
            value = snake_cased(value, "mapping of details").get(inner)
        if value and (number := round(_number(value))):
            return number
    return 0


def _number(value: Any) -> float:
    number = float(value)
    if not 0 <= number < 1e15:
        raise ValueError("usage must hold numbers from 0 up")
    return number
