"""Phrases that the terminal, Markdown, JUnit and the viewer share."""

from collections import Counter
from collections.abc import Sequence

from fairtrial.core.durations import spell
from fairtrial.core.events import Assertion, Executed
from fairtrial.core.measures import PASS
from fairtrial.core.text import listed, one_line, plural
from fairtrial.core.turns import Usage
from fairtrial.records.format import Attempt
from fairtrial.results.shapes import (
    UNDECIDED,
    CellResult,
    Comparison,
    Counts,
    GateResult,
    Metric,
    Mover,
    Omission,
    RunResult,
    ScoreResult,
    Standing,
    UncheckedGate,
)

MOST_NAMES = 5
GATE_STATES = {"pass": "met", "fail": "not met"}
_TALLY_ORDER = ("fail", "infra error", "run error", "cancelled", "not checked", "pass", "not gated", "skipped")


def tally(run: RunResult) -> list[tuple[int, str]]:
    seen = Counter("skipped" if each.outcome == "todo" else str(each.outcome) for each in run.evaluations)
    seen["run error"] = len(run.errors)
    seen["not checked"] = len(run.unchecked_gates)
    # A suite's min_lift is a verdict of its own.
    seen.update(comparison.gate for comparison in run.comparisons if comparison.gate)
    return [(seen[outcome], outcome) for outcome in _TALLY_ORDER if seen[outcome]]


def counts_text(counts: Counts) -> str:
    """A rate never stands without its counts and what it leaves out."""
    passed = f"{counts.passed:,} of {counts.counted:,} passed" if counts.counted else "none counted"
    return ", ".join([passed, *_uncounted(counts)])


def _uncounted(counts: Counts) -> list[str]:
    others = [plural(counts.infra_error, "infra error")] if counts.infra_error else []
    return others + [f"{count:,} {name}" for name in ("cancelled", "skipped") if (count := getattr(counts, name))]


def reruns_text(cell: CellResult) -> str:
    if not cell.reruns:
        return ""
    return f"{counts_text(Counts.of(cell.reruns))} on a second try. Only first tries count"


def rate_text(cell: CellResult) -> str:
    if cell.interval is None or cell.counts.counted < 2:
        return ""
    return f"{cell.pass_rate:.0%} (95%: {cell.interval[0]:.0%} to {cell.interval[1]:.0%})"


def standing_text(standing: Standing, interval_label: str = "95%") -> str:
    parts = []
    if standing.pass_rate is not None:
        within = "" if not standing.interval else " ({}: {:.1%} to {:.1%})".format(interval_label, *standing.interval)
        parts.append(f"passed {standing.pass_rate:.1%} of {plural(standing.tasks, 'task')}{within}")
    if standing.reward is not None:
        parts.append(f"mean reward {amount(standing.reward)}")
    if standing.without_verdict:
        parts.append(f"no verdict on {plural(standing.without_verdict, 'task')}")
    return f"{one_line(standing.label)}: {' · '.join(parts)}"


def points(lift: float) -> str:
    return f"{lift * 100:+.0f}" if abs(lift) >= 0.01 or not lift else f"{lift * 100:+.1f}"


def amount(value: float | None, sign: str = "") -> str:
    """A score, to two or three significant digits, or to the unit."""
    if value is None:
        return "none"
    if 100 <= abs(value) < 1e15:
        return f"{value:{sign},.0f}"
    if 0.1 <= abs(value) < 1 or value in (0, 1, -1):
        return f"{value:{sign}.2f}"
    return f"{value:{sign}.{2 if abs(value) < 1 else 3}g}"


def change_text(lift: float, on: str) -> str:
    return points(lift) if on == PASS else amount(lift, "+")


def lift_text(comparison: Comparison, interval_label: str = "") -> str:
    if comparison.lift is None:
        return "no lift to show"
    on = comparison.on
    text = change_text(comparison.lift, on) + (" points" if on == PASS else f" in {on}")
    if comparison.p is not None and comparison.interval:
        low, high = comparison.interval
        text += f" ({interval_label}{change_text(low, on)} to {change_text(high, on)})"
    if comparison.p is not None:
        text += ", p<0.001" if comparison.p < 0.001 else f", p={comparison.p:.3f}"
    return text


def sides_text(comparison: Comparison) -> tuple[str, str]:
    """The control's results, and the variant's."""
    control, variant = (_side_text(comparison, side) for side in (0, 1))
    return control, variant


def _side_text(comparison: Comparison, side: int) -> str:
    counts = (comparison.control_counts, comparison.variant_counts)[side]
    if comparison.on == PASS or not comparison.means:
        return counts_text(counts)
    parts = [f"{amount(comparison.means[side])} over {plural(counts.counted, 'attempt')}"]
    if missing := comparison.missing[side]:
        parts.append(f"{missing:,} without the score")
    return ", ".join([*parts, *_uncounted(counts)])


def mover_text(mover: Mover, on: str) -> str:
    control, variant = (f"{each:.0%}" if on == PASS else amount(each) for each in (mover.control, mover.variant))
    own = "" if mover.effect == UNDECIDED else f", {mover.effect}"
    if any(mover.missing):
        own += f", {mover.missing[0]:,} and {mover.missing[1]:,} without the score"
    return f"{change_text(mover.lift, on)}  {one_line(mover.evaluation, 100)} ({control} → {variant}{own})"


def scope_text(comparison: Comparison) -> str:
    return f"Over {plural(len(comparison.evaluations), 'evaluation')}"


def score_text(name: str, score: ScoreResult, gates: Sequence[GateResult] = ()) -> str:
    """A mean never stands without its counts."""
    text = f"{name} {amount(score.mean)}"
    if any(gate.on == name and gate.outcome == "fail" and amount(gate.bar) == amount(score.mean) for gate in gates):
        text = f"{name} {score.mean:.6g}"
    if score.interval:
        text += f" (95%: {amount(score.interval[0])} to {amount(score.interval[1])})"
    parts = [text, f"n={score.n:,}"]
    if score.better == "lower":
        parts.append("lower is better")
    if score.missing:
        counts = {"missing": score.missing - score.not_finite, "not finite": score.not_finite}
        lacking = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        parts.append(lacking if score.mean is None else f"{lacking}, counted as {amount(score.counted_as)}")
    parts += [gate_text(gate, named=False) for gate in gates if gate.on == name]
    return " · ".join(parts)


def score_lines(cell: CellResult) -> list[str]:
    """With the gates that have no score to stand beside."""
    lines = [score_text(name, score, cell.gates) for name, score in cell.scores.items()]
    if isinstance(cell.gate, dict):
        lines += [gate_text(gate) for gate in cell.gates if gate.on not in cell.scores]
    return lines


def gate_text(gate: GateResult, named: bool = True) -> str:
    bar = f"{gate.bar * 100:g}%" if gate.on == PASS else f"{gate.bar:g}"
    on = "" if not named else " on the pass rate" if gate.on == PASS else f" on {gate.on}"
    state = "no verdict" if gate.note and gate.outcome != "fail" else GATE_STATES.get(gate.outcome, "still open")
    return f"gate of {bar}{on}: {state}" + (f", since {gate.note}" if gate.note else "")


def arms_text(comparison: Comparison) -> str:
    return " against ".join(dict.fromkeys([comparison.variant, comparison.control]))


def exception_text(comparison: Comparison) -> str:
    """To follow a suite's effect, which is a mean and can hide tasks that went against it."""
    if not comparison.worse_in or comparison.effect == "made it worse":
        return ""
    return f", but worse in {len(comparison.worse_in):,} of {plural(len(comparison.evaluations), 'evaluation')}"


def comparison_notes(comparison: Comparison) -> list[str]:
    notes = [comparison.note] if comparison.note else []
    if comparison.worse_in:
        notes.append(f"shown to be worse in {_some(comparison.worse_in)}")
        if comparison.better_in:
            notes.append(f"shown to be better in {_some(comparison.better_in)}")
    if comparison.attempts_to_settle:
        notes.append(f"about {comparison.attempts_to_settle:,} attempts a side would settle it")
    if comparison.gate:
        gate = _min_lift_text(comparison.min_lift or 0, comparison.on)
        notes.append(f"{gate}: {GATE_STATES.get(comparison.gate, 'still open')}")
    return notes


def _min_lift_text(min_lift: float, on: str) -> str:
    return f"min_lift of {change_text(min_lift, on)}" + (" points" if on == PASS else "")


def unchecked_text(gate: UncheckedGate, verb: str = "was not") -> str:
    arms = f"{', '.join(gate.variants)} against {gate.control}"
    text = f"The {_min_lift_text(gate.min_lift, gate.on)} for {arms} {verb} checked, since {gate.reason}."
    return f"{text} Only the other gates judge {_some(gate.evaluations)}."


def omission_text(omission: Omission) -> str:
    return f"{_some(omission.evaluations)}: {omission.reason}."


def _some(names: Sequence[str]) -> str:
    return listed([one_line(name, 100) for name in names], MOST_NAMES)


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}"


def metric_text(metric: Metric) -> str:
    if metric.better:
        return _measure_text(metric)

    def spent(value: float) -> str:
        if metric.name == "cost":
            return dollars(value)
        if metric.name == "time":
            return spell(value) if value >= 1 else f"{value:.2f}s"
        return f"{value:,.{0 if value >= 100 else 1}f}"

    return f"{metric.name} {spent(metric.control)} → {spent(metric.variant)} an attempt: {metric.effect}"


def _measure_text(metric: Metric) -> str:
    if metric.name == PASS:
        text = f"pass rate {metric.control:.0%} → {metric.variant:.0%}"
    else:
        text = f"{metric.name} {amount(metric.control)} → {amount(metric.variant)}"
    if any(metric.missing):
        text += f" ({metric.missing[0]:,} and {metric.missing[1]:,} without the score)"
    if metric.effect == UNDECIDED:
        return f"{text}: {UNDECIDED}"
    return f"{text}: {metric.effect}, which is {'worse' if metric.is_worse else 'better'}"


def metrics_to_show(comparison: Comparison, verbose: bool = False) -> list[str]:
    return [metric_text(metric) for metric in comparison.metrics if verbose or _is_worth_showing(metric)]


def _is_worth_showing(metric: Metric) -> bool:
    """Every score, a pass rate that fell, and whatever else has moved."""
    if metric.effect != UNDECIDED:
        return True
    return metric.variant < metric.control if metric.name == PASS else metric.better is not None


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


def exit_text(command: Executed) -> str:
    if command.timed_out:
        return "timed out"
    return "still running" if command.exit_code is None else f"exit code {command.exit_code}"


def reason_of(attempt: Attempt) -> str:
    """Why it did not pass, on one line."""
    failed = next((each for each in attempt.assertions if each.status == "failed"), None)
    # An infra error has voided any assertion that failed.
    if failed and attempt.outcome != "infra error":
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


def resume_text(run: RunResult) -> str:
    """For a stored run. Empty when there is nothing to resume."""
    if run.stopped_by == "finished" or run.kind == "regrade":
        return ""
    advice = "To go on, it may need a larger budget, such as --max-usd. " if run.stopped_by == "budget" else ""
    return f"{advice}Resume with: fairtrial run --resume {run.id}"


def selection_text(selection: str | None) -> str:
    return f"selection: {one_line(selection, 200)}" if selection else ""
