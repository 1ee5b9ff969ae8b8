"""The word for an evaluation's or a cell's verdict."""

from fairtrial.results.shapes import CellResult, EvaluationResult


def verdict_word(judged: EvaluationResult | CellResult, is_live: bool) -> str:
    """A gate that is still open is `skipped` in the results, even where some of its attempts ran."""
    was_planned = isinstance(judged, CellResult) or bool(judged.cells)
    if judged.outcome != "skipped" or not was_planned:
        return judged.outcome
    return "pending" if is_live else "incomplete"
