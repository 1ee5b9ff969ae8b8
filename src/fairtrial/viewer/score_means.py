"""Mean scores over any of a run's attempts, by the rules of the verdict."""

from collections.abc import Sequence

from fairtrial.records.format import Attempt
from fairtrial.results.measures import Measure
from fairtrial.results.scores import measures_of, scores_of
from fairtrial.viewer.figures import Estimate, score_estimate
from fairtrial.viewer.open_run import Entry, OpenRun


def score_means(run: OpenRun, entries: Sequence[Entry]) -> dict[str, Estimate]:
    """Each is over the attempts of the cells that have that score."""
    having: dict[str, list[Attempt]] = {}
    for entry in entries:
        for name in entry.cell.result.scores:
            having.setdefault(name, []).append(entry.attempt)
    if not having:
        return {}
    scopes = [run.kept(_measures)[scope] for scope in {run.result.suite or each.cell.evaluation.id for each in entries}]
    means: dict[str, Estimate] = {}
    for name, attempts in having.items():
        measures = [of_scope[name] for of_scope in scopes if name in of_scope]
        if not _are_alike(measures):
            means[name] = Estimate(None, None, "no mean", "it has several scales or directions here")
        elif scores := scores_of(attempts, {name: _joined(measures)}):
            means[name] = score_estimate(scores[name])
    return means


def _measures(run: OpenRun) -> dict[str, dict[str, Measure]]:
    """By evaluation, or for a whole suite. A missing score counts as the worst that was seen there."""
    attempts: dict[str, list[Attempt]] = {}
    for cell in run.cells:
        attempts.setdefault(run.result.suite or cell.evaluation.id, []).extend(cell.result.attempts)
    return {scope: measures_of(own) for scope, own in attempts.items()}


def _are_alike(measures: Sequence[Measure]) -> bool:
    """Two evaluations may give one name to a share and to a count."""
    kinds = {(each.sign, each.lowest >= 0 and each.highest <= 1) for each in measures}
    return len(kinds) == 1 and not any(each.is_mixed for each in measures)


def _joined(measures: Sequence[Measure]) -> Measure:
    return Measure(
        name=measures[0].name,
        sign=measures[0].sign,
        lowest=min(each.lowest for each in measures),
        highest=max(each.highest for each in measures),
        is_known=True,
    )
