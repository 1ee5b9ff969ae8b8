"""Comparisons of a fixed size, by counting every outcome where that can be done."""

import itertools
import math

import numpy
import pytest
from scipy import stats

from fairtrial.inference import permutation
from fairtrial.inference.bounds import lift_bounds
from fairtrial.inference.estimates import Stratum
from fairtrial.inference.fixed import compare_fixed
from fairtrial.inference.normal import t_tail
from fairtrial.inference.samples import Sample
from fairtrial.inference.sizes import detectable_lift

VALUES = {"p": 1.0, "f": 0.0, "e": None}
RATES = numpy.linspace(0, 1, 101)


def stratum(control, variant):
    """Each side is a string such as "ppfe"."""
    return Stratum([VALUES[letter] for letter in control], [VALUES[letter] for letter in variant])


def passes(passed, n):
    return "p" * passed + "f" * (n - passed)


def compared(*strata, margin=None):
    return compare_fixed([strata], margin)[0]


@pytest.mark.parametrize(("n", "m"), [(4, 4), (5, 5), (6, 6), (8, 8), (10, 10), (15, 15), (20, 20), (4, 12)])
def test_one_case_keeps_every_promise_at_every_pair_of_rates(n, m):
    tables = [[compared(stratum(passes(a, n), passes(b, m))) for b in range(m + 1)] for a in range(n + 1)]
    direction = numpy.array([[each.direction for each in row] for row in tables])
    low, high = numpy.array([[each.interval for each in row] for row in tables]).transpose(2, 0, 1)
    assert (direction == (low > 0).astype(int) - (high < 0)).all()

    control, variant = (stats.binom.pmf(numpy.arange(size + 1), size, RATES[:, None]) for size in (n, m))
    assert 0.005 < ((control @ (direction != 0)) * variant).sum(axis=1).max() <= 0.05
    for points in range(101):
        lift = points / 100

        def chance(event, points=points):
            return ((control[: 101 - points] @ event) * variant[points:]).sum(axis=1)

        assert chance((low <= lift + 1e-9) & (lift - 1e-9 <= high)).min() >= 0.94
        assert chance((-lift < low) & (high < lift)).max() <= 0.05


@pytest.mark.parametrize(
    ("control", "variant", "direction"),
    [
        ("ffff", "pppp", 1),
        ("pppp", "ffff", -1),
        ("fff", "ppp", 0),
        ("fffe", "pppp", 0),
        ("ffffee", "ppppee", 0),
        ("f" * 9 + "e", "p" * 10, 1),
        (passes(150, 300), passes(200, 300), 1),
    ],
    ids=lambda each: str(each)[:14],
)
def test_calls(control, variant, direction):
    assert compared(stratum(control, variant)).direction == direction


@pytest.mark.parametrize(("a", "n", "b", "m"), [(0, 4, 4, 4), (3, 10, 8, 10), (2, 7, 12, 19), (40, 100, 55, 100)])
def test_boschloos_p_is_scipys(a, n, b, m):
    expected = 2 * stats.boschloo_exact([[a, b], [n - a, m - b]], "less").pvalue
    estimate = compared(stratum(passes(a, n), passes(b, m)))
    assert (estimate.method, estimate.p) == ("Boschloo", pytest.approx(expected, rel=1e-3))


def test_fishers_p_and_mcnemars_are_scipys():
    expected = 2 * stats.fisher_exact([[150, 150], [150, 100]], "less").pvalue
    assert compared(stratum(passes(150, 300), passes(150, 250))).p == pytest.approx(expected)
    pairs = [stratum("f", "p")] * 5100 + [stratum("p", "f")] * 4900 + [stratum("p", "p")] * 100
    assert compared(*pairs).p == pytest.approx(stats.binomtest(5100, 10_000).pvalue)


def test_pairing_sees_what_pooling_would_miss():
    control, variant = passes(40, 80), passes(47, 80)
    paired = compared(*map(stratum, control, variant))
    assert (paired.direction, paired.p) == (1, pytest.approx(2 / 2**7))
    assert compared(stratum(control, variant)).direction == 0


def test_ten_small_tasks_are_one_clear_difference():
    estimate = compared(*[stratum("fff", "ppp")] * 10)
    assert (estimate.direction, estimate.lift, estimate.p) == (1, 1, pytest.approx(2 / 20**10))
    assert estimate.interval[0] > 0.8


def test_each_stratum_weighs_the_same():
    """By the count of passes the variant is far ahead, but the two lifts nearly cancel."""
    estimate = compared(stratum(passes(20, 100), passes(80, 100)), stratum("pp", "pf"))
    assert (estimate.direction, estimate.lift) == (0, 0.05)


@pytest.mark.parametrize(("steady", "noisy"), [(4, 4), (8, 4), (40, 5)])
def test_a_wider_spread_is_no_lift(steady, noisy):
    random = numpy.random.default_rng(0)
    strata = [Stratum(random.normal(9, 1, steady).tolist(), random.normal(9, 5, noisy).tolist()) for _ in range(400)]
    assert sum(compared(each).direction != 0 for each in strata) <= 24


def test_a_task_with_one_attempt_does_not_hide_a_clear_lift():
    assert compared(*[stratum("f" * 20, "p" * 20)] * 2, stratum("f", "p")).direction == 1


def test_one_missing_attempt_does_not_hide_a_small_clear_lift():
    assert compared(Stratum([0.010, 0.011, 0.012, 0.011, 0.010], [0.020, 0.021, 0.019, 0.022])).direction == 1


def test_an_undecided_comparison_says_why_or_how_many_more():
    overturned = compared(stratum("ffffee", "ppppee"))
    assert "could overturn" in overturned.note
    assert overturned.attempts_to_settle is None
    too_few = compared(stratum("fff", "ppp"))
    assert (too_few.p, too_few.lift) == (None, 1)
    assert 4 <= too_few.attempts_to_settle < 10
    assert 50 < compared(stratum(passes(5, 10), passes(7, 10))).attempts_to_settle < 200
    for nothing in (
        compared(stratum("eeee", "pppp")),
        compared(stratum("e", "e")),
        compared(stratum("", "p")),
        compared(),
    ):
        assert nothing.lift is nothing.interval is nothing.p is None


def test_a_family_is_corrected():
    clear, close = stratum("f" * 8, "p" * 8), stratum(passes(2, 10), passes(7, 10))
    assert compared(close).direction == 1
    assert [each.direction for each in compare_fixed([[clear], [close], [stratum("f", "p")]])] == [1, 0, 0]


def test_agreement_shows_equivalence_only_in_enough_attempts():
    assert not compared(stratum("p" * 10, "p" * 10), margin=0.2).is_equivalent
    assert compared(stratum("p" * 40, "p" * 40), margin=0.1).is_equivalent
    unknown = compared(stratum("p" * 40, "p" * 40 + "eee"), margin=0.1)
    assert not unknown.is_equivalent
    assert "could overturn" in unknown.note
    needed = compared(stratum("pf" * 5, "pf" * 5), margin=0.2).attempts_to_settle
    assert compared(stratum("pf" * (needed // 2), "pf" * (needed // 2)), margin=0.2).is_equivalent


def test_a_score_without_known_limits_needs_sixty_attempts_for_equivalence():
    assert not compared(Stratum([100, 101] * 29, [100, 101] * 29), margin=50).is_equivalent
    assert compared(Stratum([100, 101] * 30, [100, 101] * 30), margin=50).is_equivalent
    assert not compared(Stratum([0] * 10, [0] * 10), margin=50).is_equivalent
    constant = compared(Stratum([7] * 99, [7] * 99), margin=50)
    assert (constant.is_equivalent, constant.interval, constant.lift) == (False, None, 0)


def test_a_small_lift_can_be_both_shown_and_within_the_margin():
    estimate = compared(stratum(passes(1000, 2000), passes(1100, 2000)), margin=0.1)
    assert (estimate.direction, estimate.is_equivalent) == (1, True)


def test_rounding_error_is_no_lift():
    estimate = compared(Stratum([0.3] * 10, [0.1 + 0.2] * 10))
    assert (estimate.direction, estimate.lift) == (0, 0)


@pytest.mark.parametrize(("n", "m"), [(4, 4), (5, 8), (8, 5)])
def test_an_enumerated_p_is_scipys(n, m):
    random = numpy.random.default_rng(2)
    control, variant = random.normal(0, 1, n), random.normal(2, 1, m)
    test = stats.permutation_test((variant, control), lambda a, b: a.mean() - b.mean(), alternative="greater")
    assert permutation.permutation_tail(Sample.of([Stratum(list(control), list(variant))]), 1) == pytest.approx(
        test.pvalue
    )


@pytest.mark.parametrize(("strata", "runs"), [(1, 30), (40, 1), (6, 5)])
def test_resampled_and_approximated_p_values_follow_the_exact_one(strata, runs, monkeypatch):
    """Halving pass or fail gives a score, whose exact p is known from the count of passes."""
    random = numpy.random.default_rng(3)
    control, variant = (random.random((strata + 1, runs)) < rate for rate in (0.35, 0.6))
    exact = compared(*map(Stratum, control.tolist(), variant.tolist())).p
    halved = list(map(Stratum, (control / 2).tolist(), (variant / 2).tolist()))
    monkeypatch.setattr(permutation, "MOST_TO_ENUMERATE", 0)
    assert compared(*halved) == compared(*halved)
    assert compared(*halved).p == pytest.approx(exact, rel=0.2, abs=0.003)
    monkeypatch.setattr(permutation, "MOST_TO_RESAMPLE", 0)
    assert compared(*halved).p == pytest.approx(exact, rel=0.2, abs=0.003)


@pytest.mark.parametrize("rare", range(1, 6))
def test_a_few_large_values_among_thousands_are_no_evidence(rare):
    noise = numpy.random.default_rng(0).random((2, 3000))
    noise[1, :rare] = 1e6
    assert compared(Stratum(*noise.tolist())).direction == 0


def test_a_large_family_can_still_call_a_score():
    clear = Stratum(list(range(30)), list(range(100, 130)))
    assert compare_fixed([[clear]] + [[]] * 999)[0].direction == 1


@pytest.mark.parametrize("degrees", [3, 10, 1000])
def test_students_tail_is_close_to_scipys(degrees):
    assert t_tail(stats.t.isf(0.025, degrees), degrees) == pytest.approx(0.025, rel=0.04)


def test_lift_bounds():
    assert lift_bounds([stratum("fe", "pe")]) == (0, 1)
    assert lift_bounds([Stratum([0.5, None], [0.7, 0.7])]) == (-0.05, 0.45)
    assert lift_bounds([Stratum([10, 20], [30, None]), Stratum([10], [])]) == (5, 15)
    assert lift_bounds([Stratum([0.5], [0.7])]) == (0.2, 0.2)
    assert lift_bounds([stratum("e", "e")]) == (-1, 1)
    assert lift_bounds([]) is None


@pytest.mark.parametrize("n", [10, 20])
def test_the_detectable_lift_is_found_about_four_times_in_five(n):
    lift = detectable_lift(1, n, 1, False)
    control, variant = (stats.binom.pmf(range(n + 1), n, rate) for rate in (0.5 - lift / 2, 0.5 + lift / 2))
    power = math.fsum(
        control[a] * variant[b]
        for a, b in itertools.combinations(range(n + 1), 2)
        if compared(stratum(passes(a, n), passes(b, n))).direction
    )
    assert 0.75 < power < 0.85


def test_some_designs_can_detect_nothing():
    assert detectable_lift(1, 3, 1, False) is detectable_lift(5, 1, 1, False) is detectable_lift(0, 9, 1, True) is None
    assert detectable_lift(20, 10, 1, False) < detectable_lift(20, 10, 1, True) < detectable_lift(20, 10, 3, True)
