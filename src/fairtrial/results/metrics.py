"""Tokens, cost, time and tool calls, compared between two arms."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairtrial.inference.estimates import ALPHA, Stratum
from fairtrial.inference.fixed import compare_fixed
from fairtrial.inference.holm import holm
from fairtrial.records.format import Attempt
from fairtrial.results.measures import means_of
from fairtrial.results.shapes import UNDECIDED, Metric

_COSTS: dict[str, Callable[[Attempt], float | None]] = {
    "tokens": lambda attempt: attempt.usage.total_tokens,
    "cost": lambda attempt: attempt.usage.usd if attempt.usage else 0,
    # Rounded, so that the scheduler's own milliseconds are never called a difference.
    "time": lambda attempt: round(attempt.seconds, 1),
    "tool calls": lambda attempt: attempt.tool_calls,
}

ByCase = Mapping[Any, Sequence[Attempt]]


def costs(control: ByCase, variant: ByCase) -> list[Metric]:
    """Uncorrected, and with no effect called yet."""
    metrics = []
    for name, read in _COSTS.items():
        # One with no price leaves the cost unknown, and nothing is to be said of what is always zero.
        values = {
            read(each) for side in (control, variant) for tries in side.values() for each in tries if each.counted
        }
        if None in values or not any(values):
            continue
        strata = [
            Stratum(*([read(each) for each in tries if each.counted] for tries in (control[case], variant[case])))
            for case in control
            if case in variant
        ]
        if means := means_of(strata):
            metrics.append(Metric(name, *means, UNDECIDED, compare_fixed([strata])[0].p))
    return metrics


def call_effects(family: Sequence[Metric]) -> None:
    """One family, under Holm."""
    tested = [metric for metric in family if metric.p is not None]
    for metric, p in zip(tested, holm([metric.p or 0 for metric in tested]), strict=True):
        metric.p = p
        if p <= ALPHA:
            call_effect(metric)


def call_effect(metric: Metric) -> None:
    metric.effect = "higher" if metric.variant > metric.control else "lower"
