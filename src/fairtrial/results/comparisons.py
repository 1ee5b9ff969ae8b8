"""Did a variant help? One answer for `Compare`, for a suite, for experiments, and for two runs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from fairtrial.core.measures import PASS
from fairtrial.core.text import one_line
from fairtrial.inference.bounds import lift_bounds
from fairtrial.inference.estimates import FEWEST_TO_COMPARE, Estimate, Stratum
from fairtrial.inference.fixed import compare_fixed
from fairtrial.records.format import Attempt, StoredComparison
from fairtrial.results.gates import owed, was_not_needed, why_open
from fairtrial.results.looks import Looks
from fairtrial.results.measures import Measure, means_of, score_names, strata_of
from fairtrial.results.metrics import call_effect, call_effects, costs
from fairtrial.results.shapes import EQUIVALENT, UNDECIDED, Comparison, Counts, Effect, Metric


class Arm(NamedTuple):
    label: str
    cases: dict[Any, list[Attempt]]

    @classmethod
    def of(cls, label: str, attempts: Iterable[Attempt]) -> "Arm":
        cases: dict[Any, list[Attempt]] = {}
        for attempt in attempts:
            if attempt.case in cases:
                cases[attempt.case].append(attempt)
            else:
                # A list that is appended to keeps room for four, and most cases have one attempt.
                cases[attempt.case] = [attempt]
        return cls(label, cases)

    def first(self, rounds: int) -> "Arm":
        return Arm(self.label, {case: attempts[:rounds] for case, attempts in self.cases.items()})

    def attempts(self) -> Iterator[Attempt]:
        return (attempt for attempts in self.cases.values() for attempt in attempts)


class Pair(NamedTuple):
    control: Arm
    variant: Arm

    def first(self, rounds: int) -> "Pair":
        return Pair(self.control.first(rounds), self.variant.first(rounds))

    def measure(self, name: str) -> Measure:
        return Measure.over(name, (attempt for arm in self for attempt in arm.attempts()))

    def strata(self, measure: Measure) -> list[Stratum]:
        def values(attempts: list[Attempt]) -> tuple[float | None, ...]:
            return tuple([measure.value(attempt) for attempt in attempts if not was_not_needed(attempt)])

        return strata_of(self.control.cases, self.variant.cases, values)

    def having(self, name: str) -> "Pair":
        """Of pooled evaluations, those that give this score. To the others it does not apply."""
        higher: set[object] = set()
        lower: set[object] = set()
        for case, tries in chain(self.control.cases.items(), self.variant.cases.items()) if name != PASS else ():
            if _is_pooled(case) and _gives(tries, name):
                (lower if any(name in each.lower_is_better for each in tries) else higher).add(case[0])
        # A few that mean the opposite by it must not take the score away from the rest.
        tasks = max(higher - lower, lower - higher, key=len) or higher | lower
        if not tasks:
            return self
        control, variant = ({case: tries for case, tries in arm.cases.items() if case[0] in tasks} for arm in self)
        return Pair(Arm(self.control.label, control), Arm(self.variant.label, variant))


def pooled(control: str, variant: str, pairs: Sequence[Pair]) -> Pair:
    """Several evaluations as one, in which each of their cases is a case."""
    arms = []
    for side, label in enumerate((control, variant)):
        cases = {(task, case): tries for task, pair in enumerate(pairs) for case, tries in pair[side].cases.items()}
        arms.append(Arm(label, cases))
    return Pair(*arms)


def _is_pooled(case: object) -> bool:
    return isinstance(case, tuple)


def _gives(attempts: list[Attempt], name: str) -> bool:
    return any(attempt.scores and name in attempt.scores for attempt in attempts)


def never_gives(arm: Arm, name: str) -> bool:
    """Though some of its attempts passed. Then its evaluation has no such score, and none is missing."""
    attempts = list(arm.attempts())
    return name != PASS and not _gives(attempts, name) and any(attempt.outcome == "pass" for attempt in attempts)


def compare_pairs(
    pairs: Sequence[Pair], on: str = PASS, margin: float | None = None, *, scores_count: bool = False
) -> list[Comparison]:
    """One family of comparisons, each with a number of attempts that was fixed beforehand.

    With `scores_count` the other scores are in that family too, and not in the second.
    """
    measures = [pair.measure(on) for pair in pairs]
    family = [pair.strata(measure) for pair, measure in zip(pairs, measures, strict=True)]
    others = [_other_measures(pair, on) for pair in pairs]
    if scores_count:
        family += [strata for each in others for _, strata in each]
    estimates = compare_fixed(family, margin)
    comparisons = list(map(_described, pairs, measures, family, estimates))
    _add_metrics(comparisons, pairs, others, estimates[len(pairs) :] if scores_count else None)
    return comparisons


def compare_until_decided(
    pairs: Sequence[Pair], group: StoredComparison, most: int, fewest: int
) -> list[tuple[Comparison, Pair]]:
    """Each comes with the attempts up to its decision, which are all that it rests on.

    None is decided in less than `fewest` rounds.
    """
    comparisons, seen = [], []
    for pair in pairs:
        looks = Looks(group, most, fewest)
        sides = [(tries, pair.variant.cases[case]) for case, tries in pair.control.cases.items()]
        for n in range(len(sides[0][0])):
            # The run may have stopped under other gates than today's.
            if looks.is_decided or was_not_needed(sides[0][1][n]):
                break
            looks.add([(control[n], variant[n]) for control, variant in sides])
        seen.append(pair.first(looks.rounds))
        measure = seen[-1].measure(group.on)
        comparisons.append(_described(seen[-1], measure, seen[-1].strata(measure), looks.test.estimate()))
    _add_metrics(comparisons, seen, [_other_measures(pair, group.on) for pair in seen])
    return list(zip(comparisons, seen, strict=True))


def _described(pair: Pair, measure: Measure, strata: list[Stratum], estimate: Estimate) -> Comparison:
    control, variant = pair
    comparison = Comparison(
        control=control.label,
        variant=variant.label,
        effect=_effect(estimate, measure),
        lift=estimate.lift,
        interval=estimate.interval or ((-1, 1) if measure.name == PASS else None),
        p=estimate.p,
        method=estimate.method,
        control_counts=Counts.of(control.attempts()),
        variant_counts=Counts.of(variant.attempts()),
        note=estimate.note,
        attempts_to_settle=estimate.attempts_to_settle,
        on=measure.name,
        better=measure.better,
        means=means_of(strata),
        missing=(measure.missing(control.attempts()), measure.missing(variant.attempts())),
    )
    if min(comparison.control_counts.total, comparison.variant_counts.total) < FEWEST_TO_COMPARE:
        # The advice is a remark's.
        comparison.attempts_to_settle = None
    if any(comparison.missing) and comparison.means:
        # A sequential test may have had some of them as unknown.
        comparison.lift = comparison.means[1] - comparison.means[0]
    if doubt := _doubt(comparison, measure):
        comparison.effect, comparison.note, comparison.attempts_to_settle = UNDECIDED, doubt, None
    if not measure.is_known:
        comparison.lift = comparison.interval = comparison.p = comparison.means = None
    return comparison


def _effect(estimate: Estimate, measure: Measure) -> Effect:
    # A difference that is shown to lie within the margin is one that the user has said does not matter.
    if estimate.is_equivalent:
        return EQUIVALENT
    if estimate.direction:
        return "helped" if estimate.direction == measure.sign else "made it worse"
    return UNDECIDED


def _doubt(comparison: Comparison, measure: Measure) -> str:
    if not measure.is_known:
        return f"no counted attempt has the score {measure.name}"
    if measure.is_mixed:
        return "attempts disagree on whether higher or lower is better"
    in_control, in_variant = comparison.missing
    could_flatter = {"helped": in_variant, "made it worse": in_control, EQUIVALENT: in_control or in_variant}
    if not measure.has_floor and could_flatter.get(comparison.effect):
        return "the attempts that lack the score could overturn it"
    return ""


# The other measures


def _other_measures(pair: Pair, on: str) -> list[tuple[Measure, list[Stratum]]]:
    names = [PASS, *score_names(attempt for arm in pair for attempt in arm.attempts())]
    others = []
    for name in (name for name in names if name != on):
        part = pair.having(name)
        measure = part.measure(name)
        if not measure.is_mixed and not any(never_gives(arm, name) for arm in part):
            others.append((measure, part.strata(measure)))
    return others


def _add_metrics(
    comparisons: Sequence[Comparison],
    pairs: Sequence[Pair],
    others: Sequence[list[tuple[Measure, list[Stratum]]]],
    corrected: Sequence[Estimate] | None = None,
) -> None:
    """`corrected` has an estimate for each of `others`, if they were in the first family."""
    known, second_family = iter(corrected or ()), []
    for comparison, pair, measures in zip(comparisons, pairs, others, strict=True):
        for measure, strata in measures:
            estimate = compare_fixed([strata])[0] if corrected is None else next(known)
            if means := means_of(strata):
                part = pair.having(measure.name)
                if corrected is not None:
                    comparison.scores.append(_described(part, measure, strata, estimate))
                control, variant = (measure.missing(arm.attempts()) for arm in part)
                metric = Metric(measure.name, *means, UNDECIDED, estimate.p, measure.better, (control, variant))
                comparison.metrics.append(metric)
                is_better = (means[1] > means[0]) == (measure.sign > 0)
                if not measure.has_floor and (variant if is_better else control):
                    # What is missing could overturn it.
                    metric.p = None
                elif corrected is None:
                    second_family.append(metric)
                elif estimate.direction:
                    call_effect(metric)
        spent = costs(pair.control.cases, pair.variant.cases)
        comparison.metrics += spent
        second_family += spent
    call_effects(second_family)


# min_lift


def hold_to_min_lift(comparison: Comparison, pair: Pair, min_lift: float, margin: float | None) -> None:
    """The lift is in the measure's good direction, and must hold however the uncounted attempts would have gone."""
    measure = pair.measure(comparison.on)
    attempts = [attempt for arm in pair for attempt in arm.attempts()]
    bounds = lift_bounds(pair.strata(measure)) if measure.is_known else None
    comparison.min_lift = min_lift
    if bounds is None:
        comparison.gate = why_open(attempts) if owed(attempts) else "infra error"
        return
    problems = [attempt.error for attempt in attempts if attempt.counted]
    if min_lift <= 0 and all(problems) and (first := next(iter(problems), None)):
        # Two arms that both crash are no worse than each other.
        comparison.gate = "infra error"
        comparison.note = f"every attempt of both arms ended in an error, such as: {one_line(first.message, 200)}"
        return
    at_worst, at_best = sorted(measure.sign * bound for bound in bounds)
    is_flattered = not measure.has_floor and comparison.missing[1]
    if any(metric.name == PASS and metric.is_worse for metric in comparison.metrics):
        comparison.gate = "fail"
        comparison.note = comparison.note or "the pass rate got worse, which no score makes up for"
    elif at_worst >= min_lift - 1e-9 and _is_shown(comparison, min_lift, margin) and not is_flattered:
        comparison.gate = "pass"
    elif not owed(attempts) or at_best < min_lift or comparison.effect == "made it worse":
        comparison.gate = "fail"
    else:
        comparison.gate = why_open(attempts)


def _is_shown(comparison: Comparison, min_lift: float, margin: float | None) -> bool:
    """A lift above zero must be shown, and not merely seen. So must a loss of less than the margin."""
    if min_lift > 0 or comparison.effect == "helped":
        return comparison.effect == "helped"
    if comparison.effect != UNDECIDED:
        return comparison.effect == EQUIVALENT
    if margin is None:
        return True
    if comparison.interval is None or comparison.note:
        return False
    low, high = comparison.interval
    return low > -margin if comparison.better == "higher" else high < margin
