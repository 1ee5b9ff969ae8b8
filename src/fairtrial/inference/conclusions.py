"""From a test's result to an `Estimate`, in the same way for both designs."""

from fairtrial.inference.estimates import FEWEST_TO_COMPARE, Estimate
from fairtrial.inference.evidence import Evidence
from fairtrial.inference.intervals import agree, lift_interval
from fairtrial.inference.sizes import attempts_to_settle

# With no known limits, one unseen value could be worth any margin. In this many attempts, a value that comes once in
# twenty has been seen 95% of the time.
FEWEST_FOR_UNBOUNDED_EQUIVALENCE = 60

NOTHING_COUNTED = "no case has a counted attempt on both sides"
TOO_FEW = f"fewer than {FEWEST_TO_COMPARE} counted attempts a side"
COULD_BE_OVERTURNED = "the uncounted attempts could overturn it"
TOO_SMALL = "any difference is small, and only a Compare with a margin can say that it does not matter"
ONE_VALUE = "every attempt has the same value"


def interval_of(evidence: Evidence, z: float, direction: int) -> tuple[float, float] | None:
    interval = lift_interval(evidence, z)
    if interval is None:
        return None
    return agree(interval, evidence.scale.restore(evidence.seen.lift), direction)


def fewest_for_equivalence(evidence: Evidence, margin: float) -> int:
    # A margin of 1 or more says that the score can leave 0 to 1, though it has not yet.
    if evidence.scale.is_bounded and margin < 1:
        return FEWEST_TO_COMPARE
    return FEWEST_FOR_UNBOUNDED_EQUIVALENCE


def is_equivalent(evidence: Evidence, z: float, direction: int, margin: float | None) -> bool:
    if margin is None or evidence.counted < fewest_for_equivalence(evidence, margin):
        return False
    interval = interval_of(evidence, z, direction)
    return interval is not None and -margin < interval[0] and interval[1] < margin


def without_data(method: str) -> Estimate:
    return Estimate(method=method, note=NOTHING_COUNTED)


def conclude(
    evidence: Evidence,
    *,
    direction: int,
    p: float | None,
    z: float,
    margin: float | None,
    method: str,
    counted_differ: bool,
) -> Estimate:
    """`counted_differ` is whether the counted attempts alone would have shown a difference."""
    interval = interval_of(evidence, z, direction)
    equivalent = is_equivalent(evidence, z, direction, margin)
    note, needed = "", None
    if not direction and not equivalent:
        counted_alone = evidence._replace(worst=evidence.seen, best=evidence.seen)
        if evidence.counted < FEWEST_TO_COMPARE:
            note, needed = TOO_FEW, _advice(evidence, z, margin)
        elif interval is None:
            note = ONE_VALUE
        elif counted_differ or is_equivalent(counted_alone, z, 0, margin):
            note = COULD_BE_OVERTURNED
        else:
            needed = _advice(evidence, z, margin)
            note = "" if needed else TOO_SMALL
    return Estimate(
        direction=direction,
        is_equivalent=equivalent,
        lift=evidence.scale.restore(evidence.seen.lift),
        interval=interval,
        p=p,
        method=method,
        note=note,
        attempts_to_settle=needed,
    )


def _advice(evidence: Evidence, z: float, margin: float | None) -> int | None:
    fewest = fewest_for_equivalence(evidence, margin) if margin else FEWEST_TO_COMPARE
    return attempts_to_settle(evidence, z, margin, fewest)
