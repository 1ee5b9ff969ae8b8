"""One comparison of two arms that each tried every case once, and pass 70% of them at random."""

import random
import sys

from fairtrial.core.collector import take_over
from fairtrial.records.format import Attempt
from fairtrial.results.comparisons import Arm, Pair, compare_pairs

take_over()
chance = random.Random(0)


def arm(label):
    outcomes = ("pass" if chance.random() < 0.7 else "fail" for _ in range(int(sys.argv[1])))
    return Arm.of(label, (Attempt.empty(f"{label}/{n}", f"case {n}", 1, each) for n, each in enumerate(outcomes)))


[comparison] = compare_pairs([Pair(arm("control"), arm("variant"))])
assert comparison.p is not None
