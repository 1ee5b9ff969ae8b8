"""What holds for both designs and any kind of score. benchmarks/power.py simulates far more."""

import itertools
import math
import subprocess
import sys

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.inference.bounds import lift_bounds
from fairtrial.inference.estimates import Stratum
from fairtrial.inference.fixed import compare_fixed
from fairtrial.inference.sequential import Sequential


def fixed(rounds, margin=None):
    """`rounds` has a pair for each stratum in each round."""
    return compare_fixed([strata_of(rounds)], margin)[0]


def sequential(rounds, margin=None):
    test = Sequential(len(rounds), 1, margin)
    for pairs in rounds:
        test.add_round(pairs)
    return test.estimate()


def strata_of(rounds):
    return [Stratum(*zip(*pairs, strict=True)) for pairs in zip(*rounds, strict=True)]


# Each draws values whose mean is the level times the number beside it.
KINDS = {
    "pass or fail": (lambda random, level: 1.0 * (random.random(level.shape) < level), 1),
    "beta": (lambda random, level: random.beta(level, 1 - level), 1),
    "few levels": (lambda random, level: 2.0 * random.binomial(4, level), 8),
    "lognormal": (lambda random, level: 100 * level * random.lognormal(-0.5, 1, level.shape), 100),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("design", "strata", "runs"),
    [(fixed, 1, 6), (fixed, 12, 1), (fixed, 5, 3), (sequential, 1, 15), (sequential, 8, 5)],
)
def test_simulated_error_rates(kind, design, strata, runs):
    draw, slope = KINDS[kind]
    random, trials = numpy.random.default_rng(0), 250
    # The most that a true 5% gives in 99 seeds of 100.
    allowed = 21
    levels = numpy.zeros((trials, runs, strata, 2)) + numpy.linspace(0.3, 0.6, strata)[:, None]
    assert sum(design(rounds).direction != 0 for rounds in draw(random, levels).tolist()) <= allowed

    gains = numpy.resize([0.35, 0.05], strata)
    levels[..., 1] += gains
    lift = slope * gains.mean()
    estimates = [design(rounds, margin=lift) for rounds in draw(random, levels).tolist()]
    assert sum(each.is_equivalent for each in estimates) <= 0.05 * trials
    assert sum(each.interval[0] <= lift <= each.interval[1] for each in estimates if each.interval) >= 0.94 * trials


@st.composite
def any_rounds(draw):
    finite = st.floats(allow_nan=False, allow_infinity=False)
    levels = st.sampled_from([0, 1, 0.5, 3, 1e300, -1e300, 1e-300, -1e-300, 5e-324, sys.float_info.max, None])
    # Each side has a few values of its own, so that ties and clear differences are both common.
    sides = [st.sampled_from(draw(st.lists(levels | finite | st.floats(0, 1), min_size=1, max_size=3))) for _ in "cv"]
    strata = draw(st.integers(1, 3))
    return draw(st.lists(st.lists(st.tuples(*sides), min_size=strata, max_size=strata), min_size=1, max_size=8))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("design", [fixed, sequential])
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(rounds=any_rounds(), margin=st.sampled_from([None, 1e-300, 0.6, 1e300]))
def test_any_finite_values_give_finite_figures_that_agree(design, rounds, margin):
    estimate = design(rounds, margin)
    assert all(map(math.isfinite, lift_bounds(strata_of(rounds))))
    assert (estimate.direction != 0) == (estimate.p is not None and estimate.p <= 0.05)
    assert estimate.p is None or 0 < estimate.p <= 1
    if estimate.interval is None:
        assert (estimate.direction, estimate.is_equivalent) == (0, False)
        return
    low, high = estimate.interval
    assert -math.inf < low <= estimate.lift <= high < math.inf
    assert estimate.direction == (low > 0) - (high < 0)
    assert not estimate.is_equivalent or -margin < low <= high < margin


@pytest.mark.parametrize("design", [fixed, sequential])
@pytest.mark.parametrize("factor", [1e300, 1e-300, -1e-300])
def test_the_unit_does_not_change_the_answer(design, factor):
    rounds = numpy.random.default_rng(0).normal([5, 8], 1, (4, 2, 2))
    plain, scaled = design(rounds.tolist()), design((rounds * factor).tolist())
    assert plain.direction == 1
    assert (scaled.p, scaled.lift / factor) == pytest.approx((plain.p, plain.lift))


def test_both_designs_summarize_alike():
    """With one look the two differ only in the critical value."""
    rounds = numpy.random.default_rng(0).normal(5, 1, (1, 30, 2)).tolist()
    rounds[0][3][1] = None
    assert sequential(rounds).lift == pytest.approx(fixed(rounds).lift)
    assert sequential(rounds).interval == pytest.approx(fixed(rounds).interval, abs=0.03)


@pytest.mark.parametrize("design", [fixed, sequential])
@pytest.mark.parametrize("is_pass_fail", [True, False])
def test_no_values_of_the_uncounted_attempts_overturn_a_claim(design, is_pass_fail):
    random, claims = numpy.random.default_rng(0), 0
    for trial in range(150):
        strata, runs = [(1, 8), (12, 1), (2, 4)][trial % 3]
        values = numpy.clip(random.normal(random.choice([0.05, 0.5, 0.95], 2), 0.1, (runs, strata, 2)), 0, 1)
        if is_pass_fail:
            values = 1.0 * (random.random(values.shape) < values)
        values = values.astype(object)
        unknown = random.choice(values.size, 2, replace=False)
        values.flat[unknown] = None
        claim = design(values.tolist(), margin=0.6)
        if not claim.direction and not claim.is_equivalent:
            continue
        claims += 1
        for fills in itertools.product((0.0, 1.0), repeat=2):
            values.flat[unknown] = fills
            if claim.direction:
                assert design(values.tolist()).direction == claim.direction
            else:
                known = design(values.tolist(), margin=0.6)
                assert known.is_equivalent or (design is sequential and known.direction)
    assert claims > 20


def test_a_helpful_outlier_could_overturn_a_score():
    rest = [[(0.0, 0.01)]] * 7
    assert [sequential([[(0.0, first)], *rest]).direction for first in (0.0, 1.0, None)] == [1, 0, 0]


def test_only_a_fixed_comparison_loads_numpy_and_none_loads_scipy():
    script = """
import sys
from fairtrial.inference import bounds, estimates, fixed, holm, means, rates, sequential, sizes
strata = [estimates.Stratum([0, 1, 0, 0], [1, 1, 0, 1])]
means.mean_interval([0.2, 0.4]), sizes.detectable_lift(1, 20, 1, True)
fixed.compare_fixed([]), bounds.lift_bounds(strata)
test = sequential.Sequential(10, 1, 0.1)
test.add_round([(0, 1)] * 20)
assert test.estimate().direction == 1 and "numpy" not in sys.modules
fixed.compare_fixed([strata, strata * 2, [estimates.Stratum(range(20), range(1, 21))]])
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
