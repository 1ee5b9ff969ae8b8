"""Did a variant help? One answer for `Compare`, for experiments, and for two runs."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fairtrial.records.format import Attempt
from fairtrial.results import sequential, significance
from fairtrial.results.metrics import call_effects, measure
from fairtrial.results.sequential import FEWEST_TO_COMPARE, Decision, Round
from fairtrial.results.shapes import UNDECIDED, Comparison, Counts
from fairtrial.results.significance import ALPHA, Table


class Arm(NamedTuple):
    label: str
    cases: dict[Any, list[Attempt]]

    @classmethod
    def of(cls, label: str, attempts: Iterable[Attempt]) -> "Arm":
        cases: dict[Any, list[Attempt]] = {}
        for attempt in attempts:
            cases.setdefault(attempt.case, []).append(attempt)
        return cls(label, cases)

    def first(self, rounds: int) -> "Arm":
        return Arm(self.label, {case: attempts[:rounds] for case, attempts in self.cases.items()})

    @property
    def counts(self) -> Counts:
        return Counts.of(attempt for attempts in self.cases.values() for attempt in attempts)


def was_not_needed(attempt: Attempt) -> bool:
    """Skipped because its comparison had been decided. Any other skipped attempt is still owed."""
    return attempt.error is not None and attempt.error.cause == "decided"


def pooled(label: str, arms: Sequence[Arm]) -> Arm:
    """Several evaluations as one arm, in which each of their cases is a case."""
    return Arm(label, {(n, case): attempts for n, arm in enumerate(arms) for case, attempts in arm.cases.items()})


def _tables(control: Arm, variant: Arm, against: int = 0) -> list[Table]:
    """With `against`, each uncounted attempt goes the way that most harms a claim in that direction."""
    tables = []
    for case in (case for case in control.cases if case in variant.cases):
        numbers = []
        for arm, unknown_passes in ((control, against > 0), (variant, against < 0)):
            attempts = [each for each in arm.cases[case] if each.counted or (against and not was_not_needed(each))]
            numbers += [sum(each.outcome == "pass" if each.counted else unknown_passes for each in attempts)]
            numbers += [len(attempts)]
        if numbers[1] and numbers[3]:
            tables.append(Table(*numbers))
    return tables


def _is_enough(tables: Sequence[Table]) -> bool:
    return min(sum(table[1] for table in tables), sum(table[3] for table in tables)) >= FEWEST_TO_COMPARE


def _direction(tables: Sequence[Table]) -> int:
    return 1 if significance.lift_of(tables) > 0 else -1


def compare_pairs(pairs: Sequence[tuple[Arm, Arm]]) -> list[Comparison]:
    """One family of comparisons, each with a number of attempts that was fixed beforehand."""
    plain, robust = [], []
    for control, variant in pairs:
        tables, p, worst = _tables(control, variant), 1.0, 1.0
        if _is_enough(tables):
            p = significance.p_value(tables, _direction(tables))
            worst = significance.p_value(_tables(control, variant, _direction(tables)), _direction(tables))
        plain.append(p)
        robust.append(max(p, worst))
    z = significance.z_for(max(1, len(pairs)))
    comparisons = []
    for (control, variant), p, hopeful in zip(pairs, significance.holm(robust), significance.holm(plain), strict=True):
        comparison = _describe(control, variant, p, p <= ALPHA, z)
        if hopeful <= ALPHA < p:
            comparison.note, comparison.attempts_to_settle = "the uncounted attempts could overturn it", None
        comparisons.append(comparison)
    call_effects([metric for comparison in comparisons for metric in comparison.metrics])
    return comparisons


def rounds_of(control: Arm, variant: Arm) -> list[Round]:
    def passed(attempt: Attempt) -> bool | None:
        return attempt.outcome == "pass" if attempt.counted else None

    by_case = (zip(attempts, variant.cases[case], strict=True) for case, attempts in control.cases.items())
    return [[(passed(one), passed(other)) for one, other in pairs] for pairs in zip(*by_case, strict=True)]


def compare_until_decided(control: Arm, variants: Sequence[Arm], most: int) -> list[Comparison]:
    comparisons, family = [], len(variants)
    paired = len(control.cases) > 1
    z = significance.z_for(most * family) if paired else sequential.threshold(most, family)
    for variant in variants:
        decision = sequential.first_decision(rounds_of(control, variant), most, family)
        arms = (control.first(decision.rounds), variant.first(decision.rounds)) if decision else (control, variant)
        if decision:
            p = sequential.adjusted_p(decision, most, family)
        elif _is_enough(tables := _tables(*arms)):
            last_look = Decision(most, _direction(tables), _tables(*arms, _direction(tables)))
            p = sequential.adjusted_p(last_look, most, family)
        else:
            p = 1.0
        comparisons.append(_describe(*arms, p, decision is not None, z))
        comparisons[-1].method = "sequential" + ", paired by case" * paired
    call_effects([metric for comparison in comparisons for metric in comparison.metrics])
    return comparisons


def _describe(control: Arm, variant: Arm, p: float, called: bool, z: float) -> Comparison:
    tables = _tables(control, variant)
    method = significance.method_of(tables)
    result = Comparison(
        control.label, variant.label, UNDECIDED, None, (-1, 1), p, method, control.counts, variant.counts
    )
    if not tables:
        result.note, result.attempts_to_settle = "no case has a counted attempt on both sides", FEWEST_TO_COMPARE
        return result
    result.lift = significance.lift_of(tables)
    result.interval = significance.interval(tables, z, called)
    result.metrics = measure(control.cases, variant.cases)
    if called:
        result.effect = "helped" if result.lift > 0 else "made it worse"
    else:
        result.attempts_to_settle = significance.attempts_to_settle(tables, z)
        result.note = "" if _is_enough(tables) else f"fewer than {FEWEST_TO_COMPARE} counted attempts a side"
    return result


def could_reach(control: Arm, variant: Arm, min_lift: float) -> tuple[bool, bool]:
    """Whether the lift reaches `min_lift` at the worst, and at the best, that the uncounted could have been."""
    worst, best = (_tables(control, variant, against) for against in (1, -1))
    return significance.lift_of(worst) >= min_lift, significance.lift_of(best) >= min_lift
