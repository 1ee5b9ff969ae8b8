"""Agents side by side. Every mean is over counted attempts, since an infra error is quick and cheap."""

from collections.abc import Callable, Sequence

from fairtrial.core.text import listed, one_line, plural
from fairtrial.core.turns import Data
from fairtrial.inference.means import mean_interval
from fairtrial.records.format import Attempt
from fairtrial.reporting import words
from fairtrial.results.measures import mean
from fairtrial.results.standings import standing_of
from fairtrial.viewer.figures import Estimate, Tally, rate_estimate, tally_of, time_text
from fairtrial.viewer.library import Library
from fairtrial.viewer.open_run import Cell, OpenRun
from fairtrial.viewer.query import Paging, Query
from fairtrial.viewer.score_means import score_means
from fairtrial.viewer.subsets import rivals_of

TABLES = 10


class AgentRow(Data):
    agent: str
    name: str
    tally: Tally
    scores: dict[str, Estimate]
    cost: Estimate
    time: Estimate
    tokens: Estimate


class Rivals(Data):
    key: str
    scope: str
    rows: list[AgentRow]


class Agents(Data):
    paging: Paging
    rivals: list[Rivals]


def agents(library: Library, query: Query) -> Agents:
    run = library.open(query["run"])
    rivals = list(enumerate(run.kept(rivals_of)))
    if "evaluation" in query:
        rivals = [(key, [cell for cell in cells if cell.evaluation.id == query["evaluation"]]) for key, cells in rivals]
    shown, paging = query.page_of([(key, cells) for key, cells in rivals if cells], TABLES)
    return Agents(paging, [_rivals(run, str(key), cells) for key, cells in shown])


def _rivals(run: OpenRun, key: str, cells: Sequence[Cell]) -> Rivals:
    by_agent: dict[str, list[Cell]] = {}
    for cell in cells:
        by_agent.setdefault(cell.agent, []).append(cell)
    evaluations = list(dict.fromkeys(cell.evaluation.id for cell in cells))
    scope = evaluations[0]
    if len(evaluations) > 1:
        scope = f"{plural(len(evaluations), 'evaluation')}: {listed(evaluations, 3)}"
    return Rivals(key, one_line(scope, 500), [_row(run, agent, own) for agent, own in by_agent.items()])


def _row(run: OpenRun, agent: str, cells: Sequence[Cell]) -> AgentRow:
    entries = [run.entries[cell.planned.first + position] for cell in cells for position in range(cell.planned.size)]
    tally = tally_of([entry.attempt for entry in entries], run.is_live)
    if len(cells) > 1 and all(cell.planned_evaluation.is_task for cell in cells):
        standing = standing_of(agent, [cell.result for cell in cells])
        tally.rate = rate_estimate(standing.pass_rate, standing.interval)
    counted = [entry.attempt for entry in entries if entry.attempt.counted]
    return AgentRow(
        agent=agent,
        name=one_line(agent, 300),
        tally=tally,
        scores=score_means(run, entries),
        cost=_cost(counted),
        time=_time(counted),
        tokens=_mean([attempt.usage.total_tokens for attempt in counted], lambda value: f"{value:,.0f}"),
    )


def _cost(counted: Sequence[Attempt]) -> Estimate:
    prices = [attempt.usage.usd if attempt.usage else 0 for attempt in counted]
    if None in prices:
        return Estimate(None, None, "price unknown", "")
    if counted and not any(attempt.usage for attempt in counted):
        # It may be free, or have paid by a way that is not metered.
        return Estimate(None, None, "none metered", "")
    return _mean([price or 0 for price in prices], words.dollars)


def _time(counted: Sequence[Attempt]) -> Estimate:
    """A regraded attempt has the time of its replay, in which no agent worked."""
    times = [attempt.seconds for attempt in counted if not attempt.regraded_from]
    estimate = _mean(times, time_text)
    if len(times) < len(counted):
        estimate.note = " · ".join(filter(None, [estimate.note, f"without {len(counted) - len(times):,} regraded"]))
    return estimate


def _mean(values: Sequence[float], spelled: Callable[[float], str]) -> Estimate:
    if not values:
        return Estimate(None, None, "none", "")
    # Values from 0 to 1 would be taken for a score that has those limits.
    unit = max(values) / 2
    scaled = mean_interval([value / unit for value in values]) if unit else None
    if scaled is None:
        return Estimate(mean(values), None, spelled(mean(values)), "")
    low, high = scaled[0] * unit, scaled[1] * unit
    return Estimate(
        mean(values), (low, high), spelled(mean(values)), f"95% interval: {spelled(low)} to {spelled(high)}"
    )
