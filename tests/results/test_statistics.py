"""The promise of at most 5% false calls, by counting every outcome where that can be done."""

import itertools
import math
import random
from functools import cache

import numpy
import pytest
from scipy.stats import binom

from fairtrial.records.format import Attempt
from fairtrial.results import rates, sequential
from fairtrial.results.comparisons import Arm, compare_pairs, compare_until_decided
from fairtrial.results.significance import holm

RATES = numpy.linspace(0, 1, 501)
OUTCOMES = {"p": "pass", "f": "fail", "e": "infra error"}
UNDECIDED = "can't tell yet"


def arm(*cases):
    """Each case is a string such as "ppfe"."""
    tries = ((str(case), n, letter) for case, letters in enumerate(cases) for n, letter in enumerate(letters, 1))
    return Arm.of("arm", (Attempt.empty("run/1", case, n, OUTCOMES[letter]) for case, n, letter in tries))


def compared(control, variant):
    return compare_pairs([(arm(control), arm(variant))])[0]


def agrees(comparison):
    low, high = comparison.interval
    word = "helped" if low > 0 else "made it worse" if high < 0 else UNDECIDED
    called = comparison.effect != UNDECIDED
    return word == comparison.effect and low <= comparison.lift <= high and called == (comparison.p <= 0.05)


@pytest.mark.parametrize("n", range(4, 21))
def test_fixed_sizes_keep_false_calls_within_5_percent_at_every_rate(n):
    called = numpy.zeros((n + 1, n + 1))
    for control, variant in itertools.product(range(n + 1), repeat=2):
        comparison = compared("p" * control + "f" * (n - control), "p" * variant + "f" * (n - variant))
        called[control, variant] = comparison.effect != UNDECIDED
        assert agrees(comparison)
    chances = binom.pmf(numpy.arange(n + 1)[None, :], n, RATES[:, None])
    assert 0.005 < numpy.einsum("rc,cv,rv->r", chances, called, chances).max() <= 0.05


@pytest.mark.parametrize(
    ("control", "variant", "effect"),
    [
        ("ffff", "pppp", "helped"),
        ("pppp", "ffff", "made it worse"),
        ("fff", "ppp", UNDECIDED),
        ("fffe", "pppp", UNDECIDED),
        ("ffffee", "ppppee", UNDECIDED),
        ("f" * 9 + "e", "p" * 10, "helped"),
        ("f" * 150 + "p" * 150, "f" * 100 + "p" * 200, "helped"),
    ],
    ids=lambda text: text[:14],
)
def test_calls(control, variant, effect):
    comparison = compared(control, variant)
    assert comparison.effect == effect
    assert agrees(comparison)


def test_an_undecided_comparison_says_why_or_how_many_more():
    assert "could overturn" in compared("ffffee", "ppppee").note
    assert compared("fff", "ppp").attempts_to_settle >= 4
    assert 50 < compared("p" * 5 + "f" * 5, "p" * 7 + "f" * 3).attempts_to_settle < 200
    assert compared("eeee", "pppp").lift is None


@cache
def stops_at(control, variant, n):
    """Whether the product calls an effect at look n, on a path that had no reason to before."""
    return n >= 4 and abs(sequential.pooled_z(control, variant, n)) >= sequential.threshold(20, 1)


def walk(control_rate, variant_rate):
    """The chance of a call, and the mean attempts a side, over every path of until_decided(max=20)."""
    alive, called, attempts = {(0, 0): 1.0}, 0, 0
    for n in range(1, 21):
        attempts += sum(alive.values())
        before, alive = alive, {}
        for (control, variant), chance in before.items():
            for one, other in itertools.product((0, 1), repeat=2):
                step = (
                    chance * (control_rate if one else 1 - control_rate) * (variant_rate if other else 1 - variant_rate)
                )
                if stops_at(control + one, variant + other, n):
                    called += step
                else:
                    alive[control + one, variant + other] = alive.get((control + one, variant + other), 0) + step
    return called, attempts


def test_until_decided_keeps_false_calls_within_5_percent_and_stops_early():
    assert sequential.threshold(20, 1) == 2.59
    assert 0.04 < walk(RATES, RATES)[0].max() <= 0.05
    power, attempts = walk(0.2, 0.9)
    assert power > 0.98
    assert attempts <= 8


def draw(chance, rate, n):
    return "".join("p" if chance.random() < rate else "f" for _ in range(n))


def test_the_walk_above_is_the_products_own_rule():
    chance = random.Random(1)
    for _ in range(300):
        control, variant = draw(chance, chance.random(), 20), draw(chance, chance.random(), 20)
        stop = next((n for n in range(21) if stops_at(control[:n].count("p"), variant[:n].count("p"), n)), None)
        [comparison] = compare_until_decided(arm(control), [arm(variant)], 20)
        assert (comparison.effect != UNDECIDED, comparison.control_counts.total) == (stop is not None, stop or 20)
        assert agrees(comparison)


def test_infra_errors_cannot_decide_a_sequential_test():
    [comparison] = compare_until_decided(arm("ffee" + "f" * 16), [arm("p" * 20)], 20)
    assert (comparison.effect, comparison.control_counts.total) == ("helped", 7)


@pytest.mark.parametrize(
    ("cases", "runs", "variants", "sequentially"),
    [(30, 1, 1, False), (8, 4, 1, False), (1, 10, 3, False), (20, 1, 3, False), (1, 20, 3, True), (6, 5, 1, True)],
)
def test_simulated_identical_arms(cases, runs, variants, sequentially):
    chance, false_calls, trials = random.Random(7), 0, 1000
    for _ in range(trials):
        difficulties = [chance.uniform(0.1, 0.9) for _ in range(cases)]
        control, *others = (arm(*(draw(chance, rate, runs) for rate in difficulties)) for _ in range(variants + 1))
        pairs = [(control, other) for other in others]
        comparisons = compare_until_decided(control, others, runs) if sequentially else compare_pairs(pairs)
        false_calls += any(each.effect != UNDECIDED for each in comparisons)
        assert all(map(agrees, comparisons))
    assert false_calls <= 0.05 * trials


def test_pairing_sees_what_pooling_would_miss():
    control, variant = "p" * 40 + "f" * 40, "p" * 47 + "f" * 33
    [paired] = compare_pairs([(arm(*control), arm(*variant))])
    assert (paired.effect, paired.p) == ("helped", pytest.approx(2 / 2**7))
    assert compared(control, variant).effect == UNDECIDED


def test_measures_are_a_second_corrected_family():
    chance, false_calls = random.Random(3), 0
    for shift in [0] * 200 + [10]:
        control, variant = arm("p" * 25), arm("p" * 25)
        for side, extra in ((control, 0), (variant, shift)):
            for attempt in side.cases["0"]:
                attempt.seconds, attempt.tool_calls = chance.expovariate(0.2) + extra, chance.randrange(9)
                attempt.usage.input_tokens = chance.randrange(1000)
        effects = {metric.name: metric.effect for metric in compare_pairs([(control, variant)])[0].metrics}
        false_calls += not shift and set(effects.values()) != {UNDECIDED}
    assert false_calls <= 0.05 * 200 + 3
    assert effects["time"] == "higher"
    assert "cost" not in effects


def test_holm_wilson_and_the_pass_k_estimators():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    assert rates.wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    for estimate, truth in ((rates.pass_at, 1 - 0.7**2), (rates.pass_hat, 0.3**2)):
        mean = sum(math.comb(5, c) * 0.3**c * 0.7 ** (5 - c) * estimate(2, [(c, 5)]) for c in range(6))
        assert mean == pytest.approx(truth)
