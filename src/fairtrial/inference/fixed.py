"""Comparisons whose number of attempts was fixed beforehand."""

from collections.abc import Sequence

from fairtrial.inference.conclusions import conclude, without_data
from fairtrial.inference.estimates import ALPHA, Estimate, Stratum
from fairtrial.inference.holm import holm
from fairtrial.inference.normal import z_for
from fairtrial.inference.scales import direction_of


def compare_fixed(family: Sequence[Sequence[Stratum]], margin: float | None = None) -> list[Estimate]:
    """One family under Holm's correction. Its intervals share ALPHA equally."""
    if not family:
        return []
    from fairtrial.inference.significance import examine

    results = [examine(strata) for strata in family]
    adjusted = _corrected([result.p for result in results])
    counted_adjusted = _corrected([result.counted_p for result in results])
    estimates = []
    for result, p, counted_p in zip(results, adjusted, counted_adjusted, strict=True):
        if result.evidence is None:
            estimates.append(without_data(result.method))
            continue
        estimate = conclude(
            result.evidence,
            direction=direction_of(result.evidence.seen.lift) if p <= ALPHA else 0,
            p=None if result.p is None else p,
            z=z_for(len(family)),
            margin=margin,
            method=result.method,
            counted_differ=counted_p <= ALPHA,
        )
        estimates.append(estimate)
    return estimates


def _corrected(p_values: Sequence[float | None]) -> list[float]:
    """A comparison that could not be tested keeps its place in the family."""
    return holm([1.0 if p is None else p for p in p_values])
