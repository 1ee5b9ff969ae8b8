"""Cases against agents, one by one or grouped by a field."""

from collections.abc import Callable, Iterable
from functools import partial

from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line, printable
from fairtrial.core.turns import Data
from fairtrial.records.format import Attempt
from fairtrial.results.shapes import Counts
from fairtrial.viewer.case_table import MISSING, NOT_STORED, Case, CaseTable, value_text
from fairtrial.viewer.figures import Estimate, Tally, Title, tally_of, title_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.listing import Facet, Found, Listing, Order, Subset, facet_by, order_by
from fairtrial.viewer.open_run import Entry, OpenRun
from fairtrial.viewer.query import Paging, Query
from fairtrial.viewer.score_means import score_means
from fairtrial.viewer.subsets import rivals_of, scope_of


class AgentResult(Data):
    agent: str
    tally: Tally
    scores: dict[str, Estimate]


class CaseRow(Data):
    title: Title
    key: str | None
    name: str
    fields: dict[str, str]
    results: list[AgentResult]


class Group(Data):
    value: str
    name: str
    rivals: str
    scope: str
    cases: int
    results: list[AgentResult]


class Groups(Data):
    paging: Paging
    groups: list[Group]


def cases(library: Library, query: Query) -> Found[CaseRow]:
    return library.open(query["run"]).kept(case_listing).found(query)


def groups(library: Library, query: Query) -> Groups:
    run = library.open(query["run"])
    table, field = run.kept(CaseTable), query["by"]
    if field not in table.fields:
        raise UsageError(f"No case of this run has the field {field!r}.")
    members = []
    rivals = run.kept(_rivals_by_evaluation)
    for value, positions in table.groups(field).items():
        # Agents that ran other evaluations must not stand in one row.
        by_rivals: dict[int, list[Case]] = {}
        for case in (table.cases[position] for position in positions):
            if case.evaluation.id == query.get("evaluation", case.evaluation.id):
                by_rivals.setdefault(rivals[case.evaluation.id], []).append(case)
        members += [(key, value, chosen) for key, chosen in by_rivals.items()]
    shown, paging = query.page_of(sorted(members, key=lambda member: member[0]))
    has_several = len({key for key, _, _ in members}) > 1
    return Groups(paging, [_group(run, key, value, chosen, has_several) for key, value, chosen in shown])


def _group(run: OpenRun, rivals: int, value: str, cases: list[Case], names_scope: bool) -> Group:
    entries = [entry for case in cases for entry in case.entries]
    return Group(
        value=value,
        name=one_line(value, 300) or "(empty)",
        rivals=str(rivals),
        scope=scope_of(entry.cell for entry in entries) if names_scope else "",
        cases=len(cases),
        results=_results(run, entries),
    )


def _rivals_by_evaluation(run: OpenRun) -> dict[str, int]:
    return {cell.evaluation.id: key for key, cells in enumerate(run.kept(rivals_of)) for cell in cells}


def _among_rivals(run: OpenRun) -> Facet:
    facet = {str(key): Subset(scope_of(cells), []) for key, cells in enumerate(run.kept(rivals_of))}
    for position, case in enumerate(run.kept(CaseTable).cases):
        facet[str(run.kept(_rivals_by_evaluation)[case.evaluation.id])].rows.append(position)
    return facet


def case_listing(run: OpenRun) -> Listing[CaseRow]:
    table = run.kept(CaseTable)
    facets: dict[str, Callable[[], Facet]] = {
        "evaluation": lambda: facet_by("evaluation", dict(enumerate(case.evaluation.id for case in table.cases))),
        "rivals": partial(_among_rivals, run),
    }
    orders: dict[str, Callable[[], Order]] = {
        "pass": partial(_by_pass_rate, table, None),
        "spread": partial(_by_spread, table),
    }
    for field in table.fields:
        facets[f"field:{field}"] = partial(_with_value, table, field)
        orders[f"field:{field}"] = partial(_by_field, table, field)
    for cell in run.cells:
        orders[f"agent:{cell.agent}"] = partial(_by_pass_rate, table, cell.agent)
        for name in cell.result.scores:
            orders[f"score:{name}"] = partial(_by_score, run, name)
    return Listing(range(len(table.cases)), partial(_row, run), partial(_text, table), facets, orders)


def _row(run: OpenRun, position: int) -> CaseRow:
    table = run.kept(CaseTable)
    case = table.cases[position]
    texts = table.texts(case)
    fields = {field: one_line(texts.get(field) or value_text(table.value(case, field))) for field in table.fields}
    name = "" if case.key is None or run.result.suite else one_line(case.key, 300)
    results = _results(run, case.entries)
    return CaseRow(title=title_of(case.evaluation), key=case.key, name=name, fields=fields, results=results)


def _results(run: OpenRun, entries: Iterable[Entry]) -> list[AgentResult]:
    results = []
    for agent, own in _by_agent(entries).items():
        tally = tally_of([entry.attempt for entry in own], run.is_live)
        results.append(AgentResult(agent, tally, score_means(run, own)))
    return results


def _by_agent(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    by_agent: dict[str, list[Entry]] = {}
    for entry in entries:
        by_agent.setdefault(entry.cell.agent, []).append(entry)
    return by_agent


def _text(table: CaseTable, position: int) -> str:
    case = table.cases[position]
    values = table.texts(case).values()
    return printable(" · ".join(filter(None, [case.key, *values, case.evaluation.id, *case.evaluation.tags])))


def _with_value(table: CaseTable, field: str) -> Facet:
    return {value: Subset(f"{field}: {value}", members) for value, members in table.groups(field).items()}


def _by_field(table: CaseTable, field: str) -> Order:
    ranks: dict[int, float | None] = dict.fromkeys(range(len(table.cases)))
    for rank, (value, members) in enumerate(table.groups(field).items()):
        if value not in (MISSING, NOT_STORED):
            # A case with a list goes by the first of its items.
            ranks |= {member: rank for member in members if ranks[member] is None}
    return order_by(ranks)


def _by_pass_rate(table: CaseTable, agent: str | None) -> Order:
    def rate(case: Case) -> float | None:
        return _pass_rate(entry.attempt for entry in case.entries if agent in (None, entry.cell.agent))

    return order_by(dict(enumerate(map(rate, table.cases))))


def _by_spread(table: CaseTable) -> Order:
    def spread(case: Case) -> float | None:
        rates = [_pass_rate(entry.attempt for entry in own) for own in _by_agent(case.entries).values()]
        known = [rate for rate in rates if rate is not None]
        # The cases on which agents differ most come first.
        return min(known) - max(known) if len(known) > 1 else None

    return order_by(dict(enumerate(map(spread, table.cases))))


def _by_score(run: OpenRun, name: str) -> Order:
    def mean(case: Case) -> float | None:
        estimate = score_means(run, case.entries).get(name)
        return estimate.value if estimate else None

    return order_by(dict(enumerate(map(mean, run.kept(CaseTable).cases))))


def _pass_rate(attempts: Iterable[Attempt]) -> float | None:
    counts = Counts.of(attempts)
    return counts.passed / counts.counted if counts.counted else None
