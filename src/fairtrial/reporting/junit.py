"""JUnit XML: one test case for each evaluation, since that is what has a verdict."""

from xml.etree import ElementTree

from fairtrial.core.text import printable
from fairtrial.reporting import words
from fairtrial.reporting.blocks import detail_lines
from fairtrial.reporting.styles import rendered
from fairtrial.results.shapes import EvaluationResult, Results, RunResult

_ELEMENTS = {"fail": "failure", "infra error": "error", "cancelled": "skipped", "skipped": "skipped", "todo": "skipped"}


def junit(results: Results) -> bytes:
    root = ElementTree.Element("testsuites", name="fairtrial")
    for run in results.runs:
        suite = _add(root, "testsuite", name=run.suite or run.id, timestamp=run.created, time=f"{run.seconds:.3f}")
        for evaluation in run.evaluations:
            _add_case(suite, evaluation)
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


def _add_case(suite: ElementTree.Element, evaluation: EvaluationResult) -> None:
    case = _add(
        suite,
        "testcase",
        classname=" › ".join([evaluation.file, *evaluation.groups]),
        name=evaluation.name,
        file=evaluation.file,
        line=str(evaluation.line),
        time=f"{sum(cell.seconds for cell in evaluation.cells):.3f}",
    )
    details = "\n".join(map(rendered, detail_lines(evaluation, verbose=False)))
    if tag := _ELEMENTS.get(evaluation.outcome):
        cells = (cell for cell in evaluation.cells if cell.outcome == evaluation.outcome)
        attempt = next((each for cell in cells for each in cell.attempts if each.outcome == evaluation.outcome), None)
        message = words.reason_of(attempt) if attempt else evaluation.outcome
        _add(case, tag, message=message, type=evaluation.outcome).text = details
    elif details:
        _add(case, "system-out").text = details


def _add(parent: ElementTree.Element, tag: str, **attributes: str) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})
