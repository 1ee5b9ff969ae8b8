"""The few numbers to which both designs reduce their data. All are in the units of a `Scale`."""

from typing import NamedTuple

from fairtrial.inference.scales import Scale


class Summary(NamedTuple):
    lift: float
    error: float
    """The standard error of the lift, from the variance within each side of each stratum."""
    null_error: float
    """The standard deviation of the lift, if each stratum's values fell on the two sides at random."""
    attempts: float
    """On the smaller side. Strata of unequal sizes are worth fewer than their sum."""


class Evidence(NamedTuple):
    scale: Scale
    is_pass_fail: bool
    counted: int
    """Attempts on the smaller side, in the strata that have some on both."""
    seen: Summary
    """Of the counted attempts alone."""
    worst: Summary
    """With each uncounted attempt at the end of the scale that lowers the lift."""
    best: Summary
    noise_range: float
    """The widest range within one side of one stratum, or among the differences of single attempts."""
    tied_share: float
    """The share of values that repeat an earlier one."""
