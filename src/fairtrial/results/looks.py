"""`until_decided`: the comparison after each round. The scheduler and the verdict both play it, so they agree."""

import math
from collections.abc import Iterable, Sequence

from fairtrial.core.measures import PASS
from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.inference.sequential import Sequential
from fairtrial.inference.tallies import Tally
from fairtrial.records.format import Attempt, Gate, StoredComparison
from fairtrial.results.measures import Measure

Round = Sequence[tuple[Attempt, Attempt]]
"""For each case, the control's attempt and the variant's."""
SUSPECT_Z, PLAIN_Z = 1.28, 3.5
"""Chance makes a pass rate fall by the first one time in ten. A fall by the second shows in any test."""


def rounds_for_gates(cells: Iterable[tuple[Gate, int]]) -> int:
    """From each variant's gate and number of cases. A suite can be decided in one round, too few for a mean."""
    means = (cases for gate, cases in cells if gate and not isinstance(gate, str))
    return max((math.ceil(FEWEST_TO_COMPARE / cases) for cases in means), default=1)


class Looks:
    def __init__(self, group: StoredComparison, most: int, fewest: int) -> None:
        self.test = Sequential(most, len(group.variants), group.margin)
        self.rounds = 0
        self._fewest, self._min_lift = fewest, group.min_lift
        self._measure = Measure.over(group.on, ())
        self._passes = None if group.on == PASS else Tally()

    @property
    def is_decided(self) -> bool:
        if not self.test.decided or self.rounds < self._fewest:
            return False
        if self.test.direction == -self._measure.sign:
            return True
        return not self._may_be_failing_more() and not self._may_yet_reach_min_lift()

    def _may_yet_reach_min_lift(self) -> bool:
        if self._min_lift is None or self._min_lift <= 0:
            return False
        estimate, sign = self.test.estimate(), self._measure.sign
        best = max(sign * end for end in estimate.interval or (0,))
        return sign * (estimate.lift or 0) < self._min_lift <= best and not estimate.is_equivalent

    def _may_be_failing_more(self) -> bool:
        """A score may gain because the work is left undone. To stop now would leave that unproven."""
        evidence = self._passes and self._passes.evidence()
        if not evidence or not evidence.seen.null_error:
            return False
        return SUSPECT_Z <= -evidence.seen.lift / evidence.seen.null_error < PLAIN_Z

    def add(self, pairs: Round) -> None:
        self._measure.learn(attempt for pair in pairs for attempt in pair)
        self.test.go_on()
        self.test.add_round([(self._value(control), self._value(variant)) for control, variant in pairs])
        if self._passes:
            passed = Measure(PASS).value
            self._passes.add([(passed(control), passed(variant)) for control, variant in pairs])
        self.rounds += 1

    def _value(self, attempt: Attempt) -> float | None:
        """A missing score is unknown until it is known to have a floor, so that it decides nothing."""
        measure = self._measure
        if attempt.counted and measure.scored(attempt) is None and not (measure.is_known and measure.has_floor):
            return None
        return measure.value(attempt)
