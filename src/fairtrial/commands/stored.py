"""The commands that read stored runs: `show`, `view`, `compare` and `analyze`."""

from contextlib import closing
from pathlib import Path

from fairtrial.core.durations import spell
from fairtrial.core.errors import RunError, UsageError
from fairtrial.core.text import plural
from fairtrial.records.format import Entry
from fairtrial.records.record import Record, find_run, read_record
from fairtrial.reporting import markdown, words
from fairtrial.reporting.blocks import comparison_lines, indented, result_lines
from fairtrial.reporting.styles import Line, Styled, dim, heading, word
from fairtrial.reporting.terminal import Terminal
from fairtrial.results.shapes import Results, RunResult
from fairtrial.results.two_runs import RunComparison, compare_runs
from fairtrial.results.verdict import verdict_of


def _open(root: Path, name: str) -> tuple[Record, RunResult]:
    record = read_record(find_run(root, name))
    return record, verdict_of(record)


def show(terminal: Terminal, root: Path, name: str, md: bool, html: Path | None) -> int:
    record, result = _open(root, name)
    if html:
        _write_page(record, result, html)
        terminal.show([f"Wrote {html}"] * (not md))
    if md:
        terminal.raw(markdown.summary(result), terminal.out)
    elif terminal.settings.ui == "json":
        terminal.document(Results.of([result]))
    elif not html:
        _show_blocks(terminal, result)
    return 0


def _show_blocks(terminal: Terminal, result: RunResult) -> None:
    facts = f" · {plural(result.counts.total, 'attempt')} · {spell(result.seconds)}"
    if result.selection:
        facts += f" · {words.selection_text(result.selection)}"
    terminal.show([[Styled("run", "bold"), f"  {result.id} · ", word(result.status), facts]])
    terminal.show(result_lines(result, terminal.settings.verbose))
    if result.stopped_by != "finished" and result.kind != "regrade":
        terminal.show([f"Resume with: fairtrial run --resume {result.id}"])


def _write_page(record: Record, result: RunResult, path: Path) -> None:
    from fairtrial.reporting.html import page

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page(record, result), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def view(terminal: Terminal, root: Path, name: str) -> int:
    import webbrowser

    record, result = _open(root, name)
    path = record.folder / "report.html"
    _write_page(record, result, path)
    terminal.show([f"{'Opened' if webbrowser.open(path.as_uri()) else 'No browser was found. Open'} {path.as_uri()}"])
    return 0


def compare(terminal: Terminal, root: Path, base: str, head: str, md: bool, fail_on_regression: bool) -> int:
    runs = [_open(root, name)[1] for name in (base, head)]
    for run in runs:
        if fail_on_regression and run.failed_in:
            raise UsageError(f"{run.id} ran only what had failed, so it cannot show a regression. Name two full runs.")
    result = compare_runs(*runs)
    if md:
        terminal.raw(markdown.comparison_summary(result), terminal.out)
    elif terminal.settings.ui == "json":
        terminal.document(result)
    else:
        terminal.show(_comparison_lines(result, terminal.settings.verbose))
    if fail_on_regression and result.regressed:
        return 1
    # A head that measured nothing has not shown that it is no worse.
    unmeasured = any(
        row.comparison.variant_counts.total and not row.comparison.variant_counts.counted for row in result.rows
    )
    return 3 if fail_on_regression and unmeasured else 0


def _comparison_lines(result: RunComparison, verbose: bool) -> list[Line]:
    lines: list[Line] = [[Styled("compare", "bold"), f"  {result.head} against {result.base}"]]
    for row in result.rows:
        lines += [*heading(row.evaluation), *indented(comparison_lines(row.comparison, verbose))]
        for flip in row.flips[: None if verbose else 10]:
            change = f"{words.counts_text(flip.base)} → {words.counts_text(flip.head)}"
            lines.append(["  ", word(flip.direction, 7), f"{flip.case or row.name}  ", dim(change)])
        lines += [[dim(f"  +{len(row.flips) - 10} more (-v)")]] if len(row.flips) > 10 and not verbose else []
    if len(result.rows) > 1:
        lines += [*heading("Over all evaluations"), *indented(comparison_lines(result.overall, verbose))]
    return lines + [[dim(note)] for note in markdown.left_out(result)]


async def analyze(terminal: Terminal, root: Path, name: str) -> int:
    from fairtrial.commands.analysis import analyse
    from fairtrial.commands.conducting import keep_summary
    from fairtrial.planning.discovery import load_config
    from fairtrial.records.journal import Journal

    model = load_config(root).analysis
    if model is None:
        raise UsageError('Set analysis=Analysis(model="anthropic:NAME") in fairtrial.config.py first.')
    if model.provider.needs_key:
        model.provider.key.reveal()
    with closing(Journal(find_run(root, name))) as journal:
        record = read_record(journal.folder)

        def write(entry: Entry) -> None:
            journal.append(entry)
            record.add(entry)

        await analyse(model, record, verdict_of(record), write)
        keep_summary(record, result := verdict_of(record))
    if result.analysis and result.analysis.error:
        raise RunError(f"The analysis failed: {result.analysis.error}")
    if terminal.settings.ui == "json":
        terminal.document(Results.of([result]))
    _show_blocks(terminal, result)
    return 0
