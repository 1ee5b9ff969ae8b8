"""What an attempt is measured by. Pass or fail is one measure, and each score is another."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from fairtrial.core.measures import PASS, Better
from fairtrial.inference.estimates import Stratum
from fairtrial.records.format import Attempt

ByCase = Mapping[Any, list[Attempt]]
Side = tuple[float | None, ...]
_MOST_SHARED = 1000


class Measure(msgspec.Struct):
    """A counted attempt that lacks the score takes the worst value, so that it cannot improve a mean."""

    name: str
    sign: int = 1
    """1 when higher is better, and -1 when lower is."""
    lowest: float = 0
    highest: float = 0
    is_known: bool = False
    """Some attempt has scored it, if only with a value that is not finite."""
    is_mixed: bool = False
    """Attempts disagree on which way is better."""

    @classmethod
    def over(cls, name: str, attempts: Iterable[Attempt]) -> "Measure":
        measure = cls(name, is_known=name == PASS)
        if name != PASS:
            measure.learn(attempts)
        return measure

    def learn(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            if attempt.scores and self.name in attempt.scores and attempt.counted:
                sign = -1 if self.name in attempt.lower_is_better else 1
                self.is_mixed |= self.is_known and sign != self.sign
                self.sign, self.is_known = sign, True
                if (value := attempt.scores[self.name]) is not None:
                    self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)

    @property
    def better(self) -> Better:
        return "higher" if self.sign > 0 else "lower"

    @property
    def worst(self) -> float:
        return self.lowest if self.sign > 0 else self.highest

    @property
    def has_floor(self) -> bool:
        """Whether `worst` is as bad as a missing value could have been. Nothing bounds a cost or a time."""
        return self.sign > 0 and self.lowest == 0

    def scored(self, attempt: Attempt) -> float | None:
        if self.name == PASS:
            return float(attempt.outcome == "pass")
        return attempt.scores.get(self.name) if attempt.scores else None

    def value(self, attempt: Attempt) -> float | None:
        """None for an attempt that is not counted."""
        if not attempt.counted:
            return None
        scored = self.scored(attempt)
        return self.worst if scored is None else scored

    def values(self, attempts: Iterable[Attempt]) -> list[float]:
        """Of those that are counted."""
        if self.name == PASS:
            return [float(attempt.outcome == "pass") for attempt in attempts if attempt.counted]
        return [value for value in map(self.value, attempts) if value is not None]

    def missing(self, attempts: Iterable[Attempt]) -> int:
        if self.name == PASS:
            return 0
        return sum(attempt.counted and self.scored(attempt) is None for attempt in attempts)


def score_names(attempts: Iterable[Attempt]) -> list[str]:
    names: dict[str, object] = {}
    for attempt in attempts:
        if attempt.scores and attempt.counted:
            names |= attempt.scores
    return list(names)


def strata_of(control: ByCase, variant: ByCase, values: Callable[[list[Attempt]], Side]) -> list[Stratum]:
    """One for each case that both have. Passes and fails come in few patterns, so equal strata are one object."""
    strata = []
    shared: dict[tuple[Side, Side], Stratum] = {}
    for case, own in control.items():
        if (theirs := variant.get(case)) is None:
            continue
        sides = (values(own), values(theirs))
        stratum = shared.get(sides) or Stratum(*sides)
        if len(shared) < _MOST_SHARED:
            shared[sides] = stratum
        strata.append(stratum)
    return strata


def means_of(strata: Sequence[Stratum]) -> tuple[float, float] | None:
    """The control's and the variant's. Each case weighs the same, as in the lift."""
    controls, variants = [], []
    for stratum in strata:
        control, variant = _mean_of_counted(stratum.control), _mean_of_counted(stratum.variant)
        if control is not None and variant is not None:
            controls.append(control)
            variants.append(variant)
    return (mean(controls), mean(variants)) if controls else None


def _mean_of_counted(side: Sequence[float | None]) -> float | None:
    if len(side) == 1:
        return side[0]
    values = [value for value in side if value is not None]
    return mean(values) if values else None


def mean(values: Sequence[float]) -> float:
    try:
        return math.fsum(values) / len(values)
    except OverflowError:
        return math.fsum(value / len(values) for value in values)
