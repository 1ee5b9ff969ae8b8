"""Tokens, cost, time and tool calls, compared between two arms."""

from collections.abc import Callable, Sequence
from functools import partial

from fairtrial.inference.estimates import ALPHA
from fairtrial.inference.fixed import compare_fixed
from fairtrial.inference.holm import holm
from fairtrial.records.format import Attempt
from fairtrial.results.measures import ByCase, Side, means_of, strata_of
from fairtrial.results.shapes import UNDECIDED, Metric

_COSTS: dict[str, Callable[[Attempt], float | None]] = {
    "tokens": lambda attempt: attempt.usage.total_tokens,
    "cost": lambda attempt: attempt.usage.usd if attempt.usage else 0,
    # Rounded, so that the scheduler's own milliseconds are never called a difference.
    "time": lambda attempt: round(attempt.seconds, 1),
    "tool calls": lambda attempt: attempt.tool_calls,
}


def costs(control: ByCase, variant: ByCase) -> list[Metric]:
    """Uncorrected, and with no effect called yet."""
    metrics = []
    counted = [each for side in (control, variant) for tries in side.values() for each in tries if each.counted]
    for name, read in _COSTS.items():
        # One with no price leaves the cost unknown, and nothing is to be said of what is always zero.
        values = set(map(read, counted))
        if None in values or not any(values):
            continue
        strata = strata_of(control, variant, partial(_spent, read))
        if means := means_of(strata):
            metrics.append(Metric(name, *means, UNDECIDED, compare_fixed([strata])[0].p))
    return metrics


def _spent(read: Callable[[Attempt], float | None], attempts: list[Attempt]) -> Side:
    return tuple([read(each) for each in attempts if each.counted])


def call_effects(family: Sequence[Metric]) -> None:
    """One family, under Holm."""
    tested = [metric for metric in family if metric.p is not None]
    for metric, p in zip(tested, holm([metric.p or 0 for metric in tested]), strict=True):
        metric.p = p
        if p <= ALPHA:
            call_effect(metric)


def call_effect(metric: Metric) -> None:
    metric.effect = "higher" if metric.variant > metric.control else "lower"
