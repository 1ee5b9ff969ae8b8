"""Which measure a comparison leads with, when no `Compare` names one."""

from collections.abc import Iterable, Sequence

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


def measure_between_experiments(evaluations: Sequence[EvaluationResult]) -> str:
    """A score that they all give, if the gates go by it alone or no attempt failed. No effect has a say in it."""
    cells = [cell for evaluation in evaluations for cell in evaluation.cells]
    common = [name for name in cells[0].scores if all(name in cell.scores for cell in cells)] if cells else []
    gated = {gate.on for cell in cells for gate in cell.gates}
    has_failures = any(cell.counts.failed for cell in cells)
    for name in common:
        if name in gated and not (has_failures and PASS in gated):
            return name
    return common[0] if common and not has_failures else PASS


def _declared_measures(evaluations: Iterable[EvaluationResult]) -> set[str]:
    names: set[str] = set()
    for evaluation in evaluations:
        names.update(comparison.on for comparison in evaluation.comparisons)
        names.update(gate.on for cell in evaluation.cells for gate in cell.gates)
    return names
