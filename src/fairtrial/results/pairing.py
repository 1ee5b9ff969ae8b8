"""Which cell of a head stands for which of its base, and which of their attempts are compared."""

from collections.abc import Sequence
from typing import NamedTuple

from fairtrial.records.format import Attempt
from fairtrial.results.comparisons import Arm, Pair
from fairtrial.results.gates import was_not_needed
from fairtrial.results.shapes import CellResult, EvaluationResult


class Match(NamedTuple):
    """One evaluation, with the cells of each side that stand for it. A side that lacks it has none."""

    evaluation: EvaluationResult
    base: Sequence[CellResult]
    head: Sequence[CellResult]
    suite: str | None


class Paired(NamedTuple):
    match: Match
    base: CellResult
    head: CellResult
    pair: Pair
    """On the cases that both have, and without the attempts that they share. No rerun is in it."""
    shared: int

    @property
    def name(self) -> str:
        return self.match.evaluation.id


def paired_cells(match: Match) -> list[Paired]:
    return [_paired(match, old, new) for old, new in _matching_cells(match)]


def _paired(match: Match, old: CellResult, new: CellResult) -> Paired:
    same = set(map(_sample, old.attempts)).intersection(map(_sample, new.attempts))
    cases = {attempt.case for attempt in old.attempts}.intersection(attempt.case for attempt in new.attempts)
    arms = []
    for cell in (old, new):
        own = (each for each in cell.attempts if each.case in cases and _sample(each) not in same)
        arms.append(Arm.of(cell.label, own))
    if same and all(was_not_needed(each) for arm in arms for each in arm.attempts()):
        arms = [Arm(arm.label, {}) for arm in arms]
    return Paired(match, old, new, Pair(*arms), len(same))


def _sample(attempt: Attempt) -> str:
    return attempt.carried_from or attempt.id


def _matching_cells(match: Match) -> list[tuple[CellResult, CellResult]]:
    """By label, or else by what is left of it after the experiment, the agent or the environment changed."""
    old, new, pairs = list(match.base), list(match.head), []
    for part in ("label", "key", "environment", "agent", None):
        olds, news = _by(part, old), _by(part, new)
        found = [(olds[name][0], each[0]) for name, each in news.items() if len(each) == len(olds.get(name, ())) == 1]
        taken = {id(cell) for pair in found for cell in pair}
        old, new = ([cell for cell in side if id(cell) not in taken] for side in (old, new))
        pairs += found
    return pairs


def _by(part: str | None, cells: Sequence[CellResult]) -> dict[str, list[CellResult]]:
    groups: dict[str, list[CellResult]] = {}
    for cell in cells:
        groups.setdefault(getattr(cell, part) if part else "", []).append(cell)
    return groups
