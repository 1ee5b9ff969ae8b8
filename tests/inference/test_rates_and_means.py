"""Figures about one cell."""

import math

import numpy
import pytest
from scipy.stats import binom

from fairtrial.inference import rates
from fairtrial.inference.holm import holm
from fairtrial.inference.means import mean_interval


def test_holm_wilson_and_the_pass_k_estimators():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    assert rates.wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    for estimate, truth in ((rates.pass_at, 1 - 0.7**2), (rates.pass_hat, 0.3**2)):
        mean = sum(math.comb(5, c) * 0.3**c * 0.7 ** (5 - c) * estimate(2, [(c, 5)]) for c in range(6))
        assert mean == pytest.approx(truth)


@pytest.mark.parametrize("levels", [(0, 1), (0, 0.9), (0.5, 1), (0.2, 0.7)])
@pytest.mark.parametrize("n", [2, 3, 4, 7, 10, 30, 100])
def test_a_mean_of_two_levels_is_covered_at_every_rate(n, levels):
    low, high = levels
    shares = numpy.linspace(0, 1, 501)[:, None]
    ends = numpy.array([mean_interval([high] * k + [low] * (n - k)) for k in range(n + 1)])
    truths = low + (high - low) * shares
    inside = (ends[:, 0] <= truths + 1e-9) & (truths - 1e-9 <= ends[:, 1])
    assert (binom.pmf(numpy.arange(n + 1), n, shares) * inside).sum(axis=1).min() >= 0.94


@pytest.mark.parametrize("n", [5, 30])
def test_a_skewed_mean_is_covered(n):
    samples = 50 * numpy.random.default_rng(0).lognormal(-0.5, 1, (2000, n))
    assert numpy.mean([low <= 50 <= high for low, high in map(mean_interval, samples.tolist())]) >= 0.94


def test_a_mean_has_no_interval_where_nothing_shows_its_spread():
    assert mean_interval([]) is mean_interval([0.5]) is mean_interval([7, 7, 7]) is None
    low, high = mean_interval([1.0] * 10)
    assert (round(low, 2), high) == (0.66, 1)


@pytest.mark.parametrize("size", [1e-300, -1e-300, 1e300, 1.7e308])
def test_a_mean_of_extreme_values(size):
    low, high = mean_interval([size, size / 2, size])
    assert -math.inf < low <= size / 6 * 5 <= high < math.inf
