"""A head against its base, for the terminal and as Markdown for a pull request."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fairtrial.core.measures import PASS
from fairtrial.core.text import one_line, plural
from fairtrial.reporting import words
from fairtrial.reporting.blocks import comparison_lines, indented
from fairtrial.reporting.markdown import comparison_row, table, text
from fairtrial.reporting.origins import origin_text
from fairtrial.reporting.styles import Line, Styled, dim, heading, word
from fairtrial.results.regressions import Regression
from fairtrial.results.shapes import UNDECIDED, Comparison
from fairtrial.results.two_runs import ComparedRun, Row, RunComparison

MOST_CASES = 20
MOST_FLIPS = 50
MOST_FLIPS_IN_TERMINAL = 10
MOST_REASONS = 10
MOST_ROWS = 200
"""In Markdown, since GitHub refuses a long job summary."""


def headline(result: RunComparison) -> str:
    if result.regressed:
        return "made it worse"
    if result.gaps:
        return "incomplete"
    return "nothing changed" if result.is_unchanged else leading(result.overall, result.leads_with).effect


def regression_notes(result: RunComparison) -> list[str]:
    # The effect over all evaluations is last, and must not be the one that is cut.
    ordered = sorted(result.regressions, key=lambda each: each.evaluation is not None)
    return _first(list(map(_regression_text, ordered)))


def gap_notes(result: RunComparison) -> list[str]:
    return _first([one_line(gap, 500) for gap in result.gaps])


def drift_notes(result: RunComparison) -> list[str]:
    return [one_line(note, 500) for note in result.drift]


def _first(reasons: list[str]) -> list[str]:
    if len(reasons) <= MOST_REASONS:
        return reasons
    return [*reasons[:MOST_REASONS], f"And {len(reasons) - MOST_REASONS:,} more, which --json lists."]


def _regression_text(each: Regression) -> str:
    place = f"in {each.evaluation} ({each.cell})" if each.evaluation else f"over all {each.cell or 'evaluations'}"
    if each.on == PASS:
        return one_line(f"The pass rate got worse {place}: {each.base:.0%} → {each.head:.0%}.", 500)
    change = f"{words.amount(each.base)} → {words.amount(each.head)}"
    if words.amount(each.base) == words.amount(each.head):
        change = f"{each.base:.6g} → {each.head:.6g}"
    return one_line(f"The score {each.on} got worse {place}: {change}.", 500)


def left_out_notes(result: RunComparison) -> list[str]:
    sides = (("base", result.only_in_base), ("head", result.only_in_head))
    notes = [f"Only in {side}: {one_line(', '.join(names), 500)}" for side, names in sides if names]
    if result.shared_attempts:
        notes.append(f"Left out: {plural(result.shared_attempts, 'adopted attempt')} that both runs hold.")
    if result.stopped_early and not result.regressed:
        notes.append("until_decided stopped early, so only a large change can show. Give both sides --runs N.")
    return notes


def _run_notes(result: RunComparison) -> list[str]:
    runs = [("Head", run) for run in result.head_runs] + [("Base", run) for run in result.base_runs]
    return [f"{side}: {_run_text(run)}" for side, run in runs if run.commit]


def _run_text(run: ComparedRun) -> str:
    parts = [run.id, origin_text(run.commit or "", run.branch, run.dirty)]
    if run.suite:
        parts.append(f"suite {one_line(run.suite)}")
    return " · ".join(parts)


def _rows_to_show(result: RunComparison) -> list[Row]:
    """Most cases of a large suite have nothing to show."""
    rows = with_attempts(result)
    if not _has_many_cases(result):
        return rows
    return [row for row in rows if not row.suite or row.flips or _is_decided(row)]


def _has_many_cases(result: RunComparison) -> bool:
    return sum(bool(row.suite) for row in with_attempts(result)) > MOST_CASES


def with_attempts(result: RunComparison) -> list[Row]:
    """A cell whose attempts were all adopted has nothing to show."""
    return [row for row in result.rows if row.comparison.variant_counts.total or not result.shared_attempts]


def _is_decided(row: Row) -> bool:
    return leading(row.comparison, row.leads_with).effect != UNDECIDED


def leading(comparison: Comparison, name: str) -> Comparison:
    """The comparison on that measure, with the costs. `other_measures` has the rest."""
    lead = next(each for each in (comparison, *comparison.scores) if each.on == name)
    costs = [metric for metric in comparison.metrics if metric.better is None]
    return replace(lead, control=comparison.control, variant=comparison.variant, metrics=costs)


def other_measures(comparison: Comparison, lead: str) -> Iterator[str]:
    for each in (comparison, *comparison.scores):
        if each.on != lead:
            base, head = words.sides_text(each)
            name = "pass rate" if each.on == PASS else each.on
            note = f" ({each.note})" if each.note else ""
            yield f"{name}: {each.effect}, {words.lift_text(each)} · {head}, against {base}{note}"


# The terminal


def terminal_lines(result: RunComparison, verbose: bool) -> Iterator[Line]:
    yield [Styled("compare", "bold"), f"  {one_line(words.arms_text(result.overall), 500)}"]
    yield from ([dim(note)] for note in _run_notes(result))
    rows = _rows_to_show(result)
    for row in rows:
        yield from heading(row.evaluation)
        yield from indented(_effect_lines(row.comparison, row.leads_with, verbose))
        yield from indented(_flip_lines(row, verbose))
    if len(result.rows) > 1 and not result.is_unchanged:
        for suite in result.suites:
            yield from heading(f"Over the suite {one_line(suite.suite)}")
            yield from indented(_effect_lines(suite.comparison, suite.leads_with, verbose))
        yield from heading("Over all evaluations")
        yield from indented(_effect_lines(result.overall, result.leads_with, verbose))
    yield from ([dim(note)] for note in left_out_notes(result))
    if result.regressed:
        yield from _conclusion(word("made it worse"), regression_notes(result))
    if result.gaps:
        yield from _conclusion(Styled("incomplete", "yellow"), gap_notes(result))
    elif result.is_unchanged:
        yield from _conclusion(Styled(headline(result), "green"), [])
    if result.drift:
        yield from _conclusion(Styled("out of date", "yellow"), drift_notes(result))


def _conclusion(title: Styled, reasons: list[str]) -> list[Line]:
    return ["", [title], *(f"  {reason}" for reason in reasons)]


def _effect_lines(comparison: Comparison, lead: str, verbose: bool) -> Iterator[Line]:
    yield from comparison_lines(leading(comparison, lead), verbose)
    yield from (f"  {line}" for line in other_measures(comparison, lead))


def _flip_lines(row: Row, verbose: bool) -> Iterator[Line]:
    shown = row.flips if verbose else row.flips[:MOST_FLIPS_IN_TERMINAL]
    for flip in shown:
        change = f"{words.counts_text(flip.base)} → {words.counts_text(flip.head)}"
        yield [word(flip.direction, 7), f"{one_line(flip.case or row.name)}  ", dim(change)]
    if hidden := len(row.flips) - len(shown):
        yield [dim(f"+{hidden:,} more (-v)")]


# Markdown


def comparison_summary(result: RunComparison) -> str:
    sides = f"`{result.head}` against `{result.base}`"
    if result.against:
        sides = text(f"Commit {words.arms_text(result.overall)}")
    lines = [f"## fairtrial: {headline(result)}", "", sides]
    lines += _list([*regression_notes(result), *gap_notes(result), *drift_notes(result)])
    if result.rows and not result.is_unchanged:
        rows = _rows_to_show(result)
        lines += _effects_table(result, rows)
        lines += _flips_table(rows)
    for note in left_out_notes(result):
        lines += ["", text(note)]
    lines += _list(_run_notes(result))
    return "\n".join(lines) + "\n"


def _list(items: Sequence[str]) -> list[str]:
    if not items:
        return []
    return ["", *(f"- {text(item)}" for item in items)]


def _effects_table(result: RunComparison, rows: list[Row]) -> Iterator[str]:
    if len(rows) > MOST_ROWS:
        rows = sorted(rows, key=_urgency)
    cells = [_effect_row("All evaluations", result.overall, result.leads_with)]
    cells += [_effect_row(f"The suite {each.suite}", each.comparison, each.leads_with) for each in result.suites]
    has_many_cases = _has_many_cases(result)
    for row in rows[:MOST_ROWS]:
        if row.suite and has_many_cases and not _is_decided(row):
            continue  # It is among the flips.
        cells.append(_effect_row(f"{row.evaluation} ({row.comparison.variant})", row.comparison, row.leads_with))
    yield from table(["Evaluation", "Effect", "Lift", "Base", "Head", "Notes"], cells)
    if len(rows) > MOST_ROWS:
        yield from ["", f"And {len(rows) - MOST_ROWS:,} more."]


def _urgency(row: Row) -> tuple[bool, bool]:
    return not row.comparison.shows_harm, not _is_decided(row)


def _effect_row(name: str, comparison: Comparison, lead: str) -> list[str]:
    *cells, notes = comparison_row(name, leading(comparison, lead))
    return [*cells, "; ".join(filter(None, [notes, *other_measures(comparison, lead)]))]


def _flips_table(rows: list[Row]) -> Iterator[str]:
    flips = [
        [flip.direction, row.evaluation, flip.case or "", words.counts_text(flip.base), words.counts_text(flip.head)]
        for row in rows
        for flip in row.flips
    ]
    if flips:
        yield from ["", "### Cases that flipped"]
        yield from table(["", "Evaluation", "Case", "Base", "Head"], sorted(flips)[:MOST_FLIPS])
    if len(flips) > MOST_FLIPS:
        yield from ["", f"And {len(flips) - MOST_FLIPS:,} more."]
