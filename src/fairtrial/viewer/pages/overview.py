"""A run's first screen. It needs no attempt, so the index can give it however large the run is."""

from collections import Counter

from fairtrial.core.text import one_line, plural
from fairtrial.core.turns import Data
from fairtrial.reporting import words
from fairtrial.results.briefs import CellFacts
from fairtrial.results.gates import WORST_FIRST
from fairtrial.results.shapes import CellResult, EvaluationResult, RunResult
from fairtrial.viewer.effects import Effect, effect_of
from fairtrial.viewer.figures import Estimate, Tally, Title, score_estimate, tally_from, title_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.query import Paging, Query
from fairtrial.viewer.verdict_words import verdict_word

MOST_NOTES = 200
EVALUATIONS = 30


class CellSummary(Data):
    label: str
    label_text: str
    outcome: str
    tally: Tally
    scores: dict[str, Estimate]
    gates: list[str]
    adopted: int
    regraded: int
    second_tries: str


class EvaluationSummary(Data):
    title: Title
    tags: list[str]
    outcome: str
    cells: list[CellSummary]


class ScopedEffect(Data):
    """An effect over a suite, or one evaluation's."""

    scope: str
    title: Title | None
    key: str
    effect: Effect


class Note(Data):
    word: str
    text: str
    detail: str
    filter: dict[str, str] | None
    """It finds the attempts that the note is about."""


class Overview(Data):
    ending: str
    outcomes: list[tuple[str, int]]
    effects: list[ScopedEffect]
    over_all: list[Note]
    """Standings, scores and gates that span evaluations."""
    problems: list[Note]
    remarks: list[Note]
    paging: Paging
    evaluations: list[EvaluationSummary]


def overview(library: Library, query: Query) -> Overview:
    run = library.find(query["run"])
    verdict, is_live = library.verdict(run), library.is_live(run)
    result = verdict.result
    urgency = {outcome: position for position, outcome in enumerate([*WORST_FIRST, "todo"])}
    ordered = sorted(result.evaluations, key=lambda each: urgency[each.outcome if each.cells else "todo"])
    evaluations, paging = query.page_of(ordered, EVALUATIONS)
    effects = [
        ScopedEffect(words.scope_text(comparison), None, str(position), effect_of(comparison))
        for position, comparison in enumerate(result.comparisons)
    ]
    for evaluation in evaluations:
        for position, comparison in enumerate(evaluation.comparisons):
            if not comparison.is_left_to_its_suite:
                effects.append(
                    ScopedEffect("", title_of(evaluation), f"{position} of {evaluation.id}", effect_of(comparison))
                )
    return Overview(
        ending="" if is_live else _ending(result),
        outcomes=list(Counter(verdict_word(evaluation, is_live) for evaluation in ordered).items()),
        effects=effects,
        over_all=_over_all(result),
        problems=_first(_problems(result)),
        remarks=_first(_remarks(result)),
        paging=paging,
        evaluations=[_evaluation(each, verdict.facts[each.id], is_live) for each in evaluations],
    )


def _ending(result: RunResult) -> str:
    text = one_line(words.stop_text(result), 2000)
    if result.stopped_by == "unfinished":
        text = "This run did not finish, and no process is working on it."
    return f"{text} {words.resume_text(result)}".strip()


def _evaluation(evaluation: EvaluationResult, facts: dict[str, CellFacts], is_live: bool) -> EvaluationSummary:
    cells = [_cell(cell, facts[cell.label], is_live) for cell in evaluation.cells]
    outcome = verdict_word(evaluation, is_live)
    return EvaluationSummary(title_of(evaluation), list(map(one_line, evaluation.tags)), outcome, cells)


def _cell(cell: CellResult, facts: CellFacts, is_live: bool) -> CellSummary:
    return CellSummary(
        label=cell.label,
        label_text=one_line(cell.label, 500),
        outcome=verdict_word(cell, is_live),
        tally=tally_from(cell.counts, facts.waiting if is_live else 0),
        scores={one_line(name): score_estimate(score) for name, score in cell.scores.items()},
        gates=_gates(cell),
        adopted=facts.adopted,
        regraded=facts.regraded,
        second_tries=words.counts_text(facts.reruns) if facts.reruns else "",
    )


def _gates(cell: CellResult) -> list[str]:
    if cell.is_control:
        return ["a control, which has no gate"]
    if cell.gate is False:
        return ["no gate"]
    if cell.outcome == "not gated":
        return ["the gate is over the whole suite"]
    if cell.gate in ("all", "any"):
        bar = "every attempt passes" if cell.gate == "all" else "each case passes at least once"
        return [f"gate that {bar}: {words.GATE_STATES.get(cell.outcome, 'still open')}"]
    return [one_line(words.gate_text(gate), 500) for gate in cell.gates]


def _over_all(result: RunResult) -> list[Note]:
    notes = [
        Note("tasks", words.standing_text(each, "95% interval"), "", {"cell": each.label}) for each in result.standings
    ]
    for name, score in result.scores.items():
        estimate = score_estimate(score)
        notes.append(Note("score", f"{one_line(name)}: {estimate.text}", estimate.note, {"sort": f"score:{name}"}))
    return notes + [Note(gate.outcome, f"Over the suite, {words.gate_text(gate)}", "", {}) for gate in result.gates]


def _problems(result: RunResult) -> list[Note]:
    texts = [("run error", error) for error in result.errors]
    texts += [("not checked", words.unchecked_text(gate)) for gate in result.unchecked_gates]
    texts += [("not compared", words.omission_text(omission)) for omission in result.omissions]
    if result.analysis and result.analysis.error:
        texts.append(("analysis failed", result.analysis.error))
    return [Note(word, one_line(text, 2000), "", None) for word, text in texts]


def _remarks(result: RunResult) -> list[Note]:
    notes = []
    for position, answer in enumerate(result.analysis.answers if result.analysis else ()):
        about = {"answer": str(position)} if answer.attempts else {"evaluation": answer.evaluation}
        notes.append(Note("analysis", one_line(answer.answer, 4000), one_line(answer.evaluation, 500), about))
    for position, remark in enumerate(result.remarks):
        about = {"remark": str(position)} if remark.attempts else {"evaluation": remark.evaluation}
        detail = " · ".join(filter(None, [remark.at, remark.fix]))
        notes.append(
            Note(remark.level, one_line(f"{remark.evaluation}: {remark.text}", 2000), one_line(detail, 1000), about)
        )
    return notes


def _first(notes: list[Note]) -> list[Note]:
    if len(notes) <= MOST_NOTES:
        return notes
    rest = f"And {plural(len(notes) - MOST_NOTES, 'other')}, which `fairtrial show -v` prints."
    return [*notes[:MOST_NOTES], Note("more", rest, "", None)]
