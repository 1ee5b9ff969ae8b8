"""Effects within a run: for each evaluation, and one over all those that share a `Compare` or two experiments."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fairtrial.core.text import plural
from fairtrial.records.format import StoredComparison, StoredEvaluation
from fairtrial.results.comparisons import Arm, Pair, compare_pairs, compare_until_decided, hold_to_min_lift, pooled
from fairtrial.results.gates import was_not_needed
from fairtrial.results.leads import measure_between_experiments
from fairtrial.results.looks import rounds_for_gates
from fairtrial.results.outliers import Own, worse_and_better
from fairtrial.results.shapes import Comparison, EvaluationResult, Mover

MOST_MOVERS = 5


class _Task(NamedTuple):
    """One evaluation's control and variants."""

    result: EvaluationResult
    group: StoredComparison
    pairs: list[Pair]
    most: int | None
    fewest: int
    """Both are rounds, under `until_decided`."""


def add_effects(stored: Sequence[StoredEvaluation], results: Sequence[EvaluationResult]) -> list[Comparison]:
    """Gives each evaluation its comparisons, and returns those over several."""
    tasks = [
        _task(plan, result, group) for plan, result in zip(stored, results, strict=True) for group in plan.comparisons
    ]
    on = measure_between_experiments([task.result for task in tasks if not task.group.declared])
    tasks = [task if task.group.declared else task._replace(group=replace(task.group, on=on)) for task in tasks]
    suites: dict[str, list[_Task]] = {}
    for task in tasks:
        if task.group.suite and task.group.declared:
            suites.setdefault(task.group.suite, []).append(task)
    suites = {name: members for name, members in suites.items() if len(members) > 1}
    for task in tasks:
        if not (task.group.suite in suites and task.group.follows_suite):
            found = _compared(task.pairs, task.group, task.most, task.fewest)
            task.result.comparisons += [comparison for comparison, _ in found]
    overall = [comparison for members in suites.values() for comparison in _over_suite(members)]
    return overall + _across_experiments([task for task in tasks if not task.group.declared], on)


def _task(stored: StoredEvaluation, result: EvaluationResult, group: StoredComparison) -> _Task:
    control, *variants = (
        Arm.of(result.cells[position].label, result.cells[position].attempts)
        for position in (group.control, *group.variants)
    )
    planned = stored.cells[group.control]
    pairs = [Pair(control, variant) for variant in variants]
    cells = (stored.cells[position] for position in group.variants)
    fewest = rounds_for_gates((cell.gate, len(cell.cases or [None])) for cell in cells)
    return _Task(result, group, pairs, planned.runs if planned.sequential else None, fewest)


def _compared(
    pairs: Sequence[Pair], group: StoredComparison, most: int | None, fewest: int
) -> list[tuple[Comparison, Pair]]:
    """Each comes with the attempts that it rests on."""
    if most:
        found = compare_until_decided(pairs, group, most, fewest)
    else:
        found = list(zip(compare_pairs(pairs, group.on, group.margin), pairs, strict=True))
    for comparison, pair in found:
        if group.min_lift is not None:
            hold_to_min_lift(comparison, pair, group.min_lift, group.margin)
    return found


def _over_suite(tasks: list[_Task]) -> list[Comparison]:
    group, most = tasks[0].group, tasks[0].most
    control, *variants = group.arms
    by_variant = [[task.pairs[position] for task in tasks] for position in range(len(variants))]
    suite = [pooled(control, variant, pairs) for variant, pairs in zip(variants, by_variant, strict=True)]
    if group.follows_suite:
        found = _compared(suite, group, most, max(task.fewest for task in tasks))
        comparisons = [comparison for comparison, _ in found]
        # The control may have gone on for another variant, and a task's part is in the rounds of the whole.
        rounds = [max(map(len, pair.variant.cases.values())) for _, pair in found]
        # They are picked out by how far they moved, so they are one family.
        pairs = [pair.first(count) for task in tasks for pair, count in zip(task.pairs, rounds, strict=True)]
        each = iter(compare_pairs(pairs, group.on, group.margin))
        for task in tasks:
            task.result.comparisons += [next(each) for _ in task.pairs]
    elif longest := max(task.most or 0 for task in tasks):
        comparisons = _on_common_rounds(suite, group, longest)
    else:
        comparisons = compare_pairs(suite, group.on, group.margin)
    for position, comparison in enumerate(comparisons):
        own = [_own_comparison(task, task.pairs[position]) for task in tasks]
        _add_movers(comparison, tasks, own)
    return comparisons


def _on_common_rounds(suite: Sequence[Pair], group: StoredComparison, most: int) -> list[Comparison]:
    """An evaluation that stops by its own results stops when it is lucky. So the first to stop ends the test."""
    lengths = [
        [sum(not was_not_needed(each) for each in tries) for tries in pair.variant.cases.values()] for pair in suite
    ]
    common = [pair.first(min(each)) for pair, each in zip(suite, lengths, strict=True)]
    # Something else has decided when to stop, so it rests on every round that it is given.
    comparisons = [comparison for comparison, _ in compare_until_decided(common, group, most, fewest=most)]
    for comparison, each in zip(comparisons, lengths, strict=True):
        if min(each) < max(each):
            cut = f"it rests on the {plural(min(each), 'round')} that every evaluation ran"
            comparison.note = "; ".join(filter(None, [comparison.note, cut]))
    return comparisons


def _own_comparison(task: _Task, pair: Pair) -> Comparison:
    labels = (pair.control.label, pair.variant.label)
    return next(each for each in task.result.comparisons if (each.control, each.variant) == labels)


def _add_movers(comparison: Comparison, tasks: Sequence[_Task], own: Sequence[Comparison]) -> None:
    movers = []
    for task, each in zip(tasks, own, strict=True):
        each.is_in_suite = True
        if each.lift and each.means:
            movers.append(Mover(task.result.id, task.result.name, each.lift, *each.means, each.effect, each.missing))
    comparison.evaluations = list(dict.fromkeys(task.result.id for task in tasks))
    comparison.movers = _moved_most(movers)
    by_task = [Own(task.result.id, each) for task, each in zip(tasks, own, strict=True)]
    comparison.worse_in, comparison.better_in = worse_and_better(by_task, is_corrected=tasks[0].group.follows_suite)


def _moved_most(movers: list[Mover]) -> list[Mover]:
    """The largest move each way always has a place, so that many rises cannot hide a fall."""
    ranked = sorted(movers, key=lambda mover: -abs(mover.lift))
    shown = ranked[:MOST_MOVERS]
    if len({mover.lift > 0 for mover in shown}) == 1:
        shown[-1] = next((mover for mover in ranked if mover.lift * shown[0].lift < 0), shown[-1])
    return shown


def _across_experiments(tasks: list[_Task], on: str) -> list[Comparison]:
    shared: dict[tuple[str, str], list[tuple[_Task, Pair]]] = {}
    for task in tasks:
        cells = task.result.cells
        for position, pair in zip(task.group.variants, task.pairs, strict=True):
            names = (str(cells[task.group.control].experiment), str(cells[position].experiment))
            shared.setdefault(names, []).append((task, pair))
    if all(len(members) == 1 for members in shared.values()):
        return []
    comparisons = compare_pairs(
        [pooled(*names, [pair for _, pair in members]) for names, members in shared.items()], on
    )
    for comparison, members in zip(comparisons, shared.values(), strict=True):
        _add_movers(comparison, [task for task, _ in members], [_own_comparison(*member) for member in members])
    return comparisons
