"""What tokens cost, from the prices that ship with genai-prices."""

import re
from collections.abc import Iterator
from functools import cache

import msgspec

from fairtrial.core.turns import Usage

_CLAUDE_ALIASES = {"sonnet": "sonnet", "opus": "opus", "opusplan": "opus", "haiku": "haiku", "fable": "fable"}
_CONTEXT_SIZE = re.compile(r"\[\d+[kmKM]\]$")
_BEDROCK_CLAUDE = re.compile(r"(?:[\w-]+\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\d+)?)?")
_PREFIXED = re.compile(r"([\w-]+)[/:](.+)")
_PROVIDER_OF_PREFIX = {
    "anthropic": "anthropic",
    "azure": "azure",
    "bedrock": "aws",
    "gemini": "google",
    "google": "google",
    "google-gla": "google",
    "google-vertex": "google",
    "models": "google",
    "openai": "openai",
    "openai-chat": "openai",
    "openai-responses": "openai",
    "openrouter": "openrouter",
    "vertex_ai": "google",
}
_MAY_BE_LOCAL = ("anthropic", "openai", "ollama")
"""A local server's "mistral" must not get the price of the hosted model of that name."""


def priced(usage: Usage, provider: str | None, model: str, **extras: int) -> Usage:
    """`extras` are further genai-prices units, such as web searches. An unknown price stays None."""
    import genai_prices

    listing = _listing(provider, model)
    if listing is None:
        return usage
    provider, model = listing
    # Its input and output totals include the cached and the reasoning tokens.
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens + usage.reasoning_tokens,
        **{unit: count for unit, count in extras.items() if count},
    )
    try:
        usd = float(genai_prices.calc_price(counts, model, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return usage
    return msgspec.structs.replace(usage, usd=usd)


def has_price(provider: str | None, model: str) -> bool:
    return _listing(provider, model) is not None


@cache
def _listing(provider: str | None, model: str) -> tuple[str | None, str] | None:
    """The provider and the name under which genai-prices has this model."""
    import genai_prices

    for seller, name in _spellings(provider, _CONTEXT_SIZE.sub("", model.strip())):
        try:
            genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, provider_id=seller)
        except (LookupError, ValueError):
            continue
        return seller, name
    return None


def _spellings(provider: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    """The closest first, since a reseller's price may differ from the maker's."""
    yield provider, model
    if model in _CLAUDE_ALIASES:
        yield "anthropic", _newest_claude(_CLAUDE_ALIASES[model])
    elif model.startswith("claude-"):
        yield "anthropic", model
    elif bedrock := _BEDROCK_CLAUDE.fullmatch(model):
        yield "aws", model
        yield "anthropic", bedrock[1]
    elif (prefixed := _PREFIXED.fullmatch(model)) and prefixed[1] in _PROVIDER_OF_PREFIX:
        yield from _spellings(_PROVIDER_OF_PREFIX[prefixed[1]], prefixed[2])
    if provider not in _MAY_BE_LOCAL:
        yield None, model
        yield "openrouter", model


def _newest_claude(family: str) -> str:
    """What an alias most likely stands for. A metered call is priced by the full name in its request."""
    from genai_prices.data_snapshot import get_snapshot

    versions: dict[tuple[int, ...], str] = {}
    for provider in get_snapshot().providers:
        if provider.id != "anthropic":
            continue
        for model in provider.models:
            if found := re.fullmatch(rf"claude-{family}-(\d+)(?:-(\d\d?))?", model.id):
                versions[int(found[1]), int(found[2] or 0)] = model.id
    return versions[max(versions)] if versions else family


def from_totals(input: int, output: int, cache_read: int = 0, cache_write: int = 0, reasoning: int = 0) -> Usage:
    """Disjoint buckets, from counts whose input includes the cache and whose output includes reasoning."""
    uncached = max(0, input - cache_read - cache_write)
    return Usage(uncached, max(0, output - reasoning), cache_read, cache_write, reasoning)
