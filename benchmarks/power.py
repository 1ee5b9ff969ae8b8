"""Prints the table of power in docs/comparisons.md, by counting every outcome."""

import itertools

from scipy.stats import binom

from fairtrial.results.sequential import FEWEST_TO_COMPARE, pooled_z, threshold
from fairtrial.results.significance import ALPHA, Table, p_value

SIZES = (4, 10, 20)
MOST = 20


def fixed(control: float, variant: float, n: int) -> float:
    return sum(
        binom.pmf(a, n, control) * binom.pmf(b, n, variant)
        for a, b in itertools.product(range(n + 1), repeat=2)
        if p_value([Table(a, n, b, n)], 1 if b > a else -1) <= ALPHA
    )


def until_decided(control: float, variant: float) -> tuple[float, float]:
    alive, called, attempts = {(0, 0): 1.0}, 0.0, 0.0
    for n in range(1, MOST + 1):
        attempts += sum(alive.values())
        before, alive = alive, {}
        for ((a, b), chance), one, other in itertools.product(before.items(), (0, 1), (0, 1)):
            step = chance * (control if one else 1 - control) * (variant if other else 1 - variant)
            if n >= FEWEST_TO_COMPARE and abs(pooled_z(a + one, b + other, n)) >= threshold(MOST, 1):
                called += step
            else:
                alive[a + one, b + other] = alive.get((a + one, b + other), 0) + step
    return called, attempts


print("| True pass rates | 4 a side | 10 a side | 20 a side | `until_decided(max=20)` | its mean attempts a side |")
print("|---" * 6 + "|")
for rates in ((0.5, 0.5), (0.5, 0.7), (0.5, 0.9), (0.3, 0.8), (0.2, 0.9), (0.05, 0.95)):
    power, attempts = until_decided(*rates)
    chances = " | ".join(f"{each:.1%}" for each in (*(fixed(*rates, n) for n in SIZES), power))
    print(f"| {rates[0]:.0%} and {rates[1]:.0%} | {chances} | {attempts:.1f} |")
