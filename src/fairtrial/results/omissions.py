"""The comparisons that a run could not make, so that none of them is lost in silence."""

from collections.abc import Iterable, Sequence

from fairtrial.records.format import StoredEvaluation, StoredUncheckedGate
from fairtrial.results.shapes import Omission, UncheckedGate


def unchecked_gates(by_evaluation: Iterable[tuple[str, Sequence[StoredUncheckedGate]]]) -> list[UncheckedGate]:
    """Evaluations that lost the same gate in the same way are listed together."""
    gates: dict[object, UncheckedGate] = {}
    for evaluation, own in by_evaluation:
        for stored in own:
            gate = UncheckedGate(
                evaluations=[],
                control=stored.arms[0],
                variants=stored.arms[1:],
                on=stored.on,
                min_lift=stored.min_lift,
                reason=stored.reason,
            )
            gate = gates.setdefault((*stored.arms, gate.on, gate.min_lift, gate.reason), gate)
            if evaluation not in gate.evaluations[-1:]:
                gate.evaluations.append(evaluation)
    return list(gates.values())


def omissions(stored: Sequence[StoredEvaluation]) -> list[Omission]:
    by_reason: dict[str, list[str]] = {}
    for plan in stored:
        for reason in plan.omissions:
            by_reason.setdefault(reason, []).append(plan.id)
    return [Omission(evaluations=evaluations, reason=reason) for reason, evaluations in by_reason.items()]
