"""What a run's lists can be filtered, sorted and grouped by."""

from fairtrial.core.turns import Data
from fairtrial.viewer.case_table import CaseTable
from fairtrial.viewer.library import Library
from fairtrial.viewer.pages.attempts import scores_in
from fairtrial.viewer.query import Query

MOST_CHOICES = 300
"""A longer menu is of no use, and the search finds any name."""


class Choices(Data):
    evaluations: list[str]
    agents: list[str]
    outcomes: list[str]
    scores: list[str]
    fields: list[str]
    fields_note: str


def choices(library: Library, query: Query) -> Choices:
    run = library.open(query["run"])
    has_cases = any(cell.planned.cases for cell in run.cells)
    return Choices(
        evaluations=list(dict.fromkeys(cell.evaluation.id for cell in run.cells))[:MOST_CHOICES],
        agents=list(dict.fromkeys(cell.agent for cell in run.cells))[:MOST_CHOICES],
        outcomes=sorted({run.outcome_of(entry.attempt) for entry in run.entries.values()}),
        scores=scores_in(run)[:MOST_CHOICES],
        fields=run.kept(CaseTable).fields[:MOST_CHOICES],
        fields_note=run.case_fields if isinstance(run.case_fields, str) and has_cases else "",
    )
