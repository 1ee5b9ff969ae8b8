"""Prints the figures in docs/comparisons.md: by counting every outcome where it can, and else by seeded simulation.

python benchmarks/power.py [--trials N] [--all-rows] [SECTION ...]
"""

import argparse
import functools
import itertools
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy

from fairtrial.inference.estimates import FEWEST_TO_COMPARE, Estimate, Stratum
from fairtrial.inference.fixed import compare_fixed
from fairtrial.inference.means import mean_interval
from fairtrial.inference.sequential import Sequential
from fairtrial.inference.sizes import detectable_lift
from fairtrial.inference.thresholds import exact_threshold


class Kind(NamedTuple):
    """A distribution of scores, whose mean rises in a straight line with a level from 0 to 1."""

    name: str
    draw: Callable[[numpy.random.Generator, numpy.ndarray], numpy.ndarray]
    slope: float
    intercept: float = 0


def happens(random, chance):
    return (random.random(chance.shape) < chance).astype(float)


def beta(random, level):
    return random.beta(5 * level, 5 * (1 - level))


def mass_at_ends(random, level):
    return numpy.where(random.random(level.shape) < 0.7, happens(random, level), beta(random, level))


PASS_FAIL = Kind("pass or fail", happens, 1)
# Its standard deviation is that of a pass rate of 50%.
NORMAL = Kind("normal", lambda random, level: random.normal(level, 0.5), 1)
KINDS = (
    PASS_FAIL,
    Kind("rare failures", lambda random, level: happens(random, 0.8 + 0.2 * level), 0.2, 0.8),
    Kind("beta", beta, 1),
    Kind("mass at 0 and 1", mass_at_ends, 1),
    Kind("mostly 0.9, else 0", lambda random, level: 0.9 * happens(random, 0.7 + 0.3 * level), 0.27, 0.63),
    Kind("levels 1 to 5", lambda random, level: 1.0 + random.binomial(4, level), 4, 1),
    Kind("mostly 5, else 1", lambda random, level: 1 + 4 * happens(random, 0.7 + 0.3 * level), 1.2, 3.8),
    Kind("exponential", lambda random, level: random.exponential(100 * level), 100),
    Kind("lognormal", lambda random, level: 100 * level * random.lognormal(-0.5, 1, level.shape), 100),
    Kind(
        "rare large values",
        lambda random, level: random.normal(10, 1, level.shape) + 100 * happens(random, level / 10),
        10,
        10,
    ),
)


class Design(NamedTuple):
    strata: int
    runs: int
    is_sequential: bool = False
    variants: int = 1

    def __str__(self) -> str:
        runs = f"up to {self.runs}" if self.is_sequential else self.runs
        variants = f", {self.variants} variants" if self.variants > 1 else ""
        return f"{self.strata} × {runs}{variants}"

    @property
    def levels(self) -> numpy.ndarray:
        return numpy.linspace(0.1, 0.6, self.strata) if self.strata > 1 else numpy.array([0.35])


DESIGNS = (
    Design(1, 4),
    Design(1, 8),
    Design(1, 20),
    Design(1, 600),
    Design(8, 1),
    Design(100, 1),
    Design(2, 2),
    Design(10, 4),
    Design(1, 6, variants=3),
    Design(1, 20, is_sequential=True),
    Design(3, 3, is_sequential=True),
    Design(20, 10, is_sequential=True),
    Design(4, 6, is_sequential=True, variants=3),
)


def play(design: Design, control: list, variants: list, margin: float | None) -> list[Estimate]:
    if not design.is_sequential:
        return compare_fixed([list(map(Stratum, control, variant)) for variant in variants], margin)
    estimates = []
    for variant in variants:
        test = Sequential(design.runs, design.variants, margin)
        for before, after in zip(zip(*control, strict=True), zip(*variant, strict=True), strict=True):
            test.add_round(list(zip(before, after, strict=True)))
            if test.decided:
                break
        estimates.append(test.estimate())
    return estimates


def simulate(kind, design, control_levels, variant_levels, trials, margin=None) -> Iterator[list[Estimate]]:
    """Levels are one for each stratum, or a row of them for each trial."""
    random = numpy.random.default_rng([*kind.name.encode(), *design, trials])
    shape = (trials, design.strata, design.runs)
    control, *variants = (
        kind.draw(random, numpy.broadcast_to(levels[..., None], shape))
        for levels in [control_levels] + [variant_levels] * design.variants
    )
    for trial in range(trials):
        estimates = play(design, control[trial].tolist(), [each[trial].tolist() for each in variants], margin)
        for estimate in estimates:
            check_agreement(estimate, margin)
        yield estimates


def check_agreement(estimate: Estimate, margin: float | None) -> None:
    low, high = estimate.interval or (-math.inf, math.inf)
    assert estimate.direction == (low > 0) - (high < 0), estimate
    assert (estimate.direction != 0) == (estimate.p is not None and estimate.p <= 0.05), estimate
    assert not estimate.is_equivalent or -margin < low <= high < margin, estimate


def covers(interval: tuple[float, float] | None, truth: float) -> bool:
    """No interval is no claim."""
    return interval is None or interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    print("| " + " | ".join(header) + " |")
    print("|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def binomial(n: int, rates) -> numpy.ndarray:
    passes, rates = numpy.arange(n + 1), numpy.asarray(rates)[..., None]
    return numpy.array([math.comb(n, k) for k in range(n + 1)]) * rates**passes * (1 - rates) ** (n - passes)


@functools.cache
def every_table(n: int) -> list[list[Estimate]]:
    sides = [[1] * passed + [0] * (n - passed) for passed in range(n + 1)]
    return [[compare_fixed([[Stratum(control, variant)]])[0] for variant in sides] for control in sides]


def fixed_power(control: float, variant: float, n: int) -> float:
    called = numpy.array([[estimate.direction != 0 for estimate in row] for row in every_table(n)])
    return binomial(n, control) @ called @ binomial(n, variant)


def sequential_power(control: float, variant: float, most: int) -> tuple[float, float]:
    """The chance of a call, and the mean attempts a side."""
    alive, called, attempts = {(0, 0): 1.0}, 0.0, 0.0
    for n in range(1, most + 1):
        attempts += sum(alive.values())
        before, alive = alive, {}
        for ((a, b), chance), one, other in itertools.product(before.items(), (0, 1), (0, 1)):
            step = chance * (control if one else 1 - control) * (variant if other else 1 - variant)
            passed = a + one + b + other
            z = (b + other - a - one) / math.sqrt(passed * (2 * n - passed) / (2 * n) or 1)
            if n >= FEWEST_TO_COMPARE and abs(z) >= exact_threshold(most, 1):
                called += step
            else:
                alive[a + one, b + other] = alive.get((a + one, b + other), 0) + step
    return called, attempts


def exact_coverage(n: int) -> float:
    """The lowest, over both rates in steps of one point."""
    ends = numpy.array([[estimate.interval for estimate in row] for row in every_table(n)])
    chances = binomial(n, numpy.linspace(0, 1, 101))
    lowest = 1.0
    for points in range(101):
        inside = (ends[..., 0] <= points / 100 + 1e-9) & (points / 100 - 1e-9 <= ends[..., 1])
        lowest = min(lowest, ((chances[: 101 - points] @ inside) * chances[points:]).sum(axis=1).min())
    return lowest


def one_case(options: argparse.Namespace) -> None:
    rows = []
    for rates in ((0.5, 0.5), (0.5, 0.7), (0.5, 0.9), (0.3, 0.8), (0.2, 0.9), (0.05, 0.95)):
        power, attempts = sequential_power(*rates, 20)
        chances = [fixed_power(*rates, n) for n in (4, 10, 20)] + [power]
        rows.append([f"{rates[0]:.0%} and {rates[1]:.0%}", *(f"{each:.1%}" for each in chances), f"{attempts:.1f}"])
    header = ["True pass rates", "4 a side", "10 a side", "20 a side", "`until_decided(max=20)`"]
    table("The chance of a call with one case, counted exactly", [*header, "its mean attempts a side"], rows)
    print(f"\nThe threshold for until_decided(max=20) is {exact_threshold(20, 1)}.")
    rows = [
        [n, f"{max(fixed_power(rate / 100, rate / 100, n) for rate in range(51)):.1%}", f"{exact_coverage(n):.1%}"]
        for n in (4, 5, 6, 8, 10, 15, 20, 30, 50)
    ]
    table("At the worst pass rates, counted exactly", ["Attempts a side", "False calls", "Coverage"], rows)


def false_calls(kind: Kind, design: Design, trials: int) -> float:
    families = simulate(kind, design, design.levels, design.levels, trials)
    return sum(any(estimate.direction for estimate in family) for family in families) / trials


def error_rates(kind: Kind, design: Design, trials: int) -> tuple[float, float, float]:
    """False calls between identical arms, then false equivalence and coverage with the true lift at the margin."""
    levels = design.levels
    # Every other stratum gains, so the strata differ in their lift.
    gains = numpy.resize([0.38, 0.02], design.strata) if design.strata > 1 else numpy.array([0.3])
    lift = kind.slope * gains.mean()
    families = list(simulate(kind, design, levels, levels + gains, trials, margin=lift))
    equivalent = sum(any(estimate.is_equivalent for estimate in family) for family in families)
    covered = sum(all(covers(estimate.interval, lift) for estimate in family) for family in families)
    return false_calls(kind, design, trials), equivalent / trials, covered / trials


def errors(options: argparse.Namespace) -> None:
    def rows() -> Iterator[list[str]]:
        for kind in KINDS:
            rates = numpy.array([error_rates(kind, design, options.trials) for design in DESIGNS])
            if options.all_rows:
                for design, row in zip(DESIGNS, rates, strict=True):
                    yield [f"{kind.name}, {design}", *(f"{each:.1%}" for each in row)]
            # The highest of many noisy rates is partly luck, so that design is simulated again with another seed.
            again = false_calls(kind, DESIGNS[rates[:, 0].argmax()], 10 * options.trials)
            yield [kind.name, *(f"{each:.1%}" for each in (again, rates[:, 1].max(), rates[:, 2].min()))]

    title = f"The worst of {len(DESIGNS)} designs, in {options.trials} trials, and ten times as many for false calls"
    table(title, ["Scores", "False calls", "False equivalence", "Coverage"], rows())
    print("\nThe designs, as cases × runs: " + "; ".join(map(str, DESIGNS)) + ".")


def twenty_cases(design: Design, lift: float, trials: int, margin: float | None = None) -> list[Estimate]:
    rates = numpy.random.default_rng(0).uniform(0.05, 0.75, (trials, 20))
    return [family[0] for family in simulate(PASS_FAIL, design, rates, rates + lift, trials, margin)]


def stopping(options: argparse.Namespace) -> None:
    def row(design: Design, lift: float, margin: float | None = None) -> list[str]:
        estimates = twenty_cases(design, lift, 10 * options.trials, margin)
        called = numpy.mean([estimate.direction != 0 for estimate in estimates])
        equivalent = numpy.mean([estimate.is_equivalent for estimate in estimates])
        rounds = numpy.mean([estimate.rounds or design.runs for estimate in estimates])
        covered = numpy.mean([covers(estimate.interval, lift) for estimate in estimates])
        runs = f"`until_decided(max={design.runs})`" if design.is_sequential else str(design.runs)
        shares = (f"{called:.1%}", f"{equivalent:.1%}")
        return [f"{100 * lift:.0f}", runs, str(margin or ""), *shares, f"{rounds:.1f}", f"{covered:.1%}"]

    ten = Design(20, 10, is_sequential=True)
    plans = [(ten, 0.2), *((Design(20, runs), 0.2) for runs in (4, 7, 8, 9)), (ten, 0.1), (ten, 0), (ten, 0, 0.2)]
    plans += [(ten, 0, 0.15), (Design(20, 50, is_sequential=True), 0, 0.1)]
    header = ["True lift, in points", "Runs", "Margin", "A difference", "Equivalence", "Mean rounds", "Coverage"]
    table("Twenty cases with pass rates from 5% to 75%", header, (row(*plan) for plan in plans))


def detectable(options: argparse.Namespace) -> None:
    def row(design: Design) -> list[object]:
        lift = detectable_lift(design.strata, design.runs, design.variants, design.is_sequential)
        if lift is None:
            return [design, "none", "", ""]
        rates = numpy.full(design.strata, 0.5 - lift / 2)
        found = [
            numpy.mean(
                [family[0].direction > 0 for family in simulate(kind, design, rates, rates + lift, options.trials)]
            )
            for kind in (PASS_FAIL, NORMAL)
        ]
        return [design, f"{100 * lift:.0f}", *(f"{each:.0%}" for each in found)]

    fixed = [(1, 3), (1, 5), (1, 10), (1, 20), (1, 50), (5, 1), (10, 1), (50, 1), (200, 1), (10, 3), (20, 5)]
    designs = [Design(*size) for size in fixed] + [Design(10, 3, variants=3)]
    designs += [Design(*size, is_sequential=True) for size in ((1, 20), (5, 10), (20, 10))]
    header = ["Cases × runs", "Detectable lift, in points", "How often it is found", "The same for a normal score"]
    table("What a design can find, with pass rates either side of 50%", header, map(row, designs))


def limits(options: argparse.Namespace) -> None:
    """A variant whose mean depends on values too rare to be among the attempts."""
    random = numpy.random.default_rng(0)

    def steady_or_failing(n: int) -> Stratum:
        return Stratum([0.9] * n, happens(random, numpy.full(n, 0.9)).tolist())

    def unlike_in_skew(n: int) -> Stratum:
        return Stratum(random.normal(10, 1, n).tolist(), (10 * random.lognormal(-0.5, 1, n)).tolist())

    def rarely_large(chance: float, n: int) -> Stratum:
        control, variant = random.normal(10, 1, (2, n))
        return Stratum(control.tolist(), (variant + 100 * happens(random, numpy.full(n, chance))).tolist())

    def row(name: str, draw: Callable[[int], Stratum], lift: float, n: int) -> list[object]:
        estimates = [compare_fixed([[draw(n)]], lift or None)[0] for _ in range(3 * options.trials)]
        wrong = numpy.mean([each.is_equivalent or each.direction not in (0, numpy.sign(lift)) for each in estimates])
        return [name, n, f"{wrong:.1%}", f"{numpy.mean([covers(each.interval, lift) for each in estimates]):.1%}"]

    plans = [("always 0.9, against 1 nine times in ten and else 0", steady_or_failing, 0, n) for n in (4, 10, 30, 100)]
    plans += [("about 10, against a lognormal with the same mean", unlike_in_skew, 0, n) for n in (10, 100)]
    for once_in, sizes in ((20, (10, 60)), (100, (60, 300))):
        name = f"about 10, against the same with 100 more once in {once_in}, at the margin"
        plans += [(name, functools.partial(rarely_large, 1 / once_in), 100 / once_in, n) for n in sizes]
    header = ["Control and variant", "Attempts a side", "A wrong effect", "Coverage"]
    table("Where the promises do not hold", header, (row(*plan) for plan in plans))


def means(options: argparse.Namespace) -> None:
    sizes = (2, 4, 10, 30, 100)

    def coverage(kind: Kind, n: int) -> str:
        values = kind.draw(numpy.random.default_rng(n), numpy.full((10 * options.trials, n), 0.35))
        truth = kind.intercept + kind.slope * 0.35
        return f"{numpy.mean([covers(mean_interval(row), truth) for row in values.tolist()]):.1%}"

    rows = ([kind.name, *(coverage(kind, n) for n in sizes)] for kind in KINDS)
    table("Coverage of the interval around one mean", ["Scores", *(f"{n} attempts" for n in sizes)], rows)


LOOKS = """
import random, time
import fairtrial
random.seed(0)
rounds = [[(random.random() < 0.5, random.random() < 0.5) for _ in range(100)] for _ in range(50)]
rounds = [pairs for each in rounds for pairs in (each, [pair[::-1] for pair in each])]
start = time.process_time()
from fairtrial.inference.sequential import Sequential
for _ in range(2):
    test = Sequential(100, 1, 0.001)
    for pairs in rounds:
        test.add_round(pairs)
    assert test.estimate().rounds is None
print(time.process_time() - start)
"""


def speed(options: argparse.Namespace) -> None:
    def seconds(kind: Kind, count: int) -> float:
        control, variant = kind.draw(numpy.random.default_rng(0), numpy.full((2, count, 1), 0.5)).tolist()
        strata = list(map(Stratum, control, variant))
        times = []
        for _ in range(7):
            start = time.process_time()
            compare_fixed([strata])
            times.append(time.process_time() - start)
        return min(times)

    rows = []
    for kind in (PASS_FAIL, KINDS[-2]):
        small, large = seconds(kind, 30_000), seconds(kind, 300_000)
        rows.append([kind.name, f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f}"])
    table("A paired test", ["Scores", "30,000 cases", "300,000 cases", "Ratio"], rows)
    looks = float(subprocess.check_output([sys.executable, "-c", LOOKS]))
    print(f"\n100 looks at 100 cases, played twice in a new process, with imports: {looks:.3f} CPU s.")


SECTIONS = {section.__name__: section for section in (one_case, stopping, detectable, errors, limits, means, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--all-rows", action="store_true", help="print the error rates of each design")
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments)
