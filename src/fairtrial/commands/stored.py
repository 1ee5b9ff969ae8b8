"""The commands that read stored runs: `show` and `analyze`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from fairtrial.core.durations import spell
from fairtrial.core.errors import RunError, UsageError
from fairtrial.core.text import plural
from fairtrial.records.case_fields import read_case_fields
from fairtrial.records.format import Entry
from fairtrial.records.record import Record, find_run, read_record
from fairtrial.reporting import markdown, words
from fairtrial.reporting.blocks import result_lines
from fairtrial.reporting.origins import origin_text
from fairtrial.reporting.styles import Styled, word
from fairtrial.reporting.terminal import Terminal
from fairtrial.results.shapes import Results, RunResult
from fairtrial.results.verdict import verdict_of


def _open(root: Path, name: str) -> tuple[Record, RunResult]:
    record = read_record(find_run(root, name))
    return record, verdict_of(record)


def show(terminal: Terminal, root: Path, names: Sequence[str], md: bool, html: Path | None) -> int:
    results = []
    for name in names:
        record, result = _open(root, name)
        if html:
            path = html
            if len(names) > 1 and not html.is_dir():
                path = html.with_name(f"{html.stem}-{result.id}{html.suffix}")
            _write_page(record, result, path)
            terminal.show([f"Wrote {path}"] * (not md))
        results.append(result)
    if md:
        terminal.raw("\n".join(map(markdown.summary, results)), terminal.out)
    elif terminal.settings.ui == "json":
        terminal.document(Results.of(results))
    elif not html:
        for position, result in enumerate(results):
            if position:
                terminal.show([""])
            _show_blocks(terminal, result)
    return 0


def show_by(terminal: Terminal, root: Path, name: str, field: str, md: bool) -> int:
    from fairtrial.reporting.breakdown import summary, terminal_lines
    from fairtrial.results.breakdown import breakdown

    folder = find_run(root, name)
    result = breakdown(read_record(folder, brief=True), read_case_fields(folder), field)
    if md:
        terminal.raw(summary(result), terminal.out)
    elif terminal.settings.ui == "json":
        terminal.document(result)
    else:
        terminal.show(terminal_lines(result))
    return 0


def _show_blocks(terminal: Terminal, result: RunResult) -> None:
    facts = f" · {plural(result.counts.total, 'attempt')} · {spell(result.seconds)}"
    if result.commit:
        facts += f" · {origin_text(result.commit, result.branch, result.dirty)}"
    if result.selection:
        facts += f" · {words.selection_text(result.selection)}"
    terminal.show([[Styled("run", "bold"), f"  {result.id} · ", word(result.status), facts]])
    terminal.show(result_lines(result, terminal.settings.verbose))
    if resume := words.resume_text(result):
        terminal.show([resume])


def _write_page(record: Record, result: RunResult, path: Path) -> None:
    from fairtrial.viewer.offline import offline_page

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(offline_page(record, result), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


async def analyze(terminal: Terminal, root: Path, name: str) -> int:
    from fairtrial.commands.analysis import analyse
    from fairtrial.commands.conducting import keep_summary
    from fairtrial.planning.discovery import load_config
    from fairtrial.records.journal import Journal

    model = load_config(root).analysis
    if model is None:
        raise UsageError('Set analysis=Analysis(model="anthropic:NAME") in the config first.')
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
