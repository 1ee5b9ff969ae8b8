"""What tokens cost, from the prices that ship with genai-prices."""

from functools import cache

import msgspec

from fairtrial.core.turns import Usage


def priced(usage: Usage, provider: str | None, model: str, **extras: int) -> Usage:
    """`extras` are further genai-prices units, such as web searches. An unknown price stays None."""
    import genai_prices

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


@cache
def has_price(provider: str, model: str) -> bool:
    return priced(Usage(input_tokens=1), provider, model).usd is not None


def from_totals(input: int, output: int, cache_read: int = 0, cache_write: int = 0, reasoning: int = 0) -> Usage:
    """Disjoint buckets, from counts whose input includes the cache and whose output includes reasoning."""
    uncached = max(0, input - cache_read - cache_write)
    return Usage(uncached, max(0, output - reasoning), cache_read, cache_write, reasoning)
