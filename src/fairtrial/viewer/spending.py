"""What an agent spent on a counted attempt, on average. An infra error is quick and cheap, so none is among them."""

from collections.abc import Callable, Sequence

from fairtrial.inference.means import mean_interval
from fairtrial.records.format import Attempt
from fairtrial.reporting import words
from fairtrial.results.measures import mean
from fairtrial.viewer.figures import Estimate, time_text


def mean_cost(counted: Sequence[Attempt]) -> Estimate:
    if any(attempt.usage and attempt.usage.usd is None for attempt in counted):
        return Estimate(None, None, "price unknown", "")
    return _of_usage(counted, lambda attempt: attempt.usage.usd or 0, words.dollars)


def mean_tokens(counted: Sequence[Attempt]) -> Estimate:
    return _of_usage(counted, lambda attempt: attempt.usage.total_tokens, lambda value: f"{value:,.0f}")


def mean_time(counted: Sequence[Attempt]) -> Estimate:
    times = [seconds for seconds in map(_agents_seconds, counted) if seconds is not None]
    return _mean(times, time_text, len(counted) - len(times), "whose time is not known")


def _agents_seconds(attempt: Attempt) -> float | None:
    """The attempt's own time also has its checks and its judge."""
    times = [turn.seconds for turn in attempt.turns if turn.seconds is not None]
    if times:
        return sum(times)
    # Format 1 has no time for a turn, and that of a regrade is the replay's.
    return attempt.seconds if attempt.turns and not attempt.regraded_from else None


def _of_usage(
    counted: Sequence[Attempt], value: Callable[[Attempt], float], spelled: Callable[[float], str]
) -> Estimate:
    if counted and not any(attempt.usage for attempt in counted):
        # It may be free, or have paid by a way that is not metered.
        return Estimate(None, None, "none metered", "")
    # One that crashed or ran out of time may have spent much, and never said so.
    values = [value(attempt) for attempt in counted if attempt.usage or not attempt.error]
    return _mean(values, spelled, len(counted) - len(values), "that ended with no usage reported")


def _mean(values: Sequence[float], spelled: Callable[[float], str], left_out: int, why: str) -> Estimate:
    notes = [f"without {left_out:,} {why}"] if left_out else []
    if not values:
        return Estimate(None, None, "none", "".join(notes))
    # Values from 0 to 1 would be taken for a score that has those limits.
    unit = max(values) / 2
    scaled = mean_interval([value / unit for value in values]) if unit else None
    interval = None
    if scaled:
        interval = (scaled[0] * unit, scaled[1] * unit)
        notes.insert(0, f"95% interval: {spelled(interval[0])} to {spelled(interval[1])}")
    return Estimate(mean(values), interval, spelled(mean(values)), " · ".join(notes))
