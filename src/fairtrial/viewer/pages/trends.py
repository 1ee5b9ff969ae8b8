"""Each cell's results across runs. Cells are never summed, since two arms that swap would look flat."""

from contextlib import suppress

from fairtrial.core.errors import UsageError
from fairtrial.core.measures import PASS
from fairtrial.core.text import one_line
from fairtrial.core.turns import Data
from fairtrial.reporting import words
from fairtrial.results.briefs import CellFacts
from fairtrial.results.shapes import CellResult, EvaluationResult
from fairtrial.viewer.figures import Estimate, Title, score_estimate, tally_from, title_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.pages.runs import RunLine, line_of
from fairtrial.viewer.query import Paging, Query

RUNS = 20
SERIES = 24


class Point(Data):
    estimate: Estimate
    counts: str
    is_partial: bool
    """The run took only some cases, or left attempts undone."""
    is_repeated: bool
    """All its attempts were adopted or regraded, so it is no new measurement."""


class Series(Data):
    title: Title
    cell: str
    cell_text: str
    points: list[Point | None]
    """One for each run. None where the run lacks the cell, or has no verdict on it."""


class Trends(Data):
    runs: list[RunLine]
    """Oldest first."""
    older: str | None
    """The run before them."""
    measures: list[str]
    paging: Paging
    series: list[Series]


def trends(library: Library, query: Query) -> Trends:
    ids = library.ids()
    if "until" in query:
        ids = [run for run in ids if run <= query["until"]]
    lines = [line_of(library, run) for run in reversed(ids[:RUNS])]
    on, wanted = query.get("on", PASS), query.get("q", "").strip().lower()
    measures = {PASS: None}
    found: dict[tuple[str, str], tuple[EvaluationResult, dict[str, CellResult]]] = {}
    for line in reversed(lines):
        with suppress(UsageError, OSError):
            for evaluation in library.verdict(line.id).result.evaluations:
                for cell in evaluation.cells:
                    measures |= dict.fromkeys(cell.scores)
                    if wanted in f"{evaluation.id} {cell.label}".lower() and (on == PASS or on in cell.scores):
                        _, by_run = found.setdefault((evaluation.id, cell.label), (evaluation, {}))
                        by_run[line.id] = cell
    keys, paging = query.page_of(list(found), SERIES)
    series = []
    for key in keys:
        evaluation, cells = found[key]
        points: list[Point | None] = []
        for line in lines:
            if line.id in cells:
                points.append(_point(cells[line.id], library.verdict(line.id).facts[evaluation.id][key[1]], line, on))
            else:
                points.append(None)
        series.append(Series(title_of(evaluation), key[1], one_line(key[1], 500), points))
    older = ids[RUNS] if len(ids) > RUNS else None
    return Trends(runs=lines, older=older, measures=list(measures), paging=paging, series=series)


def _point(cell: CellResult, facts: CellFacts, run: RunLine, on: str) -> Point | None:
    estimate = tally_from(cell.counts, 0).rate if on == PASS else score_estimate(cell.scores[on])
    if estimate.value is None:
        return None
    is_undone = (
        run.status in ("running", "unfinished", "stopped", "cancelled") and cell.counts.counted < cell.counts.total
    )
    counts = words.counts_text(cell.counts)
    if copies := facts.adopted + facts.regraded:
        counts += f", {copies:,} of them from an earlier run's work"
    is_partial = bool(run.selection) or is_undone
    return Point(estimate, counts, is_partial=is_partial, is_repeated=copies >= cell.counts.counted)
