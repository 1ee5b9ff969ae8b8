"""`compare`: two runs, or this commit against a branch."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fairtrial.core.errors import UsageError
from fairtrial.records.record import Record, find_run, read_record, runs_folder
from fairtrial.reporting.terminal import Terminal
from fairtrial.reporting.two_runs import (
    comparison_summary,
    drift_notes,
    gap_notes,
    headline,
    regression_notes,
    terminal_lines,
)
from fairtrial.results.branches.choice import choose_runs
from fairtrial.results.branches.drift import drift_of_base, drift_of_head
from fairtrial.results.branches.parts import Source
from fairtrial.results.branches.runs import current_origin
from fairtrial.results.pairing import Match
from fairtrial.results.shapes import CellResult, EvaluationResult
from fairtrial.results.two_runs import RunComparison, compare_matches, compare_runs
from fairtrial.results.verdict import verdict_of


def two_runs(root: Path, base: str, head: str, fail_on_regression: bool) -> RunComparison:
    runs = [verdict_of(read_record(find_run(root, name), brief=True)) for name in (base, head)]
    for run in runs:
        if fail_on_regression and run.failed_in:
            raise UsageError(f"{run.id} ran only what had failed, so it cannot show a regression. Name two full runs.")
    return compare_runs(*runs)


def against_branch(root: Path, branch: str, may_be_missing: Sequence[str]) -> RunComparison:
    if not branch.strip():
        raise UsageError("--against needs the name of a branch, such as main.")
    here = current_origin(root)
    choice = choose_runs(root, here, branch, may_be_missing)
    base_records = _read_all(root, (old for old, _ in choice.matches))
    head_records = _read_all(root, (new for _, new in choice.matches))
    base, head = list(map(verdict_of, base_records)), list(map(verdict_of, head_records))
    if not base:
        raise UsageError(f"The branch {choice.branch!r} has no finished run of any evaluation that this commit ran.")
    evaluations = {(run.id, each.id): each for run in (*base, *head) for each in run.evaluations}
    matches = []
    for old, new in choice.matches:
        source = new or old
        assert source
        evaluation = evaluations[source.run.id, source.part.evaluation]
        matches.append(Match(evaluation, _cells(evaluations, old), _cells(evaluations, new), source.part.series.suite))
    result = compare_matches(base, head, matches, (choice.branch, here.commit[:7]), may_be_missing)
    result.against = choice.branch
    result.gaps = choice.gaps + result.gaps
    result.drift = [
        *drift_of_base(root, here, choice.branch, base_records, result.regressed),
        *drift_of_head(root, here, head_records),
    ]
    return result


def _read_all(root: Path, sources: Iterable[Source | None]) -> list[Record]:
    ids = {source.run.id for source in sources if source}
    return [read_record(runs_folder(root) / run, brief=True) for run in sorted(ids)]


def _cells(evaluations: dict[tuple[str, str], EvaluationResult], source: Source | None) -> list[CellResult]:
    if source is None:
        return []
    cells = evaluations[source.run.id, source.part.evaluation].cells
    return [cell for cell in cells if cell.experiment == source.part.series.experiment]


def deliver(terminal: Terminal, result: RunComparison, md: bool, fail_on_regression: bool) -> int:
    """Returns the exit code."""
    if md:
        terminal.raw(comparison_summary(result), terminal.out)
    elif terminal.settings.ui == "json":
        terminal.document(result)
    else:
        terminal.show(terminal_lines(result, terminal.settings.verbose))
    if not fail_on_regression or not (result.regressed or result.gaps):
        return 0
    if md or terminal.settings.ui == "json":
        # Stdout usually goes to a file, and the job's log should still say why it failed.
        reasons = regression_notes(result) or gap_notes(result)
        terminal.write([*(f"{headline(result)}: {reason}" for reason in reasons), *drift_notes(result)], "stderr")
    return 1 if result.regressed else 3
