"""A run's results for the terminal: a block for each evaluation, the tally and the remarks."""

from collections import Counter
from collections.abc import Iterator

from fairtrial.core.text import one_line, plural, printable
from fairtrial.records.format import Attempt, Remark
from fairtrial.reporting import words
from fairtrial.reporting.styles import Line, Styled, dim, heading, parts_of, word
from fairtrial.results.shapes import CellResult, Comparison, EvaluationResult, RunResult

MOST_CONCERNS = 3
MOST_ATTEMPTS = 3
MOST_ASSERTIONS = 10
MOST_VALUE_LINES = 12
_MARKS = {"pass": "✓", "fail": "✗", "infra error": "!", "cancelled": "-", "skipped": "·"}


def result_lines(run: RunResult, verbose: bool, has_analysis: bool = True) -> Iterator[Line]:
    names, spaced = Counter(evaluation.name for evaluation in run.evaluations), True
    for evaluation in run.evaluations:
        details = list(detail_lines(evaluation, verbose))
        if details or spaced:
            yield ""
        spaced = bool(details)
        name = evaluation.title if verbose or names[evaluation.name] > 1 else evaluation.name
        yield [word(evaluation.outcome, 17), Styled(name, "bold")]
        yield from indented(details)
        for answer in (
            each for each in (run.analysis.answers if run.analysis else ()) if each.evaluation == evaluation.id
        ):
            cited = f" ({', '.join(answer.attempts)})" if answer.attempts else ""
            yield ["  ", dim("analysis  "), one_line(answer.answer, 2000), dim(cited)]
    if run.standings:
        yield from heading("Over the tasks")
        yield from (f"  {words.standing_text(standing)}" for standing in run.standings)
    for comparison in run.comparisons:
        yield from heading(words.scope_text(comparison))
        yield from indented(comparison_lines(comparison, verbose))
    if run.scores:
        yield from heading("Over the suite")
        yield from ([f"  score {words.score_text(one_line(name), score)}"] for name, score in run.scores.items())
    for gate in run.gates:
        yield ""
        yield [word(gate.outcome, 17), f"over the suite, {words.gate_text(gate)}"]
    for omission in run.omissions:
        yield ""
        yield [word("not compared", 17), one_line(words.omission_text(omission), 2000)]
    for unchecked in run.unchecked_gates:
        yield ""
        yield [word("not checked", 17), one_line(words.unchecked_text(unchecked), 2000)]
    for error in run.errors:
        yield ""
        first, *rest = error.splitlines() or [""]
        yield [word("run error", 17), one_line(first, 2000)]
        yield from (f"  {one_line(line, 2000)}" for line in rest[:30])
    yield from ["", tally_line(run)]
    yield from ([dim(text)] for text in [words.spend_text(run)] if text)
    yield from ([Styled(one_line(text, 500), "yellow")] for text in [words.stop_text(run)] if text)
    if run.analysis and run.analysis.error:
        yield [dim(f"The analysis failed: {one_line(run.analysis.error, 500)}")]
    elif not has_analysis and run.counts.failed:
        yield [dim("Set analysis.model in the config to have a model explain these results.")]
    yield from remark_lines(run.remarks, verbose)


def tally_line(run: RunResult) -> Line:
    parts: list[str | Styled] = []
    for count, outcome in words.tally(run):
        parts += [" · "] * bool(parts) + [Styled(f"{count:,} {outcome}", word(outcome).style)]
    return parts


def indented(lines: Iterator[Line] | list[Line], by: str = "  ") -> Iterator[Line]:
    return ([by, *parts_of(line)] for line in lines)


def detail_lines(evaluation: EvaluationResult, verbose: bool) -> Iterator[Line]:
    several = len(evaluation.cells) > 1
    for cell in evaluation.cells:
        if several:
            yield [word(cell.outcome, 13), cell.label]
        yield from indented(list(_cell_lines(cell, verbose)), "  " * several)
    for comparison in evaluation.comparisons:
        if verbose or not comparison.is_left_to_its_suite:
            yield from comparison_lines(comparison, verbose)


def _cell_lines(cell: CellResult, verbose: bool) -> Iterator[Line]:
    if len(cell.attempts) > 1 or cell.outcome == "not gated":
        few = cell.attempts if len(cell.attempts) <= 40 else []
        marks = [Styled(_MARKS[each.outcome], word(each.outcome).style) for each in few]
        summary = " · ".join(filter(None, [words.counts_text(cell.counts), words.rate_text(cell)]))
        yield [dim("tries  "), *marks, "  " * bool(marks), summary]
    for line in words.score_lines(cell):
        yield [dim("score  "), line]
    if verbose and (k := max(cell.pass_at_k, default=1)) > 1:
        yield [dim(f"pass@{k} {cell.pass_at_k[k]:.0%} · pass^{k} {cell.pass_hat_k[k]:.0%}")]
    if adopted := sum(attempt.carried_from is not None for attempt in cell.attempts):
        yield [dim(f"{adopted:,} adopted from earlier runs")]
    if regraded := sum(bool(attempt.regraded_from and not attempt.carried_from) for attempt in cell.attempts):
        yield [dim(f"{regraded:,} regraded, with no agent call")]
    if cell.reruns:
        yield [dim("reruns  "), words.reruns_text(cell)]
    # A control is expected to fail, and a gate that held has forgiven its failures.
    explain = verbose or cell.outcome not in ("pass", "not gated")
    alike: dict[object, list[Attempt]] = {}
    for attempt in cell.attempts:
        if attempt.outcome == "infra error" or (attempt.outcome == "fail" and explain):
            failed = tuple((each.at, each.matcher) for each in attempt.assertions if each.status != "passed")
            cause = attempt.error and (attempt.error.cause, attempt.error.at, attempt.case or attempt.error.message)
            alike.setdefault(attempt.id if verbose else (attempt.case, failed, cause), []).append(attempt)
    groups = list(alike.values())
    for first, *same in groups[: None if verbose else MOST_ATTEMPTS]:
        if name := words.attempt_name(first, cell):
            yield [Styled(name, "bold"), dim(f" and {len(same):,} more like it" if same else "")]
        lines = list(attempt_lines(first, verbose))
        if first.turns:
            lines.append([dim(f"timeline    fairtrial trace {first.id}")])
        if first.built is not None:
            lines.append([dim(f"workspace   fairtrial shell {first.id}")])
        yield from indented(lines, "  " * bool(name))
    if hidden := [words.attempt_name(group[0], cell) for group in groups[MOST_ATTEMPTS:] if not verbose]:
        yield [dim(f"+{len(hidden):,} more (-v): {one_line(', '.join(hidden[:20]), 100)}")]


def attempt_lines(attempt: Attempt, verbose: bool) -> Iterator[Line]:
    problems = [each for each in attempt.assertions if each.status != "passed"]
    for assertion in problems[: None if verbose else MOST_ASSERTIONS]:
        yield [words.assertion_name(assertion), "  ", word(assertion.status)]
        yield from _value("", assertion.message, verbose)
        yield from _value("expected: ", assertion.expected, verbose)
        yield from _value(
            "output:   " if assertion.matcher == "to_succeed" else "actual:   ", assertion.actual, verbose
        )
        yield [dim(f"  at {assertion.at}")]
    if not verbose and len(problems) > MOST_ASSERTIONS:
        yield [dim(f"+{len(problems) - MOST_ASSERTIONS} more failed (-v)")]
    if (error := attempt.error) and error.cause != "unchecked":
        is_fail = error.cause in ("timeout", "raised", "score") or (
            error.cause == "agent" and attempt.outcome == "fail"
        )
        yield [error.cause if is_fail else f"cause {error.cause}", "  ", word("failed" if is_fail else "infra error")]
        yield from _value("", error.message, verbose)
        yield from _value("", error.trace, verbose) if verbose else ()
        yield from [[dim(f"  at {error.at}")]] if error.at else ()
    if passed := len(attempt.assertions) - len(problems):
        yield [dim(f"+{passed} more passed")]
    if transcript := words.transcript_of(attempt):
        yield [dim(f"transcript  {transcript}")]


def _value(name: str, text: str | None, verbose: bool) -> Iterator[Line]:
    lines = printable(text).splitlines() if text else []
    if not verbose and len(lines) > MOST_VALUE_LINES:
        # What went wrong is usually said last.
        lines = [*lines[:2], f"… {plural(len(lines) - MOST_VALUE_LINES, 'line')} (-v)", *lines[2 - MOST_VALUE_LINES :]]
    for number, line in enumerate(lines):
        shown = line if verbose or len(line) <= 400 else f"{line[:300]} … {line[-100:]}"
        yield ["  ", dim(" " * len(name) if number else name), shown]


def comparison_lines(comparison: Comparison, verbose: bool) -> Iterator[Line]:
    effect = word(comparison.effect)
    if exception := words.exception_text(comparison):
        effect = Styled(comparison.effect + exception, "yellow")
    yield [effect, f"  {words.arms_text(comparison)}"]
    control, variant = words.sides_text(comparison)
    yield f"  {words.lift_text(comparison)} · {variant}, against {control}"
    yield from (f"  {note}" for note in words.comparison_notes(comparison))
    yield from (f"  {text}" for text in words.metrics_to_show(comparison, verbose))
    if comparison.movers:
        yield [dim("  moved most")]
        yield from (f"    {words.mover_text(mover, comparison.on)}" for mover in comparison.movers)


def remark_lines(remarks: list[Remark], verbose: bool) -> Iterator[Line]:
    concerns = [each for each in remarks if each.level == "concern" and (verbose or not each.repeated)]
    suggestions = [each for each in remarks if each.level == "suggestion"]
    shown = concerns + suggestions if verbose else concerns[:MOST_CONCERNS]
    if shown:
        yield from heading("Remarks:")
    for remark in shown:
        yield f"  {remark.name}: {one_line(remark.text, 1000)}"
        yield ["    ", dim("fix  " if remark.fix else "at  "), remark.at, f"  {one_line(remark.fix or '', 500)}"]
    if not verbose and len(concerns) > MOST_CONCERNS:
        yield [dim(f"  +{len(concerns) - MOST_CONCERNS} more (-v)")]
