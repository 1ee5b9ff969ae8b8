"""The sequential test, by counting every path for one case and by simulation for several."""

import itertools
import math
import random

import numpy
import pytest

from fairtrial.inference.sequential import Sequential
from fairtrial.inference.thresholds import exact_threshold, normal_crossing, normal_threshold

VALUES = {"p": 1.0, "f": 0.0, "e": None}


def played(rounds, most, family=1, margin=None):
    test = Sequential(most, family, margin)
    for pairs in rounds:
        test.add_round(pairs)
    return test.estimate()


def one_case(control, variant):
    return [[(VALUES[one], VALUES[other])] for one, other in zip(control, variant, strict=True)]


def stops_at(control, variant, n):
    passed = control + variant
    return n >= 4 and abs(variant - control) / math.sqrt(passed * (2 * n - passed) / (2 * n) or 1) >= 2.59


def walk(control_rate, variant_rate):
    """The chance of a call, and the mean attempts a side, over every path of until_decided(max=20)."""
    alive, called, attempts = {(0, 0): 1.0}, 0, 0
    for n in range(1, 21):
        attempts += sum(alive.values())
        before, alive = alive, {}
        for ((control, variant), chance), one, other in itertools.product(before.items(), (0, 1), (0, 1)):
            step = chance * (control_rate if one else 1 - control_rate) * (variant_rate if other else 1 - variant_rate)
            if stops_at(control + one, variant + other, n):
                called += step
            else:
                alive[control + one, variant + other] = alive.get((control + one, variant + other), 0) + step
    return called, attempts


def test_one_case_keeps_false_calls_within_5_percent_and_stops_early():
    assert [exact_threshold(*each) for each in ((4, 1), (10, 1), (20, 1), (20, 3))] == [2.2, 2.42, 2.59, 2.93]
    rates = numpy.linspace(0, 1, 501)
    assert 0.04 < walk(rates, rates)[0].max() <= 0.05
    power, attempts = walk(0.2, 0.9)
    assert power > 0.98
    assert attempts <= 8


def test_the_walk_above_is_the_products_own_rule():
    chance = random.Random(1)
    for _ in range(300):
        control, variant = ("".join(chance.choices("pf", [chance.random(), chance.random()], k=20)) for _ in range(2))
        stop = next((n for n in range(21) if stops_at(control[:n].count("p"), variant[:n].count("p"), n)), None)
        estimate = played(one_case(control, variant), 20)
        assert (estimate.direction != 0, estimate.p <= 0.05, estimate.rounds) == (bool(stop), bool(stop), stop)


def test_infra_errors_cannot_decide_it():
    estimate = played(one_case("ffee" + "f" * 16, "p" * 20), 20)
    assert (estimate.direction, estimate.rounds) == (1, 7)
    assert "could overturn" in played(one_case("ffffee", "eepppp"), 20).note


@pytest.mark.parametrize(("first", "most"), [(1, 1), (1, 3), (1, 10), (4, 20), (1, 100)])
def test_the_normal_threshold_holds_for_a_normal_walk(first, most):
    walks = numpy.random.default_rng(0).standard_normal((50_000, most)).cumsum(axis=1)
    furthest = abs(walks / numpy.sqrt(numpy.arange(1, most + 1)))[:, first - 1 :].max(axis=1)
    assert 0.04 < (furthest >= normal_threshold(first, most, 1)).mean() <= 0.051
    chances = [normal_crossing(z / 50, first, most) for z in range(-5, 400)]
    assert chances == sorted(chances, reverse=True)


def twenty_cases(lift, trials, margin=None):
    generator = numpy.random.default_rng(0)
    rates = generator.uniform(0.05, 0.75, (trials, 1, 20, 1)) + numpy.array([0, lift])
    return [played(rounds, 10, margin=margin) for rounds in (generator.random((trials, 10, 20, 2)) < rates).tolist()]


def test_twenty_cases_show_twenty_points_in_few_rounds():
    estimates = twenty_cases(0.2, 2000)
    assert numpy.mean([each.direction == 1 for each in estimates]) >= 0.95
    assert numpy.mean([each.rounds or 10 for each in estimates]) <= 4.5


def test_identical_arms_stop_early_with_a_margin():
    estimates = twenty_cases(0, 300, margin=0.2)
    assert numpy.mean([each.is_equivalent for each in estimates]) > 0.8
    assert numpy.mean([each.rounds or 10 for each in estimates]) < 7.5


def test_an_unfinished_run():
    assert played([], 20).lift is played(one_case("ee", "pp"), 20).lift is None
    too_few = played(one_case("fff", "ppp"), 20)
    assert (too_few.direction, too_few.lift, too_few.p, too_few.rounds) == (0, 1, None, None)
    halfway = played(one_case("fpfpf", "ppppf"), 20)
    assert (halfway.direction, halfway.lift, halfway.rounds) == (0, 0.4, None)
    assert 0.05 < halfway.p < 1


def test_later_rounds_change_nothing():
    assert played(one_case("ffff" + "p" * 9, "pppp" + "f" * 9), 20) == played(one_case("ffff", "pppp"), 20)
    assert played(one_case("p" + "f" * 19, "f" + "p" * 19), 4).direction == 0


def test_every_round_has_the_same_strata():
    with pytest.raises(ValueError, match="strata"):
        played([[(0, 1)], [(0, 1), (0, 1)]], 5)
