"""Narrows a project to what was asked for. Whatever matches nothing is an error."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from fairtrial.authoring.config import EvaluationInfo, Experiment
from fairtrial.authoring.declaring import Evaluation
from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.languages import without_suffix
from fairtrial.frontends.base import explained
from fairtrial.planning.plan import Cell, Planned
from fairtrial.records.format import EXACTLY, StoredComparison


def nearest(word: str, names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    more = ", …" if len(names) > 5 else ""
    return did_you_mean(word, names) or (f" There are: {', '.join(map(repr, names[:5]))}{more}." if names else "")


def with_tags(evaluations: list[Planned], wanted: Sequence[str], known: Iterable[str]) -> list[Planned]:
    known = list(dict.fromkeys(known))
    for tag in wanted:
        name = tag.removeprefix("!")
        if name not in known:
            raise UsageError(f"No evaluation has the tag {name!r}.{nearest(name, known)}")
        evaluations = [each for each in evaluations if (name in each.tags) != tag.startswith("!")]
    return evaluations


def split_filters(evaluations: list[Planned], filters: Sequence[str], root: Path) -> tuple[list[str], list[str]]:
    """The filters that name files, and the rest."""
    files = {each.evaluation.file for each in evaluations}
    paths, others = [], []
    for text in filters:
        spelled = os.path.relpath(text, root) if os.path.isabs(text) else text.removeprefix("./")
        if any(spelled in file for file in files):
            paths.append(spelled)
        else:
            others.append(text)
    return paths, others


def is_named(evaluation: Evaluation, text: str) -> bool:
    title = " › ".join([evaluation.file, *evaluation.groups, evaluation.name])
    return text in title or text in evaluation.id or text == evaluation.id + EXACTLY


def has_prefix(evaluation: Evaluation, text: str) -> bool:
    return evaluation.id.startswith(text) or text == evaluation.id + EXACTLY


def _names_cell(cell: Cell, text: str) -> bool:
    return text in cell.key or text == cell.evaluation.id + EXACTLY + cell.key


def with_names(evaluations: list[Planned], filters: Sequence[str], everything: list[Planned]) -> list[Planned]:
    """Keeps the evaluations that a filter names, and the cells that one names."""
    cells = [cell for each in everything for cell in each.cells]
    for text in filters:
        is_evaluation = any(is_named(each.evaluation, text) for each in everything)
        if not is_evaluation and not any(_names_cell(cell, text) for cell in cells):
            names = [name for each in everything for name in (each.evaluation.name, each.evaluation.file)]
            raise UsageError(f"Nothing matches {text!r}.{nearest(text, names + [cell.key for cell in cells])}")
    kept = []
    for planned in evaluations:
        if not filters or any(is_named(planned.evaluation, text) for text in filters):
            kept.append(planned)
            continue
        positions = [n for n, cell in enumerate(planned.cells) if any(_names_cell(cell, text) for text in filters)]
        if positions:
            kept.append(only_cells(planned, positions))
    return kept


def only_cells(planned: Planned, positions: list[int]) -> Planned:
    comparisons, dropped = [], []
    unchecked = list(planned.unchecked_gates)
    for group in planned.comparisons:
        variants = [positions.index(each) for each in group.variants if each in positions]
        if group.control in positions and variants:
            members = zip((group.control, *group.variants), group.arms, strict=True)
            arms = [arm for position, arm in members if position in positions]
            control = positions.index(group.control)
            comparisons.append(replace(group, control=control, variants=variants, arms=arms))
        else:
            dropped.append(group)
            if variants:
                unchecked += group.unchecked("a filter left out the control")
            elif group.control in positions:
                unchecked += group.unchecked("a filter left out every variant")
    cells = uncompared(planned.cells, dropped)
    return replace(
        planned,
        cells=tuple(cells[each] for each in positions),
        comparisons=tuple(comparisons),
        unchecked_gates=tuple(unchecked),
        is_partial=len(positions) < len(cells),
    )


def uncompared(cells: Sequence[Cell], dropped: Iterable[StoredComparison]) -> list[Cell]:
    """What is left of a comparison has nothing to wait for, and its control is still not gated."""
    left = list(cells)
    for group in dropped:
        if group.declared:
            for position in (group.control, *group.variants):
                left[position] = replace(left[position], sequential=False)
            left[group.control] = replace(left[group.control], gate=False)
    return left


def select_experiments(experiments: list[Experiment], selector: str) -> list[Experiment]:
    """An exact id wins. Otherwise a folder, by whole segments, or the start of a file's name."""
    wanted = without_suffix(selector.removeprefix("./"))
    for name in dict.fromkeys([wanted, wanted.removeprefix("experiments/")]):
        folder, _, start = name.rpartition("/")
        exact = [each for each in experiments if each.id == name]
        inside = [each for each in experiments if each.id.startswith(name.rstrip("/") + "/")]
        named = [each for each in experiments if start and each.id.rpartition("/")[2].startswith(start)]
        beside = [each for each in named if each.id.rpartition("/")[0] == folder]
        if found := exact or inside or beside or (named if not folder else []):
            return found
    folders = sorted({each.id.rpartition("/")[0] + "/" if "/" in each.id else each.id for each in experiments})
    listing = "".join(f"\n  {folder}" for folder in folders) or " nothing yet."
    raise UsageError(
        f"No experiment matches {selector!r}. Under experiments/ there is:{listing}\n"
        "See what one would do with: fairtrial exp <path> --dry"
    )


def in_scope(experiment: Experiment, planned: Planned, root: Path) -> bool:
    evaluation, scope = planned.evaluation, experiment.evals
    if not callable(scope):
        return scope is None or evaluation.id.startswith(scope)
    with explained(experiment.file, root):
        return bool(
            scope(
                EvaluationInfo(evaluation.id, evaluation.name, evaluation.file, evaluation.groups, tuple(planned.tags))
            )
        )
