"""Our token counts are disjoint buckets. ATIF's prompt includes the cache, and its completion includes reasoning."""

from collections.abc import Iterable

from fairtrial.core.turns import Usage
from fairtrial.reporting.atif.shapes import FinalMetrics, Metrics


def metrics_of(usage: Usage) -> Metrics | None:
    """A record has 0 for a count that nobody reported, so a 0 is left out. An unknown cost is None there already."""
    if not usage:
        return None
    prompt = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    completion = usage.output_tokens + usage.reasoning_tokens
    metrics = Metrics(
        prompt_tokens=prompt or None,
        completion_tokens=completion or None,
        cached_tokens=usage.cache_read_tokens or None,
        cost_usd=usage.usd,
    )
    if usage.cache_write_tokens:
        metrics.extra["cache_write_tokens"] = usage.cache_write_tokens
    if usage.reasoning_tokens:
        metrics.extra["reasoning_tokens"] = usage.reasoning_tokens
    return metrics


def final_metrics_of(usage: Usage, steps: int) -> FinalMetrics:
    metrics = metrics_of(usage) or Metrics()
    return FinalMetrics(
        total_prompt_tokens=metrics.prompt_tokens,
        total_completion_tokens=metrics.completion_tokens,
        total_cached_tokens=metrics.cached_tokens,
        total_cost_usd=metrics.cost_usd,
        total_steps=steps,
        extra=metrics.extra,
    )


def total(usages: Iterable[Usage]) -> Usage:
    return sum(usages, Usage())


def remainder(whole: Usage, part: Usage) -> Usage:
    rest = Usage(
        input_tokens=max(0, whole.input_tokens - part.input_tokens),
        output_tokens=max(0, whole.output_tokens - part.output_tokens),
        cache_read_tokens=max(0, whole.cache_read_tokens - part.cache_read_tokens),
        cache_write_tokens=max(0, whole.cache_write_tokens - part.cache_write_tokens),
        reasoning_tokens=max(0, whole.reasoning_tokens - part.reasoning_tokens),
    )
    # Without tokens, a difference in cost is only the rounding of two sums.
    if rest.total_tokens and whole.usd is not None:
        rest.usd = max(0, whole.usd - (part.usd or 0))
    return rest
