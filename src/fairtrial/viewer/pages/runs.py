"""The list of runs, and the line that names one."""

import shlex

from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line
from fairtrial.core.trees import digest
from fairtrial.core.turns import Data
from fairtrial.reporting.origins import origin_text
from fairtrial.results.briefs import Brief
from fairtrial.viewer.figures import Cost, Tally, cost_of, tally_from, time_text
from fairtrial.viewer.library import Library
from fairtrial.viewer.query import PAGE_SIZE, Paging, Query


class RunLine(Data):
    id: str
    name: str
    status: str
    damage: str = ""
    created: str = ""
    agents: str = ""
    command: str = ""
    origin: str = ""
    selection: str = ""
    effects: list[str] = []
    tally: Tally | None = None
    cost: Cost | None = None
    time: str = ""


class Runs(Data):
    project: str
    paging: Paging
    runs: list[RunLine]


def runs(library: Library, query: Query) -> Runs:
    ids, paging = query.page_of(library.ids())
    return Runs(project=one_line(library.root.name), paging=paging, runs=[line_of(library, run) for run in ids])


def run_line(library: Library, query: Query) -> RunLine:
    return line_of(library, library.find(query["run"]))


def pulse(library: Library, query: Query) -> str:
    """It changes when a page of those runs, or else of the newest, would."""
    ids = [library.find(name) for name in query.get("runs", "").split()] or library.ids()[:PAGE_SIZE]
    return digest(repr(list(map(library.version, ids))))


def line_of(library: Library, run: str) -> RunLine:
    try:
        brief, is_live = library.brief(run), library.is_live(run)
    except (UsageError, OSError) as error:
        return RunLine(id=run, name="A run that cannot be read", status="damaged", damage=str(error))
    damage = ""
    if brief.damaged_lines:
        damage = f"Its journal is damaged in {brief.damaged_lines:,} of its lines, and they are left out."
    return RunLine(
        id=run,
        name=one_line(_name(brief), 300),
        status="running" if is_live else brief.status if brief.is_finished else "unfinished",
        damage=damage,
        created=brief.created,
        agents=one_line(_some(brief.agents, brief.more_agents), 300),
        command=one_line(_command(brief), 500),
        origin=origin_text(brief.commit, brief.branch, brief.dirty) if brief.commit else "",
        selection=one_line(brief.request.selection or ""),
        effects=list(brief.effects),
        tally=tally_from(brief.counts, brief.waiting if is_live else 0),
        cost=cost_of(brief.usage, brief.judge_usage),
        time=time_text(brief.seconds),
    )


def _name(brief: Brief) -> str:
    request = brief.request
    name = _some([one_line(name, 80) for name in brief.names], brief.evaluations - len(brief.names))
    if request.suite:
        name = f"Suite {request.suite}"
    elif request.tasks:
        name = f"Tasks in {request.tasks}"
    elif request.selector:
        name = f"Experiment {request.selector}"
    return f"Regrade: {name}" if request.regrades else name


def _some(names: list[str], more: int) -> str:
    return ", ".join(names) + (f" and {more:,} more" if more else "")


def _command(brief: Brief) -> str:
    request = brief.request
    if request.regrades:
        return f"regrade {request.regrades}"
    words: list[str] = ["app", "run"] if request.kind == "app" else [request.kind]
    words += filter(None, [request.selector, *request.filters])
    flags = {
        "--suite": [request.suite],
        "--tasks": [request.tasks],
        "--agent": request.agents,
        "--sandbox": request.sandboxes,
        "--profile": [request.profile],
        "--tag": request.tags,
        "--case": request.cases,
        "--where": request.where,
        "--failed": [request.failed and request.failed.run],
        "--rerun": [request.rerun],
        "--runs": [request.runs],
    }
    for flag, values in flags.items():
        for value in filter(None, values):
            words += [flag, str(value)]
    return shlex.join(words)
