"""The one place where a record becomes a verdict."""

import math

from fairtrial.core.measures import PASS
from fairtrial.core.signals import EXIT_CODES
from fairtrial.core.turns import Usage
from fairtrial.inference import rates
from fairtrial.records.format import Attempt, Gate, StoredCell, StoredEvaluation
from fairtrial.records.record import Record
from fairtrial.results.gates import bars_of, held_to, outcome_of, owed, worst
from fairtrial.results.measures import Measure
from fairtrial.results.omissions import omissions, unchecked_gates
from fairtrial.results.remarks import remarks_on
from fairtrial.results.scores import measures_of, scores_of
from fairtrial.results.shapes import (
    CellResult,
    Counts,
    EvaluationOutcome,
    EvaluationResult,
    GateResult,
    RunResult,
    ScoreResult,
    Status,
)
from fairtrial.results.standings import standings


def verdict_of(record: Record) -> RunResult:
    plan, ended = record.plan, record.ended
    size = plan.size
    of_suite = _measures_of_suite(record) if plan.request.suite else {}
    evaluations = [_evaluation(record, stored, size, of_suite) for stored in plan.evaluations]
    cells = [cell for evaluation in evaluations for cell in evaluation.cells]
    comparisons = []
    if any(stored.comparisons for stored in plan.evaluations):
        from fairtrial.results.suites import add_effects

        comparisons = add_effects(plan.evaluations, evaluations)
    gates = _over_application_suite(cells) if plan.request.suite else []
    for evaluation in evaluations:
        _settle(evaluation)
    errors = _errors(record, evaluations)
    wider = [*(each.gate for each in comparisons), *(each.outcome for each in gates)]
    return RunResult(
        id=plan.id,
        kind=plan.request.kind,
        suite=plan.request.suite,
        created=plan.created,
        status=_status(record, evaluations, wider, errors),
        stopped_by=ended.reason if ended else "unfinished",
        note=ended.note if ended else "",
        counts=sum((cell.counts for cell in cells), Counts()),
        seconds=round(record.seconds, 3),
        usage=record.spent.get("agent", Usage()),
        judge_usage=record.spent.get("judge", Usage()) + record.spent.get("analysis", Usage()),
        errors=errors,
        remarks=remarks_on(record, evaluations),
        analysis=record.analysis,
        comparisons=comparisons,
        evaluations=evaluations,
        selection=plan.request.selection,
        failed_in=plan.request.failed.run if plan.request.failed else None,
        gates=gates,
        scores=_scores_of_suite(cells, of_suite),
        standings=standings(
            [each for each, stored in zip(evaluations, plan.evaluations, strict=True) if stored.is_task]
        ),
        unchecked_gates=unchecked_gates((each.id, each.unchecked_gates) for each in plan.evaluations),
        omissions=omissions(plan.evaluations),
        commit=plan.origin.commit if plan.origin else None,
        branch=plan.origin.branch if plan.origin else None,
        dirty=plan.origin.is_dirty if plan.origin else False,
    )


def _errors(record: Record, evaluations: list[EvaluationResult]) -> list[str]:
    errors = list(record.ended.errors) if record.ended else []
    for evaluation in evaluations:
        for attempt in (attempt for cell in evaluation.cells for attempt in cell.attempts):
            if problem := attempt.cleanup_error:
                at = problem.at or evaluation.at
                errors.append(f"cleanup of {evaluation.name} failed at {at}: {problem.message}")
        for comparison in evaluation.comparisons:
            sides = (comparison.control_counts, comparison.variant_counts)
            if comparison.missing == tuple(side.counted for side in sides) and any(side.passed for side in sides):
                fault = f"is compared on {comparison.on}, and never gives it a finite value"
                errors.append(f"{evaluation.at}: {evaluation.name} {fault}.")
    cells = (cell for evaluation in evaluations for cell in evaluation.cells)
    if record.damaged_lines and any(owed(cell.attempts) for cell in cells):
        lines = ", ".join(map(str, record.damaged_lines[:10]))
        cure = f"To make up what is missing: fairtrial run --resume {record.plan.id}"
        errors.append(f"journal.jsonl is damaged in line {lines}, which is left out. {cure}")
    return list(dict.fromkeys(errors))


def _status(
    record: Record, evaluations: list[EvaluationResult], wider: list[EvaluationOutcome | None], errors: list[str]
) -> Status:
    """`wider` are the outcomes of the gates that span evaluations."""
    reason = record.ended.reason if record.ended else None
    outcomes = {*(evaluation.outcome for evaluation in evaluations), *wider}
    if reason in EXIT_CODES:
        return "cancelled"
    if "fail" in outcomes:
        return "failed"
    if reason in ("budget", None):
        return "stopped"
    # An ungated cell that measured nothing is no success either, unless a suite's gate has allowed for it.
    cells = [cell for evaluation in evaluations for cell in evaluation.cells]
    is_forgiven = bool(record.plan.request.suite) and "pass" in wider
    unmeasured = not is_forgiven and any(not cell.counts.counted for cell in cells)
    return "error" if errors or reason == "error" or "infra error" in outcomes or unmeasured else "passed"


def attempts_of(record: Record, cell: StoredCell) -> list[Attempt]:
    """Every planned attempt. One with no line in the journal never ended."""
    interrupted = record.ended is not None and record.ended.reason in EXIT_CODES
    keys: list[str | None] = list(cell.cases or [None])
    attempts = []
    for position, attempt in enumerate(map(record.attempts.get, range(cell.first, cell.first + cell.size))):
        if attempt is None:
            case, n = divmod(position, cell.runs)
            name = f"{record.plan.id}/{cell.first + position}"
            attempt = Attempt.empty(name, keys[case], n + 1, "cancelled" if interrupted else "skipped")
        attempts.append(attempt)
    return attempts


def _evaluation(
    record: Record, stored: StoredEvaluation, plan_size: int, of_suite: dict[str, Measure]
) -> EvaluationResult:
    controls = {comparison.control for comparison in stored.comparisons if comparison.declared}
    attempts = [attempts_of(record, cell) for cell in stored.cells]
    measures = measures_of([attempt for each in attempts for attempt in each], [cell.gate for cell in stored.cells])
    has_passed = any(attempt.outcome == "pass" for each in attempts for attempt in each)
    for name, measure in of_suite.items():
        # A case that crashed lacks its suite's scores. One that passed without a score needs it only for a gate.
        is_lacking = not measures[name].is_known if name in measures else not has_passed
        if is_lacking:
            measures[name] = measure
    cells = []
    for position, cell in enumerate(stored.cells):
        cells.append(_cell(cell, attempts[position], False if position in controls else cell.gate, measures))
        cells[-1].is_control = position in controls
        if record.plan.request.rerun:
            start = plan_size + cell.first
            cells[-1].reruns = list(filter(None, map(record.attempts.get, range(start, start + cell.size))))
    return EvaluationResult(
        id=stored.id,
        name=stored.name,
        file=stored.file,
        line=stored.line,
        groups=stored.groups,
        tags=stored.tags,
        outcome="todo" if stored.mode == "todo" else "skipped",
        comparisons=[],
        cells=cells,
    )


def _settle(evaluation: EvaluationResult) -> None:
    if not evaluation.cells:
        return
    gates = [each.gate for each in evaluation.comparisons if each.gate]
    evaluation.outcome = worst([*(cell.outcome for cell in evaluation.cells), *gates])
    attempts = (attempt for cell in evaluation.cells for attempt in cell.attempts)
    if evaluation.outcome == "pass" and all(each.outcome == "pass" and not each.has_checked for each in attempts):
        evaluation.outcome = "not gated"


def _measures_of_suite(record: Record) -> dict[str, Measure]:
    cells = (cell for evaluation in record.plan.evaluations for cell in evaluation.cells)
    measures = measures_of([attempt for cell in cells for attempt in attempts_of(record, cell)])
    return {name: measure for name, measure in measures.items() if name != PASS and not measure.is_mixed}


def _scores_of_suite(cells: list[CellResult], measures: dict[str, Measure]) -> dict[str, ScoreResult]:
    """Each over the cases that it applies to."""
    scores: dict[str, ScoreResult] = {}
    for name, measure in measures.items():
        attempts = [attempt for cell in cells if name in cell.scores for attempt in cell.attempts]
        scores |= scores_of(attempts, {name: measure})
    return scores


def _over_application_suite(cells: list[CellResult]) -> list[GateResult]:
    """Each of its cases is an evaluation, and a rate spans them all."""
    if not cells or cells[0].gate in ("all", "any") or cells[0].gate is False:
        return []
    gate, attempts = cells[0].gate, [attempt for cell in cells for attempt in cell.attempts]
    measures = measures_of(attempts, [gate])
    results = [held_to(bar, measures[name], attempts) for name, bar in bars_of(gate).items()]
    outcome = worst(result.outcome for result in results)
    for cell in cells:
        # A case's failure counts only once the suite's gate has failed.
        if (outcome == "pass" and cell.outcome != "pass") or (outcome != "fail" and cell.outcome == "fail"):
            cell.outcome = "not gated"
    return results


def _cell(stored: StoredCell, attempts: list[Attempt], gate: Gate, measures: dict[str, Measure]) -> CellResult:
    counts = Counts.of(attempts)
    gates = [held_to(bar, measures[name], attempts) for name, bar in bars_of(gate).items()]
    cases = []
    if stored.runs > 1 and not stored.sequential:
        by_case = (Counts.of(attempts[start : start + stored.runs]) for start in range(0, len(attempts), stored.runs))
        cases = [(each.passed, each.counted) for each in by_case if each.counted]
    fewest = min((counted for _, counted in cases), default=0)
    ks = sorted(k for k in {1, 2, 3, 5, 10, min(fewest, 100)} if 0 < k <= fewest)
    return CellResult(
        key=stored.key,
        label=stored.label,
        experiment=stored.experiment,
        agent=stored.agent,
        model=stored.model,
        environment=stored.environment,
        sandbox=stored.sandbox,
        gate=gate,
        outcome=outcome_of(gate, attempts, gates),
        counts=counts,
        pass_rate=counts.passed / counts.counted if counts.counted else None,
        interval=rates.wilson(counts.passed, counts.counted) if counts.counted else None,
        pass_at_k={k: rates.pass_at(k, cases) for k in ks},
        pass_hat_k={k: rates.pass_hat(k, cases) for k in ks},
        usage=sum((attempt.usage for attempt in attempts if attempt.usage), Usage()),
        seconds=round(math.fsum(attempt.seconds for attempt in attempts), 3),
        attempts=attempts,
        scores=scores_of(attempts, measures),
        gates=gates,
    )
