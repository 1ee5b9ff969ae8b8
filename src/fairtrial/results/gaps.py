"""What is lacking to say that nothing got worse between a base and a head."""

from collections.abc import Iterator, Sequence

from fairtrial.core.text import plural
from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.results.allowances import how_to_allow, is_allowed
from fairtrial.results.comparisons import Arm, Pair, never_gives
from fairtrial.results.gates import owed
from fairtrial.results.measures import score_names
from fairtrial.results.pairing import Match, Paired
from fairtrial.results.shapes import UNDECIDED, CellResult, Comparison, RunResult

MOST_UNCOUNTED = 0.1
"""The share of a cell's attempts that the head may lack, or of an application suite's."""
SUSPECT = 0.2
"""The p of a fall that calls for the attempts which an early stop or a small run has saved."""


class Gaps:
    def __init__(self, may_be_missing: Sequence[str] | None) -> None:
        """None when the user has picked the two runs. What only one of them has is then just listed."""
        self._may_be_missing = may_be_missing
        self.found: list[str] = []
        self.only_in_base: list[str] = []
        self.only_in_head: list[str] = []

    def check_run(self, head: RunResult) -> None:
        if head.stopped_by != "finished":
            why = {"unfinished": "it was killed, or is still running", "budget": "its budget ran out"}
            reason = why.get(head.stopped_by, f"it was stopped by {head.stopped_by.replace('error', 'an error')}")
            self.found.append(f"The run {head.id} did not finish: {reason}.")
        if head.errors:
            self.found.append(f"The run {head.id} has {plural(len(head.errors), 'run error')}: {head.errors[0]}")

    def check_match(self, match: Match, paired: Sequence[Paired]) -> None:
        """Whether the head may lack a whole evaluation is for the caller to say."""
        name, compared = match.evaluation.id, {id(cell) for each in paired for cell in (each.base, each.head)}
        olds, news = ([cell for cell in side if id(cell) not in compared] for side in (match.base, match.head))
        for each in paired:
            self._check_pair(each)
        for old in olds:
            self.only_in_base.append(f"{name} ({old.label})")
            if match.head:
                self._note_dropped(f"the cell {name} ({old.label})", match, old)
        self.only_in_head += [f"{name} ({cell.label})" for cell in news]
        if olds and news:
            self._note(f"The cells of {name} changed, and it is not clear which follows which.", match, olds[0])
        if not match.suite:
            for cell in match.head:
                self.found += _uncounted_in_head(f"{name} ({cell.label})", [cell])
            for each in paired:
                if _has_nothing_counted([each.base]):
                    self._note(f"{name} ({each.base.label}) has no counted attempt in the base.", match, each.base)

    def check_suite(self, matches: Sequence[Match]) -> None:
        """Each of its cases is an evaluation, often with one attempt, so they are counted together."""
        name = f"The suite {matches[0].suite}"
        self.found += _uncounted_in_head(name, [cell for match in matches for cell in match.head])
        in_base = [cell for match in matches if match.head for cell in match.base]
        if _has_nothing_counted(in_base):
            self._note(f"{name} has no counted attempt in the base.", matches[0], in_base[0])

    def _check_pair(self, paired: Paired) -> None:
        match, base, head, pair, shared = paired
        where = f"{paired.name} ({head.label})"
        for lost in _cases_of_one_side(paired.name, base, head) + _scores_of_one_side(paired.name, pair, pair.control):
            self.only_in_base.append(lost)
            self._note_dropped(lost, match, base)
        self.only_in_head += _cases_of_one_side(paired.name, head, base)
        self.only_in_head += _scores_of_one_side(paired.name, pair, pair.variant)
        if not shared and not pair.variant.cases:
            self._note(f"{where} has no case in common with the base, so it was not compared.", match, base)
        for name in score_names(attempt for arm in pair for attempt in arm.attempts()):
            measure = pair.measure(name)
            if measure.is_mixed:
                gap = f"In {where}, the two sides disagree on whether a higher or a lower {name} is better."
                self._note(gap, match, base)
            elif not measure.has_floor and not never_gives(pair.variant, name):
                if missing := measure.missing(pair.variant.attempts()):
                    lack = f"{where} lacks the score {name} in {plural(missing, 'attempt')}"
                    self.found.append(f"{lack}, which could hide a regression.")

    def _note_dropped(self, lost: str, match: Match, base: CellResult) -> None:
        """To stop running what would fail must not be a way to pass."""
        if self._may_be_missing is not None:
            self._note(f"The head lacks {lost}, which the base has.", match, base)

    def _note(self, gap: str, match: Match, base: CellResult) -> None:
        """One that a pull request may have made on purpose."""
        name = match.evaluation.id
        if self._may_be_missing is None:
            self.found.append(gap)
        elif not is_allowed(self._may_be_missing, match.suite, base.experiment, name):
            self.found.append(f"{gap} {how_to_allow(name)}")

    def check_anything_compared(self, paired: Sequence[Paired]) -> None:
        is_compared = any(each.shared or each.pair.variant.cases for each in paired)
        if not is_compared and "*" not in (self._may_be_missing or ()):
            self.found.append("The base and the head have no case in common, so nothing was compared.")

    def check_scores(self, where: str, comparison: Comparison) -> None:
        """No effect is called in favour of a side that lacks a score with no floor. That must not clear the head."""
        for score in comparison.scores:
            if score.effect == UNDECIDED and score.missing[0] and score.interval and _looks_worse(score):
                if not score.interval[0] <= 0 <= score.interval[1]:
                    lack = f"the base lacks it in {plural(score.missing[0], 'attempt')}"
                    self.found.append(f"The score {score.on} looks much worse {where}, though {lack}.")

    def check_size(self, overall: Comparison, stopped_early: bool) -> None:
        """A small run must not take the place of one that could have shown a regression."""
        base, head = overall.control_counts.counted, overall.variant_counts.counted
        falls = [each.p for each in (overall, *overall.scores) if _looks_worse(each)]
        is_a_gate = self._may_be_missing is not None
        is_suspect = any(p is not None and p <= SUSPECT for p in falls)
        if falls and 0 < min(base, head) < FEWEST_TO_COMPARE and (is_a_gate or max(base, head) >= FEWEST_TO_COMPARE):
            size = f"the {'base' if base < head else 'head'} has {plural(min(base, head), 'attempt')}"
            self.found.append(f"The head looks worse, and {size}, too few for any test. Give both sides more --runs.")
        elif stopped_early and is_suspect:
            self.found.append("The head looks worse, and until_decided left too few attempts to tell.")
        elif is_a_gate and is_suspect and 2 * min(base, head) <= max(base, head):
            size = f"the {'base' if base < head else 'head'} has only {plural(min(base, head), 'attempt')}"
            self.found.append(f"The head looks worse, and {size}. Give both sides the same --runs.")


def _looks_worse(comparison: Comparison) -> bool:
    lift = comparison.lift or 0
    return lift > 0 if comparison.better == "lower" else lift < 0


def _uncounted_in_head(name: str, cells: Sequence[CellResult]) -> Iterator[str]:
    lacking = sum(len(owed(cell.attempts)) for cell in cells)
    needed = lacking + sum(cell.counts.counted for cell in cells)
    if lacking > MOST_UNCOUNTED * needed:
        yield f"{name} has {lacking:,} of {plural(needed, 'attempt')} uncounted in the head."


def _has_nothing_counted(cells: Sequence[CellResult]) -> bool:
    return not any(cell.counts.counted for cell in cells) and any(owed(cell.attempts) for cell in cells)


def _cases_of_one_side(evaluation: str, cell: CellResult, other: CellResult) -> list[str]:
    count = len({each.case for each in cell.attempts} - {each.case for each in other.attempts})
    return [f"{plural(count, 'case')} of {evaluation} ({cell.label})"] if count else []


def _scores_of_one_side(evaluation: str, pair: Pair, side: Arm) -> list[str]:
    other = pair.variant if side is pair.control else pair.control
    return [f"the score {name} of {evaluation}" for name in score_names(side.attempts()) if never_gives(other, name)]
