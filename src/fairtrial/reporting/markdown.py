"""`summary.md` and the job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fairtrial.core.durations import spell
from fairtrial.core.text import one_line, plural
from fairtrial.reporting import words
from fairtrial.reporting.blocks import detail_lines
from fairtrial.reporting.styles import rendered
from fairtrial.results.shapes import Comparison, RunResult


def text(value: object) -> str:
    """No markup, link, image, mention or table cell can come out of it."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(str(value), 2000))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"(@|(?<=:)/|(?<=www))(?=[\w/.])", "\\1&#8203;", escaped)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield from ["", f"| {' | '.join(header)} |", "|" + "---|" * len(header)]
    yield from (f"| {' | '.join(map(text, row))} |" for row in rows)


def _fenced(body: str) -> list[str]:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return ["", f"{fence}text", body, fence]


def comparison_row(name: str, each: Comparison) -> list[str]:
    notes = words.comparison_notes(each) + words.metrics_to_show(each)
    return [
        name,
        each.effect + words.exception_text(each),
        words.lift_text(each),
        *words.sides_text(each),
        "; ".join(notes),
    ]


def _results_table(run: RunResult) -> Iterator[str]:
    rows: list[list[str]] = []
    for each in run.evaluations:
        if not each.cells:
            rows.append([each.outcome, each.title, "", "", "", ""])
        for cell in each.cells:
            outcome = cell.outcome if len(each.cells) > 1 else each.outcome
            attempts = "; ".join([words.counts_text(cell.counts), *filter(None, [words.reruns_text(cell)])])
            scores = "; ".join(words.score_lines(cell))
            rows.append([outcome, each.title, cell.label, attempts, words.rate_text(cell), scores])
    columns = ["Outcome", "Evaluation", "Cell", "Attempts", "Pass rate"]
    if any(row[-1] for row in rows):
        columns.append("Scores")
    return table(columns, (row[: len(columns)] for row in rows))


def _comparison_lines(run: RunResult) -> Iterator[str]:
    compared = [(words.scope_text(one), one) for one in run.comparisons]
    for each in run.evaluations:
        shown = (one for one in each.comparisons if not one.is_left_to_its_suite)
        compared += [(each.name, one) for one in shown]
    if compared:
        rows = [comparison_row(f"{name}: {words.arms_text(one)}", one) for name, one in compared]
        yield from ["", "## Comparisons", *table(["Arms", "Effect", "Lift", "Control", "Variant", "Notes"], rows)]
    for one in run.comparisons:
        if one.movers:
            yield from ["", f"Moved most under {text(one.variant)}:", ""]
            yield from (f"- {text(words.mover_text(mover, one.on))}" for mover in one.movers)


def summary(run: RunResult) -> str:
    tally = " · ".join(f"{count:,} {outcome}" for count, outcome in words.tally(run))
    facts = [plural(run.counts.total, "attempt"), spell(run.seconds), words.spend_text(run), words.stop_text(run)]
    facts.append(words.selection_text(run.selection))
    lines = [f"# fairtrial run {run.id}: {run.status}", "", f"**{tally}** · {text(' · '.join(filter(None, facts)))}"]
    for standing in run.standings:
        lines += ["", text(words.standing_text(standing))]
    lines += _results_table(run)
    for name, score in run.scores.items():
        lines += ["", text(f"Over the suite, score {words.score_text(name, score)}")]
    for gate in run.gates:
        lines += ["", text(f"Over the suite, {words.gate_text(gate)}")]
    lines += _comparison_lines(run)
    for each in (each for each in run.evaluations if each.outcome in ("fail", "infra error")):
        details = "\n".join(map(rendered, detail_lines(each, verbose=False)))
        lines += ["", f"## {each.outcome}: {text(each.title)}", *_fenced(details)]
    answers = run.analysis.answers if run.analysis else []
    sections = {
        "Not compared": list(map(words.omission_text, run.omissions)),
        "Not checked": list(map(words.unchecked_text, run.unchecked_gates)),
        "Run errors": run.errors,
        "Analysis": [f"{each.evaluation}: {each.answer} ({', '.join(each.attempts)})" for each in answers],
        "Remarks": [f"{each.name}: {each.text} At {each.at}. {each.fix or ''}" for each in run.remarks],
    }
    for title, items in sections.items():
        lines += ["", f"## {title}", "", *(f"- {text(item)}" for item in items)] if items else []
    return "\n".join(lines) + "\n"
