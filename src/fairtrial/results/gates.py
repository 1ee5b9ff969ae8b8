"""Whether attempts meet a gate. One that is still owed may go either way, so it can leave the gate open."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from fairtrial.core.measures import PASS
from fairtrial.records.format import Attempt, Gate
from fairtrial.results.measures import Measure, mean
from fairtrial.results.shapes import EvaluationOutcome, GateResult

WORST_FIRST: list[EvaluationOutcome] = ["fail", "cancelled", "infra error", "skipped", "pass", "not gated"]
_ROUNDING = 1e-9


def worst(outcomes: Iterable[EvaluationOutcome]) -> EvaluationOutcome:
    return min(outcomes, key=WORST_FIRST.index)


def was_not_needed(attempt: Attempt) -> bool:
    """Skipped because its comparison had been decided. Any other skipped attempt is still owed."""
    return attempt.error is not None and attempt.error.cause == "decided"


def owed(attempts: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if not attempt.counted and not was_not_needed(attempt)]


def why_open(attempts: Iterable[Attempt]) -> EvaluationOutcome:
    return worst([attempt.outcome for attempt in owed(attempts)] or ["skipped"])


def bars_of(gate: Gate) -> Mapping[str, float]:
    """By measure, what its mean must reach."""
    if isinstance(gate, dict):
        return gate
    if gate is False or gate == "any":
        return {}
    return {PASS: 1.0 if gate == "all" else float(gate)}


def outcome_of(gate: Gate, attempts: Sequence[Attempt], results: Sequence[GateResult]) -> EvaluationOutcome:
    """`results` are those of its bars."""
    if gate is False:
        return "not gated"
    if gate == "any":
        return worst(_any_passes(list(tries)) for _, tries in groupby(attempts, lambda attempt: attempt.case))
    return worst(result.outcome for result in results)


def _any_passes(attempts: Sequence[Attempt]) -> EvaluationOutcome:
    if any(attempt.outcome == "pass" for attempt in attempts):
        return "pass"
    return why_open(attempts) if owed(attempts) else "fail"


def held_to(bar: float, measure: Measure, attempts: Sequence[Attempt]) -> GateResult:
    values, open_count = measure.values(attempts), len(owed(attempts))
    result = GateResult(on=measure.name, bar=bar, outcome="fail")
    # A bar below zero shows that the score can be.
    has_floor = measure.has_floor and bar >= 0
    if not values:
        result.outcome = why_open(attempts)
    elif not measure.is_known:
        result.note = "no attempt has this score"
        # If none failed either, the body never gives it.
        if all(attempt.outcome != "fail" for attempt in attempts):
            result.outcome = "infra error"
    elif measure.is_mixed:
        result.outcome, result.note = "infra error", "attempts disagree on whether higher or lower is better"
    elif measure.missing(attempts) == len(values):
        result.note = "no counted attempt has a finite value"
    elif not has_floor and measure.missing(attempts):
        result.note = "a counted attempt lacks this score, and nothing says how bad it could have been"
    elif not open_count:
        result.outcome = "pass" if _reaches(values, bar, measure) else "fail"
    elif has_floor and _reaches([*values, *[0.0] * open_count], bar, measure):
        result.outcome = "pass"
    elif measure.name != PASS or _reaches([*values, *[1.0] * open_count], bar, measure):
        result.outcome = why_open(attempts)
    return result


def _reaches(values: Sequence[float], bar: float, measure: Measure) -> bool:
    return measure.sign * (mean(values) - bar) >= -_ROUNDING * abs(bar) / len(values)
