"""For each figure of a run, the attempts that it rests on."""

import math
from collections.abc import Callable, Iterable
from functools import partial

from fairtrial.core.text import listed, one_line, plural
from fairtrial.records.format import EXACTLY, Analysed, Attempt
from fairtrial.reporting import words
from fairtrial.results.remarks import remarks_on
from fairtrial.results.shapes import Comparison
from fairtrial.viewer.case_table import CaseTable
from fairtrial.viewer.causes import causes_of
from fairtrial.viewer.listing import Facet, Subset, facet_by
from fairtrial.viewer.open_run import Cell, Entry, OpenRun
from fairtrial.viewer.verdict_words import verdict_word


def facets_of(run: OpenRun) -> dict[str, Callable[[], Facet]]:
    def by(name: str, value: Callable[[Entry], str | None]) -> Callable[[], Facet]:
        return lambda: facet_by(name, {number: value(entry) for number, entry in run.entries.items()})

    def first_tries_by(name: str, value: Callable[[Entry], str | None]) -> Callable[[], Facet]:
        """No figure counts a second try."""
        return by(name, lambda entry: None if entry.attempt.rerun_of else value(entry))

    facets: dict[str, Callable[[], Facet]] = {
        "number": by("number", lambda entry: str(entry.number)),
        "outcome": by("outcome", lambda entry: run.outcome_of(entry.attempt)),
        "origin": by("origin", lambda entry: origin_of(entry.attempt) or None),
        "adopted": by("adopted", lambda entry: "yes" if entry.attempt.carried_from else "no"),
        "second": by("second tries of", _cell_of_second_try),
        "evaluation": first_tries_by("evaluation", lambda entry: entry.cell.evaluation.id),
        "verdict": first_tries_by(
            "its evaluation's verdict", lambda entry: verdict_word(entry.cell.evaluation, run.is_live)
        ),
        "cell": first_tries_by("cell", lambda entry: entry.cell.result.label),
        "agent": first_tries_by("agent", lambda entry: entry.cell.agent),
        "case": first_tries_by("case", lambda entry: entry.attempt.case),
        "rivals": partial(_by_rivals, run),
        "cause": partial(_by_cause, run),
        "effect": partial(_by_effect, run),
        "remark": partial(_by_remark, run),
        "answer": partial(_by_answer, run),
    }
    for field in run.kept(CaseTable).fields:
        facets[f"field:{field}"] = partial(_by_field, run, field)
    return facets


def origin_of(attempt: Attempt) -> str:
    if attempt.carried_from:
        return "adopted"
    return "regraded" if attempt.regraded_from else ""


def _cell_of_second_try(entry: Entry) -> str | None:
    return entry.cell.evaluation.id + EXACTLY + entry.cell.result.label if entry.attempt.rerun_of else None


def rivals_of(run: OpenRun) -> list[list[Cell]]:
    """The cells of evaluations that ran the same agents. Only within one of these can agents be compared."""
    by_evaluation: dict[str, list[Cell]] = {}
    for cell in run.cells:
        by_evaluation.setdefault(cell.evaluation.id, []).append(cell)
    by_agents: dict[frozenset[str], list[Cell]] = {}
    for cells in by_evaluation.values():
        by_agents.setdefault(frozenset(cell.agent for cell in cells), []).extend(cells)
    return [by_agents[agents] for agents in sorted(by_agents, key=lambda agents: len(agents) == 1)]


def scope_of(cells: Iterable[Cell]) -> str:
    evaluations = list(dict.fromkeys(cell.evaluation.id for cell in cells))
    if len(evaluations) == 1:
        return one_line(evaluations[0], 500)
    return one_line(f"{plural(len(evaluations), 'evaluation')}: {listed(evaluations, 3)}", 500)


def _numbers_of(cells: Iterable[Cell]) -> list[int]:
    return [cell.planned.first + position for cell in cells for position in range(cell.planned.size)]


def _by_rivals(run: OpenRun) -> Facet:
    return {str(key): Subset(scope_of(cells), _numbers_of(cells)) for key, cells in enumerate(run.kept(rivals_of))}


def _by_cause(run: OpenRun) -> Facet:
    causes = run.kept(causes_of).items()
    return {key: Subset(f"cause: {cause.title}", [entry.number for entry in cause.entries]) for key, cause in causes}


def _by_field(run: OpenRun, field: str) -> Facet:
    table, facet = run.kept(CaseTable), {}
    for value, cases in table.groups(field).items():
        facet[value] = Subset(
            f"{field}: {value}", [entry.number for case in cases for entry in table.cases[case].entries]
        )
    return facet


def _by_effect(run: OpenRun) -> Facet:
    """`N` is an effect over several evaluations, and `N of ID` is one evaluation's own."""
    facet = {}
    for position, comparison in enumerate(run.result.comparisons):
        evaluations, arms = set(comparison.evaluations), {comparison.control, comparison.variant}
        cells = [cell for cell in run.cells if cell.evaluation.id in evaluations]
        in_arms = [cell for cell in cells if cell.agent in arms or cell.result.experiment in arms]
        facet[str(position)] = Subset(words.arms_text(comparison), _compared(comparison, in_arms or cells))
    for evaluation in run.result.evaluations:
        for position, comparison in enumerate(evaluation.comparisons):
            cells = [run.cells_by_name[evaluation.id, label] for label in (comparison.control, comparison.variant)]
            label = f"{evaluation.id}: {words.arms_text(comparison)}"
            facet[f"{position} of {evaluation.id}"] = Subset(label, _compared(comparison, cells))
    return facet


def _compared(comparison: Comparison, cells: list[Cell]) -> list[int]:
    """Under `until_decided` it rests on the rounds up to its decision."""
    if not any(cell.planned.sequential for cell in cells):
        return _numbers_of(cells)
    cases = sum(cell.planned.size // cell.planned.runs for cell in cells)
    rounds = math.ceil((comparison.control_counts.total + comparison.variant_counts.total) / cases)
    return [attempt.number for cell in cells for attempt in cell.result.attempts if attempt.n <= rounds]


def _by_remark(run: OpenRun) -> Facet:
    remarks = remarks_on(run.record, run.result.evaluations, most_cited=None)
    return {str(position): _cited(run, f"remark: {each.text}", each.attempts) for position, each in enumerate(remarks)}


def _by_answer(run: OpenRun) -> Facet:
    answers = (run.result.analysis or Analysed("", [], [])).answers
    return {str(position): _cited(run, "cited by the analysis", each.attempts) for position, each in enumerate(answers)}


def _cited(run: OpenRun, label: str, attempts: list[str]) -> Subset:
    numbers = (name.removeprefix(f"{run.result.id}/") for name in attempts)
    return Subset(label, [int(number) for number in numbers if number.isdecimal()])
