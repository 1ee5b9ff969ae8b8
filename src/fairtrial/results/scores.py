"""A cell's or a group's scores, summed up."""

from collections.abc import Sequence

from fairtrial.core.measures import PASS
from fairtrial.inference.means import mean_interval
from fairtrial.records.format import Attempt, Gate
from fairtrial.results.gates import bars_of
from fairtrial.results.measures import Measure, mean, score_names
from fairtrial.results.shapes import ScoreResult


def measures_of(attempts: Sequence[Attempt], gates: Sequence[Gate] = ()) -> dict[str, Measure]:
    """Over all of an evaluation's cells, so that a missing score is as bad in each."""
    names = [PASS, *score_names(attempts), *(name for gate in gates for name in bars_of(gate))]
    return {name: Measure.over(name, attempts) for name in dict.fromkeys(names)}


def scores_of(attempts: Sequence[Attempt], measures: dict[str, Measure]) -> dict[str, ScoreResult]:
    scores = {}
    for name, measure in measures.items():
        if name != PASS and measure.is_known and (values := measure.values(attempts)):
            missing = measure.missing(attempts)
            is_measured = missing < len(values) or measure.has_floor
            scores[name] = ScoreResult(
                mean=mean(values) if is_measured else None,
                interval=mean_interval(values) if is_measured else None,
                n=len(values) - missing,
                missing=missing,
                not_finite=sum(each.counted and (each.scores or {}).get(name, 0) is None for each in attempts),
                counted_as=measure.worst if missing else None,
                better=measure.better,
            )
    return scores
