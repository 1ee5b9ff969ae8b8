"""Falls that are too large to pass over, in too few attempts for a test to call them. Each is a gap, as a sentence."""

from collections.abc import Iterator, Mapping

from fairtrial.core.measures import PASS
from fairtrial.inference.estimates import ALPHA, FEWEST_TO_COMPARE
from fairtrial.inference.fixed import compare_fixed
from fairtrial.results.comparisons import Pair, never_gives
from fairtrial.results.measures import Measure, mean, score_names
from fairtrial.results.shapes import Comparison

LARGEST_FALL = 0.5
_ADVICE = "in too few attempts to rule out chance. Give both sides more --runs."


def fall_over_all(overall: Comparison) -> Iterator[str]:
    has_lost_all = not overall.variant_counts.passed and overall.control_counts.passed >= FEWEST_TO_COMPARE
    if overall.means and ((overall.lift or 0) < -LARGEST_FALL or has_lost_all):
        yield f"The pass rate fell from {overall.means[0]:.0%} to {overall.means[1]:.0%}, {_ADVICE}"


def collapses(family: Mapping[str, Pair]) -> Iterator[str]:
    """Where each attempt of the head did less than half as well as any of the base. The keys say where that is."""
    found, unsteady = [], 0
    for where, pair in family.items():
        names = [PASS, *score_names(attempt for arm in pair for attempt in arm.attempts())]
        sides = {name: _values(pair, pair.measure(name)) for name in names}
        unsteady += any(_varies_by_half([*base, *head]) for base, head in sides.values())
        for name, (base, head) in sides.items():
            if base and head and max(head) < LARGEST_FALL * min(base):
                what, form = ("The pass rate", ".0%") if name == PASS else (f"The score {name}", ".3g")
                text = f"{what} fell from {mean(base):{form}} to {mean(head):{form}} {where}, {_ADVICE}"
                found.append((text, 0.5 ** (len(base) + len(head))))
                break
    # Among many that go either way, one may collapse by chance. A steady one cannot.
    yield from (text for text, chance in found if chance * unsteady <= ALPHA)


def _values(pair: Pair, measure: Measure) -> tuple[list[float], list[float]]:
    """Empty for a measure of which half means nothing, or that a side never gives."""
    if not measure.has_floor or measure.is_mixed or any(never_gives(arm, measure.name) for arm in pair):
        return [], []
    return measure.values(pair.control.attempts()), measure.values(pair.variant.attempts())


def _varies_by_half(values: list[float]) -> bool:
    return bool(values) and min(values) < LARGEST_FALL * max(values)


def falls_hidden_by_scores(family: Mapping[str, Pair]) -> Iterator[str]:
    """The correction for their scores must not turn a fall that would be shown into a green light."""
    estimates = compare_fixed([pair.strata(pair.measure(PASS)) for pair in family.values()])
    for where, estimate in zip(family, estimates, strict=True):
        if estimate.direction < 0:
            yield f"The pass rate looks much worse {where}, {_ADVICE}"
