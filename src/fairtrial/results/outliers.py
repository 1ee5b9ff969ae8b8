"""The tasks of a suite that are shown to be worse or better. Among many, some would look so by chance."""

from collections.abc import Sequence
from typing import NamedTuple

from fairtrial.inference.estimates import ALPHA
from fairtrial.inference.holm import holm
from fairtrial.results.shapes import Comparison


class Own(NamedTuple):
    evaluation: str
    comparison: Comparison


class _Claim(NamedTuple):
    evaluation: str
    p: float
    is_worse: bool
    is_better: bool


def worse_and_better(tasks: Sequence[Own], *, is_corrected: bool) -> tuple[list[str], list[str]]:
    """Their ids, from one family under Holm. With `is_corrected`, the comparisons were already made as one."""
    claims = [claim for task in tasks for claim in _claims(task)]
    if not is_corrected:
        corrected = holm([claim.p for claim in claims])
        claims = [claim for claim, p in zip(claims, corrected, strict=True) if p <= ALPHA]
    worse = dict.fromkeys(claim.evaluation for claim in claims if claim.is_worse)
    better = dict.fromkeys(claim.evaluation for claim in claims if claim.is_better)
    return list(worse), list(better)


def _claims(task: Own) -> list[_Claim]:
    """One that shows nothing, or could not be tested, keeps its place in the family."""
    evaluation, comparison = task
    main = _Claim(
        evaluation,
        p=1 if comparison.p is None else comparison.p,
        is_worse=comparison.effect == "made it worse",
        is_better=comparison.effect == "helped" and not comparison.shows_harm,
    )
    others = [metric for metric in comparison.metrics if metric.better]
    if not others:
        return [main]
    # The other measures are already corrected among themselves, so they take one place.
    harms = [metric.p for metric in others if metric.is_worse and metric.p is not None]
    return [main, _Claim(evaluation, p=min(harms, default=1), is_worse=bool(harms), is_better=False)]
