"""`until_decided`: the comparison after each round. The scheduler and the verdict both play it, so they agree."""

from collections.abc import Sequence

from fairtrial.inference.sequential import Sequential
from fairtrial.records.format import Attempt, StoredComparison
from fairtrial.results.measures import Measure

Round = Sequence[tuple[Attempt, Attempt]]
"""For each case, the control's attempt and the variant's."""


class Looks:
    def __init__(self, group: StoredComparison, most: int) -> None:
        self.test = Sequential(most, len(group.variants), group.margin)
        self.rounds = 0
        self._measure = Measure.over(group.on, ())

    @property
    def is_decided(self) -> bool:
        return self.test.decided

    def add(self, pairs: Round) -> None:
        measure = self._measure
        measure.learn(attempt for pair in pairs for attempt in pair)
        self.test.add_round([(self._value(control), self._value(variant)) for control, variant in pairs])
        self.rounds += 1

    def _value(self, attempt: Attempt) -> float | None:
        """A missing score is unknown until it is known to have a floor, so that it decides nothing."""
        measure = self._measure
        if attempt.counted and measure.scored(attempt) is None and not (measure.is_known and measure.has_floor):
            return None
        return measure.value(attempt)
