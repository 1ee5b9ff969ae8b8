"""Failures and infra errors, grouped by cause."""

from collections import Counter

from fairtrial.core.text import listed, one_line
from fairtrial.core.turns import Data
from fairtrial.viewer.causes import Cause, causes_of, place_of, reason_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.query import Paging, Query

MOST_EXAMPLES = 3
MOST_AGENTS = 10


class Example(Data):
    number: int
    reason: str


class Failure(Data):
    key: str
    outcome: str
    title: str
    count: int
    where: str
    agents: list[tuple[str, int]]
    examples: list[Example]


class Failures(Data):
    paging: Paging
    causes: list[Failure]


def failures(library: Library, query: Query) -> Failures:
    causes, paging = query.page_of(list(library.open(query["run"]).kept(causes_of).items()))
    return Failures(paging, [_failure(key, cause) for key, cause in causes])


def _failure(key: str, cause: Cause) -> Failure:
    examples: dict[str, int] = {}
    for entry in cause.entries[:1000]:
        if len(examples) < MOST_EXAMPLES:
            examples.setdefault(reason_of(entry.attempt), entry.number)
    evaluations = list(dict.fromkeys(entry.cell.evaluation.id for entry in cause.entries))
    places = list(dict.fromkeys(filter(None, (place_of(entry.attempt) for entry in cause.entries))))
    return Failure(
        key=key,
        outcome=cause.entries[0].attempt.outcome,
        title=cause.title,
        count=len(cause.entries),
        where=one_line(" · ".join(filter(None, [listed(evaluations, 3), listed(places, 3)])), 600),
        agents=Counter(entry.cell.agent for entry in cause.entries).most_common(MOST_AGENTS),
        examples=[Example(number, reason) for reason, number in examples.items()],
    )
