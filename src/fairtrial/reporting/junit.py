"""JUnit XML: one test for each case of an evaluation, and one for each verdict that is no single case's."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree import ElementTree

from fairtrial.core.measures import PASS
from fairtrial.core.text import printable
from fairtrial.records.format import Attempt
from fairtrial.reporting import words
from fairtrial.reporting.blocks import attempt_lines, comparison_lines, detail_lines
from fairtrial.reporting.styles import rendered
from fairtrial.results.gates import worst
from fairtrial.results.measures import Measure
from fairtrial.results.scores import measures_of, scores_of
from fairtrial.results.shapes import (
    CellResult,
    Counts,
    EvaluationOutcome,
    EvaluationResult,
    Results,
    RunResult,
    ScoreResult,
)

Tries = Sequence[tuple[CellResult, list[Attempt]]]
"""One case's attempts, by cell."""
_ELEMENTS = {"fail": "failure", "infra error": "error", "cancelled": "skipped", "skipped": "skipped", "todo": "skipped"}


def junit(results: Results) -> bytes:
    root = ElementTree.Element("testsuites", name="fairtrial")
    for run in results.runs:
        suite = _add(root, "testsuite", name=run.suite or run.id, timestamp=run.created, time=f"{run.seconds:.3f}")
        for evaluation in run.evaluations:
            _add_evaluation(suite, evaluation)
        for comparison in run.comparisons:
            test = _add(suite, "testcase", classname="fairtrial", name=words.arms_text(comparison))
            details = "\n".join(map(rendered, comparison_lines(comparison, verbose=False)))
            _conclude(test, comparison.gate or "not gated", "; ".join(words.comparison_notes(comparison)), details)
        for gate in run.unchecked_gates:
            name = f"min_lift of {', '.join(gate.variants)} against {gate.control}"
            test = _add(suite, "testcase", classname="fairtrial", name=name)
            _add(test, "skipped", message=words.unchecked_text(gate), type="not checked")
        for message in _run_errors(run):
            _add(_add(suite, "testcase", classname="fairtrial", name="run"), "error", message=message, type=run.status)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped",) * 2):
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _run_errors(run: RunResult) -> list[str]:
    """A run that exits with an error must not read as green."""
    explained = run.errors or any(each.outcome == "infra error" for each in run.evaluations)
    if run.status in ("cancelled", "stopped") or (run.status == "error" and not explained):
        return [*run.errors, words.stop_text(run) or "A cell has no counted attempt."]
    return run.errors


def _add_evaluation(suite: ElementTree.Element, evaluation: EvaluationResult) -> None:
    by_case: dict[str | None, list[tuple[CellResult, list[Attempt]]]] = {}
    for cell in evaluation.cells:
        for case, attempts in groupby(cell.attempts, lambda attempt: attempt.case):
            # An application's case is its evaluation.
            by_case.setdefault(None if case == evaluation.name else case, []).append((cell, list(attempts)))
    details = "\n".join(map(rendered, detail_lines(evaluation, verbose=False)))
    is_told = False
    if by_case and None not in by_case:
        measures = measures_of([attempt for cell in evaluation.cells for attempt in cell.attempts])
        for position, (case, tries) in enumerate(by_case.items()):
            outcome = _add_case(suite, evaluation, str(case), tries, measures, summary="" if position else details)
            is_told |= outcome == evaluation.outcome
        if is_told or evaluation.outcome not in _ELEMENTS:
            return
    test = _test(suite, evaluation, evaluation.name, 0 if None not in by_case else _seconds(by_case[None]))
    _add_properties(test, [(cell, cell.scores) for cell in evaluation.cells])
    _conclude(test, evaluation.outcome, _reason(evaluation), details)


def _add_case(
    suite: ElementTree.Element,
    evaluation: EvaluationResult,
    case: str,
    tries: Tries,
    measures: dict[str, Measure],
    summary: str,
) -> EvaluationOutcome:
    """A gate that held has forgiven its failures, so a case is red only in a cell that is."""
    test = _test(suite, evaluation, f"{evaluation.name} › {case}", _seconds(tries))
    _add_properties(test, [(cell, scores_of(attempts, measures)) for cell, attempts in tries])
    outcome: EvaluationOutcome = "pass"
    reason, lines = "", []
    for cell, attempts in tries:
        lines.append(printable(f"{cell.label}: {words.counts_text(Counts.of(attempts))}"))
        is_forgiven = cell.gate == "any" and any(attempt.outcome == "pass" for attempt in attempts)
        is_by_score = isinstance(cell.gate, dict) and not any(g.on == PASS and g.outcome == "fail" for g in cell.gates)
        culprit = next((attempt for attempt in attempts if attempt.outcome == cell.outcome != "pass"), None)
        if culprit and not is_forgiven and not (is_by_score and cell.outcome == "fail"):
            lines += map(rendered, attempt_lines(culprit, verbose=False))
            if worst([outcome, cell.outcome]) != outcome:
                outcome, reason = cell.outcome, words.reason_of(culprit)
    _conclude(test, outcome, reason, "\n".join([*lines, *filter(None, [summary and f"\nAll cases:\n{summary}"])]))
    return outcome


def _reason(evaluation: EvaluationResult) -> str:
    for cell in (cell for cell in evaluation.cells if cell.outcome == evaluation.outcome):
        for gate in cell.gates:
            if gate.on != PASS and gate.outcome == evaluation.outcome:
                return words.gate_text(gate)
        for attempt in cell.attempts:
            if attempt.outcome == evaluation.outcome:
                return words.reason_of(attempt)
    return evaluation.outcome


def _seconds(tries: Tries) -> float:
    return sum(attempt.seconds for _, attempts in tries for attempt in attempts)


def _test(suite: ElementTree.Element, evaluation: EvaluationResult, name: str, seconds: float) -> ElementTree.Element:
    classname = " › ".join([evaluation.file, *evaluation.groups])
    place = {"file": evaluation.file, "line": str(evaluation.line)}
    return _add(suite, "testcase", classname=classname, name=name, **place, time=f"{seconds:.3f}")


def _add_properties(test: ElementTree.Element, cells: Sequence[tuple[CellResult, dict[str, ScoreResult]]]) -> None:
    if not any(scores for _, scores in cells):
        return
    properties = _add(test, "properties")
    for cell, scores in cells:
        for name, score in scores.items():
            label = name if len(cells) == 1 else f"{name} ({cell.label})"
            _add(properties, "property", name=label, value="missing" if score.mean is None else repr(score.mean))
            if score.missing:
                _add(properties, "property", name=f"{label} missing", value=str(score.missing))


def _conclude(test: ElementTree.Element, outcome: EvaluationOutcome, reason: str, details: str) -> None:
    if tag := _ELEMENTS.get(outcome):
        _add(test, tag, message=reason, type=outcome).text = details
    elif details:
        _add(test, "system-out").text = details


def _add(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})
