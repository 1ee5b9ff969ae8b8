"""Agents side by side, over the evaluations that ran them all."""

from collections.abc import Sequence

from fairtrial.core.text import one_line, plural
from fairtrial.core.turns import Data
from fairtrial.results.standings import standing_of
from fairtrial.viewer.figures import Estimate, Tally, rate_estimate, tally_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.open_run import Cell, Entry, OpenRun
from fairtrial.viewer.query import Paging, Query
from fairtrial.viewer.score_means import score_means
from fairtrial.viewer.spending import mean_cost, mean_time, mean_tokens
from fairtrial.viewer.subsets import rivals_of, scope_of

TABLES = 10


class AgentRow(Data):
    agent: str
    name: str
    tally: Tally
    scores: dict[str, Estimate]
    cost: Estimate
    time: Estimate
    tokens: Estimate
    caveat: str = ""
    """Where the agents' figures rest on different cases."""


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
    entries = {agent: _entries_of(run, own) for agent, own in by_agent.items()}
    rows = [_row(run, agent, own, entries[agent]) for agent, own in by_agent.items()]
    counted = {agent: {_case_of(entry) for entry in own if entry.attempt.counted} for agent, own in entries.items()}
    known = [cases for cases in counted.values() if cases]
    if known and (shared := set.intersection(*known)) != (everything := set.union(*known)):
        for row in (row for row in rows if counted[row.agent]):
            rate = tally_of([each.attempt for each in entries[row.agent] if _case_of(each) in shared], False).rate
            row.caveat = f"counted in {len(counted[row.agent]):,} of {plural(len(everything), 'case')}"
            if shared:
                row.caveat += f", and passed {rate.text} in the {len(shared):,} that all agents have"
    return Rivals(key, scope_of(cells), rows)


def _entries_of(run: OpenRun, cells: Sequence[Cell]) -> list[Entry]:
    return [run.entries[cell.planned.first + position] for cell in cells for position in range(cell.planned.size)]


def _case_of(entry: Entry) -> tuple[str, str | None]:
    return entry.cell.evaluation.id, entry.attempt.case


def _row(run: OpenRun, agent: str, cells: Sequence[Cell], entries: Sequence[Entry]) -> AgentRow:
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
        cost=mean_cost(counted),
        time=mean_time(counted),
        tokens=mean_tokens(counted),
    )
