"""Tokens, cost, time and tool calls, compared between two arms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fairtrial.records.format import Attempt
from fairtrial.results.sequential import FEWEST_TO_COMPARE
from fairtrial.results.shapes import Metric
from fairtrial.results.significance import ALPHA, holm

# With fewer cases a signed-rank test can never reach 5%.
FEWEST_CASES_TO_PAIR = 6
_MEASURES: dict[Any, Callable[[Attempt], float | None]] = {
    "tokens": lambda attempt: attempt.usage.total_tokens,
    "cost": lambda attempt: attempt.usage.usd if attempt.usage else 0,
    # Rounded, so that the scheduler's own milliseconds are never called a difference.
    "time": lambda attempt: round(attempt.seconds, 1),
    "tool calls": lambda attempt: attempt.tool_calls,
}

ByCase = Mapping[Any, Sequence[Attempt]]


def _mean(values: Iterable[float]) -> float:
    items = list(values)
    return sum(items) / len(items)


def measure(control: ByCase, variant: ByCase) -> list[Metric]:
    """Uncorrected, and with no effect called yet."""
    counted = [
        [[attempt for attempt in side.get(case, ()) if attempt.counted] for side in (control, variant)]
        for case in control
    ]
    cases = [sides for sides in counted if all(sides)]
    metrics = []
    for name, read in _MEASURES.items():
        values: list[list[list[Any]]] = [[list(map(read, side)) for side in sides] for sides in cases]
        pooled = [[value for sides in values for value in sides[side]] for side in (0, 1)]
        if None not in pooled[0] + pooled[1] and any(pooled[0] + pooled[1]):
            means = [_mean(_mean(sides[side]) for sides in values) for side in (0, 1)]
            metrics.append(Metric(name, means[0], means[1], "can't tell yet", _p_value(values, pooled, means)))
    return metrics


def _p_value(values: list[list[list[float]]], pooled: list[list[float]], means: list[float]) -> float:
    if min(map(len, pooled)) < FEWEST_TO_COMPARE or means[0] == means[1]:
        return 1.0
    from scipy import stats

    # The ranks must lean the way that the means do, or the word would contradict the figures.
    direction = "greater" if means[1] > means[0] else "less"
    if len(values) >= FEWEST_CASES_TO_PAIR:
        test = stats.wilcoxon([_mean(after) - _mean(before) for before, after in values], alternative=direction)
    else:
        method = stats.PermutationMethod(n_resamples=4999, random_state=0) if len(pooled[0]) <= 20 else "asymptotic"
        test = stats.mannwhitneyu(pooled[1], pooled[0], alternative=direction, method=method)
    return min(1.0, 2 * float(test.pvalue))


def call_effects(family: Sequence[Metric]) -> None:
    """All metrics of all variants are one family, apart from the pass rates."""
    for metric, p in zip(family, holm([metric.p for metric in family]), strict=True):
        metric.p = p
        if p <= ALPHA:
            metric.effect = "higher" if metric.variant > metric.control else "lower"
