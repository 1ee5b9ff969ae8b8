"""Two runs compared: the answer of `fairtrial compare`, what changed in their inputs, and the cases that flipped."""

from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line
from fairtrial.core.turns import Data
from fairtrial.reporting import two_runs, words
from fairtrial.results.shapes import UNDECIDED, Comparison
from fairtrial.results.two_runs import Flip, Row, compare_runs
from fairtrial.viewer.changed_inputs import ChangedInput, cells_of, changed_inputs
from fairtrial.viewer.effects import Effect, effect_of
from fairtrial.viewer.figures import Title, title_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.open_run import Cell, OpenRun
from fairtrial.viewer.pages.runs import RunLine, line_of
from fairtrial.viewer.query import Paging, Query

MOST_CELLS = 50


class ComparedCell(Data):
    title: Title
    base: str
    head: str
    effect: Effect


class FlippedCase(Data):
    title: Title
    case: str
    cell: str
    direction: str
    change: str
    base: int
    head: int
    """An attempt of each side that shows the flip."""


class Compared(Data):
    base: RunLine
    head: RunLine
    headline: str
    notes: list[str]
    inputs: list[ChangedInput]
    overall: Effect | None = None
    leaves_out_controls: bool = False
    cells: list[ComparedCell] = []
    more_cells: int = 0
    broke: int = 0
    fixed: int = 0
    paging: Paging | None = None
    flips: list[FlippedCase] = []


def comparison(library: Library, query: Query) -> Compared:
    base, head = library.open(query["base"]), library.open(query["head"])
    lines = line_of(library, base.id), line_of(library, head.id)
    try:
        result = compare_runs(base.result, head.result)
    except UsageError as error:
        return Compared(
            *lines, headline="nothing to compare", notes=[str(error)], inputs=changed_inputs(base, head, None)
        )
    flips = sorted(((flip, row) for row in result.rows for flip in row.flips), key=lambda each: each[0].direction)
    shown, paging = query.page_of(flips)
    rows = sorted(two_runs.with_attempts(result), key=_urgency) if len(result.rows) > 1 else []
    broke = sum(flip.direction == "broke" for flip, _ in flips)
    return Compared(
        *lines,
        headline=two_runs.headline(result),
        notes=[*two_runs.regression_notes(result), *two_runs.gap_notes(result), *two_runs.left_out_notes(result)],
        inputs=changed_inputs(base, head, result),
        overall=None if result.is_unchanged else _effect(result.overall, result.leads_with),
        leaves_out_controls=len({cells_of(row, base, head)[1].result.is_control for row in result.rows}) > 1,
        cells=[_cell(row, *cells_of(row, base, head)) for row in rows[:MOST_CELLS]],
        more_cells=len(rows[MOST_CELLS:]),
        broke=broke,
        fixed=len(flips) - broke,
        paging=paging,
        flips=[_flipped(flip, *cells_of(row, base, head), head) for flip, row in shown],
    )


def _urgency(row: Row) -> tuple[bool, bool, float]:
    lead = two_runs.leading(row.comparison, row.leads_with)
    return not row.comparison.shows_harm, lead.effect == UNDECIDED, -abs(lead.lift or 0)


def _effect(comparison: Comparison, lead: str) -> Effect:
    effect = effect_of(two_runs.leading(comparison, lead))
    effect.notes += two_runs.other_measures(comparison, lead)
    return effect


def _cell(row: Row, base: Cell, head: Cell) -> ComparedCell:
    effect = _effect(row.comparison, row.leads_with)
    return ComparedCell(title_of(head.evaluation), base.result.label, head.result.label, effect)


def _flipped(flip: Flip, base: Cell, head: Cell, run: OpenRun) -> FlippedCase:
    before, after = ("pass", "fail") if flip.direction == "broke" else ("fail", "pass")
    return FlippedCase(
        title=title_of(head.evaluation),
        case="" if run.result.suite else one_line(flip.case or "", 300),
        cell=one_line(head.agent, 300),
        direction=flip.direction,
        change=f"{words.counts_text(flip.base)} → {words.counts_text(flip.head)}",
        base=_number_of(base, flip.case, before),
        head=_number_of(head, flip.case, after),
    )


def _number_of(cell: Cell, case: str | None, outcome: str) -> int:
    return next(each.number for each in cell.result.attempts if each.case == case and each.outcome == outcome)
