"""Counts, means and costs as every page shows them. Each is in words here, so that no two pages differ."""

from collections.abc import Sequence

from fairtrial.core.durations import spell
from fairtrial.core.text import one_line, plural
from fairtrial.core.turns import Data, Usage
from fairtrial.inference.rates import wilson
from fairtrial.records.format import Attempt
from fairtrial.reporting import words
from fairtrial.results.briefs import is_waiting
from fairtrial.results.shapes import Counts, EvaluationResult, ScoreResult


class Count(Data):
    outcome: str
    count: int
    text: str


class Estimate(Data):
    value: float | None
    interval: tuple[float, float] | None
    text: str
    note: str
    """Its interval, and what it rests on."""


class Tally(Data):
    total: int
    counts: list[Count]
    """The passes first, and then each other outcome that occurs."""
    rate: Estimate


class Cost(Data):
    total: str
    parts: list[str]


class Title(Data):
    """An evaluation's. Its name alone may be another's too."""

    id: str
    name: str
    groups: list[str]
    file: str


def title_of(evaluation: EvaluationResult) -> Title:
    groups = [one_line(group, 500) for group in evaluation.groups]
    return Title(id=evaluation.id, name=one_line(evaluation.name, 500), groups=groups, file=one_line(evaluation.file))


def tally_of(attempts: Sequence[Attempt], is_live: bool) -> Tally:
    return tally_from(Counts.of(attempts), sum(map(is_waiting, attempts)) if is_live else 0)


def tally_from(counts: Counts, pending: int) -> Tally:
    passed = f"{counts.passed:,} of {counts.counted:,} passed" if counts.counted else "none counted"
    listed = [Count("pass", counts.passed, passed)]
    for outcome, count, text in (
        ("fail", counts.failed, f"{counts.failed:,} failed"),
        ("infra error", counts.infra_error, plural(counts.infra_error, "infra error")),
        ("cancelled", counts.cancelled, f"{counts.cancelled:,} cancelled"),
        ("skipped", counts.skipped - pending, f"{counts.skipped - pending:,} skipped"),
        ("pending", pending, f"{pending:,} pending"),
    ):
        if count:
            listed.append(Count(outcome, count, text))
    if not counts.counted:
        return Tally(counts.total, listed, rate_estimate(None, None))
    interval = wilson(counts.passed, counts.counted) if counts.counted > 1 else None
    return Tally(counts.total, listed, rate_estimate(counts.passed / counts.counted, interval))


def rate_estimate(rate: float | None, interval: tuple[float, float] | None) -> Estimate:
    if rate is None:
        return Estimate(None, None, "no verdict", "")
    note = f"95% interval: {_percent(interval[0])} to {_percent(interval[1])}" if interval else ""
    return Estimate(rate, interval, _percent(rate), note)


def _percent(rate: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 1e-9 < rate < 0.001:
        return "under 0.1%"
    if 0.999 < rate < 1 - 1e-9:
        return "over 99.9%"
    return f"{rate:.1%}" if 1e-9 < rate < 0.01 or 0.99 < rate < 1 - 1e-9 else f"{rate:.0%}"


def score_estimate(score: ScoreResult) -> Estimate:
    notes = []
    if score.interval:
        notes.append(f"95% interval: {words.amount(score.interval[0])} to {words.amount(score.interval[1])}")
    if score.better == "lower":
        notes.append("lower is better")
    if score.missing:
        counted_as = "" if score.mean is None else f", counted as {words.amount(score.counted_as)}"
        notes.append(f"{score.missing:,} of {score.n + score.missing:,} lack it{counted_as}")
    return Estimate(score.mean, score.interval, words.amount(score.mean), " · ".join(notes))


def cost_of(agents: Usage, judges: Usage | None) -> Cost:
    parts = [f"agents: {words.usage_text(agents)}"] if agents else []
    if judges:
        parts.append(f"judges and analysis: {words.usage_text(judges)}")
    return Cost(price_text(agents + judges if judges else agents), parts)


def price_text(usage: Usage) -> str:
    if not usage:
        return ""
    return "price unknown" if usage.usd is None else words.dollars(usage.usd)


def time_text(seconds: float) -> str:
    if seconds < 0.001:
        return "under 1 ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else spell(seconds)
