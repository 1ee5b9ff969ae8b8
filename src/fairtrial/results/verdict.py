"""The one place where a record becomes a verdict."""

import math
from collections.abc import Iterable, Sequence

from fairtrial.core.signals import EXIT_CODES
from fairtrial.core.turns import Usage
from fairtrial.records.format import Attempt, Gate, StoredCell, StoredComparison, StoredEvaluation
from fairtrial.records.record import Record
from fairtrial.results import rates
from fairtrial.results.comparisons import Arm, compare_pairs, compare_until_decided, could_reach, pooled, was_not_needed
from fairtrial.results.remarks import remarks_on
from fairtrial.results.shapes import (
    CellResult,
    Comparison,
    Counts,
    EvaluationOutcome,
    EvaluationResult,
    RunResult,
    Status,
)

_WORST_FIRST: list[EvaluationOutcome] = ["fail", "cancelled", "infra error", "skipped", "pass", "not gated"]


def verdict_of(record: Record) -> RunResult:
    plan, ended = record.plan, record.ended
    evaluations = [_evaluation(record, stored) for stored in plan.evaluations]
    cells = [cell for evaluation in evaluations for cell in evaluation.cells]
    errors = list(ended.errors) if ended else []
    for evaluation in evaluations:
        for attempt in (attempt for cell in evaluation.cells for attempt in cell.attempts):
            if problem := attempt.cleanup_error:
                errors.append(
                    f"cleanup of {evaluation.name} failed at {problem.at or evaluation.at}: {problem.message}"
                )
    if record.damaged_lines and any(_owed(cell.attempts) for cell in cells):
        lines = ", ".join(map(str, record.damaged_lines[:10]))
        cure = f"To make up what is missing: fairtrial run --resume {plan.id}"
        errors.append(f"journal.jsonl is damaged in line {lines}, which is left out. {cure}")
    return RunResult(
        plan.id,
        plan.request.kind,
        plan.request.suite,
        plan.created,
        _status(record, evaluations, errors),
        ended.reason if ended else "unfinished",
        ended.note if ended else "",
        sum((cell.counts for cell in cells), Counts()),
        round(record.seconds, 3),
        record.spent.get("agent", Usage()),
        record.spent.get("judge", Usage()) + record.spent.get("analysis", Usage()),
        list(dict.fromkeys(errors)),
        remarks_on(record, evaluations),
        record.analysis,
        _across_experiments(plan.evaluations, evaluations),
        evaluations,
        selection=plan.request.selection,
        failed_in=plan.request.failed.run if plan.request.failed else None,
    )


def _status(record: Record, evaluations: list[EvaluationResult], errors: list[str]) -> Status:
    reason = record.ended.reason if record.ended else None
    outcomes = {evaluation.outcome for evaluation in evaluations}
    if reason in EXIT_CODES:
        return "cancelled"
    if "fail" in outcomes:
        return "failed"
    if reason in ("budget", None):
        return "stopped"
    # An ungated cell that measured nothing is no success either.
    unmeasured = any(not cell.counts.counted for evaluation in evaluations for cell in evaluation.cells)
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


def _evaluation(record: Record, stored: StoredEvaluation) -> EvaluationResult:
    controls = {comparison.control for comparison in stored.comparisons if comparison.declared}
    cells = [
        _cell(cell, attempts_of(record, cell), False if position in controls else cell.gate)
        for position, cell in enumerate(stored.cells)
    ]
    if record.plan.request.rerun:
        for cell, result in zip(stored.cells, cells, strict=True):
            start = record.plan.size + cell.first
            result.reruns = list(filter(None, map(record.attempts.get, range(start, start + cell.size))))
    comparisons = [each for group in stored.comparisons for each in _compare(stored, group, cells)]
    outcome: EvaluationOutcome = "todo" if stored.mode == "todo" else "skipped"
    if cells:
        gates = [cell.outcome for cell in cells] + [each.gate for each in comparisons if each.gate]
        outcome = min(gates, key=_WORST_FIRST.index)
        attempts = [attempt for cell in cells for attempt in cell.attempts]
        if outcome == "pass" and all(attempt.outcome == "pass" and not attempt.assertions for attempt in attempts):
            outcome = "not gated"
    return EvaluationResult(
        stored.id, stored.name, stored.file, stored.line, stored.groups, stored.tags, outcome, comparisons, cells
    )


def _holds(gate: Gate, passed: int, total: int) -> bool:
    if gate == "all":
        return passed == total
    return passed > 0 if gate == "any" else passed >= float(gate) * total - 1e-9


def _why_open(owed: Iterable[Attempt]) -> EvaluationOutcome:
    return min((attempt.outcome for attempt in owed), key=_WORST_FIRST.index)


def _owed(attempts: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if not attempt.counted and not was_not_needed(attempt)]


def _cell(stored: StoredCell, attempts: list[Attempt], gate: Gate) -> CellResult:
    counts, owed = Counts.of(attempts), _owed(attempts)
    total = counts.counted + len(owed)
    outcome: EvaluationOutcome
    if gate is False:
        outcome = "not gated"
    elif counts.counted and _holds(gate, counts.passed, total):
        outcome = "pass"
    elif not _holds(gate, counts.passed + len(owed), total):
        outcome = "fail"
    else:
        outcome = _why_open(owed)
    cases = []
    if stored.runs > 1 and not stored.sequential:
        by_case = (Counts.of(attempts[start : start + stored.runs]) for start in range(0, len(attempts), stored.runs))
        cases = [(each.passed, each.counted) for each in by_case if each.counted]
    fewest = min((counted for _, counted in cases), default=0)
    ks = sorted(k for k in {1, 2, 3, 5, 10, min(fewest, 100)} if 0 < k <= fewest)
    return CellResult(
        stored.key,
        stored.label,
        stored.experiment,
        stored.agent,
        stored.model,
        stored.environment,
        stored.sandbox,
        gate,
        outcome,
        counts,
        counts.passed / counts.counted if counts.counted else None,
        rates.wilson(counts.passed, counts.counted) if counts.counted else None,
        {k: rates.pass_at(k, cases) for k in ks},
        {k: rates.pass_hat(k, cases) for k in ks},
        sum((attempt.usage for attempt in attempts if attempt.usage), Usage()),
        round(math.fsum(attempt.seconds for attempt in attempts), 3),
        attempts,
    )


def _arm(cell: CellResult) -> Arm:
    return Arm.of(cell.label, cell.attempts)


def _compare(stored: StoredEvaluation, group: StoredComparison, cells: Sequence[CellResult]) -> list[Comparison]:
    control, variants = _arm(cells[group.control]), [_arm(cells[position]) for position in group.variants]
    planned = stored.cells[group.control]
    if planned.sequential:
        comparisons = compare_until_decided(control, variants, planned.runs)
    else:
        comparisons = compare_pairs([(control, variant) for variant in variants])
    for comparison, variant, position in zip(comparisons, variants, group.variants, strict=True):
        if (min_lift := group.min_lift) is not None:
            surely, possibly = could_reach(control, variant, min_lift)
            # A lift above zero must be shown, and not merely seen.
            shown = comparison.effect == "helped" or (min_lift <= 0 and comparison.effect != "made it worse")
            owed = _owed(cells[group.control].attempts + cells[position].attempts)
            settled = not owed or not possibly or comparison.effect == "made it worse"
            comparison.min_lift = min_lift
            comparison.gate = "pass" if surely and shown else "fail" if settled else _why_open(owed)
    return comparisons


def _across_experiments(stored: list[StoredEvaluation], results: list[EvaluationResult]) -> list[Comparison]:
    shared: dict[tuple[str, str], list[tuple[Arm, Arm]]] = {}
    for evaluation, result in zip(stored, results, strict=True):
        for group in (group for group in evaluation.comparisons if not group.declared):
            control = result.cells[group.control]
            for variant in (result.cells[position] for position in group.variants):
                names = (str(control.experiment), str(variant.experiment))
                shared.setdefault(names, []).append((_arm(control), _arm(variant)))
    if all(len(pairs) == 1 for pairs in shared.values()):
        return []
    return compare_pairs(
        [
            (pooled(control, [pair[0] for pair in pairs]), pooled(variant, [pair[1] for pair in pairs]))
            for (control, variant), pairs in shared.items()
        ]
    )
