"""`--rerun`: a second try for attempts that were picked by their results. The first one still counts."""

from collections.abc import Mapping

from fairtrial.planning.plan import Plan
from fairtrial.records.format import Attempt
from fairtrial.records.identities import starts_afresh


def is_to_be_rerun(plan: Plan, attempt: Attempt) -> bool:
    is_reused = attempt.counted and bool(attempt.carried_from or attempt.regraded_from)
    if starts_afresh(plan.request):
        return False
    return is_reused and (plan.request.rerun == "all" or (plan.request.rerun == "failed" and attempt.outcome == "fail"))


def owed_reruns(plan: Plan, attempts: Mapping[int, Attempt]) -> list[int]:
    """Their numbers, which follow those of the plan."""
    if not plan.request.rerun:
        return []
    size = plan.size
    numbers = (number + size for number, attempt in attempts.items() if is_to_be_rerun(plan, attempt))
    return sorted(number for number in numbers if number not in attempts or not attempts[number].counted)
