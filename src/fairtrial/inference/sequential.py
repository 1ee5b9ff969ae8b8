"""The test behind `until_decided`: look after every round, and stop at the first clear answer."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from fairtrial.inference import thresholds
from fairtrial.inference.conclusions import conclude, is_equivalent, without_data
from fairtrial.inference.estimates import FEWEST_TO_COMPARE, Estimate
from fairtrial.inference.evidence import Evidence
from fairtrial.inference.scales import direction_of
from fairtrial.inference.tallies import Tally

# Few attempts give a z that moves in steps. This much of it, over the root of their number, is not trusted.
CONTINUITY = 0.25


class Sequential:
    """One variant against its control, for at most `most` rounds. `family` variants share ALPHA equally."""

    def __init__(self, most: int, family: int = 1, margin: float | None = None) -> None:
        self._most = most
        self._family = family
        self._margin = margin
        self._tally = Tally()
        self._evidence: Evidence | None = None
        self.direction = 0
        self.decided = False

    def add_round(self, pairs: Sequence[tuple[float | None, float | None]]) -> None:
        """The control's and the variant's value in each stratum. A round after the stop, or past `most`, is ignored."""
        if self.decided or self._tally.rounds >= self._most:
            return
        self._tally.add(pairs)
        evidence = self._evidence = self._tally.evidence()
        if evidence is None or evidence.counted < FEWEST_TO_COMPARE:
            return
        lift = evidence.seen.lift
        self.direction = direction_of(lift) if self._crosses(self._z(evidence)) else 0
        # A difference that may well lie within the margin is no answer yet.
        matters = self._margin is None or abs(evidence.scale.restore(lift)) >= self._margin
        self.decided = bool(self.direction and matters) or is_equivalent(
            evidence, self._normal_threshold, self.direction, self._margin
        )

    def go_on(self) -> None:
        """Take the next round after all. The threshold holds at every look, so any of them may be the last."""
        self.decided = False

    def estimate(self) -> Estimate:
        """As of the stop, or else of the last round."""
        method = "sequential, paired by case" if self._tally.strata > 1 else "sequential"
        evidence = self._evidence
        if evidence is None:
            return without_data(method)
        p, counted_differ = None, False
        if evidence.counted >= FEWEST_TO_COMPARE:
            p = self._p(self._z(evidence))
            if evidence.worst != evidence.best and evidence.seen.null_error:
                counted_differ = self._crosses(abs(evidence.seen.lift) / evidence.seen.null_error)
        estimate = conclude(
            evidence,
            direction=self.direction,
            p=p,
            z=self._normal_threshold,
            margin=self._margin,
            method=method,
            counted_differ=counted_differ,
        )
        return replace(estimate, rounds=self._tally.rounds) if self.decided else estimate

    def _z(self, evidence: Evidence) -> float:
        """The stratified z in the direction of the lift, at the least that the uncounted attempts could make it."""
        direction = direction_of(evidence.seen.lift)
        against = evidence.worst if direction > 0 else evidence.best
        if direction == 0 or direction_of(against.lift) != direction:
            return 0.0
        error = against.null_error
        if not evidence.is_pass_fail and evidence.worst != evidence.best:
            # A score far out on the helpful side can add more to the noise than to the lift.
            error = self._tally.largest_null_error()
        return abs(against.lift) / error

    def _crosses(self, z: float) -> bool:
        if self._is_enumerated:
            pooled = self._pooled(z)
            return pooled >= 1.9 and pooled >= thresholds.exact_threshold(self._most, self._family)
        return self._corrected(z) >= self._normal_threshold

    def _p(self, z: float) -> float:
        """The chance that identical arms would reach such a z at some look."""
        if z == 0:
            return 1.0
        if self._is_enumerated:
            chance = thresholds.exact_crossing(math.floor(self._pooled(z) * 100) / 100, self._most)
        else:
            chance = thresholds.normal_crossing(self._corrected(z), self._first_look, self._most)
        return min(1.0, chance * self._family)

    def _pooled(self, z: float) -> float:
        """The pooled z of two pass rates divides by the number of attempts, where ours divides by one less."""
        attempts = 2 * self._tally.rounds
        return z * math.sqrt(attempts / (attempts - 1)) + 1e-9

    def _corrected(self, z: float) -> float:
        return z - CONTINUITY / math.sqrt(self._tally.rounds * self._tally.strata)

    @property
    def _is_enumerated(self) -> bool:
        return self._tally.strata == 1 and self._tally.is_pass_fail and self._most <= thresholds.MOST_TO_ENUMERATE

    @property
    def _first_look(self) -> int:
        return thresholds.first_look(self._tally.strata)

    @property
    def _normal_threshold(self) -> float:
        return thresholds.normal_threshold(self._first_look, self._most, self._family)
