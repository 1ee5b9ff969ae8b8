"""Phrases that the terminal, Markdown, JUnit and HTML share."""

from collections import Counter

from fairtrial.core.durations import spell
from fairtrial.core.events import Assertion
from fairtrial.core.text import one_line, plural
from fairtrial.core.turns import Usage
from fairtrial.records.format import Attempt
from fairtrial.results.shapes import CellResult, Comparison, Counts, Metric, RunResult

_TALLY_ORDER = ("fail", "infra error", "run error", "cancelled", "pass", "not gated", "skipped")


def tally(run: RunResult) -> list[tuple[int, str]]:
    seen = Counter("skipped" if each.outcome == "todo" else str(each.outcome) for each in run.evaluations)
    seen["run error"] = len(run.errors)
    return [(seen[outcome], outcome) for outcome in _TALLY_ORDER if seen[outcome]]


def counts_text(counts: Counts) -> str:
    """A rate never stands without its counts and what it leaves out."""
    others = [plural(counts.infra_error, "infra error")] if counts.infra_error else []
    others += [f"{count:,} {name}" for name in ("cancelled", "skipped") if (count := getattr(counts, name))]
    return ", ".join([f"{counts.passed:,} of {counts.counted:,} passed" if counts.counted else "none counted", *others])


def reruns_text(cell: CellResult) -> str:
    return f"{counts_text(Counts.of(cell.reruns))} on a second try. Only first tries count"


def rate_text(cell: CellResult) -> str:
    if cell.interval is None or cell.counts.counted < 2:
        return ""
    return f"{cell.pass_rate:.0%} (95%: {cell.interval[0]:.0%} to {cell.interval[1]:.0%})"


def points(lift: float) -> str:
    return f"{lift * 100:+.0f}" if abs(lift) >= 0.01 or not lift else f"{lift * 100:+.1f}"


def lift_text(comparison: Comparison) -> str:
    if comparison.lift is None:
        return "no lift to show"
    low, high = comparison.interval
    p = "p<0.001" if comparison.p < 0.001 else f"p={comparison.p:.3f}"
    return f"{points(comparison.lift)} points ({points(low)} to {points(high)}), {p}"


def arms_text(comparison: Comparison) -> str:
    return " against ".join(dict.fromkeys([comparison.variant, comparison.control]))


def comparison_notes(comparison: Comparison) -> list[str]:
    notes = [comparison.note] if comparison.note else []
    if comparison.attempts_to_settle:
        notes.append(f"about {comparison.attempts_to_settle:,} attempts a side would settle it")
    if comparison.gate:
        state = {"pass": "met", "fail": "not met"}.get(comparison.gate, "still open")
        notes.append(f"min_lift of {points(comparison.min_lift or 0)} points: {state}")
    return notes


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}"


def metric_text(metric: Metric) -> str:
    def amount(value: float) -> str:
        if metric.name == "cost":
            return dollars(value)
        if metric.name == "time":
            return spell(value) if value >= 1 else f"{value:.2f}s"
        return f"{value:,.{0 if value >= 100 else 1}f}"

    return f"{metric.name} {amount(metric.control)} → {amount(metric.variant)} an attempt: {metric.effect}"


def usage_text(usage: Usage) -> str:
    return f"{plural(usage.total_tokens, 'token')}, {'price unknown' if usage.usd is None else dollars(usage.usd)}"


def spend_text(run: RunResult) -> str:
    spenders = (("agents", run.usage), ("judges and analysis", run.judge_usage))
    return " · ".join(f"{name}: {usage_text(usage)}" for name, usage in spenders if usage)


def attempt_name(attempt: Attempt, cell: CellResult) -> str:
    """Empty for a cell's only attempt."""
    # A suite's case is its evaluation, which has been named already.
    case = None if attempt.steps else attempt.case
    repeats = cell.attempts[-1].n > 1
    return " ".join(filter(None, [case and one_line(case, 60), f"#{attempt.n}" if repeats else ""]))


def assertion_name(assertion: Assertion) -> str:
    return one_line(f"{assertion.matcher} {assertion.label}", 120)


def reason_of(attempt: Attempt) -> str:
    """Why it did not pass, on one line."""
    failed = next((each for each in attempt.assertions if each.status == "failed"), None)
    if failed:
        return one_line(f"{assertion_name(failed)}: {failed.message}")
    return one_line(f"{attempt.error.cause}: {attempt.error.message}") if attempt.error else attempt.outcome


def transcript_of(attempt: Attempt) -> str | None:
    return f"{attempt.artifacts}/transcript.txt" if attempt.artifacts and attempt.turns else None


def stop_text(run: RunResult) -> str:
    if run.note:
        return run.note
    if run.status == "cancelled":
        return "Cancelled."
    return "This run has not finished." if run.stopped_by == "unfinished" else ""


def selection_text(selection: str | None) -> str:
    return f"selection: {one_line(selection, 200)}" if selection else ""
