"""Which measure a comparison of two runs leads with."""

from collections.abc import Iterable

from fairtrial.core.measures import PASS
from fairtrial.results.shapes import Comparison, EvaluationResult


def leading_measure(comparison: Comparison, evaluations: Iterable[EvaluationResult]) -> str:
    """What got worse, or else what got better, or else what the evaluations are about."""
    for effect in ("made it worse", "helped"):
        for each in (comparison, *comparison.scores):
            if each.effect == effect:
                return each.on
    scores = [each.on for each in comparison.scores]
    declared = _declared_measures(evaluations)
    for name in scores:
        if name in declared:
            return name
    has_failures = comparison.control_counts.failed or comparison.variant_counts.failed
    return scores[0] if scores and not has_failures else PASS


def _declared_measures(evaluations: Iterable[EvaluationResult]) -> set[str]:
    names: set[str] = set()
    for evaluation in evaluations:
        names.update(comparison.on for comparison in evaluation.comparisons)
        names.update(gate.on for cell in evaluation.cells for gate in cell.gates)
    return names
