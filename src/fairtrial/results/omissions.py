"""The comparisons that a run could not make, so that none of them is lost in silence."""

from collections.abc import Sequence

from fairtrial.records.format import StoredEvaluation
from fairtrial.results.shapes import Omission, UncheckedGate


def unchecked_gates(stored: Sequence[StoredEvaluation]) -> list[UncheckedGate]:
    """Evaluations that lost the same gate in the same way are listed together."""
    gates: dict[object, UncheckedGate] = {}
    for plan in stored:
        for group in plan.comparisons:
            if group.is_made or group.min_lift is None:
                continue
            gate = UncheckedGate(
                evaluations=[],
                control=group.arms[0],
                variants=group.arms[1:],
                on=group.on,
                min_lift=group.min_lift,
                reason=group.omission,
            )
            gate = gates.setdefault((*group.arms, gate.on, gate.min_lift, gate.reason), gate)
            if plan.id not in gate.evaluations[-1:]:
                gate.evaluations.append(plan.id)
    return list(gates.values())


def omissions(stored: Sequence[StoredEvaluation]) -> list[Omission]:
    """All but the unchecked gates."""
    by_reason: dict[str, list[str]] = {}
    for plan in stored:
        for group in plan.comparisons:
            if group.omission and (group.is_made or group.min_lift is None):
                by_reason.setdefault(group.omission, []).append(plan.id)
    return [Omission(evaluations=evaluations, reason=reason) for reason, evaluations in by_reason.items()]
