"""The results by a field of the cases, for the terminal and as Markdown."""

from collections.abc import Iterator
from itertools import groupby

from fairtrial.core.text import one_line
from fairtrial.reporting import markdown, words
from fairtrial.reporting.blocks import indented
from fairtrial.reporting.styles import Line, Styled, dim, heading, table
from fairtrial.results.breakdown import Breakdown, Group


def terminal_lines(result: Breakdown) -> Iterator[Line]:
    yield [Styled("run", "bold"), f"  {result.run} · by {one_line(result.by)}"]
    for title, header, rows in _tables(result):
        yield from heading(one_line(title, 500))
        yield from indented(table(header, rows))
    for note in _notes(result):
        yield ""
        yield [dim(note)]


def summary(result: Breakdown) -> str:
    lines = [f"# fairtrial run {result.run}, by {markdown.text(result.by)}"]
    for title, header, rows in _tables(result):
        lines += ["", f"## {markdown.text(title)}", *markdown.table(list(map(markdown.text, header)), rows)]
    for note in _notes(result):
        lines += ["", markdown.text(note)]
    return "\n".join(lines) + "\n"


def _tables(result: Breakdown) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    for (evaluation, cell), groups in groupby(result.groups, lambda group: (group.evaluation, group.cell)):
        header = [one_line(result.by), "cases", "attempts", "pass rate", "scores"]
        rows = list(map(_row, groups))
        if not any(row[-1] for row in rows):
            header, rows = header[:-1], [row[:-1] for row in rows]
        yield f"{evaluation} ({cell})", header, rows


def _row(group: Group) -> list[str]:
    value = f"({group.state})" if group.value is None else one_line(group.value) or '""'
    rate = ""
    if group.interval and group.counts.counted > 1:
        low, high = group.interval
        rate = f"{group.pass_rate:.0%} (95%: {low:.0%} to {high:.0%})"
    scores = "; ".join(words.score_text(name, score) for name, score in group.scores.items())
    return [value, f"{group.cases:,}", words.counts_text(group.counts), rate, scores]


def _notes(result: Breakdown) -> list[str]:
    if not result.without_field:
        return []
    return [f"No case has this field in: {one_line(', '.join(result.without_field), 500)}"]
