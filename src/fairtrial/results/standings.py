"""A benchmark's headline: how each agent did over all the task folders of a run."""

from collections.abc import Sequence

from fairtrial.inference.means import mean_interval
from fairtrial.inference.rates import wilson
from fairtrial.results.measures import mean
from fairtrial.results.shapes import CellResult, EvaluationResult, Standing


def standings(tasks: Sequence[EvaluationResult]) -> list[Standing]:
    by_label: dict[str, list[CellResult]] = {}
    for cell in (cell for task in tasks for cell in task.cells):
        by_label.setdefault(cell.label, []).append(cell)
    return [standing_of(label, cells) for label, cells in by_label.items() if len(cells) > 1]


def standing_of(label: str, cells: Sequence[CellResult]) -> Standing:
    """Attempts at one task are alike, so each task is one value, however many it had."""
    rates = [cell.pass_rate for cell in cells if cell.pass_rate is not None]
    rewards = [score.mean for cell in cells if (score := cell.scores.get("reward")) and score.mean is not None]
    is_yes_or_no = rates and set(rates) <= {0, 1}
    return Standing(
        label=label,
        tasks=len(rates),
        without_verdict=len(cells) - len(rates),
        pass_rate=mean(rates) if rates else None,
        interval=wilson(rates.count(1), len(rates)) if is_yes_or_no else mean_interval(rates),
        reward=mean(rewards) if rewards and len(rewards) == len(rates) else None,
    )
